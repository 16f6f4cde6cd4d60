//! The flags whose order among each other matters.

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command};

use super::flags::Named;
use super::read_data;
use kiln_devices::error::Result;
use kiln_devices::{Count, Launch, Operator, Step};

/// In the order of the command line, with no `--end` too many.
pub struct StepFlags(Vec<Flag>);

#[derive(Clone)]
enum Flag {
    /// Its value may be a file, which is read later.
    Set(Named<String>),
    Step(Step),
    Repeat(Count),
    End,
}

type Parser = fn(&str) -> Result<Flag, String>;

const FLAGS: [(&str, &str, Parser, &str); 5] = [
    (
        "launch",
        "ENTRY[:X[,Y[,Z]]]",
        |text| text.parse::<Launch>().map(|launch| Flag::Step(Step::Launch(launch))),
        "Run an entry with these workgroup counts: numbers, or integers in a buffer or the length of a pipe, as \
         NAME or NAME/DIVISOR, where a divisor may be an option that -D sets [default: the only compute entry, one workgroup]",
    ),
    ("set", "NAME=VALUE", parse_set, "Between launches: bind anew, or change a number with +=, -=, *= or /="),
    ("swap", "NAME,NAME", parse_swap, "Between launches: exchange the contents of two resources"),
    (
        "repeat",
        "N",
        |text| text.parse().map(Flag::Repeat),
        "Do the steps from here to --end, or to the last, N times",
    ),
    ("end", "", |_| Ok(Flag::End), "End the steps of a --repeat"),
];

fn parse_set(text: &str) -> Result<Flag, String> {
    let named: Named<String> = text.parse()?;
    let operators =
        [('+', Operator::Add), ('-', Operator::Subtract), ('*', Operator::Multiply), ('/', Operator::Divide)];
    match operators.into_iter().find_map(|(sign, operator)| Some((named.name.strip_suffix(sign)?, operator)))
    {
        Some((name, operator)) => {
            let operand = named.value.parse().map_err(|_| "expected a number after the operator")?;
            Ok(Flag::Step(Step::Update(name.into(), operator, operand)))
        }
        None => Ok(Flag::Set(named)),
    }
}

fn parse_swap(text: &str) -> Result<Flag, String> {
    let (first, second) = text.split_once(',').ok_or("expected two names with a comma between them")?;
    Ok(Flag::Step(Step::Swap(first.into(), second.into())))
}

impl StepFlags {
    /// Each `--set NAME=VALUE`.
    pub fn settings(&self) -> impl Iterator<Item = &Named<String>> {
        self.0.iter().filter_map(|flag| if let Flag::Set(named) = flag { Some(named) } else { None })
    }

    pub fn launched_entries(&self) -> impl Iterator<Item = &String> {
        self.0.iter().filter_map(|flag| match flag {
            Flag::Step(Step::Launch(launch)) => Some(&launch.entry),
            _ => None,
        })
    }

    pub fn read(&self) -> Result<Vec<Step>> {
        fn read_to_end(flags: &mut std::slice::Iter<Flag>) -> Result<Vec<Step>> {
            let mut steps = Vec::new();
            while let Some(flag) = flags.next() {
                steps.push(match flag {
                    Flag::Set(Named { name, value }) => Step::Set(name.clone(), read_data(name, value)?),
                    Flag::Step(step) => step.clone(),
                    Flag::Repeat(count) => Step::Repeat(count.clone(), read_to_end(flags)?),
                    Flag::End => break,
                });
            }
            Ok(steps)
        }
        read_to_end(&mut self.0.iter())
    }
}

impl clap::FromArgMatches for StepFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<StepFlags, clap::Error> {
        let given = |id| {
            matches
                .indices_of(id)
                .into_iter()
                .flatten()
                .zip(matches.get_many::<Flag>(id).into_iter().flatten())
        };
        let mut flags: Vec<(usize, &Flag)> = FLAGS.iter().flat_map(|(id, ..)| given(id)).collect();
        flags.sort_by_key(|&(position, _)| position);
        let misuse = |problem| Err(clap::Error::raw(ErrorKind::ArgumentConflict, problem));
        let mut depth = 0;
        for (index, (_, flag)) in flags.iter().enumerate() {
            match (flag, flags.get(index + 1)) {
                (Flag::Repeat(_), None | Some((_, Flag::End))) => {
                    return misuse("`--repeat` comes before the launches that it repeats\n");
                }
                (Flag::Repeat(_), _) => depth += 1,
                (Flag::End, _) if depth == 0 => return misuse("this `--end` has no `--repeat`\n"),
                (Flag::End, _) => depth -= 1,
                _ => {}
            }
        }
        Ok(StepFlags(flags.into_iter().map(|(_, flag)| flag.clone()).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        StepFlags::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

impl clap::Args for StepFlags {
    fn augment_args(command: Command) -> Command {
        command.args(FLAGS.map(|(id, value, parser, help)| {
            let flag = Arg::new(id)
                .long(id)
                .action(ArgAction::Append)
                .value_parser(parser)
                .help(help)
                .help_heading("Launches");
            if value.is_empty() { flag.num_args(0).default_missing_value("") } else { flag.value_name(value) }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        StepFlags::augment_args(command)
    }
}

//! Counted loops in every spelling. A counter may come to the very limit of its type, but passes it only under `!=`.

use super::super::Language;
use super::super::site::Site;
use super::super::types::Type;
use super::numbers::Number;
use super::{Context, Writer, observe};

#[derive(Clone, Copy, PartialEq)]
enum Test {
    Exclusive,
    Inclusive,
    Unequal,
}

#[derive(Clone, Copy, PartialEq)]
enum Spelling {
    For,
    While,
    /// `while`, with the step before the body, which sees a copy of the counter.
    StepFirst,
    /// An endless loop that starts with a `break`.
    BreakFirst,
    TestLast,
}

/// How a counter moves between `low` and `low + span`.
struct Course {
    is_signed: bool,
    descends: bool,
    test: Test,
    span: Number,
    step: Number,
}

/// The parts of a loop's head. In `test` and `advance`, `@` stands for the counter.
struct Head {
    ty: Type,
    start: String,
    test: String,
    advance: String,
}

impl Writer<'_, '_> {
    pub(super) fn counted_loop(&mut self, site: &mut Site, context: Context) -> String {
        let is_uniform = context.is_uniform && site.chance(60);
        let context = Context { is_uniform, ..context };
        self.loop_around(site, context, |writer, site, inner| writer.block(site, 0, inner))
    }

    /// A loop whose trips a workgroup shares, if `context` is uniform.
    pub(super) fn loop_around(
        &mut self,
        site: &mut Site,
        context: Context,
        body: impl FnOnce(&mut Self, &mut Site, Context) -> String,
    ) -> String {
        use Spelling::*;
        let spelling =
            match site.weighted(&[(5, For), (2, While), (1, StepFirst), (1, BreakFirst), (2, TestLast)]) {
                For if self.generator.language == Language::Nzsl => StepFirst,
                spelling => spelling,
            };
        let (course, trips) = self.course(site, context, spelling);
        let name = self.generator.fresh_name("i");
        let (low, high, seen) = (format!("{name}_low"), format!("{name}_high"), format!("{name}_seen"));
        let (ty, cast) = if course.is_signed { (Type::I32, "i32") } else { (Type::U32, "u32") };
        let (origin, small_origin) = self.origin(site, context, &course);
        let mut text = self.generator.fixed(&low, &ty, &origin);
        text += &self.generator.fixed(&high, &ty, &format!("{low} + {cast}({})", course.span.text));

        let reaches_high = course.descends || course.test == Test::Inclusive;
        let farthest = course.span.most.saturating_sub((!reaches_high).into());
        let (counter, most) = match small_origin {
            Some(most) => (format!("u32({name})"), most + farthest),
            None => (format!("u32({name} - {low})"), farthest),
        };
        let skips_step =
            spelling == While || spelling == TestLast && self.generator.language == Language::Nzsl;
        let inner = Context {
            trips: context.trips / trips.max(1),
            may_break: !context.is_uniform,
            may_continue: !context.is_uniform && !skips_step,
            ..context
        };
        let head = self.head(site, context, &course, [&low, &high], small_origin.is_some());
        let mut trip = self.generator.fixed(&seen, &Type::U32, &counter);
        if site.chance(20) {
            let (declaration, load) = self.walking_load(site, trips + 1);
            text += &declaration;
            trip += &load;
        }
        self.counters.push(Number::new(&seen, most));
        let body = trip + &body(self, site, inner);
        self.counters.pop();

        if !course.descends && course.test == Test::Exclusive && site.chance(35) {
            let step = format!("{cast}({})", course.step.text);
            return text + &self.generator.range(&name, &ty, [&low, &high, &step], &body);
        }
        text += &self.spell_loop(spelling, &name, &head, &body);
        // A `for` keeps its counter to itself.
        if spelling != For && site.chance(30) {
            text += &observe(&format!("u32({name})"));
        }
        text
    }

    /// A second variable that takes equal steps: its declaration, and what each trip does with it.
    fn walking_load(&mut self, site: &mut Site, trips: u32) -> (String, String) {
        let step = site.pick(&[Number::constant(1), Number::constant(4), self.parameter("stride")]);
        let (name, first) = (self.generator.fresh_name("at"), self.position(site));
        let index = Number::new(&name, first.most + (trips - 1) * step.most);
        let load = observe(&self.load("src", &index, site));
        (self.generator.mutable(&name, &Type::U32, &first.text), format!("{load}{name} += {};\n", step.text))
    }

    /// Also gives the most trips.
    fn course(&mut self, site: &mut Site, context: Context, spelling: Spelling) -> (Course, u32) {
        let most = context.trips;
        let step = match site.number(0..=9) {
            0..=5 => Number::constant(1),
            6 => self.parameter("stride"),
            _ => Number::constant(site.number(2..=4)),
        };
        let (trips, shift) = (self.parameter("trips"), self.parameter("shift"));
        let mut count = match site.number(0..=11) {
            0..=2 => Number::constant(site.pick(&[1, 2, 3, 4, 5, 8, 16, 17, 20, 24, 32, 35]).min(most)),
            3 => self.group(self.any_axis(site)) + shift,
            4 => self.parameter(site.pick(&["width", "height"])),
            5 if !context.is_uniform => {
                Number::new(format!("({} & 3u)", self.position(site).text), 3) + trips
            }
            6 if !context.is_uniform => Number::new(format!("({} & 7u)", self.source_word(site)), 7),
            7 if !context.is_uniform => self.coordinate(self.any_axis(site)),
            _ => trips,
        };
        if count.most > most {
            count = Number::new(format!("min({}, {most}u)", count.text), most);
        }
        let test = site.weighted(&[(6, Test::Exclusive), (3, Test::Inclusive), (2, Test::Unequal)]);
        let descends = site.chance(25);
        // The trip that is made before any test must not take the counter past its end.
        if spelling == Spelling::TestLast && (descends || test == Test::Unequal) {
            count = count + Number::constant(1);
        }
        let trips = count.most;
        let span = if test == Test::Unequal || site.chance(50) { count * step.clone() } else { count };
        (Course { is_signed: site.chance(35), descends, test, span, step }, trips)
    }

    /// The low end of the counter's range; and its greatest value, if that is small and it is never negative.
    fn origin(&mut self, site: &mut Site, context: Context, course: &Course) -> (String, Option<u32>) {
        // How far the counter gets beyond the end that it moves towards.
        let overshoot = match course.test {
            Test::Exclusive => course.step.most - 1,
            Test::Inclusive => course.step.most,
            Test::Unequal => 0,
        };
        let top = site.pick(&["config.top", "4294967295u"]);
        let limit = if course.is_signed { format!("({top} / 2u)") } else { top.into() };
        let typed = |text: &str| if course.is_signed { format!("i32({text})") } else { text.into() };
        match site.number(0..=11) {
            0 if course.test == Test::Unequal => (typed("config.top / 2u - 1u"), None),
            1 if course.test == Test::Unequal => (typed("config.top - 2u"), None),
            0 | 1 if !course.descends => {
                (typed(&format!("{limit} - {}u", course.span.most.max(1) + overshoot)), None)
            }
            0 | 1 if course.is_signed => (format!("-{} + {overshoot}i - 1i", typed(&limit)), None),
            2 if course.is_signed => (format!("-{}", typed(site.pick(&["2u", "config.shift"]))), None),
            form => {
                let least = if course.descends && !course.is_signed { overshoot } else { 0 };
                let origin = match form {
                    3 | 4 if !context.is_uniform => self.coordinate(self.any_axis(site)),
                    5 => self.parameter("shift"),
                    6 => Number::constant(1),
                    _ => Number::constant(0),
                } + Number::constant(least);
                (typed(&origin.text), Some(origin.most))
            }
        }
    }

    fn head(
        &mut self,
        site: &mut Site,
        context: Context,
        course: &Course,
        [low, high]: [&str; 2],
        is_small: bool,
    ) -> Head {
        let (ty, cast) = if course.is_signed { (Type::I32, "i32") } else { (Type::U32, "u32") };
        let (start, end) = if course.descends { (high, low) } else { (low, high) };
        // The comparison, the same with its operands swapped, and its opposite.
        let [holds, swapped, fails] = match (course.test, course.descends) {
            (Test::Exclusive, false) => ["<", ">", ">="],
            (Test::Exclusive, true) => [">", "<", "<="],
            (Test::Inclusive, false) => ["<=", ">=", ">"],
            (Test::Inclusive, true) => [">=", "<=", "<"],
            (Test::Unequal, _) => ["!=", "!=", "=="],
        };
        let test = match site.number(0..=11) {
            0 => format!("{end} {swapped} @"),
            1 => format!("!(@ {fails} {end})"),
            2 if is_small => format!("i32(@) {holds} i32({end})"),
            3 if is_small && !course.descends && course.test != Test::Unequal => {
                format!("@ + {cast}({}u) {holds} {end}", site.number(1..=3))
            }
            4 if !context.is_uniform => format!("@ {holds} {end} && (hash & 15u) != 3u"),
            _ => format!("@ {holds} {end}"),
        };
        let step = format!("{cast}({})", course.step.text);
        let advance = match course.descends {
            true if course.is_signed && site.chance(40) => format!("@ += -{step}"),
            true => format!("@ -= {step}"),
            false => format!("@ += {step}"),
        };
        Head { ty, start: start.into(), test, advance }
    }

    /// `body` starts with the line that reads the counter.
    fn spell_loop(&self, spelling: Spelling, name: &str, head: &Head, body: &str) -> String {
        let declared = self.generator.mutable(name, &head.ty, &head.start);
        let (test, advance) = (head.test.replace('@', name), head.advance.replace('@', name));
        let (read, rest) = body.split_once('\n').unwrap_or_default();
        let endless = self.generator.by_language("while (true)", "loop", "for (;;)");
        let leave = format!("if (!({test})) {{\nbreak;\n}}\n");
        match spelling {
            Spelling::For => format!("for ({} {test}; {advance}) {{\n{body}}}\n", declared.trim_end()),
            Spelling::While => format!("{declared}while ({test}) {{\n{body}{advance};\n}}\n"),
            Spelling::StepFirst => format!("{declared}while ({test}) {{\n{read}\n{advance};\n{rest}}}\n"),
            Spelling::BreakFirst => format!("{declared}{endless} {{\n{leave}{read}\n{advance};\n{rest}}}\n"),
            Spelling::TestLast => self.generator.by_language(
                format!("{declared}{endless} {{\n{body}{advance};\n{leave}}}\n"),
                format!("{declared}loop {{\n{body}continuing {{\n{advance};\nbreak if !({test});\n}}\n}}\n"),
                format!("{declared}do {{\n{body}}} while (({advance}, {test}));\n"),
            ),
        }
    }

    /// The launch shares out the elements of `swept`, each of which has the same owner in every such loop.
    pub(super) fn grid_stride_loop(&mut self, site: &mut Site, context: Context) -> String {
        let (size, launched) = (self.grid.workgroup_size(), self.grid.invocations());
        let [across, down, _] = self.grid.workgroups;
        let first = match self.grid.axes {
            1 => "x".into(),
            _ => format!("((group.z * {down}u + group.y) * {across}u + group.x) * {size}u + lane"),
        };
        let by_builtin = format!("groups.x * groups.y * groups.z * {size}u");
        let stride = site.pick(&[by_builtin.as_str(), "config.launched", &format!("{launched}u")]).to_owned();
        let rounds = Number::constant(site.number(1..=context.trips.min(9)));
        let count = self.parameter("launched") * rounds + self.parameter("trips");
        let name = self.generator.fresh_name("i");
        let index = Number::new(&name, count.most - 1);
        let mut body = observe(&self.load("src", &index, site));
        if site.chance(60) {
            body += &format!("{} {} hash;\n", self.element("swept", &index, site), site.pick(&["=", "+="]));
        }
        self.generator.range(&name, &Type::U32, [&first, &count.text, &stride], &body)
    }
}

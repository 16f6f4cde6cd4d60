//! What the package asks of the compiler, and the replies.

use clap::ValueEnum;
use kiln::{Compiler, Diagnostic, Emit, Error, Program};
use rspirv::binary::Disassemble;
use serde::{Deserialize, Serialize};

use crate::modules::{self, File};

/// The inputs that follow a request are its `sources`, and then its `modules`.
#[derive(Deserialize)]
struct Request {
    action: Action,
    flags: Vec<String>,
    sources: Vec<String>,
    modules: Vec<String>,
    has_loader: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    /// To the output that `--emit` calls so.
    Compile(String),
    Parse,
    Options,
    Disassemble,
    Explain(String),
}

#[derive(Default, Serialize)]
struct Reply {
    failed: bool,
    /// The diagnostics, as the tool shows them.
    text: String,
    diagnostics: Vec<Diagnostic>,
    reflection: String,
    #[serde(skip)]
    product: Vec<u8>,
}

/// Gives the reply's JSON, and its product. The package has checked the request, so a wrong one is a bug.
pub fn answer(inputs: Vec<Vec<u8>>) -> [Vec<u8>; 2] {
    let mut inputs = inputs.into_iter();
    let request = inputs.next().expect("a request comes first");
    let request: Request = serde_json::from_slice(&request).expect("the request is well formed");
    let sources: Vec<File> = request.sources.into_iter().zip(&mut inputs).collect();
    let modules = request.modules.into_iter().zip(inputs).collect();

    let mut compiler = Compiler::new();
    if !matches!(request.action, Action::Disassemble | Action::Explain(_)) {
        compiler = compiler.library(modules::library(modules, request.has_loader)).flags(request.flags);
    }
    let reply = act(request.action, &compiler, sources).unwrap_or_else(|error| Reply {
        failed: true,
        text: error.to_string(),
        diagnostics: error.diagnostics().to_vec(),
        ..Reply::default()
    });
    [serde_json::to_vec(&reply).expect("a reply is plain data"), reply.product]
}

fn act(action: Action, compiler: &Compiler, sources: Vec<File>) -> Result<Reply, Error> {
    let parse = |sources: Vec<File>| -> Result<Vec<Program>, Error> {
        sources.into_iter().map(|(name, bytes)| compiler.parse_source(&name, bytes)).collect()
    };
    let product = match action {
        Action::Compile(emit) => {
            let emit = Emit::from_str(&emit, false).expect("the package knows the outputs");
            let output = compiler.build_linked(&parse(sources)?, emit)?;
            return Ok(Reply {
                failed: false,
                text: output.warnings,
                diagnostics: output.diagnostics,
                reflection: output.reflection,
                product: output.code,
            });
        }
        Action::Parse => compiler.to_ron(&parse(sources)?[0])?,
        Action::Options => {
            let mut options = Vec::new();
            for program in parse(sources)? {
                let mut listed = compiler.options_of(&program)?;
                listed.retain(|option| !options.contains(option));
                options.extend(listed);
            }
            serde_json::to_vec(&options).expect("options are plain data")
        }
        Action::Disassemble => disassemble(&sources[0].1)?.into_bytes(),
        Action::Explain(code) => kiln::explain(&code).unwrap_or_default().into(),
    };
    Ok(Reply { product, ..Reply::default() })
}

fn disassemble(spirv: &[u8]) -> Result<String, Error> {
    rspirv::dr::load_bytes(spirv).map(|module| module.disassemble() + "\n").map_err(|cause| {
        let mut report = kiln_ir::Report::default();
        let message = format!("this is not well-formed SPIR-V: {cause}");
        report.fail_with(kiln_ir::Diagnostic::error(kiln_ir::codes::E0420, message));
        Error::from_report(&report)
    })
}

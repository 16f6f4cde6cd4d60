use std::error::Error;
use std::path::PathBuf;

use kiln::{Compiler, Emit};

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::var("OUT_DIR")?);
    let compiler =
        Compiler::new().flags(["--dialect", "wgpu", "--derive", "bytemuck::Pod,bytemuck::Zeroable"]);
    for emit in [Emit::Wgsl, Emit::Rust] {
        let output = compiler.compile("src/particles.nzsl", emit)?;
        output.tell_cargo();
        std::fs::write(folder.join("particles").with_extension(emit.extension()), output.code)?;
    }
    Ok(())
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Relocating a position-independent binary of this size takes a tenth of a typical compilation.
    if std::env::var("TARGET").is_ok_and(|target| target == "x86_64-unknown-linux-gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}

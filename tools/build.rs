//! How every tool is linked, so that it starts fast.

fn main() {
    println!("cargo::rerun-if-changed=../build.rs");
    // Relocating a position-independent binary takes a tenth of a typical run.
    if std::env::var("TARGET").is_ok_and(|target| target == "x86_64-unknown-linux-gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
        // With the unwinder linked in, as for C's `-static-libgcc`, there is one library less to load.
        println!("cargo::rustc-link-arg-bins=-Wl,--whole-archive,-lgcc_eh,--no-whole-archive");
    }
}

//! Names the shared library as it is installed.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is = |key: &str, value: &str| std::env::var(key).is_ok_and(|actual| actual == value);
    if is("CARGO_CFG_TARGET_OS", "linux") {
        // The number rises only if a program that was linked before would break.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libkiln.so.0");
        // Threads keep stacks and heaps, whose destructors would outlive a `dlclose`.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    }
}

fn main() -> std::process::ExitCode {
    kiln_filter::run(krun::run_command)
}

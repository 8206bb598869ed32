fn main() -> std::process::ExitCode {
    commdiag::run()
}

fn main() -> std::process::ExitCode {
    writegate::main()
}

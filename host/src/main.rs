fn main() -> std::process::ExitCode {
    sqooner::cli::main()
}

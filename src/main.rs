//! The `ibsweep` command.

fn main() -> std::process::ExitCode {
    ibsweep::program::main()
}

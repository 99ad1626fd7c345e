//! The `looplift` command.

fn main() -> std::process::ExitCode {
    looplift::cli::main(std::env::args_os().skip(1)).into()
}

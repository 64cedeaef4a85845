//! The reference controller without the harness, for the container image. It has the two
//! subcommands of `kueue-conformance` that concern the controller.

use std::{
    fmt::Display,
    io::{self, Write},
    process::ExitCode,
};

use clap::Parser;
use kueue_conformance_controller::{manager, manifests};

const FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;

#[derive(Parser)]
#[command(version, about)]
enum Command {
    /// Run the reference controller
    Controller(manager::Options),
    /// Print the reference controller's CRDs, RBAC, webhooks and Deployment
    Manifests(manifests::Options),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Controller(options) => run_manager(options),
        Command::Manifests(options) => print_manifests(&options),
    };
    result.err().unwrap_or(ExitCode::SUCCESS)
}

fn run_manager(options: manager::Options) -> Result<(), ExitCode> {
    let runtime = manager::runtime().map_err(|error| fail(error, FAILED))?;
    runtime.block_on(manager::run(options)).map_err(|error| {
        let status = if error.is_bad_input() {
            BAD_INPUT
        } else {
            FAILED
        };
        fail(error, status)
    })
}

fn print_manifests(options: &manifests::Options) -> Result<(), ExitCode> {
    let text = options.render().map_err(|error| fail(error, FAILED))?;
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(fail(error, FAILED)),
        _ => Ok(()),
    }
}

fn fail(error: impl Display, status: u8) -> ExitCode {
    eprintln!("error: {error}");
    status.into()
}

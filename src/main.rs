//! The command line: hands the embedded suite to the harness, or starts the controller.

mod bundle;

use std::{
    fmt::Display,
    io::Write,
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::{CommandFactory, Parser, Subcommand};
use kueue_conformance::{manager, manifests};
use kueue_conformance_harness::{
    backend::{self, ExistingOptions},
    bench,
    exit::Exit,
    explore, manual,
    programs::{ProgramOptions, ProgramStore},
    rehearse,
    report::{self, Comparison, Format, MergeOptions, Report},
    run::{Bundle, Options, Run, RunError},
    suite::Selection,
};

#[derive(Parser)]
#[command(
    version,
    about,
    after_help = "Exit status: 0 conformant; 1 a scenario or invariant failed; 2 bad usage or input; 3 no verdict."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run scenarios on real control planes and write reports
    Run(Box<Options>),
    /// Search for defects with generated actions and faults, and shrink them to scenarios
    Explore(Box<explore::Options>),
    /// Try an upgrade of Kubernetes on your own queues
    Rehearse(Box<rehearse::Options>),
    /// Put the same load on several implementations in turn, and print ratios
    Bench(bench::Options),
    /// Judge stored runs again, and merge shards and versions
    Report(MergeOptions),
    /// Say what changed between two runs. Exit status 1 is a regression
    Compare {
        /// The earlier report folder, or its report.json
        old: PathBuf,
        /// The later one
        new: PathBuf,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// List scenarios
    List {
        /// Feature files and folders [default: the built-in suite]
        #[arg(value_name = "FEATURE", conflicts_with = "profile")]
        features: Vec<PathBuf>,
        #[command(flatten)]
        selection: Selection,
    },
    /// Print the step vocabulary, the capabilities and the profiles
    Steps,
    /// Check feature files, without a cluster
    Lint {
        /// Feature files and folders [default: the built-in suite]
        #[arg(value_name = "FEATURE")]
        features: Vec<PathBuf>,
    },
    /// Fill the cache of Kubernetes programs, for runs without a network
    Fetch {
        /// Kubernetes versions, such as 1.29,1.34. Upgrade scenarios need more than the selected one
        #[arg(long, value_name = "VERSIONS", default_value = "all")]
        kubernetes: Vec<String>,
        #[command(flatten)]
        programs: ProgramOptions,
    },
    /// Remove what killed runs left in an existing cluster
    Cleanup(ExistingOptions),
    /// Run the reference controller
    Controller(manager::Options),
    /// Print the reference controller's CRDs, RBAC, webhooks and Deployment
    Manifests,
    /// Print the JSON Schema of report.json
    Schema,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let bundle = || bundle::embedded(std::env::current_exe().ok());
    let ending = match Cli::parse().command {
        Command::Run(options) => Run::complete(*options, &bundle()).map(|report| report.exit()),
        Command::Explore(options) => explore::explore(*options, &bundle()).map(|it| it.exit()),
        Command::Rehearse(options) => rehearse::rehearse(*options, &bundle()).map(|it| it.exit()),
        Command::Bench(options) => measure(options, &bundle()),
        Command::Report(options) => report::merge(&options)
            .map(|merged| conclude(&merged.account, merged.report.exit()))
            .map_err(RunError::from),
        Command::Compare { old, new, format } => compare(&old, &new, format),
        Command::Schema => Ok(print(&report::schema())),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(
                shell,
                &mut Cli::command(),
                env!("CARGO_BIN_NAME"),
                &mut script,
            );
            Ok(print(&String::from_utf8_lossy(&script)))
        }
        Command::List {
            features,
            selection,
        } => bundle()
            .suite(&features)
            .map(|suite| print(&manual::scenarios(&suite, &selection))),
        Command::Steps => Ok(print(&manual::vocabulary())),
        Command::Lint { features } => bundle().suite(&features).map(|suite| {
            print(&format!(
                "{} scenarios, no problems\n",
                suite.scenarios.len()
            ))
        }),
        Command::Fetch {
            kubernetes,
            programs,
        } => fetch(&kubernetes, programs),
        Command::Cleanup(options) => backend::cleanup(&options)
            .map(|account| print(&account))
            .map_err(RunError::from),
        Command::Controller(options) => control(options),
        Command::Manifests => Ok(manifests::render().map_or_else(
            |error| complain(error, Exit::NoVerdict),
            |text| print(&text),
        )),
    };
    ending
        .unwrap_or_else(|error| complain(&error, error.exit()))
        .into()
}

fn compare(old: &Path, new: &Path, format: Format) -> Result<Exit, RunError> {
    let comparison = Comparison::of(&Report::read(old)?, &Report::read(new)?);
    Ok(conclude(&comparison.render(format), comparison.exit()))
}

fn measure(options: bench::Options, bundle: &Bundle) -> Result<Exit, RunError> {
    let mut exit = Exit::Conformant;
    let show = |table: &str| exit = conclude(table, exit);
    let tell = |progress: &str| _ = writeln!(std::io::stderr(), "{progress}");
    bench::bench(options, bundle, show, tell)?;
    Ok(exit)
}

/// A pass that could not be printed is no verdict.
fn conclude(account: &str, verdict: Exit) -> Exit {
    match (print(account), verdict) {
        (printed, Exit::Conformant) => printed,
        _ => verdict,
    }
}

fn fetch(versions: &[String], options: ProgramOptions) -> Result<Exit, RunError> {
    let store = ProgramStore::new(options);
    tokio::runtime::Runtime::new()?.block_on(async {
        for version in store.select(versions)? {
            print(&format!(
                "Kubernetes {} is ready\n",
                store.get(version).await?.version
            ));
        }
        Ok(Exit::Conformant)
    })
}

fn control(options: manager::Options) -> Result<Exit, RunError> {
    Ok(match manager::runtime()?.block_on(manager::run(options)) {
        Ok(()) => Exit::Conformant,
        Err(error) if error.is_bad_input() => complain(error, Exit::BadInput),
        Err(error) => complain(error, Exit::Failed),
    })
}

/// A reader that has seen enough, such as `head`, is no error.
fn print(text: &str) -> Exit {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            complain(error, Exit::NoVerdict)
        }
        _ => Exit::Conformant,
    }
}

fn complain(error: impl Display, exit: Exit) -> Exit {
    let _ = writeln!(
        std::io::stderr(),
        "error: {}",
        kueue_conformance_harness::text::printable(&error.to_string())
    );
    exit
}

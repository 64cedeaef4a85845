//! The command line: hands the embedded suite to the harness, or starts the controller.

use std::{
    backtrace::{Backtrace, BacktraceStatus},
    fmt::Display,
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::{CommandFactory, Parser, Subcommand};
use kueue_conformance_controller::{manager, manifests};
use kueue_conformance_harness::{
    backend::ExistingOptions,
    binaries::{ProgramOptions, ProgramStore},
    commands::{
        self, CommandError, baseline, bench, cleanup, explore, list, rehearse, sandbox, show,
    },
    exit::Exit,
    report::{self, Comparison, Format},
    run::{self, Bundle, Options, Run, RunError},
    suite::Selection,
    util::screen,
};

const EXIT_STATUS: &str = "\
Exit status:
  0  Scenarios ran, and each held or failed as expected. Some may have been skipped, so this
     says that a profile is conformant only with --require conformant
  1  A scenario or an invariant failed, or --require is not met
  2  Bad usage or input
  3  No verdict";

#[derive(Parser)]
#[command(version, about, after_help = EXIT_STATUS)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run scenarios on real control planes and write reports
    #[command(after_help = EXIT_STATUS)]
    Run(Box<Options>),
    /// Search for defects with generated actions and faults, and shrink them to scenarios
    Explore(Box<explore::Options>),
    /// Try an upgrade of Kubernetes or Kueue on your own queues
    Rehearse(Box<rehearse::Options>),
    /// Start a cluster with the target, for kubectl or for a command
    Sandbox(Box<sandbox::Options>),
    /// Put the same load on several implementations in turn, and print ratios
    Bench(bench::Options),
    /// Judge stored runs again, and merge shards and versions
    #[command(after_help = EXIT_STATUS)]
    Report(commands::report::Options),
    /// Print a target file that expects the failures of a run
    Baseline {
        /// The report folder, or its report.json
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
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
    /// Print a built-in scenario
    Show {
        /// Its id, as `list` prints it
        id: String,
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
    Manifests(manifests::Options),
    /// Print the JSON Schema of report.json
    Schema,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    std::panic::set_hook(Box::new(report_panic));
    let command = match Cli::try_parse() {
        Ok(cli) => cli.command,
        Err(error) => {
            return run::refuse(&error, &Vec::from_iter(std::env::args_os().skip(1))).into();
        }
    };
    execute(command).unwrap_or_else(|error| complain(&error, error.exit()).into())
}

fn execute(command: Command) -> Result<ExitCode, CommandError> {
    let bundle = || kueue_conformance::bundle(std::env::current_exe().ok());
    let exit = match command {
        Command::Sandbox(options) => return Ok(sandbox::sandbox(*options, &bundle())?.into()),
        Command::Run(options) => Run::complete(*options, &bundle()).map(|report| report.exit())?,
        Command::Explore(options) => explore::explore(*options, &bundle()).map(|it| it.exit())?,
        Command::Rehearse(options) => {
            rehearse::rehearse(*options, &bundle()).map(|it| it.exit())?
        }
        Command::Bench(options) => measure(options, &bundle())?,
        Command::Report(options) => commands::report::report(&options, &bundle())
            .map(|merged| conclude(&merged.output, merged.report.exit()))?,
        Command::Baseline { folder } => {
            let baseline = baseline::baseline(&folder, &bundle())?;
            for result in &baseline.left_out {
                screen::remark(&format!("Not in the baseline: {result}"));
            }
            conclude(&baseline.text, baseline.exit())
        }
        Command::Show { id } => print_built_in(&show::show(&id, &bundle())?),
        Command::Compare { old, new, format } => compare(&old, &new, format)?,
        Command::Schema => print_built_in(&report::schema()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(
                shell,
                &mut Cli::command(),
                env!("CARGO_BIN_NAME"),
                &mut script,
            );
            print_built_in(&String::from_utf8_lossy(&script))
        }
        Command::List {
            features,
            selection,
        } => bundle()
            .suite(&features)
            .map(|suite| print(&list::scenarios(&suite, &selection)))?,
        Command::Steps => print_built_in(&list::vocabulary()),
        Command::Lint { features } => bundle().suite(&features).map(|suite| {
            print(&format!(
                "{} scenarios, no problems\n",
                suite.scenarios.len()
            ))
        })?,
        Command::Fetch {
            kubernetes,
            programs,
        } => fetch(&kubernetes, programs)?,
        Command::Cleanup(options) => cleanup::cleanup(&options).map(|output| print(&output))?,
        Command::Controller(options) => control(options)?,
        Command::Manifests(options) => options.render().map_or_else(
            |error| complain(error, Exit::NoVerdict),
            |text| print_built_in(&text),
        ),
    };
    Ok(exit.into())
}

fn compare(old: &Path, new: &Path, format: Format) -> Result<Exit, RunError> {
    let comparison = Comparison::read(old, new)?;
    Ok(conclude(&comparison.render(format), comparison.exit()))
}

fn measure(options: bench::Options, bundle: &Bundle) -> Result<Exit, CommandError> {
    let mut exit = Exit::Conformant;
    let show = |table: &str| exit = conclude(table, exit);
    bench::bench(options, bundle, show, screen::remark)?;
    Ok(exit)
}

/// A pass that could not be printed is no verdict.
fn conclude(output: &str, verdict: Exit) -> Exit {
    match (print(output), verdict) {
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
    manager::log_to(&options, || screen::Log);
    Ok(match manager::runtime()?.block_on(manager::run(options)) {
        Ok(()) => Exit::Conformant,
        Err(error) if error.is_bad_input() => complain(error, Exit::BadInput),
        Err(error) => complain(error, Exit::Failed),
    })
}

fn print(text: &str) -> Exit {
    printed(screen::write(text))
}

/// For text that is compiled in. It has no credentials, and must come out byte for byte.
fn print_built_in(text: &str) -> Exit {
    printed(io::stdout().write_all(text.as_bytes()))
}

/// A reader that has seen enough, such as `head`, is no error.
fn printed(result: io::Result<()>) -> Exit {
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => complain(error, Exit::NoVerdict),
        _ => Exit::Conformant,
    }
}

fn complain(error: impl Display, exit: Exit) -> Exit {
    screen::complain(&error);
    exit
}

/// A panic's message can quote a credential, like any other.
fn report_panic(panic: &std::panic::PanicHookInfo) {
    let output = match Backtrace::capture() {
        trace if trace.status() == BacktraceStatus::Captured => format!("{panic}\n{trace}"),
        _ => format!("{panic}\n"),
    };
    screen::Log.write_all(output.as_bytes()).ok();
}

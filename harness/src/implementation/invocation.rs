//! Works out a manager's arguments, environment and `Configuration` from its Deployment and the
//! target file.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{
    Program,
    command_line::{CONFIG, CommandLine, CommandLineError, Flag, GATES, Word},
    configuration::{self, SETTING},
    environment::Environment,
    file::TargetFile,
    manifests::{Manifests, configuration_in},
    overlay,
    overrides::Overrides,
    sources::Entry,
};
use kueue_conformance_checks::kind;

/// Variables that are never taken from the Deployment for a manager outside a pod. They would point
/// it at another cluster, or at paths that this machine does not have.
const OWN_VARIABLES: [&str; 7] = [
    "HOME",
    "KUBECONFIG",
    "KUBERNETES_SERVICE_HOST",
    "KUBERNETES_SERVICE_PORT",
    "NO_PROXY",
    "no_proxy",
    "PATH",
];

#[derive(Debug, thiserror::Error)]
pub enum InvocationError {
    #[error("in the manifests' Deployment, {0}")]
    Deployment(CommandLineError),
    #[error("in `arguments`, {0}")]
    Arguments(CommandLineError),
    #[error(
        "its manager reads {0}, but the manifests mount no ConfigMap or Secret there; add it to them, or give that file with --config"
    )]
    NotMounted(String),
    #[error("its manager reads {path}, which is not a Configuration: {problem}")]
    NoConfiguration { path: String, problem: String },
    #[error("in its Configuration, {0}")]
    Malformed(&'static str),
}

/// The `Configuration` that the manifests give the manager.
#[derive(Debug, Default)]
pub struct Shipped {
    /// Null if it cannot be read, in which case the user has given `--config`.
    pub file: Value,
    /// The ConfigMap and key that hold it.
    pub place: Option<(Value, String)>,
}

/// What a manager is started with.
#[derive(Debug, Default)]
pub struct Invocation {
    /// The Deployment's program and subcommand, for a manager in a container.
    pub program: Vec<Word>,
    /// The remaining arguments, without `--feature-gates`.
    pub arguments: CommandLine,
    pub environment: BTreeMap<String, String>,
    /// Has the gates from all sources under `featureGates`.
    pub configuration: Value,
    pub shipped: Shipped,
}

impl Invocation {
    /// `replacement` is the file given by `--config`.
    pub fn of(
        manifests: &Manifests,
        file: &TargetFile,
        replacement: Option<Value>,
        program: &Program,
        overrides: &mut Overrides,
    ) -> Result<Self, InvocationError> {
        let own = CommandLine::parse(file.arguments.iter().map(Word::plain));
        if matches!(program, Program::Installed) {
            let reason = "the manager of an existing cluster runs as it was installed";
            for flag in &own.flags {
                overrides.add("argument", Some(flag.written()), None, reason);
            }
            overrides.compare(SETTING, &file.configuration, &Value::Null, reason);
            return Ok(Self::default());
        }
        let (pod, manager) = (manifests.pod(), manifests.manager());
        let environment = Environment::of(pod, manager, &manifests.namespace, &manifests.sources());
        let deployed =
            CommandLine::of(manager, &environment).map_err(InvocationError::Deployment)?;
        let path = (own.config().map_err(InvocationError::Arguments)?)
            .or(deployed.config().map_err(InvocationError::Deployment)?);
        let shipped = match shipped(manifests, path.filter(|path| !path.is_empty())) {
            Err(_) if replacement.is_some() => Shipped::default(),
            other => other?,
        };
        let configuration = layer(&shipped.file, replacement, &deployed, file, &own, overrides)?;
        let mut invocation = Self {
            program: deployed.program.clone(),
            arguments: join(own, deployed, program, overrides),
            environment: BTreeMap::new(),
            configuration,
            shipped,
        };
        if !matches!(program, Program::Deployed { .. }) {
            invocation.environment = outside_pod(environment, overrides);
        }
        Ok(invocation)
    }

    pub fn words(&self) -> impl Iterator<Item = &Word> {
        let flags = self.arguments.flags.iter().flat_map(|flag| &flag.words);
        self.arguments.program.iter().chain(flags)
    }
}

fn shipped(manifests: &Manifests, path: Option<&str>) -> Result<Shipped, InvocationError> {
    let Some(path) = path else {
        // Without a Deployment, any ConfigMap may hold the file. A Deployment without `--config`
        // reads no file.
        let mut maps =
            (manifests.of(kind::CONFIG_MAP)).filter(|_| manifests.deployment().is_none());
        let file = maps.find_map(configuration_in);
        return Ok(Shipped {
            file: file.unwrap_or_else(|| manifests.default_configuration()),
            place: None,
        });
    };
    let mounted = (manifests.sources()).mounted(manifests.pod(), manifests.manager(), path);
    let Entry {
        key,
        text,
        config_map,
    } = mounted.ok_or_else(|| InvocationError::NotMounted(path.to_owned()))?;
    let file = configuration::parse(&text).map_err(|problem| InvocationError::NoConfiguration {
        path: path.to_owned(),
        problem,
    })?;
    let place = config_map.map(|map| (map.clone(), key.to_owned()));
    Ok(Shipped { file, place })
}

/// Merges the sources of settings and gates. Each takes precedence over the one before.
fn layer(
    shipped: &Value,
    replacement: Option<Value>,
    deployed: &CommandLine,
    file: &TargetFile,
    own: &CommandLine,
    overrides: &mut Overrides,
) -> Result<Value, InvocationError> {
    let mut all = replacement.as_ref().unwrap_or(shipped).clone();
    configuration::check(&all).map_err(InvocationError::Malformed)?;
    record_joined_gates(deployed, &all, overrides);
    let chosen = replacement.and_then(|file| file["featureGates"].as_object().cloned());

    let flags = deployed.gates().map_err(InvocationError::Deployment)?;
    set_gates(
        &mut all,
        flags,
        "the Deployment's --feature-gates sets it",
        overrides,
    );
    set_gates(
        &mut all,
        chosen,
        "the file given by --config sets it",
        overrides,
    );
    let before = all.clone();
    overlay(&mut all, &file.configuration);
    configuration::check(&all).map_err(InvocationError::Malformed)?;
    overrides.compare(
        SETTING,
        &before,
        &all,
        "the target's `configuration` sets it",
    );
    let flags = own.gates().map_err(InvocationError::Arguments)?;
    set_gates(
        &mut all,
        flags,
        "the target's `arguments` set it",
        overrides,
    );
    Ok(all)
}

fn set_gates(
    file: &mut Value,
    layers: impl IntoIterator<Item = Map<String, Value>>,
    reason: &str,
    overrides: &mut Overrides,
) {
    for gates in layers.into_iter().filter(|gates| !gates.is_empty()) {
        let before = file.clone();
        overlay(file, &json!({ "featureGates": gates }));
        overrides.compare_given(SETTING, &before, file, reason);
    }
}

/// Records the two cases in which Kueue, deployed unchanged, would not get all the gates that it
/// gets here.
fn record_joined_gates(deployed: &CommandLine, file: &Value, overrides: &mut Overrides) {
    let flags = Vec::from_iter(deployed.named(GATES).map(Flag::written));
    let mut joined = |given: String, reason| {
        let used = "one flag with all the gates".to_owned();
        overrides.add("argument --feature-gates", Some(given), Some(used), reason);
    };
    if flags.len() > 1 {
        joined(
            flags.join(" "),
            "Kueue itself reads only the last such flag",
        );
    }
    if !flags.is_empty() && !file["featureGates"].is_null() {
        let given = format!("{} beside `featureGates`", flags.join(" "));
        joined(
            given,
            "Kueue itself does not start with gates in both places",
        );
    }
}

/// The target's arguments, followed by those of the Deployment's flags that still apply.
fn join(
    mut own: CommandLine,
    deployed: CommandLine,
    program: &Program,
    overrides: &mut Overrides,
) -> CommandLine {
    let is_in_pod = matches!(program, Program::Deployed { .. });
    let subcommand = deployed.program.get(1..).unwrap_or_default();
    if !matches!(program, Program::Command(_)) {
        if deployed.program.ends_with(&own.program) {
            own.program.clear();
        }
    } else if !own.program.ends_with(subcommand) {
        let words = Vec::from_iter(subcommand.iter().map(|word| word.written.as_str()));
        let reason = "the given command stands for all words before the Deployment's first flag";
        overrides.add("subcommand", Some(words.join(" ")), None, reason);
    }
    let mut kept = Vec::new();
    for flag in deployed.flags.into_iter().filter(|flag| flag.name != GATES) {
        let (name, given) = (flag.name.as_str(), Some(flag.written()));
        let same = own.named(name).next_back().filter(|_| !name.is_empty());
        match same {
            Some(same) if same.value() == flag.value() => {}
            Some(same) => {
                let reason = "the target's `arguments` set it";
                overrides.add("argument", given, Some(same.written()), reason);
            }
            None if !is_in_pod && (name.ends_with("bind-address") || name == "leader-elect") => {
                let reason = "the manager runs once, and listens only on loopback";
                overrides.add("argument", given, None, reason);
            }
            None => kept.push(flag),
        }
    }
    own.flags.extend(kept);
    own.flags.retain(|flag| match flag.name.as_str() {
        GATES => false,
        CONFIG => is_in_pod,
        "kubeconfig" if !is_in_pod => {
            let reason = "the manager gets a kubeconfig for its ServiceAccount";
            overrides.add("argument", Some(flag.written()), None, reason);
            false
        }
        _ => true,
    });
    own
}

/// The environment of a manager outside a pod. Overrides name variables without their values, which
/// may be secret.
fn outside_pod(environment: Environment, overrides: &mut Overrides) -> BTreeMap<String, String> {
    let Environment {
        mut values,
        unknown,
    } = environment;
    let unknown = Vec::from_iter(unknown.iter().map(String::as_str));
    overrides.dropped_all("variable", &unknown, "the manifests do not hold its value");
    let own = Vec::from_iter(
        OWN_VARIABLES
            .into_iter()
            .filter(|name| values.remove(*name).is_some()),
    );
    overrides.dropped_all(
        "variable",
        &own,
        "the harness decides it for a manager outside a pod",
    );
    values
}

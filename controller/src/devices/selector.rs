//! Evaluates the CEL expressions that select devices, with Kubernetes' quantities and versions.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, HashMap},
    sync::{Arc, LazyLock},
};

use cel::{
    Context, Env, ExecutionError, Program, RuntimeOptions, Value, extensions, extractors::This,
    objects::Opaque,
};
use k8s_openapi::api::resource::v1::{Device, DeviceAttribute};

use crate::api::Quantity;

/// Expressions come from users, and are evaluated on the scheduler's thread.
const MAX_ITERATIONS: u64 = 10_000;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    // These fail only if a name is declared twice.
    _ = environment.add_extension(extensions::bindings);
    _ = environment.add_extension(extensions::strings);
    _ = environment.add_extension(extensions::lists);
    _ = environment.add_extension(extensions::sets);
    environment.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    Arc::new(environment)
});

static FUNCTIONS: LazyLock<Context<'static, 'static>> = LazyLock::new(|| {
    let mut context = Context::with_env(ENVIRONMENT.clone());
    let text = |parse: fn(&str) -> Option<Typed>| {
        move |text: Arc<String>| {
            parse(&text)
                .map(Value::from)
                .ok_or_else(|| error(format_args!("cannot parse {text:?}")))
        }
    };
    _ = context.add_function("quantity", text(Typed::quantity));
    _ = context.add_function("semver", text(Typed::version));
    _ = context.add_function("isQuantity", |it: Arc<String>| {
        Typed::quantity(&it).is_some()
    });
    _ = context.add_function("isSemver", |it: Arc<String>| Typed::version(&it).is_some());
    let comparison = |result: fn(Ordering) -> Value| {
        move |This(this): This<Value>, other: Value| compare(&this, &other).map(result)
    };
    _ = context.add_function("compareTo", comparison(|it| Value::Int(it as i64)));
    _ = context.add_function("isGreaterThan", comparison(|it| Value::Bool(it.is_gt())));
    _ = context.add_function("isLessThan", comparison(|it| Value::Bool(it.is_lt())));
    for name in [
        "major",
        "minor",
        "patch",
        "sign",
        "isInteger",
        "asInteger",
        "asApproximateFloat",
    ] {
        _ = context.add_function(name, move |This(this): This<Value>| {
            Typed::of(&this)
                .and_then(|it| it.read(name))
                .ok_or_else(|| error(format_args!("{this:?} has no {name}()")))
        });
    }
    context
});

fn error(message: impl ToString) -> ExecutionError {
    ExecutionError::function_error("selector", message)
}

#[derive(Debug, PartialEq, Eq)]
enum Typed {
    Nanos(i128),
    Version(semver::Version),
}

impl Opaque for Typed {
    fn runtime_type_name(&self) -> &str {
        match self {
            Self::Nanos(_) => "kubernetes.Quantity",
            Self::Version(_) => "kubernetes.Semver",
        }
    }
}

impl From<Typed> for Value {
    fn from(typed: Typed) -> Self {
        Self::Opaque(Arc::new(typed))
    }
}

impl Typed {
    fn quantity(text: &str) -> Option<Self> {
        Some(Self::Nanos(text.parse::<Quantity>().ok()?.nanos()))
    }

    fn version(text: &str) -> Option<Self> {
        text.parse().ok().map(Self::Version)
    }

    fn of(value: &Value) -> Option<&Self> {
        match value {
            Value::Opaque(it) => it.downcast_ref(),
            _ => None,
        }
    }

    fn read(&self, method: &str) -> Option<Value> {
        let unit = Quantity::ONE.nanos();
        Some(match (self, method) {
            (Self::Version(it), "major") => Value::Int(it.major.try_into().ok()?),
            (Self::Version(it), "minor") => Value::Int(it.minor.try_into().ok()?),
            (Self::Version(it), "patch") => Value::Int(it.patch.try_into().ok()?),
            (Self::Nanos(it), "sign") => Value::Int(it.signum().try_into().ok()?),
            (Self::Nanos(it), "isInteger") => Value::Bool(it % unit == 0),
            (Self::Nanos(it), "asInteger") if it % unit == 0 => {
                Value::Int((it / unit).try_into().ok()?)
            }
            (Self::Nanos(it), "asApproximateFloat") => Value::Float(*it as f64 / unit as f64),
            _ => return None,
        })
    }
}

fn compare(left: &Value, right: &Value) -> Result<Ordering, ExecutionError> {
    match (Typed::of(left), Typed::of(right)) {
        (Some(Typed::Nanos(left)), Some(Typed::Nanos(right))) => Ok(left.cmp(right)),
        (Some(Typed::Version(left)), Some(Typed::Version(right))) => Ok(left.cmp_precedence(right)),
        _ => Err(error("only two quantities or two versions can be compared")),
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the CEL selector {expression:?} does not compile: {cause}")]
pub struct InvalidSelector {
    expression: String,
    cause: String,
}

pub struct Selector {
    program: Program,
    /// The strings in the expression, any of which may name a domain of attributes.
    domains: Vec<String>,
}

impl Selector {
    pub fn compile(expression: &str) -> Result<Self, InvalidSelector> {
        let program = ENVIRONMENT
            .compile(expression)
            .map_err(|errors| InvalidSelector {
                expression: expression.to_owned(),
                cause: errors
                    .to_string()
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .to_owned(),
            })?;
        let domains = expression.split(['"', '\'']).skip(1).step_by(2);
        Ok(Self {
            program,
            domains: domains.map(str::to_owned).collect(),
        })
    }

    /// A device for which the expression fails, as when it lacks an attribute, does not match.
    pub fn matches(&self, driver: &str, device: &Device) -> bool {
        let capacity = self.by_domain(driver, &device.capacity, |it| {
            Typed::quantity(&it.value.0).map(Value::from)
        });
        let fields = HashMap::from([
            ("driver", Value::from(driver)),
            (
                "attributes",
                self.by_domain(driver, &device.attributes, attribute),
            ),
            ("capacity", capacity),
            (
                "allowMultipleAllocations",
                Value::Bool(device.allow_multiple_allocations == Some(true)),
            ),
        ]);
        let mut scope = FUNCTIONS.new_inner_scope();
        scope.add_variable_from_value("device", fields);
        self.program.execute(&scope) == Ok(Value::Bool(true))
    }

    /// A name without a domain is in the driver's, and a domain that the device lacks is empty.
    fn by_domain<T>(
        &self,
        driver: &str,
        named: &Option<BTreeMap<String, T>>,
        value: fn(&T) -> Option<Value>,
    ) -> Value {
        let mut domains: HashMap<&str, HashMap<&str, Value>> = self
            .domains
            .iter()
            .map(|it| (&**it, HashMap::new()))
            .collect();
        for (name, it) in named.iter().flatten() {
            let (domain, name) = name.split_once('/').unwrap_or((driver, name));
            domains
                .entry(domain)
                .or_default()
                .extend(value(it).map(|it| (name, it)));
        }
        domains.into()
    }
}

fn attribute(it: &DeviceAttribute) -> Option<Value> {
    (it.bool.map(Value::Bool))
        .or(it.int.map(Value::Int))
        .or_else(|| it.string.as_deref().map(Value::from))
        .or_else(|| Typed::version(it.version.as_ref()?).map(Value::from))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{from_value, json};

    use super::*;

    #[rstest]
    #[case("device.driver == 'gpu.example.com'", true)]
    #[case(
        "device.attributes['gpu.example.com'].model.lowerAscii() == 'a100'",
        true
    )]
    #[case("device.attributes['gpu.example.com'].model == 'T4'", false)]
    #[case("device.attributes['pci.example.com'].bus > 2", true)]
    #[case("device.attributes['gpu.example.com'].missing == 1", false)]
    #[case("!has(device.attributes['other.example.com'].model)", true)]
    #[case(
        "device.capacity['gpu.example.com'].memory.compareTo(quantity('40960Mi')) == 0",
        true
    )]
    #[case(
        "device.capacity['gpu.example.com'].memory == quantity('40960Mi')",
        true
    )]
    #[case(
        "device.capacity['gpu.example.com'].memory.isGreaterThan(quantity('80Gi'))",
        false
    )]
    #[case(
        "cel.bind(v, device.attributes['gpu.example.com'].cuda, v.isGreaterThan(semver('9.0.0')) && v.major() == 12)",
        true
    )]
    #[case("lists.range(1000).all(a, lists.range(1000).all(b, true))", false)]
    fn evaluates(#[case] expression: &str, #[case] matches: bool) {
        let device = json!({
            "name": "one",
            "attributes": {"model": {"string": "A100"}, "cuda": {"version": "12.4.0"}, "pci.example.com/bus": {"int": 3}},
            "capacity": {"memory": {"value": "40Gi"}},
        });
        let selector = Selector::compile(expression).unwrap();
        assert_eq!(
            selector.matches("gpu.example.com", &from_value(device).unwrap()),
            matches
        );
    }
}

//! Assertions about the implementation's Prometheus metrics.

use std::sync::LazyLock;

use regex::Regex;
use reqwest::{StatusCode, tls::Version};
use serde_json::{Value, json};

use super::{
    Args, ParseError, StepDefinition,
    lint::{likely_typo_of, terms},
    parse::{
        args::require_among,
        definition::then,
        matcher::{Matcher, show},
    },
    poll, request,
};
use crate::{
    implementation::overlay,
    requirements::BackendFeature,
    util::prometheus::{Labels, Sample, pattern},
    world::{ScenarioCluster, StepError},
};
use kueue_conformance_checks::Scope;

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        then(
            "the metrics show:",
            "A table of series and value. A series is a name with some labels, as in `name{key=value, …}`, and stands for the sum of all that match.",
            |args| {
                enable_metrics(args);
                let rows = args.table()?.0.into_iter().map(Expectation::parse);
                let rows = rows.collect::<Result<Vec<_>, _>>()?;
                for row in &rows {
                    row.lint(args)?;
                }
                poll(async move |world| {
                    let scoped = world.main()?;
                    if rows.iter().any(|row| row.value.accepts_nothing()) {
                        world.wait_for_counts(scoped).await?;
                    }
                    let (status, text) =
                        scrape(scoped, Some(&scoped.cluster.access.token), Version::TLS_1_3)
                            .await?;
                    if !status.is_success() {
                        return Err(StepError::failed(
                            "an administrator gets the metrics",
                            status,
                        ));
                    }
                    let samples: Vec<_> = text.lines().filter_map(Sample::parse).collect();
                    rows.iter().try_for_each(|row| {
                        row.require_known(&samples)?;
                        row.check(&samples, &scoped.scope)
                    })
                })
            },
        ),
        then(
            "a client that has only TLS 1.2 <gets|does not get> the metrics",
            "One that has TLS 1.3 must get them in either case.",
            |args| {
                enable_metrics(args);
                let verb = args.text();
                poll(async move |world| {
                    let scoped = world.main()?;
                    let token = Some(scoped.cluster.access.token.as_str());
                    let (status, _) = scrape(scoped, token, Version::TLS_1_3).await?;
                    let older = scrape(scoped, token, Version::TLS_1_2).await;
                    if status.is_success() && older.is_ok() == (verb == "gets") {
                        return Ok(());
                    }
                    let seen =
                        older.map_or_else(|_| "no connection".to_owned(), |it| it.0.to_string());
                    Err(StepError::failed(
                        format!("a client that has only TLS 1.2 {verb} the metrics"),
                        format!("{seen}, and {status} over TLS 1.3"),
                    ))
                })
            },
        ),
        then(
            "the metrics are refused without the right to read them",
            "With no token, a made-up one, and that of a ServiceAccount with no roles.",
            |args| {
                enable_metrics(args);
                request(async |world| {
                    let scoped = world.main()?;
                    let account = scoped
                        .cluster
                        .api
                        .token(scoped.scope.namespace(), "default");
                    let account = account.await?;
                    let callers = [
                        ("no token", None),
                        ("a made-up token", Some("made-up")),
                        ("a token with no roles", Some(account.as_str())),
                    ];
                    for (caller, token) in callers {
                        let (status, text) = scrape(scoped, token, Version::TLS_1_3).await?;
                        if status.is_success() || text.contains("kueue_") {
                            let expected = format!("a caller with {caller} gets no metrics");
                            return Err(StepError::failed(expected, status));
                        }
                    }
                    Ok(())
                })
            },
        ),
    ]
}

/// Enables metrics. The scenario runs alone, because some series count for the whole cluster.
fn enable_metrics(args: &mut Args) {
    args.needs.alone = true;
    args.needs.require(BackendFeature::LaunchedManager);
    overlay(&mut args.needs.settings, &json!({"metrics": {}}));
}

async fn scrape(
    scoped: &ScenarioCluster,
    token: Option<&str>,
    newest: Version,
) -> Result<(StatusCode, String), StepError> {
    let address = scoped
        .cluster
        .manager
        .lock()
        .await
        .launched()?
        .metrics_address();
    // Kueue serves them with a certificate that it signs itself. The address is on loopback.
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_danger_accept_invalid_certs(true)
        .tls_version_max(newest)
        .timeout(scoped.cluster.timeouts.request())
        .build()
        .map_err(|error| StepError::NoVerdict(error.to_string()))?;
    let mut request = client.get(format!("https://{address}/metrics"));
    if let Some(token) = token {
        request = request.bearer_auth(token);
    }
    let answer = async {
        let response = request.send().await?;
        Ok::<_, reqwest::Error>((response.status(), response.text().await?))
    };
    answer
        .await
        .map_err(|error| StepError::failed("the metrics are served over HTTPS", error))
}

struct Expectation {
    wording: String,
    name: String,
    labels: Labels,
    value: Matcher,
}

impl Expectation {
    fn parse(row: Vec<String>) -> Result<Self, ParseError> {
        static SERIES: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"^(\w+)(?:\{(\w+=[^,="{}]+(?:, ?\w+=[^,="{}]+)*)\})?$"#));
        let (series, value) = match row.as_slice() {
            [series, value] if !value.is_empty() => (series, value),
            _ => {
                return Err(ParseError(
                    "each row needs two cells, a series and a value".to_owned(),
                ));
            }
        };
        let parts = SERIES.captures(series).ok_or_else(|| {
            ParseError(format!(
                "`{series}` is not `name` or `name{{key=value, …}}`"
            ))
        })?;
        let labels = parts.get(2).map_or("", |labels| labels.as_str()).split(',');
        let labels = labels.filter_map(|label| label.trim().split_once('='));
        Ok(Self {
            wording: format!("{series} = {value}"),
            name: parts[1].to_owned(),
            labels: labels.map(|(k, v)| (k.to_owned(), v.to_owned())).collect(),
            value: Matcher::parse(&"value".parse()?, value)?,
        })
    }

    fn lint(&self, args: &mut Args) -> Result<(), ParseError> {
        let (all, name) = (terms::series(), &self.name);
        let is_denied = self.value.accepts_absence();
        let mentions = &mut args.mentions;
        mentions.has_denial |= self.value.accepts_nothing();
        let Some((_, labels)) = all.iter().find(|(known, _)| known == name) else {
            let names = || all.iter().map(|(name, _)| name.as_str());
            let histogram = names().find(|known| *known == format!("{name}_count"));
            return match histogram.or_else(|| likely_typo_of(name, names())) {
                Some(meant) => Err(ParseError(format!(
                    "unknown metric `{name}`; the nearest is `{meant}`"
                ))),
                // An implementation may have metrics of its own.
                None => Ok(()),
            };
        };
        let labels = Vec::from_iter(labels.split(' '));
        for (label, value) in &self.labels {
            // Kueue's `Configuration` can add labels, all with this prefix.
            if !label.starts_with("custom_")
                && (is_denied || likely_typo_of(label, labels.clone()).is_some())
            {
                require_among(&format!("{name} has no label"), label, &labels)?;
            }
            let values = terms::label_values(label);
            mentions.name(value, format!("value of {label}"), values, is_denied);
        }
        Ok(())
    }

    /// A metric that Kueue lacks must appear at least once before a step may assert that one of its
    /// series is absent.
    fn require_known(&self, samples: &[Sample]) -> Result<(), StepError> {
        let shows_it = |sample: &Sample| {
            sample.name == self.name && self.labels.keys().all(|it| sample.labels.contains_key(it))
        };
        let is_kueues = terms::series().iter().any(|(name, _)| *name == self.name);
        if is_kueues || !self.value.accepts_absence() || samples.iter().any(shows_it) {
            return Ok(());
        }
        Err(StepError::NoVerdict(format!(
            "`{}` cannot fail: neither Kueue nor this implementation has such a metric with these labels",
            self.wording
        )))
    }

    fn check(&self, samples: &[Sample], scope: &Scope) -> Result<(), StepError> {
        // The series of an earlier scenario have another prefix, so they do not match.
        let matches = |sample: &&Sample| {
            let label = |key| {
                sample
                    .labels
                    .get(key)
                    .map(|value: &String| scope.shorten(value))
            };
            let mut wanted = self.labels.iter();
            sample.name == self.name
                && wanted.all(|(key, value)| label(key).as_ref() == Some(value))
        };
        let values = samples.iter().filter(matches).map(|sample| sample.value);
        let sum = values.reduce(|sum, value| sum + value);
        let sum = sum.map_or(Value::Null, |sum| json!(sum.to_string()));
        if self.value.accepts(&sum, scope) {
            return Ok(());
        }
        let expected = format!("the metrics show {}", self.wording);
        Err(StepError::failed(expected, show(&sum, scope)))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    const PAGE: &str = r#"# HELP waiting 9
waiting{queue="kc1-a",status="active"} 2
waiting{note="} 9 \"",queue="kc1-a",status="parked"} 1.5
waiting{queue="kc0-a",status="active"} 4
waiting_total 1e+03"#;

    #[rstest]
    #[case("waiting{queue=a, status=active}", "2", true)]
    #[case("waiting{queue=a}", "3.5", true)]
    #[case("waiting{queue=a}", "2", false)]
    #[case("waiting{queue=b}", "0", false)]
    #[case("waiting{queue=b}", "(absent)", true)]
    #[case("waiting_total", "1000", true)]
    fn sums_the_series_that_match(#[case] series: &str, #[case] value: &str, #[case] holds: bool) {
        let samples: Vec<_> = PAGE.lines().filter_map(Sample::parse).collect();
        let row = Expectation::parse(vec![series.to_owned(), value.to_owned()]).unwrap();
        assert_eq!(row.check(&samples, &Scope::named("kc1")).is_ok(), holds);
    }

    #[rstest]
    #[case("waiting{queue}")]
    #[case("waiting{queue=\"a\"}")]
    #[case("waiting{queue=a")]
    fn refuses_a_malformed_series(#[case] series: &str) {
        assert!(Expectation::parse(vec![series.to_owned(), "(absent)".to_owned()]).is_err());
    }
}

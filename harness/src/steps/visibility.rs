//! Steps that read the visibility API through the API server.

use serde_json::Value;

use super::{Args, ParseError, Parsed, StepDefinition, parse::definition::then, poll};
use crate::{
    backend::process::visibility::GROUP,
    client::ApiError,
    implementation::overlay,
    requirements::BackendFeature,
    world::{ScenarioCluster, StepError},
};
use kueue_conformance_checks::{Kind, Object, items, kind};

/// Each column, with the field of an item that it is compared with.
const COLUMNS: [(&str, &str); 4] = [
    ("priority", "priority"),
    ("queue", "localQueueName"),
    ("position", "positionInClusterQueue"),
    ("local position", "positionInLocalQueue"),
];

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        then(
            "the visibility API lists for <ClusterQueue|LocalQueue> {name}[< in v1beta1>][ with {text}]:",
            "Exactly these pending Workloads, in this order. Columns: name (of its job, or of a Workload that has none), priority, queue, position, local position. The text is a query, such as `offset=1&limit=2`.",
            |args| {
                let read = Read::parse(args)?;
                let rows = args
                    .table()?
                    .rows(&[&["name"][..], &COLUMNS.map(|it| it.0)].concat())?;
                let mut expected = Vec::new();
                for row in &rows {
                    row.refuse_paths()?;
                    let cells = COLUMNS
                        .iter()
                        .filter_map(|(column, field)| Some((*field, row.get(column)?.to_owned())));
                    expected.push((row.name().to_owned(), Vec::from_iter(cells)));
                }
                lists(read, expected)
            },
        ),
        then(
            "the visibility API lists nothing for <ClusterQueue|LocalQueue> {name}[< in v1beta1>][ with {text}]",
            "The queue exists, and the answer has no items.",
            |args| lists(Read::parse(args)?, Vec::new()),
        ),
        then(
            "the visibility API refuses <ClusterQueue|LocalQueue> {name}[< in v1beta1>][ with {text}] as <invalid|forbidden|not found>",
            "It answers the present user with 400, 403 or 404.",
            refuses,
        ),
    ]
}

struct Read {
    kind: Kind,
    queue: String,
    version: &'static str,
    query: String,
}

impl Read {
    fn parse(args: &mut Args) -> Result<Self, ParseError> {
        args.needs.require(BackendFeature::LaunchedManager);
        overlay(
            &mut args.needs.settings,
            &serde_json::json!({"visibilityServer": {}}),
        );
        let (kind, queue) = (args.text(), args.text());
        let version = args.optional_text().map_or("v1beta2", |_| "v1beta1");
        let query = args.optional_text().unwrap_or_default();
        if !query
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || "=&-".contains(it))
        {
            return Err(ParseError(format!(
                "`{query}` is not a query such as `offset=1&limit=2`"
            )));
        }
        Ok(Self {
            kind: args.kind(&kind)?,
            queue,
            version,
            query,
        })
    }

    async fn send(&self, scoped: &ScenarioCluster) -> Result<Value, ApiError> {
        let Self {
            kind,
            queue,
            version,
            query,
        } = self;
        let (namespace, name) = scoped.scope.locate(queue);
        let path = match *kind {
            kind::LOCAL_QUEUE => format!("namespaces/{namespace}/localqueues/{name}"),
            _ => format!("clusterqueues/{}", scoped.scope.name(*kind, queue)),
        };
        let text = scoped
            .user()
            .text(&format!(
                "/apis/{GROUP}/{version}/{path}/pendingworkloads?{query}"
            ))
            .await?;
        Ok(serde_json::from_str(&text).unwrap_or_default())
    }
}

/// A job's name, and the cells that its item must show.
type Item = (String, Vec<(&'static str, String)>);

fn describe(items: &[Item]) -> String {
    let item = |(name, cells): &Item| {
        let cells = cells
            .iter()
            .map(|(field, value)| format!(" {field}={value}"));
        format!("{name}{}", String::from_iter(cells))
    };
    format!("[{}]", Vec::from_iter(items.iter().map(item)).join(", "))
}

fn lists(read: Read, expected: Vec<Item>) -> Parsed {
    poll(async move |world| {
        let scoped = world.main()?;
        // An empty list must not pass only because the Workloads have not been seen yet.
        world.probe(scoped).await?;
        let failed = |seen| {
            StepError::failed(
                format!(
                    "the pending Workloads of {} are {}",
                    read.queue,
                    describe(&expected)
                ),
                seen,
            )
        };
        let summary = read
            .send(scoped)
            .await
            .map_err(|error| failed(error.to_string()))?;
        if summary["kind"] != "PendingWorkloadsSummary" {
            return Err(failed(format!(
                "the answer has the kind {}",
                summary["kind"]
            )));
        }
        let shown = |(at, item): (usize, &Value)| {
            let name = item
                .owners()
                .first()
                .map_or(item.name(), |it| it["name"].text());
            let fields = expected.get(at).into_iter().flat_map(|it| &it.1);
            let cell = |field: &str| {
                item[field]
                    .as_str()
                    .map_or_else(|| item[field].to_string(), str::to_owned)
            };
            (
                item.sibling(name).into_owned(),
                Vec::from_iter(fields.map(|(field, _)| (*field, cell(field)))),
            )
        };
        let seen = Vec::from_iter(items(&summary["items"]).iter().enumerate().map(shown));
        if seen == expected {
            Ok(())
        } else {
            Err(failed(describe(&seen)))
        }
    })
}

fn refuses(args: &mut Args) -> Parsed {
    let (read, refusal) = (Read::parse(args)?, args.text());
    let code = match refusal.as_str() {
        "invalid" => 400,
        "forbidden" => 403,
        _ => 404,
    };
    poll(async move |world| {
        let scoped = world.main()?;
        let failed = |seen: String| {
            StepError::failed(
                format!(
                    "the pending Workloads of {} are refused as {refusal}",
                    read.queue
                ),
                seen,
            )
        };
        // The API server itself answers 404 until the API is registered.
        let served = scoped
            .cluster
            .api
            .text(&format!("/apis/{GROUP}/{}", read.version))
            .await;
        served.map_err(|error| failed(format!("the API is not served: {error}")))?;
        match read.send(scoped).await {
            Err(error) if error.code() == Some(code) => Ok(()),
            Err(error) => Err(failed(error.to_string())),
            Ok(_) => Err(failed("they are listed".to_owned())),
        }
    })
}

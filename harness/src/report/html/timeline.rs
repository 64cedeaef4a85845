//! Draws a scenario's steps, faults, Workloads, quota usage and nodes over time, as SVG.

use jiff::Timestamp;
use maud::{Markup, html};

use crate::{
    outcome::{CaseResult, StepResult},
    text::one_line,
};
use kueue_conformance_checks::{
    Scope,
    timeline::{NodeUse, Phase, QuotaUsage, Series, Timeline},
};

const LEFT: f64 = 230.0;
const RIGHT: f64 = 1040.0;
const TOP: f64 = 42.0;
const WORKLOAD_ROW: f64 = 22.0;
const QUOTA_ROW: f64 = 46.0;
const NODE_ROW: f64 = 18.0;
const MAX_ROWS: usize = 40;
/// The most changes that a row shows. The latest are kept, because they lead up to the failure.
const MAX_CHANGES: usize = 500;
const LABEL_CHARACTERS: usize = 34;

const PHASES: [(Phase, &str); 6] = [
    (Phase::Waiting, "waiting"),
    (Phase::Reserved, "reserved"),
    (Phase::Admitted, "admitted"),
    (Phase::Evicted, "evicted"),
    (Phase::Deactivated, "deactivated"),
    (Phase::Finished, "finished"),
];

/// Maps the time of each event to an x coordinate. Scenarios alternate between bursts of
/// milliseconds and waits of seconds, so the width of a gap is logarithmic in its duration.
struct Axis(Vec<(Timestamp, f64)>);

impl Axis {
    fn new(mut times: Vec<Timestamp>) -> Self {
        times.sort();
        times.dedup();
        let (mut last, mut total) = (times.first().copied().unwrap_or_default(), 0.0);
        let mut positions = Vec::new();
        for time in times {
            total += (time.duration_since(last).as_secs_f64() / 0.02).ln_1p();
            positions.push((time, total));
            last = time;
        }
        // Leave room on the right for the last state.
        let scale = (RIGHT - LEFT - 30.0) / total.max(f64::EPSILON);
        Self(
            positions
                .into_iter()
                .map(|(time, position)| (time, (LEFT + position * scale).round()))
                .collect(),
        )
    }

    fn x(&self, time: Timestamp) -> f64 {
        let at = self.0.partition_point(|(known, _)| *known < time);
        self.0.get(at).map_or(RIGHT, |(_, x)| *x)
    }

    /// Returns the left edge, the width and the value of each entry.
    fn spans<'a, T>(
        &'a self,
        series: &'a [(Timestamp, T)],
    ) -> impl Iterator<Item = (f64, f64, &'a T)> {
        let ends = series
            .iter()
            .skip(1)
            .map(|(time, _)| self.x(*time))
            .chain([RIGHT]);
        series
            .iter()
            .zip(ends)
            .map(|((time, value), end)| (self.x(*time), (end - self.x(*time)).max(1.0), value))
    }
}

fn latest<T>(series: &Series<T>) -> &[(Timestamp, T)] {
    &series[series.len().saturating_sub(MAX_CHANGES)..]
}

fn span(step: &StepResult) -> Option<(Timestamp, Timestamp)> {
    Some((
        step.started?,
        step.started?.checked_add(step.duration).ok()?,
    ))
}

pub fn picture(timeline: &Timeline, result: &CaseResult) -> Markup {
    let workloads: Vec<_> = timeline
        .workloads
        .iter()
        .take(MAX_ROWS)
        .map(|(name, series)| (name, latest(series)))
        .collect();
    let quotas: Vec<_> = timeline
        .quotas
        .iter()
        .take(MAX_ROWS)
        .map(|(key, series)| (key, latest(series)))
        .collect();
    let nodes = Vec::from_iter(
        timeline
            .nodes
            .iter()
            .take(MAX_ROWS)
            .map(|(name, series)| (name, latest(series))),
    );
    let steps: Vec<_> = (1..)
        .zip(&result.steps)
        .filter_map(|(number, step)| Some((number, step, span(step)?)))
        .collect();
    let moment = result.outcome.failure().and_then(|failure| failure.moment);
    let axis = Axis::new(
        (steps.iter().flat_map(|(_, _, (start, end))| [*start, *end]))
            .chain(
                workloads
                    .iter()
                    .flat_map(|(_, series)| series.iter().map(|(time, _)| *time)),
            )
            .chain(
                quotas
                    .iter()
                    .flat_map(|(_, series)| series.iter().map(|(time, _)| *time)),
            )
            .chain(
                nodes
                    .iter()
                    .flat_map(|(_, series)| series.iter().map(|(time, _)| *time)),
            )
            .chain(moment)
            .collect(),
    );
    let origin = axis
        .0
        .first()
        .map_or_else(Timestamp::default, |(time, _)| *time);
    let seconds = |time: Timestamp| format!("{:.2} s", time.duration_since(origin).as_secs_f64());
    let quota_top = TOP + WORKLOAD_ROW * workloads.len() as f64;
    let node_top = quota_top + QUOTA_ROW * quotas.len() as f64 + 4.0;
    let bottom = node_top + NODE_ROW * nodes.len() as f64;
    let sizes = [
        timeline.workloads.len(),
        timeline.quotas.len(),
        timeline.nodes.len(),
    ];
    let hidden: usize = sizes.iter().map(|it| it.saturating_sub(MAX_ROWS)).sum();
    html! {
        svg.timeline viewBox={ "0 0 " (RIGHT + 10.0) " " (bottom + 20.0) } role="img" aria-label="Timeline" {
            (label("step", 24.0))
            @for (number, step, (start, end)) in steps {
                @let (x, width) = (axis.x(start), axis.x(end) - axis.x(start));
                g {
                    title { (number) ". " (one_line(&step.text)) ", at " (seconds(start)) }
                    @if step.fault { rect.fault x=(x) y="16" width=(width.max(2.0)) height=(bottom - 16.0) {} }
                    line.step x1=(x) x2=(x) y1="16" y2=(bottom) {}
                    @if width >= 14.0 { text x=(x + 3.0) y="28" { (number) } }
                    @if width >= 52.0 { text.time x=(x + 2.0) y=(bottom + 13.0) { (seconds(start)) } }
                }
            }
            @for (row, (name, series)) in workloads.into_iter().enumerate() {
                (workload_row(name, series, &axis, TOP + WORKLOAD_ROW * row as f64))
            }
            @for (row, (key, series)) in quotas.into_iter().enumerate() {
                (quota_row(key, series, &axis, quota_top + QUOTA_ROW * row as f64))
            }
            @for (row, (name, series)) in nodes.into_iter().enumerate() {
                (node_row(name, series, timeline, &axis, node_top + NODE_ROW * row as f64))
            }
            @if let Some(moment) = moment {
                @let x = axis.x(moment);
                line.moment x1=(x) x2=(x) y1="2" y2=(bottom) {}
                text.moment x=(x - 5.0) y="11" text-anchor="end" { "failed at " (seconds(moment)) }
            }
        }
        p.legend {
            @for (_, name) in PHASES { i class=(name) {} (name) }
            i.used {} "quota in use" i.over {} "above nominal" i.fault {} "fault"
            @if !timeline.nodes.is_empty() { i.unusable {} "node cordoned, not ready or deleted" }
            br; "Long waits are shortened." @if hidden > 0 { " " (hidden) " more rows are left out." }
        }
    }
}

fn label(text: &str, middle: f64) -> Markup {
    let text = one_line(text);
    html! { text x=(LEFT - 8.0) y=(middle + 4.0) text-anchor="end" { title { (text) } (console::truncate_str(&text, LABEL_CHARACTERS, "…")) } }
}

fn workload_row(name: &str, series: &[(Timestamp, Phase)], axis: &Axis, top: f64) -> Markup {
    html! {
        (label(name, top + 7.0))
        @for (x, width, phase) in axis.spans(series) {
            @if let Some((_, word)) = PHASES.iter().find(|(known, _)| known == phase) {
                rect class=(word) x=(x) y=(top) width=(width) height="14" { title { (word) } }
            }
        }
    }
}

fn quota_row(
    key: &[String; 3],
    series: &[(Timestamp, QuotaUsage)],
    axis: &Axis,
    top: f64,
) -> Markup {
    let [queue, flavor, resource] = key.each_ref().map(|name| Scope::unprefixed(name));
    let full = series
        .iter()
        .map(|(_, fill)| fill.used.max(fill.nominal))
        .max()
        .unwrap_or_default();
    let (height, floor) = (QUOTA_ROW - 12.0, top + QUOTA_ROW - 4.0);
    html! {
        (label(&format!("{queue}: {resource} of {flavor}"), top + QUOTA_ROW / 2.0))
        line.step x1=(LEFT) x2=(RIGHT) y1=(floor) y2=(floor) {}
        @for (x, width, fill) in axis.spans(series) {
            @let [used, nominal] = [fill.used, fill.nominal].map(|amount| (height * amount.fraction_of(full)).round());
            @let words = format!("{} of {}", fill.used, fill.nominal);
            rect class=(if fill.used > fill.nominal { "over" } else { "used" }) x=(x) y=(floor - used) width=(width) height=(used) { title { (words) } }
            line.nominal x1=(x) x2=(x + width) y1=(floor - nominal) y2=(floor - nominal) {}
            @if width >= 7.0 * words.len() as f64 { text x=(x + 3.0) y=(floor - 3.0) { (words) } }
        }
    }
}

/// A node's row is divided among its Workloads, each of which has one colour on all nodes.
fn node_row(
    name: &str,
    series: &[(Timestamp, NodeUse)],
    timeline: &Timeline,
    axis: &Axis,
    top: f64,
) -> Markup {
    const HUES_APART: usize = 137;
    let hue = |holder: &String| {
        timeline
            .workloads
            .keys()
            .take_while(|it| *it != holder)
            .count()
            * HUES_APART
            % 360
    };
    html! {
        (label(&format!("node {}", Scope::unprefixed(name)), top + 7.0))
        @for (x, width, node) in axis.spans(series) {
            @let height = 12.0 / node.holders.len().max(1) as f64;
            @let each = node.holders.iter().map(|(holder, pods)| format!("{} ×{pods}", one_line(holder)));
            @let words = Vec::from_iter(node.problem.map(str::to_owned).into_iter().chain(each)).join(", ");
            g {
                title { (words) }
                @if node.problem.is_some() { rect.unusable x=(x) y=(top - 1.0) width=(width) height="16" {} }
                @for (at, holder) in node.holders.keys().enumerate() {
                    rect fill={ "hsl(" (hue(holder)) " 65% 80%)" } x=(x) y=(top + 1.0 + height * at as f64) width=(width) height=(height) {}
                }
                @if width >= 7.0 * words.len() as f64 { text x=(x + 3.0) y=(top + 11.0) { (words) } }
            }
        }
    }
}

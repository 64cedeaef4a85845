//! Shortens a failing plan for as long as it keeps failing in the same way.

use super::{
    generator::traits_in,
    plan::{OperationKind, Plan},
};

/// Returns the shortest failing plan that it finds. `fails` runs a candidate, and returns the
/// operations that ran if it fails like the original.
pub async fn shrink(mut best: Plan, mut fails: impl AsyncFnMut(Plan) -> Option<Plan>) -> Plan {
    let mut tried = vec![best.text()];
    let mut attempt = async |best: &mut Plan, candidate: Plan| {
        let candidate = candidate.without_dangling();
        let text = candidate.text();
        if tried.contains(&text) || candidate.0.iter().all(|it| it.kind == OperationKind::Setup) {
            return false;
        }
        tried.push(text);
        let shorter = fails(candidate).await;
        shorter.map(|shorter| *best = shorter).is_some()
    };
    loop {
        let before = best.text();
        // The last operation is what failed, unless the queues had not settled before it. In that
        // case, try without it.
        if let [earlier @ .., before_last, _] = best.0.as_slice()
            && !before_last.settles
        {
            let candidate = Plan([earlier, std::slice::from_ref(before_last)].concat());
            attempt(&mut best, candidate).await;
        }
        // Remove operations from the end first, because later ones depend on earlier ones.
        for length in [4, 1] {
            let mut end = best.0.len().saturating_sub(1);
            while let Some(start) = end.checked_sub(length) {
                let mut candidate = best.clone();
                candidate.0.drain(start..end);
                attempt(&mut best, candidate).await;
                end = start.min(best.0.len().saturating_sub(1));
            }
        }
        let mut next = 0;
        while let Some(candidate) = simplifications(&best).into_iter().nth(next) {
            // After a success, a different candidate is at this index.
            if !attempt(&mut best, candidate).await {
                next += 1;
            }
        }
        if best.text() == before {
            return best;
        }
    }
}

/// Returns the variants of the plan with one table row removed, then those with one column removed.
fn simplifications(plan: &Plan) -> Vec<Plan> {
    let (mut rows, mut columns) = (Vec::new(), Vec::new());
    for (at, step) in plan.0.iter().enumerate() {
        let table = &step.line.table;
        let Some(header) = table.first().filter(|header| header[0] == "name") else {
            continue;
        };
        let with = |mut table: Vec<Vec<String>>| {
            drop_columns(&mut table, |_, cells| cells.iter().all(|it| it.is_empty()));
            let mut changed = plan.clone();
            changed.0[at].line.table = table;
            changed
        };
        for row in (1..table.len()).rev().filter(|_| table.len() > 2) {
            rows.push(with([&table[..row], &table[row + 1..]].concat()));
        }
        let is_quota = step.kind == OperationKind::Setup;
        let is_needed =
            |name: &str| name == "name" || name == "queue" || (is_quota && name == "cpu");
        for column in header.iter().filter(|name| !is_needed(name)) {
            let mut narrower = table.clone();
            drop_columns(&mut narrower, |name, _| name == column);
            let mut changed = with(narrower);
            let parts = step
                .name
                .split('.')
                .filter(|it| !traits_in(column).contains(it));
            changed.0[at].name = Vec::from_iter(parts).join(".");
            columns.push(changed);
        }
    }
    rows.extend(columns);
    rows
}

fn drop_columns(table: &mut [Vec<String>], is_unwanted: impl Fn(&str, &[&String]) -> bool) {
    for column in (0..table[0].len()).rev() {
        let cells: Vec<_> = table[1..].iter().map(|row| &row[column]).collect();
        if is_unwanted(&table[0][column], &cells) {
            table.iter_mut().for_each(|row| drop(row.remove(column)));
        }
    }
}

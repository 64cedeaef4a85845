//! A manager that makes one write, never repeats it, and notes the answer on the Job that asked for it.

use kube::api::Patch;
use kueue_conformance_checks::kind;
use serde_json::json;

use crate::script::Rogue;

pub const JOB: &str = "witness";

pub async fn write_once(rogue: &Rogue<'_>, has_listed_again: bool) {
    let workloads = rogue.api(kind::WORKLOAD);
    let metadata = workloads.get("sample").await.unwrap().metadata;
    let answer = if metadata.annotations.is_some() {
        "an earlier manager wrote".to_owned()
    } else {
        let patch = json!({"metadata": {"resourceVersion": metadata.resource_version, "annotations": {"written": "yes"}}});
        match workloads
            .patch("sample", &Default::default(), &Patch::Merge(patch))
            .await
        {
            Ok(_) => "accepted".to_owned(),
            Err(kube::Error::Api(status)) => format!("refused with {}", status.code),
            Err(_) => "none".to_owned(),
        }
    };
    let notes = json!({"metadata": {"annotations": {"answer": answer, "listed-again": has_listed_again.to_string()}}});
    // A fault may meet this write too.
    let _ = (rogue.api(kind::JOB))
        .patch(JOB, &Default::default(), &Patch::Merge(notes))
        .await;
}

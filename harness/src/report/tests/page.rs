//! Tests of `report.html`.

use super::*;

#[test]
fn markup_in_results_and_logs_stays_text() {
    let (out, markup) = (tempfile::tempdir().unwrap(), "\"><script>x</script>");
    let mut report = with_text_everywhere(markup);
    report.results[0].steps[0].text = markup.into();
    report.run.repeat_with = vec![markup.into()];
    let evidence = out.path().join("evidence/b");
    store_history(&evidence, false);
    fs::write(evidence.join("manager.log"), format!("logged {markup}")).unwrap();
    let page = report.to_html(out.path());
    assert!(
        !page.contains("<script") && page.contains("logged &quot;&gt;&lt;script&gt;"),
        "{page}"
    );
}

#[test]
fn the_grid_links_each_failure_to_its_section() {
    let mut report = report("p f s");
    report.results[2].case.kubernetes = "1.29.4".into();
    let page = report.to_html(Path::new(""));
    assert!(
        page.contains("<th>Scenario</th><th>1.34.3</th><th>1.29.4</th>"),
        "{page}"
    );
    assert_eq!(
        (
            page.matches("href=\"#case-1\"").count(),
            page.matches("id=\"case-").count()
        ),
        (1, 1)
    );
    assert!(page.contains("id=\"case-1\"") && page.contains("needs 1.35"));
}

#[test]
fn the_picture_shows_workloads_quota_faults_and_the_moment() {
    let out = tempfile::tempdir().unwrap();
    let queue = serde_json::json!({"kind": "ClusterQueue", "metadata": {"name": "kc0123abcd-team"}, "spec": {"resourceGroups": [
        {"flavors": [{"name": "spot", "resources": [{"name": "cpu", "nominalQuota": "1"}]}]},
    ]}});
    let waiting = serde_json::json!({"kind": "Workload", "metadata": {"name": "job-train"}, "spec": {"podSets": [{"name": "main", "count": 1}]}});
    let mut reserved = waiting.clone();
    reserved["status"] = serde_json::json!({"conditions": [{"type": "QuotaReserved", "status": "True"}], "admission": {
        "clusterQueue": "kc0123abcd-team",
        "podSetAssignments": [{"name": "main", "flavors": {"cpu": "spot"}, "resourceUsage": {"cpu": "2"}}],
    }});
    let mut history = r#"{"formatVersion":1,"completeThrough":9,"restarts":[]}"#.to_owned();
    for (second, object) in (4..).zip([queue, waiting, reserved]) {
        let at = format!("2026-01-02T03:04:0{second}Z");
        history += &format!(
            "\n{}",
            serde_json::json!({"revision": second, "at": at, "deleted": false, "byHarness": false, "object": object})
        );
    }
    fs::create_dir_all(out.path().join("evidence/b")).unwrap();
    fs::write(out.path().join("evidence/b/history.jsonl"), history).unwrap();
    let mut report = report("f");
    report.results[0].steps[0].fault = true;
    let page = report.to_html(out.path());
    for part in [
        "<rect class=\"waiting\"",
        "<rect class=\"reserved\"",
        "<rect class=\"fault\"",
        "team: cpu of spot",
        "<title>2 of 1</title>",
        "failed at 3.20 s",
    ] {
        assert!(page.contains(part), "{part} is not in {page}");
    }
}

//! `bench` at a tiny scale. Only counts are asserted, never times.

use rstest::rstest;

use crate::support::Folder;

/// The cells after the label of the first row that has it.
fn row<'a>(output: &'a str, label: &str) -> Vec<&'a str> {
    let start = format!("| {label} | ");
    let line = output.lines().find_map(|line| line.strip_prefix(&start));
    let cells = line.unwrap_or_else(|| panic!("no row {label:?} in:\n{output}"));
    cells.trim_end_matches(" |").split(" | ").collect()
}

#[test]
fn the_backlog_takes_eight_writes_for_each_job_and_the_controller_adds_those_of_the_queues() {
    let ended = Folder::new()
        .run("bench floor reference --load backlog --clients 4 --scale 0.01 --rounds 1");
    ended.assert(0, &["reference ×0.01 ÷ floor ×0.01"]);
    let writes = row(&ended.output, "writes for each");
    assert_eq!(writes[0], "8.00");
    assert_eq!(row(&ended.output, "refused attempts for each")[0], "0.00");
    assert!(writes[1].parse::<f64>().unwrap() >= 10.0, "{writes:?}");
    let memory = row(&ended.output, "manager peak memory, MiB");
    assert_eq!((memory[0], memory[2]), ("-", "-"));
    assert!(memory[1].parse::<f64>().unwrap() > 1.0);
}

#[test]
fn the_other_loads_run_to_their_end_and_leave_nothing_behind() {
    let folder = Folder::new();
    let ended = folder.run("bench --load churn,contention,idle,recovery --scale 0.01 --rounds 1");
    let rows = [
        "| first submission to last finish, s |",
        "| submission to start, median, ms |",
        "| start to first admission, s |",
    ];
    ended.assert(0, &rows);
    assert_eq!(row(&ended.output, "writes for each")[1], "3.00");
    assert_eq!(row(&ended.output, "creations that failed"), ["0.00"]);
    assert_eq!(row(&ended.output, "evictions")[1], "-");
    assert_eq!(row(&ended.output, "99th percentile, ms").len(), 1);
    assert!(crate::support::is_empty(&folder.path("tmp")));
}

#[test]
fn every_gang_of_the_topology_load_is_placed_and_finishes() {
    let ended = Folder::new().run("bench reference --load topology --scale 0.01 --rounds 1");
    ended.assert(0, &["| Topology, on Kubernetes"]);
    assert_eq!(row(&ended.output, "evictions"), ["0.00"]);
    assert!(
        row(&ended.output, "fleet in use (more is better), %")[0]
            .parse::<f64>()
            .unwrap()
            > 0.0
    );
}

#[test]
fn a_manager_that_ends_gives_no_figures() {
    let folder = Folder::new();
    folder.with_manifests().script("manager", "exit 7").write(
        "target.yaml",
        "name: broken\nmanifests: manifests.yaml\ncommand: ./manager\n",
    );
    let ended = folder.run("bench target.yaml --load idle --scale 0.01 --rounds 1");
    ended.assert(3, &["Idle, round 1, broken"]);
    assert!(!ended.output.contains("|---"), "{}", ended.output);
}

#[rstest]
#[case::no_such_target("missing.yaml", "missing.yaml")]
#[case::nothing_to_measure("floor --load idle", "the floor has only the backlog")]
#[case::no_such_load("--load chrun", "churn")]
#[case::no_scale("--scale 0", "from 0.01 to 100")]
#[case::not_a_number("--scale NaN", "from 0.01 to 100")]
#[case::no_rounds("--rounds 0", "--rounds")]
fn bad_input_is_refused(#[case] arguments: &str, #[case] message: &str) {
    let ended = Folder::new().run(&format!("bench {arguments}"));
    ended.assert(2, &[message]);
}

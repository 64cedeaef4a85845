//! A slice that is to replace a smaller one.

use rstest::rstest;

use super::*;

#[rstest]
#[case::needs_only_the_difference(4, true)]
#[case::keeps_its_flavor_and_spares_the_old_slice(5, false)]
fn a_larger_slice(#[case] count: i32, #[case] fits: bool) {
    let spec = preempting(queue(None, &[("f1", 4), ("f2", 100)]));
    let mut cluster = Cluster::new(Settings::default(), [("a", spec)]);
    cluster.submit("old", "a", 0, 2);
    let pods = PodSetRequests {
        held: vec![(cpu("f1"), 2)],
        ..pods(count, 1)
    };
    let requests = WorkloadRequests {
        priority: 1,
        pod_sets: vec![pods],
        replaces: Some(key("old")),
        local_queue: None,
    };
    let rank = Rank {
        priority: Reverse(1),
        queued_at: 9,
        arrival: 9,
    };
    let waiting = Waiting {
        queue: "a".into(),
        rank,
        requests: Arc::new(requests),
    };
    cluster
        .scheduler
        .update(&key("new"), Some(WorkloadState::Waiting(waiting)));
    cluster.scheduler.run(9);
    let granted = match cluster.scheduler.decision(&key("new")) {
        Some(Decision::Reserve(it)) => Some(it.pod_sets[0].amounts.clone()),
        _ => None,
    };
    assert_eq!(granted, fits.then(|| vec![(cpu("f1"), 4)]));
    assert_eq!(cluster.targets(), []);
}

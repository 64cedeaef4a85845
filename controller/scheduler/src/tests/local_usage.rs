//! The arithmetic of admission fair sharing.

use std::time::Duration;

use super::*;

const MINUTE: Duration = Duration::from_secs(60);

#[test]
fn usage_moves_half_of_the_way_in_each_half_life() {
    let settings = UsageSettings {
        half_life: MINUTE,
        sampling_interval: MINUTE,
        resource_weights: [("cpu".into(), 3.0)].into(),
    };
    let (mut consumed, four_cpus) = (Consumed::new(), Usage::from_iter([(&cpu("f1"), 4000)]));
    settings.sample(&mut consumed, &four_cpus, MINUTE * 2);
    assert_eq!(consumed["cpu"], 3.0);
    settings.sample(&mut consumed, &Usage::default(), MINUTE);
    settings.add_entry_penalty(&mut consumed, &four_cpus);
    assert_eq!(consumed["cpu"], 3.5);
    assert_eq!(settings.weigh(&consumed, 2.0), 5.25);
    assert_eq!(settings.weigh(&consumed, 0.0), f64::INFINITY);
}

//! Checks the settings under `resources`.

use std::collections::BTreeSet;

use super::{
    DeviceClassMapping, QuotaCheckStrategy, Resources,
    load::{InvalidConfiguration, require},
};
use crate::{api::syntax, devices::Selector};

const MAX_MAPPINGS: usize = 16;
const MAX_CLASSES: usize = 8;

impl Resources {
    pub(super) fn check(&self) -> Result<(), InvalidConfiguration> {
        let rules = &self.transformations;
        for (index, rule) in rules.iter().enumerate() {
            require(
                rules[..index]
                    .iter()
                    .all(|earlier| earlier.input != rule.input),
                &format!("resources.transformations[{index}]"),
                "repeats an input",
            )?;
        }
        require(
            self.quota_check_strategy == QuotaCheckStrategy::BlockUndeclared
                || self.exclude_resource_prefixes.is_empty(),
            "resources.quotaCheckStrategy",
            "IgnoreUndeclared cannot be combined with excludeResourcePrefixes",
        )?;
        check_mappings(&self.device_class_mappings)
    }
}

fn check_mappings(mappings: &[DeviceClassMapping]) -> Result<(), InvalidConfiguration> {
    const SETTING: &str = "resources.deviceClassMappings";
    require(
        mappings.len() <= MAX_MAPPINGS,
        SETTING,
        &format!("must have at most {MAX_MAPPINGS} entries"),
    )?;
    let (mut names, mut charges) = (BTreeSet::new(), BTreeSet::new());
    for (index, mapping) in mappings.iter().enumerate() {
        let check = |holds, problem: &str| require(holds, &format!("{SETTING}[{index}]"), problem);
        check(
            syntax::is_qualified_name(&mapping.name),
            "its name is not that of a resource",
        )?;
        check(names.insert(&mapping.name), "repeats a name")?;
        check(
            (1..=MAX_CLASSES).contains(&mapping.device_class_names.len()),
            &format!("must have 1 to {MAX_CLASSES} deviceClassNames"),
        )?;
        check(mapping.sources.len() <= 1, "must have at most one source")?;
        let counter = mapping.sources.first().map(|it| &it.counter);
        for selector in counter.iter().flat_map(|it| &it.device_selector.cel) {
            let problem = Selector::compile(&selector.expression).err();
            problem.map_or(Ok(()), |it| check(false, &it.to_string()))?;
        }
        let counter = counter.map(|it| &it.name);
        for class in &mapping.device_class_names {
            // A class may be under several names only for different counters.
            let mut earlier = charges.iter().filter(|(it, _)| *it == class);
            let is_new = earlier.all(|(_, it): &(_, Option<&String>)| {
                it.zip(counter).is_some_and(|(it, own)| it != own)
            });
            check(is_new, &format!("the class {class} is mapped twice"))?;
            charges.insert((class, counter));
        }
    }
    Ok(())
}

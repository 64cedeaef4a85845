//! Steps that inject a fault into the implementation's own requests.

use super::{
    Args, ParseError, StepDefinition, act,
    parse::{args::require_among, definition::fault},
};
use crate::{
    process::proxy::{WatchFault, WriteEffect, WriteFault},
    requirements::BackendFeature,
};
use kueue_conformance_checks::kind;

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        fault(
            "write {count} of the implementation[ to {name}] <meets a conflict|is refused with 429|is refused with 500|loses its answer|is delayed|is followed by a crash>",
            "Counts its writes to the scenario's objects from here on, or those to one resource such as `workloads`. faults.md has the effects.",
            |args| {
                let (number, resource) = (args.count()?, args.optional(resource)?);
                let effect = match &*args.text() {
                    "meets a conflict" => WriteEffect::Conflict,
                    "is refused with 429" => WriteEffect::Throttled,
                    "is refused with 500" => WriteEffect::ServerError,
                    "loses its answer" => WriteEffect::LostAnswer,
                    "is delayed" => WriteEffect::Delayed,
                    _ => WriteEffect::Crash,
                };
                if number == 0 {
                    return Err(ParseError("writes are counted from 1".to_owned()));
                }
                require_proxy(args, effect == WriteEffect::Crash);
                act(async move |world| {
                    world.main()?.cluster.request_faults()?.add(WriteFault {
                        scope: world.scope.path_part().to_owned(),
                        resource: resource.clone(),
                        number,
                        effect,
                    });
                    Ok(())
                })
            },
        ),
        fault(
            "the implementation's watch of {name} <lags|expires>",
            "For a second, while the next step runs, it gets no event of that resource. Then it gets them late, or has to list again.",
            |args| {
                let resource = resource(args)?;
                let fault = match &*args.text() {
                    "lags" => WatchFault::Lag,
                    _ => WatchFault::Expiry,
                };
                require_proxy(args, true);
                act(async move |world| {
                    let faults = world.main()?.cluster.request_faults()?;
                    faults.disturb(resource.clone(), fault);
                    Ok(())
                })
            },
        ),
    ]
}

fn resource(args: &mut Args) -> Result<String, ParseError> {
    let (name, kinds) = (args.text(), kind::all().iter());
    let known = Vec::from_iter(kinds.filter(|it| **it != kind::EVENT).map(|it| it.plural));
    require_among("unknown resource", &name, &known).map(|()| name)
}

fn require_proxy(args: &mut Args, affects_others: bool) {
    args.needs.require(BackendFeature::LaunchedManager);
    args.needs.request_faults += 1;
    args.needs.alone |= affects_others;
}

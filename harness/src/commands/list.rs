//! The output of the `list` and `steps` commands.

use crate::{
    capability,
    steps::{DEFINITIONS, Role},
    suite::{Selection, Suite, profile},
};

/// Lists the id and name of each selected scenario.
pub fn scenarios(suite: &Suite, selection: &Selection) -> String {
    let selected: Vec<_> = suite
        .scenarios
        .iter()
        .filter(|scenario| selection.matches(scenario))
        .collect();
    let width = selected
        .iter()
        .map(|scenario| scenario.id.len())
        .max()
        .unwrap_or(0);
    selected
        .iter()
        .map(|scenario| {
            format!(
                "{:width$}  {}\n",
                scenario.id,
                crate::text::one_line(&scenario.name)
            )
        })
        .collect()
}

/// Describes the steps, capabilities and profiles in Markdown. The reference page in the docs is
/// generated from this.
pub fn vocabulary() -> String {
    let sections = [
        (
            Role::Setup,
            "Set-up",
            "These configure the cluster, and go under `Given` before the first `When` or `Then`.",
        ),
        (Role::Action, "Actions", "These go under `Given` or `When`."),
        (
            Role::Outcome,
            "Expectations",
            "Each may begin with `within {duration},`, `all along,`, `for {duration},` or `from now on,`.\nA negative one is checked after a probe has passed, and must hold until the next action.",
        ),
    ];
    let mut page = "# Steps\n\n`{…}` is an argument, `[…]` is optional and `<a|b>` is a choice. `{name}` and `{text}` are in double quotes.\n".to_owned();
    for (role, title, introduction) in sections {
        page += &format!("\n## {title}\n\n{introduction}\n\n");
        for definition in DEFINITIONS
            .iter()
            .filter(|definition| definition.role == role)
        {
            page += &format!("- `{definition}`\n  {}\n", definition.about);
        }
    }
    page += "\n## Capabilities\n\nA scenario asks for one with the tag `@needs.NAME`. A target that lists none is taken to have those marked *assumed*.\n\n";
    for capability in capability::known() {
        page += &format!(
            "- `{}`{}: {}\n",
            capability.name,
            if capability.assumed { " (assumed)" } else { "" },
            capability.about
        );
    }
    page += "\n## Profiles\n\nA profile has the built-in scenarios of its folders. Those that need a capability which it does not require are optional.\n\n";
    page += "| Profile | About | Folders | Requires |\n|---|---|---|---|\n";
    for profile in profile::known() {
        let capabilities = profile.requires.iter().map(|name| format!("`{name}`"));
        let requires: Vec<_> = capabilities
            .chain(
                profile
                    .since
                    .map(|since| format!("Kubernetes {since} or newer")),
            )
            .collect();
        page += &format!(
            "| `{}` | {} | {} | {} |\n",
            profile.name,
            profile.about,
            profile.areas.join(", "),
            requires.join(", ")
        );
    }
    page
}

//! Assertions about which writes the API accepts and refuses.

use super::{
    Args, ParseError, StepDefinition,
    jobs::NewJob,
    objects::Change,
    parse::{definition::then, documents::Documents},
    request,
};
use crate::{
    client::{ApiError, Write},
    world::StepError,
};
use kueue_conformance_checks::Object;

pub fn definitions() -> Vec<StepDefinition> {
    vec![
        then(
            "these Jobs would be accepted[ in {name}]:",
            "Each passes a dry run. Columns as for submitting.",
            |args| {
                let jobs = args.without_storing(jobs)?;
                request(async move |world| {
                    for job in &jobs {
                        job.send(world.main()?, Write::DryRun).await?;
                    }
                    Ok(())
                })
            },
        ),
        then(
            "these Jobs are refused[ in {name}], naming {text}:",
            "Creating each fails as invalid, with that text in the message.",
            |args| {
                let (jobs, fragment) = (args.without_storing(jobs)?, args.text());
                request(async move |world| {
                    for job in &jobs {
                        refused(
                            job.send(world.main()?, Write::DryRun).await,
                            &format!("Job {}", job.object.name()),
                            &fragment,
                        )?;
                    }
                    Ok(())
                })
            },
        ),
        then(
            "these Jobs cannot be submitted[ to {name}]:",
            "Creating each fails because a webhook cannot be reached.",
            |args| {
                let jobs = args.without_storing(jobs)?;
                request(async move |world| {
                    for job in &jobs {
                        let expected = format!(
                            "Job {} is refused because a webhook cannot be reached",
                            job.object.name()
                        );
                        match job.send(world.main()?, Write::DryRun).await {
                            Err(ApiError::Refused {
                                code: 500, message, ..
                            }) if message.contains("failed calling webhook") => {}
                            Err(error) => return Err(StepError::refusal(expected, error)),
                            Ok(_) => return Err(StepError::failed(expected, "it was accepted")),
                        }
                    }
                    Ok(())
                })
            },
        ),
        then(
            "this is refused, naming {text}:",
            "The same for the YAML in the doc string.",
            |args| {
                let (fragment, objects) = (args.text(), Documents::parse(args)?);
                for (kind, _) in &objects.objects {
                    args.sends(*kind);
                }
                request(async move |world| {
                    for (kind, object) in &objects.resolve(world).await? {
                        world.main()?.discover(*kind).await?;
                        let answer = world
                            .main()?
                            .submit(Write::DryRun, *kind, object.clone())
                            .await;
                        refused(
                            answer,
                            &format!("{} {}", kind.name, object.name()),
                            &fragment,
                        )?;
                    }
                    Ok(())
                })
            },
        ),
        then(
            "changing {object} is refused, naming {text}:",
            "The same for a change, from a table of path and value.",
            |args| {
                let (change, fragment) = (args.without_storing(Change::parse)?, args.text());
                request(async move |world| {
                    refused(
                        change.send(world).await?,
                        &format!("the change of {}", change.subject),
                        &fragment,
                    )
                })
            },
        ),
    ]
}

fn jobs(args: &mut Args) -> Result<Vec<NewJob>, ParseError> {
    NewJob::from_table(args.optional_text(), args)
}

/// Checks that a write was refused as invalid. Status 500, from a webhook that is down, does not
/// count.
fn refused<T>(answer: Result<T, ApiError>, what: &str, fragment: &str) -> Result<(), StepError> {
    let expected = format!("{what} is refused, naming `{fragment}`");
    match answer {
        Ok(_) => Err(StepError::failed(expected, "it was accepted")),
        // A misspelt field in the scenario is also refused with its name, which must not count.
        Err(ApiError::Refused {
            code: 400 | 403 | 422,
            message,
            ..
        }) if message.contains(fragment) && !message.contains("strict decoding error") => Ok(()),
        Err(ApiError::Denied(message)) if message.contains(fragment) => Ok(()),
        Err(error) => Err(StepError::refusal(expected, error)),
    }
}

//! Generates the steps that submit Jobs, pods, Deployments, StatefulSets, custom jobs and Workloads.

use serde_json::{Value, json};

use super::{
    CLAIM_TEMPLATES, Generator, WORKLOAD_CLASSES, cell,
    features::Feature,
    fleet,
    job::{Form, Job},
    pod_template::PodTemplate,
};
use crate::{
    commands::explore::plan::{Operation, OperationKind},
    suite::draft::{Cells, DraftStep},
    world::operators,
};
use kueue_conformance_checks::{JobKind, kind, label};

const TIME_LIMIT: &str = "metadata.labels[kueue.x-k8s.io/max-exec-time-seconds]";

pub fn submit(generator: &mut Generator) -> Option<Operation> {
    if generator.uses(Feature::Prebuilt, 35) {
        return prebuilt(generator);
    }
    if generator.uses(Feature::Children, 35) {
        return child(generator);
    }
    // A bare Workload has no pods, which would need real devices.
    if generator.uses(Feature::Claims, 45) {
        return with_claim(generator);
    }
    let is_on = |form: &Form| form.feature().is_none_or(|it| generator.has(it));
    let mut forms = Vec::from_iter(Form::ALL.into_iter().filter(is_on));
    if generator.uses(Feature::JobKinds, 65) {
        forms = Vec::from_iter(
            generator
                .environment
                .job_kinds
                .iter()
                .map(|it| Form::Custom(it.kind)),
        );
    }
    let form = generator.pick(&forms)?;
    generator.used.extend(form.feature());
    let (template, mut job) = (PodTemplate::generate(generator), new_job(generator, form));
    let mut traits = template.traits.clone();
    if generator.uses(Feature::Extremes, 25) {
        // Kubernetes appends to a StatefulSet's name, and puts a Job's name into a label.
        let length = match form {
            Form::Pod | Form::Workload | Form::Deployment => generator.one_of([63, 64, 240]),
            Form::StatefulSet => 52,
            Form::Custom(_) => 40,
            Form::Job | Form::Group => generator.one_of([58, 61]),
        };
        job.name = format!("{:x<length$}", job.name);
        traits.push("long-name");
    }
    let line = match form {
        Form::Job => jobs(generator, &mut job, &template, &mut traits)?,
        Form::Pod => pod(generator, &job, &template)?,
        Form::Group => group(generator, &mut job, &template)?,
        Form::Deployment | Form::StatefulSet => replicas(generator, &job, &template)?,
        Form::Workload => workload(generator, &job, &template)?,
        Form::Custom(_) => custom(generator, &job, &template)?,
    };
    // Kubernetes or the implementation may rightly refuse these.
    let doubtful = [
        Feature::Extremes,
        Feature::PodLevelResources,
        Feature::LimitRanges,
    ];
    let kind = match doubtful.iter().any(|it| generator.has(*it)) {
        true => OperationKind::RacyRequest,
        false => OperationKind::Request,
    };
    let mut operation = job.operation("submit", kind, line);
    traits
        .iter()
        .for_each(|it| operation.name += &format!(".{it}"));
    generator.jobs.push(job);
    Some(operation)
}

fn new_job(generator: &mut Generator, form: Form) -> Job {
    Job {
        name: format!("{}-{}", form.word(), generator.jobs.len() + 1),
        workers: generator.queue().map(|it| it.workers).unwrap_or_default(),
        may_shrink: false,
        is_elastic: false,
        retries: false,
        members: ("", Vec::new()),
        form,
    }
}

fn jobs(
    generator: &mut Generator,
    job: &mut Job,
    template: &PodTemplate,
    traits: &mut Vec<&str>,
) -> Option<DraftStep> {
    let mut rows = vec![job_row(generator, job)?];
    if generator.uses(Feature::NoQueueName, 45) {
        rows[0].retain(|(column, _)| column != "queue");
        traits.push("no-queue");
    }
    rows[0].extend(template.cells("spec.template.spec"));
    // Jobs that arrive together race each other.
    while traits.is_empty() && !generator.environment.is_compared && generator.chance(35) {
        let mut other = new_job(generator, Form::Job);
        other.name += "b";
        rows.push(job_row(generator, &mut other)?);
        generator.jobs.push(other);
    }
    Some(DraftStep::rows("these Jobs are submitted:", &rows))
}

fn job_row(generator: &mut Generator, job: &mut Job) -> Option<Cells> {
    let mut row = vec![
        cell("name", &job.name),
        cell("queue", generator.local_queue()?),
    ];
    add_labels(generator, &mut row);
    job.may_shrink = generator.uses(Feature::PartialAdmission, 65);
    let is_indexed = generator.uses(Feature::Indexed, 65);
    let percent = if job.may_shrink || is_indexed || generator.has(Feature::Topologies) {
        100
    } else {
        45
    };
    generator.maybe_add_cell(percent, &mut row, "pods", ["2", "3", "4"]);
    row.extend(job.may_shrink.then(|| cell("min pods", 1)));
    row.extend(is_indexed.then(|| cell("mode", "Indexed")));
    if is_indexed && job.may_shrink && generator.chance(50) {
        row.push(cell("completions follow parallelism", "yes"));
    } else if is_indexed && generator.chance(60) {
        row.extend([
            cell("backoff limit", 100),
            cell("spec.backoffLimitPerIndex", 0),
        ]);
    } else {
        // A minimum must be below the completions too.
        let fewest = if job.may_shrink { "2" } else { "1" };
        generator.maybe_add_cell(20, &mut row, "completions", ["5", "5", fewest]);
        job.retries = generator.maybe_add_cell(
            if generator.has(Feature::NodeFailures) {
                80
            } else {
                15
            },
            &mut row,
            "backoff limit",
            ["6"],
        );
    }
    row.extend(
        generator
            .uses(Feature::PodsReady, 40)
            .then(|| cell("ready", "no")),
    );
    let has_four = row.contains(&cell("pods", 4))
        && !job.may_shrink
        && row.iter().all(|it| it.0 != "completions");
    job.is_elastic = !job.may_shrink && generator.uses(Feature::Elastic, 70);
    if job.is_elastic {
        row.retain(|it| it.0 != "completions");
        row.extend([cell("elastic", "yes"), cell("completions", 8)]);
    } else {
        row.extend(fleet::request(generator, if has_four { 4 } else { 1 }));
    }
    if generator.uses(Feature::AdmissionGates, 50) {
        row.push(cell("gated by", "example.com/budget"));
        let path = format!("metadata.annotations[{}]", label::GATED_BY);
        generator.follow_ups.extend(super::job_edits::change(
            job.clone(),
            "open-gate",
            &path,
            "(absent)",
        ));
    }
    Some(row)
}

/// Adds the cells that tables of Jobs and of pods have in common.
fn add_labels(generator: &mut Generator, row: &mut Cells) {
    if generator.uses(Feature::PriorityClasses, 65) {
        let column = format!("metadata.labels[{}]", label::PRIORITY_CLASS);
        row.push(cell(&column, generator.one_of(WORKLOAD_CLASSES)));
    } else if !generator.has(Feature::PriorityClasses) {
        generator.maybe_add_cell(55, row, "priority", ["10", "20"]);
    }
    if generator.uses(Feature::TimeLimits, 50) {
        row.push(cell(TIME_LIMIT, generator.one_of([1, 3, 3, i32::MAX])));
    }
}

fn child(generator: &mut Generator) -> Option<Operation> {
    let parent = generator.job(|it| it.form == Form::Job)?;
    let job = new_job(generator, Form::Job);
    let mut row = vec![cell("name", &job.name), cell("owner", &parent.name)];
    let queue = generator.local_queue()?;
    generator.maybe_add_cell(50, &mut row, "queue", [queue]);
    generator.jobs.push(job);
    let line = DraftStep::rows("these Jobs are submitted:", &[row]);
    let operation = Operation::new("submit.child", OperationKind::Request, line);
    Some(operation.when(move |view| parent.is_there(view, |_| true)))
}

/// Returns the step that creates a Workload or the one for the Job that names it, and saves the other.
fn prebuilt(generator: &mut Generator) -> Option<Operation> {
    let (job, queue) = (new_job(generator, Form::Job), generator.local_queue()?);
    let (name, count) = (
        format!("built-{}", generator.jobs.len() + 1),
        generator.between(1, 2),
    );
    // The template must equal the Job's, with the defaults of the API server.
    let template = json!({"spec": {"restartPolicy": "Never", "containers": [{
        "name": "main", "image": "none", "imagePullPolicy": "Always", "resources": {"requests": {"cpu": "1"}},
        "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
    }]}});
    let spec = json!({"queueName": queue, "podSets": [{"count": count, "template": template}]});
    let workload = json!({"kind": kind::WORKLOAD.name, "metadata": {"name": name}, "spec": spec});
    let mut row = vec![cell("name", &job.name), cell("queue", queue)];
    row.push(cell("pods", count + u32::from(generator.chance(15))));
    row.push(cell(
        &format!("metadata.labels[{}]", label::PREBUILT_WORKLOAD),
        name,
    ));
    generator.maybe_add_cell(15, &mut row, "cpu", ["2"]);
    generator.jobs.push(job);
    let lines = [
        DraftStep::create(&[workload]),
        DraftStep::rows("these Jobs are submitted:", &[row]),
    ];
    let mut both =
        lines.map(|line| Operation::new("submit.prebuilt", OperationKind::Request, line));
    if generator.chance(25) {
        both.reverse();
    }
    let [now, later] = both;
    generator.follow_ups.push(later);
    Some(now)
}

pub fn pods_step(queue: &str, rows: &[Cells]) -> DraftStep {
    DraftStep::rows(format!("these pods are submitted to \"{queue}\":"), rows)
}

fn pod(generator: &mut Generator, job: &Job, template: &PodTemplate) -> Option<DraftStep> {
    let mut row = vec![cell("name", &job.name)];
    add_labels(generator, &mut row);
    row.extend(template.cells("spec"));
    row.extend(fleet::request(generator, 1));
    Some(match generator.uses(Feature::NoQueueName, 45) {
        true => DraftStep::rows("these pods are submitted:", &[row]),
        false => pods_step(generator.local_queue()?, &[row]),
    })
}

fn group(generator: &mut Generator, job: &mut Job, template: &PodTemplate) -> Option<DraftStep> {
    let (queue, size) = (generator.local_queue()?, generator.between(1, 3));
    let mut shared = vec![cell("group", &job.name), cell("group size", size)];
    add_labels(generator, &mut shared);
    shared.extend(fleet::request(generator, 1));
    for option in ["pod-group-serving", "pod-group-fast-admission"] {
        let column = format!("metadata.annotations[kueue.x-k8s.io/{option}]");
        generator.maybe_add_cell(10, &mut shared, &column, ["true"]);
    }
    let column = "metadata.annotations[kueue.x-k8s.io/retriable-in-group]";
    generator.maybe_add_cell(15, &mut shared, column, ["false"]);
    let leader = match generator.chance(40) {
        true => PodTemplate::generate(generator),
        false => template.clone(),
    };
    let row = |at| {
        let template = if at == 1 { &leader } else { template };
        [
            vec![cell("name", format!("{}-{at}", job.name))],
            shared.clone(),
            template.cells("spec"),
        ]
        .concat()
    };
    let rows = Vec::from_iter((1..=size).map(row));
    job.members = (queue, rows.clone());
    let late = usize::from(size > 1 && generator.chance(25));
    let (first, last) = rows.split_at(rows.len() - late);
    if late > 0 {
        let rest = job.operation("submit", OperationKind::RacyRequest, pods_step(queue, last));
        generator.follow_ups.push(rest);
    }
    Some(pods_step(queue, first))
}

fn replicas(generator: &mut Generator, job: &Job, template: &PodTemplate) -> Option<DraftStep> {
    let mut labels = json!({label::QUEUE: generator.local_queue()?});
    if generator.uses(Feature::PriorityClasses, 65) {
        labels[label::PRIORITY_CLASS] = json!(generator.one_of(WORKLOAD_CLASSES));
    }
    if generator.uses(Feature::NoQueueName, 35) {
        labels = json!({});
    }
    let app = json!({"app": format!("app-{}", generator.jobs.len() + 1)});
    let mut spec = json!({
        "replicas": generator.one_of([0, 1, 2, 2, 3]),
        "selector": {"matchLabels": app},
        "template": fleet::annotate(generator, json!({"metadata": {"labels": app}, "spec": template.spec()}))?,
    });
    if job.form == Form::StatefulSet {
        spec["serviceName"] = json!("none");
        spec["podManagementPolicy"] =
            json!(generator.one_of(["Parallel", "Parallel", "OrderedReady"]));
    }
    let metadata = json!({"name": job.name, "labels": labels});
    Some(DraftStep::create(&[
        json!({"kind": job.form.kind().name, "metadata": metadata, "spec": spec}),
    ]))
}

/// The leader may differ from the workers.
fn custom(generator: &mut Generator, job: &Job, template: &PodTemplate) -> Option<DraftStep> {
    let leader = if generator.chance(50) {
        PodTemplate::generate(generator)
    } else {
        template.clone()
    };
    let templates = [&leader, template].map(|it| {
        let mut spec = it.spec();
        spec["restartPolicy"] = json!("Never");
        fleet::annotate(generator, json!({"spec": spec}))
    });
    let [Some(leader), Some(worker)] = templates else {
        return None;
    };
    let pods = generator.between(2, 3).into();
    let mut objects = operators::sample(
        JobKind::of(job.form.kind())?,
        &job.name,
        pods,
        [leader, worker],
    )
    .ok()?;
    let mut labels = json!({label::QUEUE: generator.local_queue()?});
    if generator.uses(Feature::PriorityClasses, 65) {
        labels[label::PRIORITY_CLASS] = json!(generator.one_of(WORKLOAD_CLASSES));
    }
    objects.last_mut()?.1["metadata"]["labels"] = labels;
    Some(DraftStep::create(&Vec::from_iter(
        objects.into_iter().map(|(_, it)| it),
    )))
}

fn workload(generator: &mut Generator, job: &Job, template: &PodTemplate) -> Option<DraftStep> {
    let mut templates = vec![("main", template.clone())];
    if generator.chance(55) {
        templates.push(("workers", PodTemplate::generate(generator)));
    }
    let set = |(name, template): &(&str, PodTemplate)| {
        let mut spec = template.spec();
        spec["restartPolicy"] = json!("Never");
        json!({"name": name, "count": generator.one_of([0, 1, 1, 2, 3]), "template": {"spec": spec}})
    };
    let mut sets: Vec<Value> = templates.iter().map(set).collect();
    if generator.uses(Feature::PartialAdmission, 60) {
        (sets[0]["count"], sets[0]["minCount"]) = (json!(4), json!(1));
    }
    let mut spec = json!({"queueName": generator.local_queue()?, "podSets": sets});
    if generator.chance(50) {
        spec["priority"] = json!(generator.one_of([10, 20]));
    }
    if generator.uses(Feature::TimeLimits, 50) {
        spec["maximumExecutionTimeSeconds"] = json!(2);
    }
    let object = json!({"kind": kind::WORKLOAD.name, "metadata": {"name": job.name}, "spec": spec});
    Some(DraftStep::create(&[object]))
}

fn with_claim(generator: &mut Generator) -> Option<Operation> {
    let job = new_job(generator, Form::Workload);
    let claim =
        json!({"name": "gpu", "resourceClaimTemplateName": generator.one_of(CLAIM_TEMPLATES)});
    let pod = json!({"resourceClaims": [claim], "containers": [{"name": "main", "image": "none", "resources": {"requests": {"cpu": "1"}}}]});
    let set = json!({"name": "main", "count": generator.between(1, 2), "template": {"spec": pod}});
    let spec = json!({"queueName": generator.local_queue()?, "priority": generator.one_of([0, 10, 20]), "podSets": [set]});
    let line = DraftStep::create(&[
        json!({"kind": kind::WORKLOAD.name, "metadata": {"name": job.name}, "spec": spec}),
    ]);
    let operation = job.operation("submit.claim", OperationKind::Request, line);
    generator.jobs.push(job);
    Some(operation)
}

//! `--image`, with an image made of this build's own program. Nothing is pulled.

use std::{fs, path::Path};

use kueue_conformance_harness::report::Status;

use crate::support::{Folder, PROGRAM, QUICK_AND_ENDLESS, Running, processes};

struct Image {
    name: String,
    folder: Folder,
}

impl Image {
    /// The program and the libraries that it loads, on nothing else.
    fn build() -> Self {
        let folder = Folder::new();
        let libraries = folder.tool("ldd", &[PROGRAM]);
        let libraries = libraries
            .split_whitespace()
            .filter(|word| word.starts_with('/'));
        let files = libraries
            .map(|path| (path, path))
            .chain([(PROGRAM, "/bin/kueue-conformance")]);
        for (source, place) in files {
            let place = folder.path(&format!("image/root{place}"));
            fs::create_dir_all(place.parent().unwrap()).unwrap();
            fs::copy(source, place).unwrap();
        }
        folder.write(
            "image/Dockerfile",
            "FROM scratch\nCOPY root /\nUSER 65532\n",
        );
        let name = format!("kueue-conformance-test:{}", std::process::id());
        folder.tool("docker", &["build", "--quiet", "--tag", &name, "image"]);
        folder
            .with_manifests()
            .write("sample.feature", QUICK_AND_ENDLESS);
        Self { name, folder }
    }

    fn start(&self, arguments: &str) -> Running {
        self.folder.start(&format!(
            "run --lanes 1 --manifests manifests.yaml --image {} {arguments}",
            self.name
        ))
    }

    fn start_endless(&self) -> Running {
        let mut run = self.start("sample.feature");
        run.wait_for_pass("quick");
        run
    }

    fn containers(&self) -> Vec<String> {
        let filter = format!("ancestor={}", self.name);
        let listed = self
            .folder
            .tool("docker", &["ps", "--all", "--quiet", "--filter", &filter]);
        listed.lines().map(str::to_owned).collect()
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        for container in self.containers() {
            self.folder.tool("docker", &["rm", "--force", &container]);
        }
        self.folder.tool("docker", &["rmi", &self.name]);
    }
}

/// One test, because any run sweeps the container that the killed one is meant to leave.
#[test]
#[ignore = "needs a Docker engine"]
fn a_manager_runs_in_a_container_that_does_not_outlast_the_next_run() {
    let image = Image::build();
    a_crash_fails_the_run(&image);
    an_interrupted_run_removes_its_container(&image);

    let killed = image.start_endless();
    processes::signal("KILL", killed.id());
    killed.finish();
    assert_eq!(image.containers().len(), 1);

    let ids = [
        "admission.fits",
        "validation.job.queue-name",
        "restart.carries-on.restarted",
        "restart.carries-on.killed-and-restarted",
    ];
    let run = image.start(&format!("--keep --name ^({})$", ids.join("|")));
    run.finish().assert(0, &["which a killed run left"]);
    let results = image.folder.report().results;
    let passed = results
        .iter()
        .filter(|result| Status::from(&result.outcome) == Status::Passed);
    assert_eq!(passed.count(), ids.len(), "{results:#?}");
    assert_eq!(image.containers(), [""; 0]);

    let restarted = results
        .iter()
        .find(|result| result.case.id.starts_with("restart."));
    let evidence = Path::new("reports").join(restarted.unwrap().evidence.as_ref().unwrap());
    let log = image
        .folder
        .path(evidence.join("manager.log").to_str().unwrap());
    assert!(fs::read_to_string(log).unwrap().contains("INFO"));
}

fn a_crash_fails_the_run(image: &Image) {
    let run = image.start_endless();
    image
        .folder
        .tool("docker", &["kill", &image.containers()[0]]);
    run.finish().assert(
        1,
        &["implementation.keeps-running", "exited with status 137"],
    );
    assert_eq!(image.containers(), [""; 0]);
}

fn an_interrupted_run_removes_its_container(image: &Image) {
    let run = image.start_endless();
    processes::signal("INT", run.id());
    run.finish().assert(3, &["interrupted"]);
    assert_eq!(image.containers(), [""; 0]);
}

#[test]
fn without_docker_there_is_no_verdict_and_a_way_out() {
    let folder = Folder::new();
    let mut command =
        folder.command("run --target reference --image kueue:v1 --name ^admission.fits$");
    command.env(
        "DOCKER_HOST",
        format!("unix://{}", folder.path("no.sock").display()),
    );
    Running::start(command).finish().assert(3, &["--command"]);
    folder.assert_no_verdict("needs a running Docker engine");
}

#[test]
fn an_image_alone_is_not_taken_for_the_reference_controller() {
    Folder::new()
        .run("run --image kueue:v1")
        .assert(2, &["target kueue:v1 has no manifests"]);
}

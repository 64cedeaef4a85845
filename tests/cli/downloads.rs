//! Getting Kubernetes programs, from a server on loopback into an empty cache.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use rstest::rstest;

use crate::support::{Folder, QUICK_AND_ENDLESS, processes};

/// Gives the options that send every download to `address`.
fn sources(address: std::net::SocketAddr) -> String {
    format!("--cache-dir cache --conda-channel http://{address} --release-server http://{address}")
}

/// Answers each request with what `respond` makes of its path.
fn serve(respond: impl Fn(&str) -> String + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let options = sources(listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            stream
                .write_all(respond(head[0].split(' ').nth(1).unwrap()).as_bytes())
                .ok();
        }
    });
    options
}

fn response(status: &str, length: usize, body: &str) -> String {
    format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}")
}

/// A port that is ours, and on which nothing listens.
fn offline() -> (tokio::net::TcpSocket, String) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let options = sources(socket.local_addr().unwrap());
    (socket, options)
}

fn with_feature() -> Folder {
    let folder = Folder::new();
    folder.write("a.feature", QUICK_AND_ENDLESS);
    folder
}

#[rstest]
#[case::wrong_checksum("1.34", response("200 OK", 5, "other"), 3, "wrong checksum for")]
#[case::cut_download("1.34", response("200 OK", 500, "half"), 3, "was cut off")]
#[case::broken_mirror(
    "1.34",
    response("503 Service Unavailable", 0, ""),
    3,
    "503 Service Unavailable"
)]
#[case::unknown_version(
    "1.99",
    response("404 Not Found", 0, ""),
    2,
    "unknown Kubernetes version 1.99"
)]
fn a_failed_download_ends_the_run_with_its_cause(
    #[case] version: &str,
    #[case] answer: String,
    #[case] status: i32,
    #[case] cause: &str,
) {
    let folder = with_feature();
    let options = format!("--kubernetes {version} {}", serve(move |_| answer.clone()));
    folder
        .run(&format!("fetch {options}"))
        .assert(status, &[cause]);
    folder
        .run(&format!("run a.feature {options}"))
        .assert(status, &[cause]);
    folder.assert_no_verdict(cause);
}

#[test]
fn no_network_ends_the_run_with_advice() {
    let (folder, (_socket, offline)) = (with_feature(), offline());
    folder
        .run(&format!("run a.feature {offline}"))
        .assert(3, &["cannot reach", "`fetch`"]);
    folder.assert_no_verdict("cannot reach");
}

#[test]
fn a_download_can_be_interrupted() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let folder = with_feature();
    let mut run = folder.start(&format!(
        "run a.feature {}",
        sources(silent.local_addr().unwrap())
    ));
    run.wait_for(|line| line.starts_with("Downloading"));
    processes::signal("INT", run.id());
    run.finish().assert(3, &["interrupted"]);
    folder.assert_no_verdict("interrupted");
}

#[test]
fn the_next_run_removes_a_killed_download_and_spares_a_live_one() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let (folder, (_socket, offline)) = (Folder::new(), offline());
    let stalling = sources(silent.local_addr().unwrap());
    let [killed, _live] = ["1.29", "1.30"].map(|version| {
        let mut fetch = folder.start(&format!("fetch --kubernetes {version} {stalling}"));
        fetch.wait_for(|line| line.starts_with("Downloading"));
        fetch
    });
    processes::signal("KILL", killed.id());
    killed.finish();
    folder
        .write("cache/.my-1.0.0.draft/notes", "mine")
        .write("cache/.my-1.0.0.lock", "");

    folder.run(&format!("fetch {offline}")).assert(3, &[]);

    let is_there = |name| folder.path(&format!("cache/.{name}.draft")).exists();
    assert_eq!(
        ["kubernetes-1.29.4", "kubernetes-1.30.3", "my-1.0.0"].map(is_there),
        [false, true, true]
    );
}

#[test]
fn the_programs_take_no_settings_from_the_environment() {
    let folder = Folder::new();
    folder.run("fetch").assert(0, &[]);
    let mut command = folder.command("run --name ^validation.job.queue-name$");
    command.envs([
        ("ETCD_NAME", "mine"),
        ("ETCD_VERSION", "3.5.16"),
        ("ETCD_DATA_DIR", "mine"),
        ("GOMEMLIMIT", "plenty"),
        ("KUBE_FEATURE_WatchListClient", "true"),
        ("HTTPS_PROXY", "not a URL"),
    ]);
    crate::support::Running::start(command)
        .finish()
        .assert(0, &[]);
}

#[test]
fn a_fetched_release_is_started_without_a_network() {
    const PROGRAM: &str = "#!/bin/sh\necho I am from the release server; exit 7\n";
    let folder = with_feature();
    let checksum = folder
        .write("program", PROGRAM)
        .tool("sha256sum", &["program"]);
    let server = serve(move |path| {
        let body = match path.strip_prefix("/release/v1.28.15/bin/linux/amd64/") {
            Some(name) if name.ends_with(".sha256") => &checksum,
            Some(_) => PROGRAM,
            None if path == "/release/stable-1.28.txt" => "v1.28.15",
            None => return response("404 Not Found", 0, ""),
        };
        response("200 OK", body.len(), body)
    });
    // Only the real etcd has the pinned checksum, so it is lent from the user's cache.
    folder.run("fetch --kubernetes 1.34").assert(0, &[]);
    let etcd = "etcd-3.4.16";
    fs::create_dir(folder.path("cache")).unwrap();
    std::os::unix::fs::symlink(
        crate::support::cache_folder().join(etcd),
        folder.path("cache").join(etcd),
    )
    .unwrap();
    folder
        .run(&format!("fetch --kubernetes 1.28 {server}"))
        .assert(0, &["Kubernetes 1.28.15 is ready"]);
    assert_eq!(
        fs::read_to_string(folder.path("cache/kubernetes-1.28.15/kube-scheduler")).unwrap(),
        PROGRAM
    );

    let (_socket, offline) = offline();
    let ended = folder.run(&format!("run a.feature --kubernetes 1.28 {offline}"));
    ended.assert(
        3,
        &[
            "using 1.28.15 from the cache",
            "exited with status 7",
            "I am from the release server",
        ],
    );
}

//! Tests of downloading and caching, against a mirror on loopback.

use std::{fs, process::Command, sync::Mutex, time::Duration};

use rattler_conda_types::compression_level::CompressionLevel;
use rstest::rstest;
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpSocket, TcpStream},
};

use super::*;

const PACKAGE: &str = "/linux-64/kubernetes.tar.bz2";
const RELEASE: &str = "/release/v1.28.15/bin/linux/amd64";

#[derive(Clone)]
enum Reply {
    Whole(Vec<u8>),
    Cut,
    Stall,
    Silence,
}

/// A conda channel and a release server on loopback, and an empty cache.
struct Mirror {
    address: String,
    replies: Arc<Mutex<HashMap<String, Reply>>>,
    requests: Arc<Mutex<Vec<String>>>,
    sha256: String,
    cache: TempDir,
}

impl Mirror {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let package = package();
        let mirror = Self {
            address: format!("http://me:secret@{}", listener.local_addr().unwrap()),
            replies: Arc::default(),
            requests: Arc::default(),
            sha256: hex::encode(Sha256::digest(&package)),
            cache: tempfile::tempdir().unwrap(),
        };
        mirror.set(PACKAGE, Reply::Whole(package.clone()));
        mirror.set("/linux-64/etcd.tar.bz2", Reply::Whole(package));
        mirror.set(
            "/release/stable-1.28.txt",
            Reply::Whole("v1.28.15\n".into()),
        );
        for name in KUBERNETES {
            mirror.set(&format!("{RELEASE}/{name}"), Reply::Whole(name.into()));
            mirror.set(
                &format!("{RELEASE}/{name}.sha256"),
                Reply::Whole(hex::encode(Sha256::digest(name)).into()),
            );
        }
        let (replies, requests) = (mirror.replies.clone(), mirror.requests.clone());
        tokio::spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                let path = requested_path(&mut stream).await;
                let reply = replies.lock().unwrap().get(&path).cloned();
                requests.lock().unwrap().push(path);
                tokio::spawn(answer(stream, reply));
            }
        });
        mirror
    }

    fn set(&self, path: &str, reply: Reply) {
        self.replies.lock().unwrap().insert(path.to_owned(), reply);
    }

    fn store(&self) -> ProgramStore {
        self.store_at(&self.address)
    }

    fn store_at(&self, address: &str) -> ProgramStore {
        let pin = |file: &str| conda::Package {
            file: file.to_owned(),
            sha256: self.sha256.clone(),
        };
        let pins = conda::Pins {
            etcd: pin("etcd.tar.bz2"),
            etcd_for_arm64: hex::encode(Sha256::digest(etcd_release())),
            kubernetes: vec![(NEWEST_PINNED, pin("kubernetes.tar.bz2"))],
        };
        let options = ProgramOptions {
            cache_dir: Some(self.cache.path().to_owned()),
            kubernetes_dir: None,
            conda_channel: address.to_owned(),
            release_server: address.to_owned(),
            github_server: address.to_owned(),
        };
        ProgramStore {
            platform: Platform::PINNED,
            pins: Arc::new(pins),
            ..ProgramStore::new(options)
        }
    }

    fn cached(&self) -> Vec<String> {
        let mut names = names_in(self.cache.path());
        names.retain(|name| !name.ends_with(".lock"));
        names
    }
}

async fn requested_path(stream: &mut TcpStream) -> String {
    let mut lines = BufReader::new(stream).lines();
    let request = lines.next_line().await.unwrap().unwrap();
    while lines
        .next_line()
        .await
        .unwrap()
        .is_some_and(|line| !line.is_empty())
    {}
    request.split(' ').nth(1).unwrap().to_owned()
}

async fn answer(mut stream: TcpStream, reply: Option<Reply>) {
    let head = |status, length| {
        format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n")
            .into_bytes()
    };
    let bytes = match &reply {
        None => head("404 Not Found", 0),
        Some(Reply::Whole(body)) => [head("200 OK", body.len()), body.clone()].concat(),
        Some(Reply::Cut | Reply::Stall) => [head("200 OK", 100), b"half".to_vec()].concat(),
        Some(Reply::Silence) => Vec::new(),
    };
    stream.write_all(&bytes).await.ok();
    if matches!(reply, Some(Reply::Stall | Reply::Silence)) {
        std::future::pending::<()>().await;
    }
}

/// A conda package in which each program holds its own name.
fn package() -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let bin = folder.path().join("bin");
    fs::create_dir(&bin).unwrap();
    let names = [&KUBERNETES[..], &[ETCD, "kubeadm"]].concat();
    for name in &names {
        fs::write(bin.join(name), name).unwrap();
    }
    let paths: Vec<_> = names.iter().map(|name| bin.join(name)).collect();
    let mut bytes = Vec::new();
    rattler_package_streaming::write::write_tar_bz2_package(
        &mut bytes,
        folder.path(),
        &paths,
        CompressionLevel::Lowest,
        None,
        None,
    )
    .unwrap();
    bytes
}

fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

/// A reserved port on which nothing listens.
fn closed_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = format!("http://{}", socket.local_addr().unwrap());
    (socket, address)
}

#[rstest]
#[case::pinned("1.34", "1.34.3")]
#[case::released("1.28.15", "1.28.15")]
#[case::newest_release("1.28", "1.28.15")]
#[tokio::test]
async fn a_version_is_downloaded_and_then_works_offline(
    #[case] spec: VersionSpec,
    #[case] version: Version,
) {
    let mirror = Mirror::start().await;
    let programs = mirror.store().get(spec).await.unwrap();
    assert_eq!(programs.version, version);
    let paths = [
        &programs.etcd,
        &programs.api_server,
        &programs.controller_manager,
        &programs.scheduler,
    ];
    assert_eq!(
        paths.map(|path| fs::read_to_string(path).unwrap()),
        [
            "etcd",
            "kube-apiserver",
            "kube-controller-manager",
            "kube-scheduler"
        ]
    );
    assert!(paths.iter().all(|path| cache::is_program(path)));
    assert_eq!(names_in(programs.scheduler.parent().unwrap()), KUBERNETES);
    let (_socket, offline) = closed_port();
    assert_eq!(mirror.store_at(&offline).get(spec).await.unwrap(), programs);
}

#[tokio::test]
async fn two_runs_that_share_the_cache_download_once() {
    let mirror = Mirror::start().await;
    let (first, second) = (mirror.store(), mirror.store());
    let (first, second) = tokio::join!(
        first.get(NEWEST_PINNED.into()),
        second.get(NEWEST_PINNED.into())
    );
    assert_eq!(first.unwrap(), second.unwrap());
    assert_eq!(
        *mirror.requests.lock().unwrap(),
        [PACKAGE, "/linux-64/etcd.tar.bz2"]
    );
}

#[tokio::test]
async fn a_damaged_entry_and_a_killed_download_are_replaced() {
    let mirror = Mirror::start().await;
    let programs = mirror.store().get(NEWEST_PINNED.into()).await.unwrap();
    fs::write(&programs.scheduler, "").unwrap();
    fs::create_dir_all(mirror.cache.path().join(".kubernetes-1.34.3.draft/rest")).unwrap();
    mirror.store().get(NEWEST_PINNED.into()).await.unwrap();
    assert_eq!(
        fs::read_to_string(&programs.scheduler).unwrap(),
        "kube-scheduler"
    );
    assert_eq!(mirror.cached(), ["etcd-3.4.16", "kubernetes-1.34.3"]);
}

#[rstest]
#[case::wrong_package("1.34", PACKAGE.into(), Reply::Whole("other".into()), "wrong checksum for http://***@127.0.0.1")]
#[case::wrong_program("1.28", format!("{RELEASE}/kube-scheduler"), Reply::Whole("other".into()), "wrong checksum")]
#[case::cut("1.34", PACKAGE.into(), Reply::Cut, "was cut off after")]
#[case::stalled("1.34", PACKAGE.into(), Reply::Stall, "stalled: nothing came for")]
#[case::silent("1.34", PACKAGE.into(), Reply::Silence, "stalled: nothing came for")]
#[case::login_page("1.28", format!("{RELEASE}/kube-apiserver.sha256"), Reply::Whole("<html>".into()), "no SHA-256")]
#[case::endless_page("1.28", "/release/stable-1.28.txt".into(), Reply::Whole(vec![0; 5000]), "larger than the limit")]
#[case::other_minor("1.28", "/release/stable-1.28.txt".into(), Reply::Whole("v1.29.0".into()), "names no release of 1.28")]
#[tokio::test]
async fn a_faulty_download_names_its_cause_and_leaves_nothing(
    #[case] spec: VersionSpec,
    #[case] path: String,
    #[case] reply: Reply,
    #[case] expected: &str,
) {
    let mirror = Mirror::start().await;
    let mut store = mirror.store();
    if matches!(reply, Reply::Stall | Reply::Silence) {
        store.downloader.idle_timeout = Duration::from_millis(200);
    }
    mirror.set(&path, reply);
    let error = store.get(spec).await.unwrap_err();
    assert!(
        error.to_string().contains(expected) && !error.is_bad_input(),
        "{error}"
    );
    assert_eq!(mirror.cached(), [""; 0]);
}

#[rstest]
#[tokio::test]
async fn an_unknown_version_is_bad_input(
    #[values("1.99", "1.28.99", "1.3", "2.0")] spec: VersionSpec,
) {
    let error = Mirror::start().await.store().get(spec).await.unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with(&format!("unknown Kubernetes version {spec}: "))
            && error.is_bad_input(),
        "{error}"
    );
}

#[rstest]
#[tokio::test]
async fn no_network_is_named(#[values("1.34", "1.28", "1.28.15")] spec: VersionSpec) {
    let (_socket, offline) = closed_port();
    let error = Mirror::start()
        .await
        .store_at(&offline)
        .get(spec)
        .await
        .unwrap_err()
        .to_string();
    assert!(
        error.starts_with("cannot reach") && error.contains("refused"),
        "{error}"
    );
}

#[rstest]
#[case("1.34", "--conda-channel")]
#[case("1.28", "--release-server")]
#[tokio::test]
async fn a_source_that_is_not_http_is_bad_input(#[case] spec: VersionSpec, #[case] option: &str) {
    let error = Mirror::start()
        .await
        .store_at("/srv/mirror")
        .get(spec)
        .await
        .unwrap_err();
    assert!(
        error.to_string().starts_with(option) && error.is_bad_input(),
        "{error}"
    );
}

#[tokio::test]
async fn an_unwritable_cache_is_named() {
    let mirror = Mirror::start().await;
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut store = mirror.store();
    store.options.cache_dir = Some(file.path().join("cache"));
    let error = store
        .get(NEWEST_PINNED.into())
        .await
        .unwrap_err()
        .to_string();
    assert!(
        error.starts_with("cannot write to the program cache"),
        "{error}"
    );
}

/// An archive laid out as etcd's releases are.
fn etcd_release() -> Vec<u8> {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(
        Vec::new(),
        Default::default(),
    ));
    for name in ["etcdctl", "etcd"] {
        let mut header = tar::Header::new_gnu();
        header.set_size(name.len() as u64);
        (archive.append_data(&mut header, format!("etcd-linux/{name}"), name.as_bytes())).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

impl Mirror {
    fn store_on(&self, os: &'static str, architecture: &'static str) -> ProgramStore {
        let platform = Platform::of(os, architecture);
        ProgramStore {
            platform,
            ..self.store()
        }
    }

    /// Serves a file that holds its own path, and its checksum.
    fn set_with_checksum(&self, path: &str, extension: &str) {
        let sum = format!("{}  name\n", hex::encode(Sha256::digest(path)));
        self.set(path, Reply::Whole(path.into()));
        self.set(&format!("{path}.{extension}"), Reply::Whole(sum.into()));
    }
}

#[tokio::test]
async fn arm64_gets_a_pinned_version_from_the_release_server_and_etcd_from_github() {
    let (mirror, folder) = (
        Mirror::start().await,
        format!("/release/v{NEWEST_PINNED}/bin/linux/arm64"),
    );
    for name in KUBERNETES {
        mirror.set_with_checksum(&format!("{folder}/{name}"), "sha256");
    }
    let etcd = "/etcd-io/etcd/releases/download/v3.5.21/etcd-v3.5.21-linux-arm64.tar.gz";
    mirror.set(etcd, Reply::Whole(etcd_release()));
    let store = mirror.store_on("linux", "aarch64");
    let programs = store
        .get(NEWEST_PINNED.minor_version().into())
        .await
        .unwrap();
    let contents = [programs.etcd, programs.scheduler].map(|it| fs::read_to_string(it).unwrap());
    assert_eq!(
        contents,
        ["etcd".to_owned(), format!("{folder}/kube-scheduler")]
    );
}

#[rstest]
#[case("macos", "aarch64", 27, "darwin-arm64")]
#[case("linux", "aarch64", 27, "linux-arm64")]
#[case("linux", "x86_64", 32, "linux-amd64")]
#[tokio::test]
async fn kind_comes_from_github_where_the_pinned_one_does_not_do(
    #[case] os: &'static str,
    #[case] architecture: &'static str,
    #[case] oldest: u32,
    #[case] build: &str,
) {
    let mirror = Mirror::start().await;
    let path = format!("/kubernetes-sigs/kind/releases/download/v0.33.0/kind-{build}");
    mirror.set_with_checksum(&path, "sha256sum");
    let program = mirror
        .store_on(os, architecture)
        .kind(Minor::new(0, oldest))
        .await;
    assert_eq!(fs::read_to_string(program.unwrap()).unwrap(), path);
}

#[rstest]
#[case("linux", "riscv64", "linux on riscv64; give your own")]
#[case("macos", "aarch64", "darwin on arm64; use --backend kind")]
#[tokio::test]
async fn a_platform_without_a_control_plane_is_told_what_to_do(
    #[case] os: &'static str,
    #[case] architecture: &'static str,
    #[case] expected: &str,
) {
    let store = Mirror::start().await.store_on(os, architecture);
    let error = store
        .get(NEWEST_PINNED.into())
        .await
        .unwrap_err()
        .to_string();
    assert!(error.contains(expected), "{error}");
}

#[rstest]
#[case("3.5.21", "--experimental-watch-progress-notify-interval")]
#[case("3.7.0-rc.1", "--watch-progress-notify-interval")]
#[tokio::test]
async fn the_flags_of_etcd_follow_its_version(#[case] version: &str, #[case] flag: &str) {
    let (kubernetes, etcd) = ("Kubernetes v1.37.0", format!("etcd Version: {version}"));
    let folder = own_programs(&[kubernetes, kubernetes, kubernetes, &etcd]);
    let store = ProgramStore::new(ProgramOptions {
        kubernetes_dir: Some(folder.path().to_owned()),
        ..ProgramOptions::default()
    });
    let programs = store.get(Minor::new(1, 37).into()).await.unwrap();
    assert_eq!(programs.etcd_progress_flag(), flag);
}

/// Programs that answer `--version` as given, in the order of [`KUBERNETES`] and then etcd.
fn own_programs(answers: &[&str]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, answer) in KUBERNETES.iter().chain([&ETCD]).zip(answers) {
        // A child process writes the file. If this process had it open while another test forks, it
        // could not be executed.
        let write = r#"printf '#!/bin/sh\necho %s\n' "$1" > "$2" && chmod +x "$2""#;
        assert!(
            Command::new("sh")
                .args(["-c", write, "sh", answer])
                .arg(folder.path().join(name))
                .status()
                .unwrap()
                .success()
        );
    }
    folder
}

fn select(values: &str, own: &[&str]) -> Result<String, ProgramError> {
    let folder = own_programs(own);
    let kubernetes_dir = (!own.is_empty()).then(|| folder.path().to_owned());
    let store = ProgramStore::new(ProgramOptions {
        kubernetes_dir,
        ..ProgramOptions::default()
    });
    let values: Vec<_> = values.split_whitespace().map(str::to_owned).collect();
    Ok(store
        .select(&values)?
        .iter()
        .map(VersionSpec::to_string)
        .collect::<Vec<_>>()
        .join(" "))
}

const OWN: &str = "Kubernetes v1.30.9-vendor.1";

#[rstest]
#[case("", &[], "1.34.3")]
#[case("1.34,v1.25 1.34.3 1.28 1.28", &[], "1.34.3 1.25.3 1.28")]
#[case("1.30 all", &[], "1.30.3 1.25.3 1.29.4 1.31.4 1.32.3 1.33.4 1.34.3")]
#[case("", &[OWN; 3], "1.30.9")]
#[case("1.29,1.30", &[OWN; 3], "1.29.4 1.30.9")]
fn selects_versions_without_repeats(
    #[case] values: &str,
    #[case] own: &[&str],
    #[case] expected: &str,
) {
    assert_eq!(select(values, own).unwrap(), expected);
}

#[rstest]
#[case("latest", &[], "\"latest\" is not a Kubernetes version")]
#[case("1.30,", &[], "\"\" is not a Kubernetes version")]
#[case("1.3", &[], "from 1.25 on")]
#[case("1.29", &[OWN; 3], "it holds 1.30.9, which --kubernetes does not select")]
#[case("", &[OWN; 2], "kube-scheduler is missing")]
#[case("", &[OWN, OWN, "Kubernetes v1.31.0"], "kube-apiserver is 1.30.9, but kube-scheduler is 1.31.0")]
#[case("", &["hello"], "kube-apiserver answers --version with \"hello\"")]
fn refuses_a_wrong_selection(#[case] values: &str, #[case] own: &[&str], #[case] expected: &str) {
    let error = select(values, own).unwrap_err();
    assert!(
        error.to_string().contains(expected) && error.is_bad_input(),
        "{error}"
    );
}

#[rstest]
#[case::with_etcd(&[OWN; 4], &[])]
#[case::without_etcd(&[OWN; 3], &["etcd-3.4.16"])]
#[tokio::test]
async fn only_what_the_users_folder_lacks_is_downloaded(
    #[case] own: &[&str],
    #[case] downloaded: &[&str],
) {
    let (mirror, folder) = (Mirror::start().await, own_programs(own));
    let mut store = mirror.store();
    store.options.kubernetes_dir = Some(folder.path().to_owned());
    let programs = store.get("1.30".parse().unwrap()).await.unwrap();
    assert_eq!(programs.version, Version::new(1, 30, 9));
    assert_eq!(
        programs.api_server,
        folder.path().canonicalize().unwrap().join("kube-apiserver")
    );
    assert_eq!(mirror.cached(), downloaded);
}

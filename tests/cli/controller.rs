//! The reference controller as a program: how it reads its configuration, and how it treats a
//! stand-in for an API server that is in trouble.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use rstest::rstest;
use serde_json::json;

use crate::support::{Folder, Running, host::eventually};

const HEADER: &str = "apiVersion: config.kueue.x-k8s.io/v1beta2\nkind: Configuration\n";

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    marked.encode_utf16().flat_map(bytes).collect()
}

fn with_unknown_setting() -> String {
    format!("{HEADER}größe: 1\r\n")
}

fn doubling_aliases() -> String {
    let level = |n: u32| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1);
    format!("a0: &a0 x\n{}", (1..60).map(level).collect::<String>())
}

#[rstest]
#[case::little_endian(utf16(&with_unknown_setting(), u16::to_le_bytes), "unknown field `größe`")]
#[case::big_endian(utf16(&with_unknown_setting(), u16::to_be_bytes), "unknown field `größe`")]
#[case::marked_utf8(format!("\u{feff}{}", with_unknown_setting()).into(), "unknown field `größe`")]
#[case::not_text(b"kind: \xff".to_vec(), "config: this is not UTF-8 or UTF-16 text")]
#[case::unmarked_utf16(b"a\0:\0".to_vec(), "config: this is not UTF-8 text, and may be UTF-16")]
#[case::deep_lists("[".repeat(1_000_000).into(), "malformed YAML")]
#[case::deep_maps("{a: ".repeat(200_000).into(), "malformed YAML")]
#[case::deep_blocks("- ".repeat(400_000).into(), "malformed YAML")]
#[case::aliases(doubling_aliases().into(), "malformed YAML")]
#[case::too_large(format!("{HEADER}{}", "# more\n".repeat(200_000)).into(), "limit")]
fn a_configuration_is_read_or_refused_whatever_its_bytes(
    #[case] bytes: Vec<u8>,
    #[case] said: &str,
) {
    Folder::new()
        .write("config", bytes)
        .run("controller --config config --kubeconfig absent")
        .assert(2, &[said]);
}

/// Serves an empty cluster on connections that stay open.
#[derive(Clone, Default)]
struct Server(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// The status line and headers of the answer to everything.
    refusal: Option<&'static str>,
    /// Connections from before its last rise say nothing more.
    silences: u32,
    requests: Vec<(String, Instant)>,
}

impl Server {
    fn listen(&self) -> SocketAddr {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, server) = (listener.local_addr().unwrap(), self.clone());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = server.clone();
                thread::spawn(move || server.serve(&stream));
            }
        });
        address
    }

    fn serve(&self, mut stream: &TcpStream) {
        let born = self.0.lock().unwrap().silences;
        let lines = BufReader::new(stream).lines().map_while(Result::ok);
        for line in lines.filter(|line| line.starts_with("GET ")) {
            let mut state = self.0.lock().unwrap();
            if state.silences != born {
                continue;
            }
            let path = line.split([' ', '?']).nth(1).unwrap();
            state.requests.push((path.to_owned(), Instant::now()));
            let answer = match state.refusal {
                Some(head) => format!("{head}\r\ncontent-length: 2\r\n\r\nno"),
                None if line.contains("watch=true") => {
                    "200 OK\r\ntransfer-encoding: chunked\r\n\r\n".to_owned()
                }
                None => {
                    let body = r#"{"metadata": {"resourceVersion": "1"}, "gitVersion": "v1.34.0"}"#;
                    format!("200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len())
                }
            };
            stream
                .write_all(format!("HTTP/1.1 {answer}").as_bytes())
                .ok();
        }
    }

    fn refuse(&self, refusal: Option<&'static str>) {
        self.0.lock().unwrap().refusal = refusal;
    }

    fn await_requests(&self, count: usize) -> Vec<(String, Instant)> {
        eventually("enough requests", || {
            let requests = self.0.lock().unwrap().requests.clone();
            (requests.len() >= count).then_some(requests)
        })
    }
}

struct Controller {
    process: Running,
    health: SocketAddr,
    _folder: Folder,
}

impl Controller {
    fn start(server: &Server) -> Self {
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let server = format!("http://{}", server.listen());
        let [health, webhook] = listeners.map(|listener| listener.local_addr().unwrap());
        let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        let config = json!({
            "apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration",
            "webhook": {"host": "127.0.0.1", "port": webhook.port(), "certDir": "."},
            "health": {"healthProbeBindAddress": health}, "metrics": {"bindAddress": "0"},
            "featureGates": {"VisibilityOnDemand": false},
            "leaderElection": {"leaderElect": false}, "internalCertManagement": {"enable": false},
        });
        let kubeconfig = json!({
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "clusters": [{"name": "c", "cluster": {"server": server}}],
        });
        let folder = Folder::new();
        let process = folder
            .write("tls.crt", identity.cert.pem())
            .write("tls.key", identity.signing_key.serialize_pem())
            .write("config", config.to_string())
            .write("kubeconfig", kubeconfig.to_string())
            .start("controller --config config --kubeconfig kubeconfig");
        Self {
            process,
            health,
            _folder: folder,
        }
    }

    fn await_readiness(&self, status: &str) {
        eventually(status, || {
            let (mut stream, mut answer) = (TcpStream::connect(self.health).ok()?, String::new());
            stream.write_all(b"GET /readyz HTTP/1.0\r\n\r\n").ok()?;
            stream.read_to_string(&mut answer).ok()?;
            answer.lines().next()?.contains(status).then_some(())
        });
    }
}

#[test]
fn silent_connections_are_given_up_and_readiness_tells() {
    let server = Server::default();
    let mut controller = Controller::start(&server);
    controller.process.wait_for(|line| line.ends_with("ready"));
    controller.await_readiness("200");
    server.refuse(Some("503 Service Unavailable"));
    server.0.lock().unwrap().silences += 1;
    controller.await_readiness("503");
    server.refuse(None);
    controller.await_readiness("200");
}

#[test]
fn nothing_is_asked_again_before_retry_after() {
    let server = Server::default();
    server.refuse(Some("429 Too Many Requests\r\nretry-after: 2"));
    let controller = Controller::start(&server);
    let burst = server.await_requests(5).len();
    let mut asked = HashMap::new();
    for (path, at) in server.await_requests(burst + 3) {
        if let Some(before) = asked.insert(path.clone(), at) {
            assert!(at - before >= Duration::from_secs(2), "{path}");
        }
    }
    server.refuse(None);
    controller.await_readiness("200");
}

#[rstest]
#[case("401 Unauthorized")]
#[case("503 Service Unavailable")]
fn a_server_that_refuses_everything_is_asked_ever_less_often(#[case] refusal: &'static str) {
    let server = Server::default();
    server.refuse(Some(refusal));
    let controller = Controller::start(&server);
    // The first request of each watch may be out before any answer is back.
    let requests = server.await_requests(21);
    assert!(requests[20].1 - requests[0].1 >= Duration::from_secs(1));
    server.refuse(None);
    controller.await_readiness("200");
}

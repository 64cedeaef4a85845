//! How the commands use a kubeconfig, against a stand-in for an empty cluster.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, mpsc},
    thread,
};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use rstest::rstest;
use rustls::{
    RootCertStore, ServerConfig, ServerConnection, StreamOwned, server::WebPkiClientVerifier,
};
use serde_json::{Value, json};

use crate::support::{Folder, Running};

const CLEANUP: &str = "cleanup --kubeconfig kubeconfig";
const NOTHING: &str = "There is nothing to remove";
const OK: &str = "200 OK";
/// No pattern would recognise it as a credential.
const SECRET: &str = "hunter2";

fn kubeconfig(cluster: Value, user: Value) -> String {
    let config = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": user}],
    });
    config.to_string()
}

fn listen(mut serve: impl FnMut(TcpStream) + Send + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || listener.incoming().flatten().for_each(&mut serve));
    address
}

fn read_head(stream: impl Read) -> String {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    head.join("\n") + "\n"
}

/// The body serves as a version, and as an empty list.
fn answer(mut stream: impl Write, status: &str) {
    let body = match status {
        OK => r#"{"gitVersion": "v1.34.0"}"#,
        refusal => &refusal[..3],
    };
    let length = body.len();
    let answer =
        format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}");
    stream.write_all(answer.as_bytes()).ok();
    stream.flush().ok();
}

#[test]
fn a_cold_watch_cache_and_a_closed_connection_are_waited_out() {
    let mut count = 0;
    let server = listen(move |stream| {
        read_head(&stream);
        count += 1;
        match count {
            1 => drop(stream),
            3 => answer(stream, "429 Too Many Requests\r\nretry-after: 0"),
            _ => answer(stream, OK),
        }
    });
    let cluster = json!({"server": format!("http://{server}")});
    Folder::new()
        .write("kubeconfig", kubeconfig(cluster, json!({})))
        .run(CLEANUP)
        .assert(0, &[NOTHING]);
}

#[rstest]
#[case::indentation("    token: hunter2\n   as: me", "line 11")]
#[case::quote("    token: \"hunter2", "line 10")]
#[case::list("    token: [hunter2]", "line 10")]
#[case::scalar("    exec: hunter2", "line 10")]
#[case::variant("    exec: {interactiveMode: hunter2}", "expected one of Never")]
#[case::twice("    hunter2: a\n    hunter2: b", "line 11")]
#[case::tag("    token: !!int hunter2", "line 10")]
#[case::line_break("    token: |\n      hunter2\n", "line break")]
#[case::key_for_path(
    "    client-certificate-data: ''\n    client-key: hunter2",
    "client-key"
)]
#[case::token_for_path("    tokenFile: hunter2", "tokenFile")]
#[case::plugin_output("    exec: {command: echo, args: ['status: hunter2']}", "line 1,")]
#[case::plugin_failure(
    "    exec: {command: sh, args: [-c, 'echo hunter2; exit 7']}",
    "status: 7"
)]
fn a_faulty_kubeconfig_is_not_quoted(#[case] user: &str, #[case] cause: &str) {
    let server = listen(drop);
    let text = format!(
        "current-context: c
contexts:
- {{name: c, context: {{cluster: c, user: u}}}}
clusters:
- name: c
  cluster: {{server: 'https://{server}', insecure-skip-tls-verify: true}}
users:
- name: u
  user:
{user}
"
    );
    let folder = Folder::new();
    folder.write("mine.yaml", text);
    for command in ["run --backend existing --yes", "cleanup", "controller"] {
        let ended = folder.run(&format!("{command} --kubeconfig mine.yaml"));
        assert!(!ended.output.contains(SECRET), "{}", ended.output);
        ended.assert(2, &["mine.yaml", cause]);
    }
}

#[test]
fn a_socks5_proxy_is_used_whatever_the_environment_says() {
    let (used, uses) = mpsc::channel();
    let proxy = listen(move |mut stream| {
        let (mut greeting, mut connect) = ([0; 3], [0; 10]);
        stream.read_exact(&mut greeting).ok();
        stream.write_all(&[5, 0]).ok();
        stream.read_exact(&mut connect).ok();
        stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).ok();
        used.send(read_head(&stream)).ok();
        answer(stream, OK);
    });
    let server = listen(|stream| answer(stream, "403 Forbidden"));
    let cluster =
        json!({"server": format!("http://{server}"), "proxy-url": format!("socks5://{proxy}")});
    let folder = Folder::new();
    let start = |arguments: &str, token| {
        folder.write(
            "kubeconfig",
            kubeconfig(cluster.clone(), json!({"token": token})),
        );
        let mut command = folder.command(arguments);
        command.env("NO_PROXY", "127.0.0.1");
        Running::start(command)
    };

    start(CLEANUP, "cleanup").finish().assert(0, &[NOTHING]);

    let configuration = json!({
        "apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration",
        "health": {"healthProbeBindAddress": "127.0.0.1:0"},
        "metrics": {"bindAddress": "0"},
            "featureGates": {"VisibilityOnDemand": false},
        "webhook": {"host": "127.0.0.1", "port": 0},
    });
    folder.write("config.yaml", configuration.to_string());
    let _controller = start(
        "controller --kubeconfig kubeconfig --config config.yaml",
        "controller",
    );
    let next = || uses.recv_timeout(crate::support::PATIENCE).unwrap();
    while !next().contains("Bearer controller") {}
}

/// What a user may show to the server.
struct Credentials {
    token: String,
    certificate: rcgen::Certificate,
    key: KeyPair,
}

impl Credentials {
    fn issue(token: &str, authority: &CertifiedIssuer<'_, KeyPair>) -> Self {
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
        Self {
            token: token.to_owned(),
            certificate: params.signed_by(&key, authority).unwrap(),
            key,
        }
    }

    fn save(&self, folder: &Folder, expiry: Option<&str>) {
        let (certificate, key) = (self.certificate.pem(), self.key.serialize_pem());
        let status = json!({"clientCertificateData": certificate, "clientKeyData": key, "expirationTimestamp": expiry});
        folder
            .write("token", format!("{}\n", self.token))
            .write("tls.crt", certificate)
            .write("tls.key", key)
            .write("certificate.json", json!({"status": status}).to_string())
            .write(
                "token.json",
                json!({"status": {"token": self.token}}).to_string(),
            );
    }
}

fn plugin(file: &str) -> Value {
    json!({"exec": {"command": "cat", "args": [file]}})
}

/// The credentials are replaced during the first request. Where the server then refuses the old
/// ones with a 403, the client has to notice by itself.
#[rstest]
#[case::token_file(json!({"tokenFile": "token"}), None, "403 Forbidden")]
#[case::key_files(json!({"client-certificate": "tls.crt", "client-key": "tls.key"}), None, "403 Forbidden")]
#[case::expired_certificate(
    plugin("certificate.json"),
    Some("2020-01-01T00:00:00Z"),
    "403 Forbidden"
)]
#[case::refused_certificate(plugin("certificate.json"), None, "401 Unauthorized")]
#[case::refused_token(plugin("token.json"), None, "401 Unauthorized")]
fn credentials_are_renewed(
    #[case] user: Value,
    #[case] expiry: Option<&'static str>,
    #[case] refusal: &'static str,
) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let [own, old, new] = ["own", "old", "new"].map(|name| Credentials::issue(name, &authority));
    let mut roots = RootCertStore::empty();
    roots.add(authority.der().clone()).unwrap();
    #[allow(deprecated, reason = "ring is the provider that kube uses too")]
    let ring = Arc::new(rustls::crypto::ring::default_provider());
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), ring.clone())
        .allow_unauthenticated();
    let tls = ServerConfig::builder_with_provider(ring)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(clients.build().unwrap())
        .with_single_cert(
            vec![own.certificate.der().clone()],
            own.key.serialize_der().try_into().unwrap(),
        );
    let (tls, folder) = (Arc::new(tls.unwrap()), Arc::new(Folder::new()));
    old.save(&folder, expiry);
    let (files, mut is_first) = (Arc::downgrade(&folder), true);
    let server = listen(move |stream| {
        let mut stream = StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), stream);
        let head = read_head(&mut stream);
        let valid = if is_first { &old } else { &new };
        let shown = stream.conn.peer_certificates().unwrap_or_default();
        let is_known = shown.contains(valid.certificate.der())
            || head.contains(&format!("Bearer {}\n", valid.token));
        if std::mem::take(&mut is_first) {
            new.save(&files.upgrade().unwrap(), None);
        }
        answer(stream, if is_known { OK } else { refusal });
    });
    let cluster = json!({"server": format!("https://{server}"), "insecure-skip-tls-verify": true});

    folder
        .write("kubeconfig", kubeconfig(cluster, user))
        .run(CLEANUP)
        .assert(0, &[NOTHING]);
}

//! Every command line that the kind backend runs.
//!
//! A published node image has `kubeadm`, `kubelet` and `kubectl` in `/usr/bin`, and the control
//! plane's images in containerd's store. Its containers are named `CLUSTER-control-plane`,
//! `CLUSTER-worker`, `CLUSTER-worker2` and so on.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use crate::{process::relay::Mode, util::version::Version};

const API_SERVER_MANIFEST: &str = "/etc/kubernetes/manifests/kube-apiserver.yaml";
const DISABLED_MANIFEST: &str = "/etc/kubernetes/kube-apiserver.yaml";
pub const API_PORT: u16 = 6443;

/// containerd's socket takes a moment to appear, and `ctr` does not wait for it. From
/// containerd 2 on, an export without `--local` is sometimes cut short. 1.6 lacks that flag.
const EXPORT_IMAGES: &str = "containerd >/dev/null 2>&1 &
until [ -S /run/containerd/containerd.sock ]; do kill -0 $! || exit 1; sleep 1; done
ctr --namespace=k8s.io images list --quiet | grep -E '/(kube-(apiserver|controller-manager|scheduler|proxy)|coredns):' |
  xargs ctr --namespace=k8s.io images export $(ctr images export --help | grep -o -m 1 -e --local) -";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Kind,
    Docker,
}

/// One invocation of `kind` or `docker`, with optional files for its standard input and output.
#[derive(Clone, Debug, PartialEq)]
pub struct CliCommand {
    pub tool: Tool,
    pub words: Vec<String>,
    pub input: Option<PathBuf>,
    pub output: Option<PathBuf>,
}

fn command(tool: Tool, words: &[&str]) -> CliCommand {
    let words = words.iter().map(|word| (*word).to_owned()).collect();
    CliCommand {
        tool,
        words,
        input: None,
        output: None,
    }
}

fn exec(container: &str, words: &[&str]) -> CliCommand {
    command(Tool::Docker, &[&["exec", container], words].concat())
}

fn exec_with_input(container: &str, input: &Path, words: &[&str]) -> CliCommand {
    CliCommand {
        input: Some(input.to_owned()),
        ..command(
            Tool::Docker,
            &[&["exec", "--interactive", container], words].concat(),
        )
    }
}

/// Runs one program from a node image, without starting the image as a node.
fn run_in_image(image: &str, output: &Path, program: &str, words: &[&str]) -> CliCommand {
    let run = [
        "run",
        "--rm",
        "--network=none",
        // Otherwise Docker also stores the archive as a JSON log, which is very slow.
        "--log-driver=none",
        "--security-opt=seccomp=unconfined",
        "--entrypoint",
        program,
        image,
    ];
    CliCommand {
        output: Some(output.to_owned()),
        ..command(Tool::Docker, &[&run, words].concat())
    }
}

pub fn control_plane(cluster: &str) -> String {
    format!("{cluster}-control-plane")
}

pub fn worker(cluster: &str, index: usize) -> String {
    match index {
        0 => format!("{cluster}-worker"),
        _ => format!("{cluster}-worker{}", index + 1),
    }
}

pub fn docker_info() -> CliCommand {
    command(Tool::Docker, &["info", "--format", "{{.ServerVersion}}"])
}

pub fn inspect_image(image: &str) -> CliCommand {
    command(
        Tool::Docker,
        &["image", "inspect", "--format", "{{.Id}}", image],
    )
}

pub fn address_of(container: &str) -> CliCommand {
    let format = "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}";
    command(Tool::Docker, &["inspect", "--format", format, container])
}

/// The nodes are kept after a failure, so that their logs can be exported.
pub fn create(cluster: &str, configuration: &Path, wait: Duration) -> CliCommand {
    let (file, wait) = (
        configuration.to_string_lossy(),
        format!("{}s", wait.as_secs()),
    );
    command(
        Tool::Kind,
        &[
            "create", "cluster", "--name", cluster, "--config", &file, "--wait", &wait, "--retain",
        ],
    )
}

pub fn delete(cluster: &str) -> CliCommand {
    command(Tool::Kind, &["delete", "cluster", "--name", cluster])
}

pub fn version() -> CliCommand {
    command(Tool::Kind, &["version"])
}

/// Prints the names of a cluster's containers.
pub fn nodes(cluster: &str) -> CliCommand {
    command(Tool::Kind, &["get", "nodes", "--name", cluster])
}

pub fn save_image(image: &str, archive: &Path) -> CliCommand {
    command(
        Tool::Docker,
        &["save", "--output", &archive.to_string_lossy(), image],
    )
}

/// `kind load` is not used because it asks for every platform, and an archive often has only this
/// machine's: that of a node image, or of an image that Docker's containerd store has pulled.
pub fn load_images(node: &str, archive: &Path) -> CliCommand {
    exec_with_input(
        node,
        archive,
        &["ctr", "--namespace=k8s.io", "images", "import", "-"],
    )
}

pub fn export_logs(cluster: &str, folder: &Path) -> CliCommand {
    command(
        Tool::Kind,
        &[
            "export",
            "logs",
            "--name",
            cluster,
            &folder.to_string_lossy(),
        ],
    )
}

/// Unlike `docker kill`, this never triggers the restart policy that kind sets.
pub fn power_off(container: &str) -> CliCommand {
    command(Tool::Docker, &["stop", "-t", "0", container])
}

pub fn power_on(container: &str) -> CliCommand {
    command(Tool::Docker, &["start", container])
}

/// `id` is the id of a container on that node, as given in a pod's status.
pub fn signal(node: &str, id: &str, signal: &str) -> CliCommand {
    let id = id.trim_start_matches("containerd://");
    exec(
        node,
        &[
            "ctr",
            "--namespace=k8s.io",
            "tasks",
            "kill",
            "--signal",
            signal,
            id,
        ],
    )
}

/// Moves the static pod's manifest so that the kubelet does not restart it. A timeout of 0 means
/// SIGKILL.
pub fn stop_api_server(node: &str) -> [CliCommand; 2] {
    let kill =
        "crictl ps --quiet --name kube-apiserver | xargs --no-run-if-empty crictl stop --timeout 0";
    [
        exec(node, &["mv", API_SERVER_MANIFEST, DISABLED_MANIFEST]),
        exec(node, &["sh", "-c", kill]),
    ]
}

pub fn start_api_server(node: &str) -> CliCommand {
    exec(node, &["mv", DISABLED_MANIFEST, API_SERVER_MANIFEST])
}

/// Two archives with the programs and images that an upgrade takes from a node image.
pub struct UpgradeArchives {
    pub programs: PathBuf,
    pub images: PathBuf,
}

impl UpgradeArchives {
    pub fn pack(&self, image: &str) -> [CliCommand; 2] {
        [
            run_in_image(
                image,
                &self.programs,
                "tar",
                &["-C", "/usr/bin", "-c", "kubeadm", "kubelet", "kubectl"],
            ),
            run_in_image(image, &self.images, "sh", &["-c", EXPORT_IMAGES]),
        ]
    }

    fn install(&self, node: &str, programs: &[&str]) -> CliCommand {
        exec_with_input(
            node,
            &self.programs,
            &[&["tar", "-C", "/usr/bin", "-x"], programs].concat(),
        )
    }

    /// Preflight checks are skipped, as kind does too: they pull images and expect a real machine.
    /// etcd and the certificates are kept, as on the process backend.
    pub fn upgrade_control_plane(&self, node: &str, version: Version) -> [CliCommand; 2] {
        let version = format!("v{version}");
        let apply = [
            "kubeadm",
            "upgrade",
            "apply",
            &version,
            "--force",
            "--ignore-preflight-errors=all",
            "--etcd-upgrade=false",
            "--certificate-renewal=false",
        ];
        [self.install(node, &["kubeadm"]), exec(node, &apply)]
    }

    pub fn upgrade_worker(&self, node: &str) -> Vec<CliCommand> {
        let configure = exec(
            node,
            &[
                "kubeadm",
                "upgrade",
                "node",
                "--ignore-preflight-errors=all",
            ],
        );
        [
            [self.install(node, &["kubeadm"]), configure],
            self.swap_kubelet(node),
        ]
        .concat()
    }

    pub fn swap_kubelet(&self, node: &str) -> [CliCommand; 2] {
        [
            self.install(node, &["kubelet", "kubectl"]),
            exec(node, &["systemctl", "restart", "kubelet"]),
        ]
    }
}

/// Changes how a worker's API server treats one client's traffic. The harness's own traffic is not
/// affected.
pub fn firewall(node: &str, client: &str, from: Mode, to: Mode) -> Vec<CliCommand> {
    let rules = |mode| match mode {
        Mode::Pass => Vec::new(),
        Mode::Reset => vec![format!(
            "INPUT -s {client} -p tcp --dport {API_PORT} -j REJECT --reject-with tcp-reset"
        )],
        Mode::BlackHole => vec![
            format!("INPUT -s {client} -p tcp --dport {API_PORT} -j DROP"),
            format!("OUTPUT -d {client} -p tcp --sport {API_PORT} -j DROP"),
        ],
    };
    let iptables = |verb: &str, rule: String| {
        let words = ["iptables", "--wait", verb]
            .into_iter()
            .chain(rule.split(' '));
        exec(node, &words.collect::<Vec<_>>())
    };
    // New rules are added before old ones are deleted, so that no traffic passes in between.
    let mut commands: Vec<_> = rules(to)
        .into_iter()
        .map(|rule| iptables("-I", rule))
        .collect();
    commands.extend(rules(from).into_iter().map(|rule| iptables("-D", rule)));
    if to == Mode::Reset {
        // An idle connection would otherwise last until its next packet.
        commands.push(exec(node, &["ss", "--tcp", "--kill", "dst", client]));
    }
    commands
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(commands: &[CliCommand]) -> Vec<String> {
        let line = |command: &CliCommand| {
            let input = command
                .input
                .iter()
                .map(|file| format!(" < {}", file.display()));
            command.words.join(" ") + &input.collect::<String>()
        };
        commands.iter().map(line).collect()
    }

    #[test]
    fn workers_are_numbered_from_the_second_on() {
        assert_eq!(
            [0, 1, 2].map(|at| worker("c", at)),
            ["c-worker", "c-worker2", "c-worker3"]
        );
    }

    #[test]
    fn a_kubelet_is_replaced_only_after_kubeadm_has_configured_it() {
        let archives = UpgradeArchives {
            programs: "p.tar".into(),
            images: "i.tar".into(),
        };
        assert_eq!(
            lines(&archives.upgrade_worker("n")),
            [
                "exec --interactive n tar -C /usr/bin -x kubeadm < p.tar",
                "exec n kubeadm upgrade node --ignore-preflight-errors=all",
                "exec --interactive n tar -C /usr/bin -x kubelet kubectl < p.tar",
                "exec n systemctl restart kubelet",
            ]
        );
        let control_plane =
            lines(&archives.upgrade_control_plane("n", Version::new(1, 30, 0))).join("\n");
        assert!(
            control_plane.contains("kubeadm upgrade apply v1.30.0 ")
                && !control_plane.contains("kubelet")
        );
    }

    #[test]
    fn changing_the_mode_leaves_no_gap_and_no_stale_rule() {
        let change = |from, to| lines(&firewall("n", "10.0.0.2", from, to));
        let reject = "INPUT -s 10.0.0.2 -p tcp --dport 6443 -j REJECT --reject-with tcp-reset";
        assert_eq!(
            change(Mode::Reset, Mode::BlackHole),
            [
                "exec n iptables --wait -I INPUT -s 10.0.0.2 -p tcp --dport 6443 -j DROP"
                    .to_owned(),
                "exec n iptables --wait -I OUTPUT -d 10.0.0.2 -p tcp --sport 6443 -j DROP"
                    .to_owned(),
                format!("exec n iptables --wait -D {reject}"),
            ]
        );
        assert_eq!(
            change(Mode::Reset, Mode::Pass),
            [format!("exec n iptables --wait -D {reject}")]
        );
        assert!(change(Mode::Pass, Mode::Pass).is_empty());
    }

    #[test]
    fn a_container_is_signalled_by_its_bare_id() {
        assert_eq!(
            lines(&[signal("n", "containerd://ab12", "SIGKILL")]),
            ["exec n ctr --namespace=k8s.io tasks kill --signal SIGKILL ab12"]
        );
    }
}

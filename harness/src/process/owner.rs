//! Identifies a process so that a later run can tell whether it is still alive.

use std::fs;

pub struct Owner;

impl Owner {
    /// Returns `MACHINE/USER/BOOT/NAMESPACE/PID/START`. A process id alone is not enough: ids are
    /// reused, and mean other processes in another container or on another machine that shares the
    /// Docker engine.
    pub fn this_process() -> String {
        let id = std::process::id().to_string();
        let start = start_time(&id).unwrap_or_default();
        format!("{}/{}/{}/{id}/{start}", this_user(), boot(), namespace())
    }

    /// Whether the process is known to have exited. This is false when in doubt, as for another
    /// user's process, which `/proc` may hide.
    pub fn is_gone(owner: &str) -> bool {
        let Some(process) = owner.strip_prefix(&format!("{}/", this_user())) else {
            return false;
        };
        match process.split('/').collect::<Vec<_>>()[..] {
            ["", ..] | [.., ""] => false,
            [then, _, _, _] if then != boot() => !boot().is_empty(),
            [_, there, id, start] if there == namespace() => {
                start_time(id).as_deref() != Some(start)
            }
            _ => false,
        }
    }
}

fn this_user() -> String {
    let names = ["/etc/machine-id", "/proc/sys/kernel/hostname"];
    let machine =
        crate::util::digest(names.map(|file| fs::read_to_string(file).unwrap_or_default()));
    format!("{machine}/{}", nix::unistd::geteuid())
}

fn boot() -> String {
    let id = fs::read_to_string("/proc/sys/kernel/random/boot_id");
    id.unwrap_or_default().trim().to_owned()
}

fn namespace() -> String {
    let link = fs::read_link("/proc/self/ns/pid");
    link.unwrap_or_default().display().to_string()
}

/// Returns `None` for a process that has exited, even if it has not been reaped.
fn start_time(process: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let (_name, fields) = status.rsplit_once(") ")?;
    let start = fields.split(' ').nth(19)?;
    (!fields.starts_with(['Z', 'X'])).then(|| start.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_process_that_is_known_to_have_ended_is_gone() {
        let this = Owner::this_process();
        let with = |at: usize, other| {
            let mut parts: Vec<_> = this.split('/').collect();
            parts[at] = other;
            parts.join("/")
        };
        assert!(!Owner::is_gone(&this));
        assert!(Owner::is_gone(&with(2, "an earlier boot")));
        assert!(!Owner::is_gone(&with(3, "another container")));
        assert!(Owner::is_gone(&with(5, "0")));
        let ended = with(4, "0");
        assert!(Owner::is_gone(&ended));
        let [machine, user, process] = ended.splitn(3, '/').collect::<Vec<_>>()[..] else {
            panic!("{ended}");
        };
        assert!(!Owner::is_gone(&format!("another/{user}/{process}")));
        assert!(!Owner::is_gone(&format!("{machine}/{user}1/{process}")));
        assert!(!Owner::is_gone("something else"));
    }
}

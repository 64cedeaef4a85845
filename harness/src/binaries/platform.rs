//! The operating system and architecture, as Go's projects name them in their downloads.

use super::ProgramError;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Platform {
    pub os: &'static str,
    pub architecture: &'static str,
}

impl Platform {
    /// The only one that has pinned conda packages.
    pub const PINNED: Self = Self {
        os: "linux",
        architecture: "amd64",
    };

    /// Takes the names that Rust uses.
    pub fn of(os: &'static str, architecture: &'static str) -> Self {
        Self {
            os: if os == "macos" { "darwin" } else { os },
            architecture: match architecture {
                "x86_64" => "amd64",
                "aarch64" => "arm64",
                other => other,
            },
        }
    }

    pub fn require_control_plane(self) -> Result<(), ProgramError> {
        let remedy = match self.os {
            "linux" => "give your own, etcd included, with --kubernetes-dir",
            _ => "use --backend kind or --backend existing",
        };
        self.require(&["linux"], "no control plane", remedy)
    }

    pub fn require_kind(self) -> Result<(), ProgramError> {
        self.require(&["linux", "darwin"], "no kind", "install it in PATH")
    }

    fn require(
        self,
        systems: &[&str],
        what: &'static str,
        remedy: &'static str,
    ) -> Result<(), ProgramError> {
        if systems.contains(&self.os) && ["amd64", "arm64"].contains(&self.architecture) {
            return Ok(());
        }
        let platform = format!("{} on {}", self.os, self.architecture);
        Err(ProgramError::NoBuilds {
            what,
            platform,
            remedy,
        })
    }
}

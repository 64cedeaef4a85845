//! Child processes and containers, with their folders, ports and certificates.

pub(crate) mod child;
pub(crate) mod container;
mod error;
pub(crate) mod failure;
pub(crate) mod machine;
pub(crate) mod owner;
pub(crate) mod pki;
pub(crate) mod proxy;
pub(crate) mod relay;
pub(crate) mod workdir;

pub use child::{Child, Supervisor, read_log};
pub use error::ProcessError;
pub use failure::{ClusterFailure, FailureSignal};
pub use workdir::{Port, Workdir};

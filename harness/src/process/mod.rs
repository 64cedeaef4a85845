//! Child processes and containers, with their folders, ports and certificates.

pub(crate) mod alarm;
pub(crate) mod child;
pub(crate) mod container;
pub(crate) mod machine;
pub(crate) mod owner;
pub(crate) mod pki;
pub(crate) mod relay;
pub(crate) mod workdir;

pub use alarm::Alarm;
pub use alarm::Breakage;
pub use child::Child;
pub use child::Nursery;
pub use child::read_log;
pub use workdir::Port;
pub use workdir::Workdir;

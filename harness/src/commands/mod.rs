//! The commands other than `run` and `report`.
pub mod bench;
pub mod cleanup;
pub mod explore;
pub mod list;
pub mod rehearse;

//! The files that are kept of a scenario, in the report folder.
pub(crate) mod own_files;

//! What step definitions are made of: patterns, arguments, tables, subjects and matchers.
pub(crate) mod args;
pub(crate) mod bound;
pub(crate) mod definition;
pub(crate) mod documents;
pub(crate) mod fields;
pub(crate) mod matcher;
pub(crate) mod pattern;
pub(crate) mod subject;
pub(crate) mod table;
pub mod topology;

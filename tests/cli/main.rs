//! Tests of the built program, most of them on live control planes. They are one program so that they link once.

#[path = "../support/mod.rs"]
mod support;

mod baseline;
mod bench;
mod controller;
mod deployment;
mod docs;
mod downloads;
mod effective_pod;
mod existing;
mod explore;
mod gating;
mod image;
mod input;
mod job_kinds;
mod kind;
mod kubeconfig;
mod layers;
mod platform;
mod random_edits;
mod rehearse;
mod reports;
mod runs;
mod single;
mod target;
mod verdict;
mod wrong_expectations;

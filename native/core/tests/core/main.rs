//! The core through its public interface, in one binary so that it links once.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod checkpoints;
mod checksums;
mod cluster;
mod conflicts;
mod damage;
mod faulty_store;
mod lifecycle;
mod limits;
mod log_edits;
mod meddling;
mod memory;
mod other_writers;
mod property;
mod replaced_commits;
mod retention;
mod rng;
mod samples;
mod scripted;
mod serial_model;
mod simulation;
mod skipping;
mod support;
mod upkeep;
mod vacuum;

//! The core through its public interface, in one binary so that it links once.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod batches;
mod change_order;
mod checkpoints;
mod checksums;
mod cluster;
mod conflicts;
mod damage;
mod deletes;
mod distant;
mod failures;
mod faulty_store;
mod lifecycle;
mod limits;
mod log_edits;
mod log_stores;
mod manifests;
mod meddling;
mod memory;
mod not_null;
mod other_writers;
mod property;
mod replaced_commits;
mod retention;
mod rng;
mod rows;
mod samples;
mod scans;
mod scripted;
mod serial_model;
mod simulation;
mod skipping;
mod support;
mod task_memory;
mod upkeep;
mod vacuum;

//! Stored results across real edits, builds and processes.

#![cfg(feature = "disk")]

mod closures;
mod dependencies;
mod edits;
mod libraries;
mod mutations;
mod pipelines;
mod project;
mod targets;
mod upgrade;

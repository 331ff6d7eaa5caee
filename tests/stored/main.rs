//! `persist` results on disk, through the public interface and with real processes.

#![cfg(feature = "disk")]

mod asynchronous;
mod budget;
mod child;
mod damage;
mod expiry;
mod explaining;
mod faults;
mod folder;
mod global;
mod invalidation;
mod platforms;
mod processes;
mod support;
mod values;
mod verifying;

//! The Redis tier, against servers that the tests start on loopback ports.
//!
//! They need `redis-server`, `redis-cli` (7.0 or later, or Valkey's under those names) and `openssl`.

#![cfg(feature = "redis")]

mod access;
mod announcements;
mod cluster;
mod fleet;
mod invalidation;
mod leases;
mod limits;
mod machine;
#[cfg(feature = "disk")]
mod marks;
#[cfg(feature = "disk")]
mod model;
mod namespaces;
mod outages;
mod peer;
mod proxy;
mod runtimes;
mod secrets;
mod sentinel;
mod server;
mod services;
mod sharing;
#[cfg(feature = "disk")]
mod shop;
mod tls;
#[cfg(feature = "disk")]
mod warnings;
mod worker;

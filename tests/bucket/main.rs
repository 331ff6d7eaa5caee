//! The bucket, against an S3 server that the tests start on loopback. Run `.ci/s3 install` first.
//!
//! Every client is given keys and a loopback endpoint, so none looks for credentials elsewhere.

#![cfg(all(feature = "bucket", unix))]

mod faults;
mod invalidation;
mod large;
mod machine;
mod proxy;
mod server;
mod sharing;
mod variables;
#[cfg(feature = "redis")]
mod with_redis;
mod worker;

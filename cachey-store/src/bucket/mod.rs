//! The farthest tier, in object storage. `docs/buckets.md` describes it.

mod cause;
mod client;
mod demand;
mod download;
mod history;
pub(crate) mod inspect;
mod layout;
mod log;
mod provider;
mod settings;
mod spool;
mod store;
mod upload;

use std::sync::Arc;

pub use self::settings::Bucket;
use self::{spool::Spool, store::BucketStore};
use crate::{Disk, Stores};

impl Stores {
    /// Adds the bucket, in place of any other. Large results pass through the folder of `disk`.
    pub fn set_bucket(&mut self, bucket: &Bucket, disk: Option<&Disk>) {
        let spool = Spool(disk.map(|disk| disk.root().to_owned()));
        self.set(Arc::new(BucketStore::new(bucket, spool)));
    }
}

//! The tier that machines share, in Redis or Valkey. `docs/sharing.md` describes it.

mod client;
mod facts;
mod heartbeat;
pub(crate) mod inspect;
mod keys;
mod listener;
mod many;
mod per_process;
mod scripts;
mod settings;
mod store;
mod stream;
mod sweep;

use std::sync::Arc;

pub use self::settings::Redis;
use self::store::RedisStore;
use super::Stores;

impl Stores {
    /// Adds the server, in place of any other.
    pub fn set_redis(&mut self, redis: Redis) {
        self.set(Arc::new(RedisStore::new(&redis)));
    }
}

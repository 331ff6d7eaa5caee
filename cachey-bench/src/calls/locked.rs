//! What a hit would cost at the least with no `unsafe`, to show whether ours pays.
//!
//! It is only the table: read locks on many shards, and a shared pointer so that the
//! value is cloned with no lock held. It encodes no key, counts nothing and notes no use.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, RwLock};

use foldhash::HashMap;
use foldhash::fast::RandomState;

const SHARDS: usize = 128;

#[repr(align(128))]
struct Shard<K>(RwLock<HashMap<K, Arc<u64>>>);

pub struct Locked<K> {
    shards: [Shard<K>; SHARDS],
    hasher: RandomState,
}

impl<K: Eq + Hash> Locked<K> {
    pub fn new() -> Self {
        Self {
            shards: std::array::from_fn(|_| Shard(RwLock::default())),
            hasher: RandomState::default(),
        }
    }

    pub fn get_or_compute<Q>(&self, key: &Q, compute: impl FnOnce() -> u64) -> u64
    where
        K: Borrow<Q>,
        Q: Eq + Hash + ToOwned<Owned = K> + ?Sized,
    {
        let Shard(shard) = &self.shards[self.hasher.hash_one(key) as usize % SHARDS];
        let found = shard.read().expect("nothing panics").get(key).cloned();
        if let Some(value) = found {
            return *value;
        }
        let value = compute();
        (shard.write().expect("nothing panics")).insert(key.to_owned(), Arc::new(value));
        value
    }
}

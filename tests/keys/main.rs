//! Keys and sizes.

#![cfg(feature = "serde")]

mod derives;
mod equality;
mod format;
mod input_files;
mod memoized;
mod nesting;
mod properties;
#[path = "../rerun/mod.rs"]
mod rerun;
mod sizes;

use std::collections::HashMap;

use cachey::{CacheKey, CacheSize, Fingerprint, Seen};

/// Each value has a key, and no two have the same.
#[track_caller]
fn assert_distinct(values: &[&dyn CacheKey]) {
    let mut positions = HashMap::new();
    for (position, value) in values.iter().enumerate() {
        assert!(is_cacheable(value), "value {position} is uncacheable");
        let earlier = positions.insert(Fingerprint::of(value), position);
        assert_eq!(
            earlier, None,
            "value {position} has the key of an earlier one"
        );
    }
}

#[track_caller]
fn assert_alike(values: &[&dyn CacheKey]) {
    for (position, value) in values.iter().enumerate() {
        assert_eq!(
            Fingerprint::of(value),
            Fingerprint::of(values[0]),
            "value {position}"
        );
    }
}

/// An uncacheable value never has the same fingerprint twice.
fn is_cacheable(value: &impl CacheKey) -> bool {
    Fingerprint::of(value) == Fingerprint::of(value)
}

fn heap(value: &impl CacheSize) -> usize {
    value.heap_size(&mut Seen::default())
}

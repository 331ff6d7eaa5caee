//! The memoized functions that fill the folders.

use std::{thread, time::Duration};

use cachey::{Cache, CacheKey, memoize};

pub const SQUARE: &str = "commands::functions::square";
pub const SQUARE_COST: Duration = Duration::from_millis(5);

#[memoize(persist, cache = cache, skip(cache))]
pub fn square(cache: &Cache, number: u64) -> u64 {
    thread::sleep(SQUARE_COST);
    number * number
}

#[memoize(persist, cache = cache, skip(cache), ttl = Duration::from_secs(3600))]
pub fn padding(cache: &Cache, length: usize) -> String {
    "x".repeat(length)
}

/// Calls `meanwhile` after the run has begun and before it stores its result.
#[memoize(persist, cache = cache, skip(cache, meanwhile))]
pub fn interrupted(cache: &Cache, number: u64, meanwhile: impl Fn()) -> u64 {
    meanwhile();
    number
}

pub mod text {
    #[cachey::memoize(persist, cache = cache, skip(cache))]
    pub fn load(cache: &cachey::Cache, number: u64) -> String {
        number.to_string()
    }
}

#[derive(CacheKey)]
pub struct Table;

pub trait Source {
    fn load(&self, cache: &Cache) -> u64;
}

impl Source for Table {
    #[memoize(persist, cache = cache, skip(cache))]
    fn load(&self, cache: &Cache) -> u64 {
        7
    }
}

pub const SCALE: &str = "commands::functions::edited::scale";

/// Blocks do not show in a path, so to the cache these are two versions of one function.
pub fn edited(cache: &Cache, is_edited: bool, number: u64) -> u64 {
    if is_edited {
        #[memoize(persist, cache = cache, skip(cache), version = "cachey-cli/scale-2")]
        fn scale(cache: &Cache, number: u64) -> u64 {
            number * 3
        }
        scale(cache, number)
    } else {
        #[memoize(persist, cache = cache, skip(cache), version = "cachey-cli/scale-1")]
        fn scale(cache: &Cache, number: u64) -> u64 {
            number * 2
        }
        scale(cache, number)
    }
}

/// Stores what [`FILLED`] lists.
pub fn fill(cache: &Cache) {
    for number in 0..3 {
        square(cache, number);
    }
    for number in 0..2 {
        text::load(cache, number);
    }
    Table.load(cache);
}

pub const FILLED: &str = "<Table as Source>::load=1 square=3 text::load=2";

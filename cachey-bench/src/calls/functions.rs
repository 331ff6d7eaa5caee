//! The same function memoized with each library, with room for every key.

use std::convert::Infallible;
use std::sync::LazyLock;

use cached::macros::{cached, concurrent_cached};

use super::locked::Locked;
use super::workload::{Argument, compute};

pub const OURS: &str = "cachey";
pub const CACHED: &str = "`#[cached]`";
pub const CACHED_LRU: &str = "`#[cached(max_size)]`";
pub const CONCURRENT_CACHED: &str = "`#[concurrent_cached]`";
pub const CONCURRENT_CACHED_LRU: &str = "`#[concurrent_cached(max_size)]`";
pub const QUICK_CACHE: &str = "`quick_cache`";
pub const MOKA: &str = "`moka`";
pub const LOCKED: &str = "a bare table with no `unsafe`";

/// Room for the keys of all three lengths of string, in any shard of a bounded peer.
const CAPACITY: usize = 40_000;

/// Defines the contenders for one type of argument. Called through the pointers in `ALL`, none
/// is inlined into the timed loop. `$borrowed` looks an argument up; `$lent` makes one from an
/// `$owned`.
macro_rules! contenders {
    (($($argument:tt)+), $owned:ty, |$key:ident| $borrowed:expr, $lent:expr) => {
        use super::*;

        type Function = fn($($argument)+) -> u64;

        pub const ALL: [(&str, Function); 10] = [
            (OURS, ours),
            (CACHED, cached_default),
            (CACHED_LRU, cached_bounded),
            ("`#[cached(unsync_reads)]`", cached_shared_reads),
            (CONCURRENT_CACHED, cached_sharded),
            ("`comemo`", with_comemo),
            // It keeps a map for each thread, and accepts only owned arguments.
            ("`memoize`, per thread", |key| with_memoize(key.to_owned())),
            (QUICK_CACHE, with_quick_cache),
            (MOKA, with_moka),
            (LOCKED, with_locks),
        ];

        #[cachey::memoize]
        fn ours(key: $($argument)+) -> u64 {
            compute(key)
        }

        #[cached]
        fn cached_default(key: $($argument)+) -> u64 {
            compute(key)
        }

        #[cached(max_size = 40_000)]
        fn cached_bounded(key: $($argument)+) -> u64 {
            compute(key)
        }

        #[cached(unsync_reads = true)]
        fn cached_shared_reads(key: $($argument)+) -> u64 {
            compute(key)
        }

        #[concurrent_cached]
        fn cached_sharded(key: $($argument)+) -> u64 {
            compute(key)
        }

        #[comemo::memoize]
        fn with_comemo(key: $($argument)+) -> u64 {
            compute(key)
        }

        #[memoize::memoize]
        fn with_memoize($key: $owned) -> u64 {
            compute($lent)
        }

        fn with_quick_cache($key: $($argument)+) -> u64 {
            static CACHE: LazyLock<quick_cache::sync::Cache<$owned, u64>> =
                LazyLock::new(|| quick_cache::sync::Cache::new(CAPACITY));
            let Ok(value) = CACHE.get_or_insert_with($borrowed, || Ok::<_, Infallible>(compute($key)));
            value
        }

        fn with_moka($key: $($argument)+) -> u64 {
            static CACHE: LazyLock<moka::sync::Cache<$owned, u64>> =
                LazyLock::new(|| moka::sync::Cache::new(CAPACITY as u64));
            CACHE.get_with_by_ref($borrowed, || compute($key))
        }

        fn with_locks($key: $($argument)+) -> u64 {
            static CACHE: LazyLock<Locked<$owned>> = LazyLock::new(Locked::new);
            CACHE.get_or_compute($borrowed, || compute($key))
        }
    };
}

pub mod of_number {
    contenders!((u64), u64, |key| &key, key);
}

pub mod of_string {
    contenders!((&str), String, |key| key, key.as_str());
}

/// Functions whose result is behind a pointer. Each contender reads it and drops its copy.
pub mod to_shared {
    use std::sync::Arc;

    use super::*;

    type Function = fn(u64) -> u64;

    pub const ALL: [(&str, Function); 3] = [
        (OURS, |key| read(ours(key), key)),
        (CACHED, |key| read(cached_default(key), key)),
        (QUICK_CACHE, |key| read(with_quick_cache(key), key)),
    ];

    /// The length stands for the text, which stays out of the processor's caches.
    fn make(key: u64) -> Arc<String> {
        Arc::new("x".repeat(compute(key) as usize % 64))
    }

    fn read(text: Arc<String>, key: u64) -> u64 {
        key.answer() & !63 | text.len() as u64
    }

    #[cachey::memoize]
    fn ours(key: u64) -> Arc<String> {
        make(key)
    }

    #[cached]
    fn cached_default(key: u64) -> Arc<String> {
        make(key)
    }

    fn with_quick_cache(key: u64) -> Arc<String> {
        static CACHE: LazyLock<quick_cache::sync::Cache<u64, Arc<String>>> =
            LazyLock::new(|| quick_cache::sync::Cache::new(CAPACITY));
        let Ok(value) = CACHE.get_or_insert_with(&key, || Ok::<_, Infallible>(make(key)));
        value
    }
}

#[cachey::memoize]
#[inline(never)]
pub fn of_slice(values: &[f64]) -> u64 {
    compute(values)
}

pub mod asynchronous {
    use super::*;

    #[cachey::memoize]
    pub async fn ours(key: u64) -> u64 {
        compute(key)
    }

    #[cached]
    pub async fn cached_default(key: u64) -> u64 {
        compute(key)
    }

    #[concurrent_cached]
    pub async fn cached_sharded(key: u64) -> u64 {
        compute(key)
    }

    pub async fn with_quick_cache(key: u64) -> u64 {
        static CACHE: LazyLock<quick_cache::sync::Cache<u64, u64>> =
            LazyLock::new(|| quick_cache::sync::Cache::new(CAPACITY));
        let Ok(value) = CACHE
            .get_or_insert_async(&key, async { Ok::<_, Infallible>(compute(key)) })
            .await;
        value
    }

    pub async fn with_moka(key: u64) -> u64 {
        static CACHE: LazyLock<moka::future::Cache<u64, u64>> =
            LazyLock::new(|| moka::future::Cache::new(CAPACITY as u64));
        CACHE.get_with(key, async { compute(key) }).await
    }
}

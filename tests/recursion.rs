//! The wrapper's stack frame stays small. `.ci/full builds` runs this in a release build as well.

use cachey::{Cache, memoize};

static CACHE: Cache = Cache::new(1 << 24);

/// Three quarters of the 13,050 that `#[cached]` reaches in a debug build.
const LEVELS: u64 = 9_800;
/// A frame that holds strings and errors is larger.
const SPELLED_LEVELS: u64 = 2_000;

#[memoize(cache = CACHE)]
fn depth(n: u64) -> u64 {
    if n == 0 { 0 } else { depth(n - 1) + 1 }
}

#[memoize(cache = CACHE)]
fn spelled(prefix: &str, n: u64) -> std::io::Result<String> {
    if n == 0 {
        Ok(prefix.to_owned())
    } else {
        Ok(spelled(prefix, n - 1)? + "a")
    }
}

#[test]
fn deep_recursion_fits_a_2_mib_thread() {
    let recurse = || {
        (
            depth(LEVELS),
            spelled("", SPELLED_LEVELS).unwrap().len() as u64,
        )
    };
    let thread = std::thread::Builder::new()
        .stack_size(2 << 20)
        .spawn(recurse);
    assert_eq!(thread.unwrap().join().unwrap(), (LEVELS, SPELLED_LEVELS));
}

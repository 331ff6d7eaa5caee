//! `skip`, `key`, `ttl`, `cache_if` and `size`.

use std::thread::sleep;
use std::time::Duration;

use cachey::{Cache, memoize};

use crate::support::{AGES, Runs};

static CACHE: Cache = Cache::new(1 << 20);

#[test]
fn a_skipped_argument_needs_no_trait_and_does_not_count() {
    #[memoize(cache = CACHE, skip(runs, log))]
    fn counted(runs: &Runs, log: &mut Vec<u8>, n: u8) -> u64 {
        log.push(n);
        runs.next()
    }
    let mut log = Vec::new();
    let runs = Runs::new();
    assert_eq!([1, 1, 2].map(|n| counted(&runs, &mut log, n)), [1, 1, 2]);
    assert_eq!(counted(&Runs::new(), &mut log, 2), 2);
    assert_eq!(log, [1, 2]);
}

#[test]
fn a_key_expression_replaces_an_argument_or_adds_a_part() {
    static EPOCH: Runs = Runs::new();
    #[memoize(cache = CACHE, key(name = name.to_lowercase(), epoch = EPOCH.count()))]
    fn first_spelling(name: String) -> String {
        name
    }
    assert_eq!(
        ["Ada", "ADA", "Bo"].map(|name| first_spelling(name.into())),
        ["Ada", "Ada", "Bo"]
    );
    EPOCH.next();
    assert_eq!(first_spelling("ADA".into()), "ADA");
}

#[test]
fn a_closure_is_keyed_by_the_name_given_for_it() {
    #[memoize(cache = CACHE, skip(f), key(name = name))]
    fn apply(name: &str, f: impl Fn(u8) -> u8) -> u8 {
        f(3)
    }
    assert_eq!(
        [apply("double", |n| n * 2), apply("next", |n| n + 1)],
        [6, 4]
    );
}

#[test]
fn options_can_name_part_of_a_pattern() {
    #[memoize(cache = CACHE, skip(noise))]
    fn sum((signal, noise): (u8, u8)) -> u8 {
        signal + noise
    }
    assert_eq!([(1, 1), (1, 2), (2, 2)].map(sum), [2, 2, 4]);
}

#[test]
fn a_result_lasts_for_its_ttl() {
    #[memoize(cache = CACHE, skip(runs), ttl = lasts)]
    fn timed(runs: &Runs, lasts: Duration) -> u64 {
        runs.next()
    }
    let runs = Runs::new();
    assert_eq!(
        [AGES, AGES, Duration::MAX, Duration::MAX].map(|ttl| timed(&runs, ttl)),
        [1, 1, 2, 2]
    );
    assert_eq!(
        [timed(&runs, Duration::ZERO), timed(&runs, Duration::ZERO)],
        [3, 4]
    );
    let brief = Duration::from_millis(20);
    assert_eq!(timed(&runs, brief), 5);
    sleep(brief);
    assert_eq!(timed(&runs, brief), 6);
}

#[test]
fn a_ttl_counts_from_when_the_result_was_ready() {
    const TTL: Duration = Duration::from_secs(2);
    #[memoize(cache = CACHE, skip(runs), ttl = TTL)]
    fn slower_than_its_ttl(runs: &Runs) -> u64 {
        sleep(TTL);
        runs.next()
    }
    let runs = Runs::new();
    assert_eq!(
        [slower_than_its_ttl(&runs), slower_than_its_ttl(&runs)],
        [1, 1]
    );
}

#[test]
fn cache_if_sees_the_ok_side() {
    #[memoize(cache = CACHE, skip(runs), cache_if = |run| *run >= from)]
    fn late(runs: &Runs, from: u64) -> Result<u64, ()> {
        Ok(runs.next())
    }
    let runs = Runs::new();
    assert_eq!([(); 4].map(|()| late(&runs, 3).unwrap()), [1, 2, 3, 3]);
}

#[test]
fn size_stands_in_for_the_trait() {
    #[derive(Clone)]
    struct Foreign(usize);
    #[memoize(cache = cache, skip(cache), size = |value| value.0)]
    fn sized(cache: &Cache, bytes: usize) -> Foreign {
        Foreign(bytes)
    }
    let cache = Cache::new(100_000);
    sized(&cache, 50_000);
    sized(&cache, 100_001);
    let stats = cache.stats();
    assert_eq!((stats.entries, stats.rejections), (1, 1));
    assert!((50_000..52_000).contains(&stats.bytes), "{stats}");
}

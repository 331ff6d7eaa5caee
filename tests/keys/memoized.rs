//! Keys as a memoized function sees them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use cachey::{Cache, CacheKey, memoize};

/// Returns its own run's number, so two calls agree only if they share an entry.
#[memoize(cache = cache, skip(cache))]
fn run_number<T: CacheKey>(cache: &Cache, _argument: T) -> u64 {
    cache.stats().entries
}

fn share_an_entry<T: CacheKey>(first: T, second: T) -> bool {
    let cache = Cache::new(1 << 20);
    run_number(&cache, first) == run_number(&cache, second)
}

#[test]
fn type_parameters_const_parameters_and_self_are_in_the_key() {
    static CACHE: Cache = Cache::new(1 << 20);

    #[memoize(cache = CACHE)]
    fn width<T>() -> usize {
        size_of::<T>()
    }
    #[memoize(cache = CACHE)]
    fn constant<const N: usize>() -> usize {
        N
    }
    trait Wide: Sized {
        #[memoize(cache = CACHE)]
        fn width() -> usize {
            size_of::<Self>()
        }
    }
    impl Wide for u8 {}
    impl Wide for u64 {}

    for _ in 0..2 {
        assert_eq!([width::<u8>(), width::<u64>()], [1, 8]);
        assert_eq!([constant::<1>(), constant::<8>()], [1, 8]);
        assert_eq!([u8::width(), u64::width()], [1, 8]);
    }
    assert_eq!(CACHE.stats().hits, 6);
}

static TWINS: Cache = Cache::new(1 << 20);

macro_rules! twins {
    ($($module:ident $type:ident $value:literal),*) => {$(
        mod $module {
            const VALUE: u8 = $value;

            #[cachey::memoize(cache = super::TWINS)]
            pub fn value() -> u8 {
                VALUE
            }
        }

        struct $type;

        impl $type {
            const VALUE: u8 = $value;

            #[memoize(cache = TWINS)]
            fn value() -> u8 {
                Self::VALUE
            }
        }
    )*};
}

twins!(one One 1, two Two 2);

#[test]
fn the_same_name_and_body_elsewhere_has_its_own_entries() {
    for _ in 0..2 {
        assert_eq!(
            [one::value(), two::value(), One::value(), Two::value()],
            [1, 2, 1, 2]
        );
    }
    assert_eq!(TWINS.stats().entries, 4);
}

#[test]
fn the_receiver_is_in_the_key() {
    static CACHE: Cache = Cache::new(1 << 20);

    #[derive(CacheKey)]
    struct Scale(u32);
    impl Scale {
        #[memoize(cache = CACHE)]
        fn apply(&self, value: u32) -> u32 {
            self.0 * value
        }
    }

    assert_eq!(
        [Scale(1).apply(5), Scale(100).apply(5), Scale(1).apply(5)],
        [5, 500, 5]
    );
    assert_eq!(CACHE.stats().hits, 1);
}

#[test]
fn near_misses_have_their_own_entries() {
    static CACHE: Cache = Cache::new(1 << 20);

    #[memoize(cache = CACHE)]
    fn join(first: &str, second: &str) -> String {
        format!("{first}/{second}")
    }

    assert_eq!([join("ab", "c"), join("a", "bc")], ["ab/c", "a/bc"]);
    assert!(!share_an_entry(("ab", "c"), ("a", "bc")));
    assert!(!share_an_entry(0.0, -0.0));
    assert!((0..64).all(|bit| !share_an_entry(0_u64, 1 << bit)));
    assert!(!share_an_entry(None, Some(())));
}

#[test]
fn equal_hash_maps_and_deep_copies_share_an_entry() {
    let entry = |number: u32| (number, number.to_string());
    let forward: HashMap<_, _> = (0..100).map(entry).collect();
    let backward: HashMap<_, _> = (0..100).rev().map(entry).collect();
    assert!(share_an_entry(&forward, &backward));

    let shared = Arc::new(forward);
    assert!(share_an_entry(
        [shared.clone(), shared.clone()],
        [shared, Arc::new(backward)]
    ));
}

#[test]
fn namesakes_behind_one_trait_object_have_their_own_entries() {
    static CACHE: Cache = Cache::new(1 << 20);

    trait Rule: CacheKey {
        fn apply(&self) -> u8;
    }
    #[memoize(cache = CACHE)]
    fn apply(rule: &dyn Rule) -> u8 {
        rule.apply()
    }
    macro_rules! rule {
        ($result:literal) => {{
            #[derive(CacheKey)]
            struct Constant;
            impl Rule for Constant {
                fn apply(&self) -> u8 {
                    $result
                }
            }
            Constant
        }};
    }

    let (first, second) = (rule!(1), rule!(2));
    assert_eq!([apply(&first), apply(&second), apply(&first)], [1, 2, 1]);
    assert!(CACHE.put(&first, 1_u8, Duration::from_secs(1)));
    assert_eq!(
        [CACHE.get::<u8>(&first), CACHE.get(&second)],
        [Some(1), None]
    );
}

#[test]
fn a_hit_on_a_short_key_allocates_nothing() {
    #[derive(CacheKey, Clone, Copy)]
    struct AVeryLongNameThatMustNotMakeTheKeyAnyLongerThanAShortOneWould<'a> {
        column: &'a str,
        above: f64,
    }

    let cache = Cache::new(1 << 20);
    let column = "a".repeat(40);
    let query = AVeryLongNameThatMustNotMakeTheKeyAnyLongerThanAShortOneWould {
        column: &column,
        above: 1.0,
    };
    let calls = || {
        [
            run_number(&cache, 7_u64),
            run_number(&cache, &column),
            run_number(&cache, query),
        ]
    };
    assert_eq!(calls(), calls());
    let allocations = allocation_counter::measure(|| assert_eq!(calls(), [0, 1, 2]));
    assert_eq!(allocations.count_total, 0);
}

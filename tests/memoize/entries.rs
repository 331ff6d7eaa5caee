//! `entry`, and invalidating a whole function.

use std::marker::PhantomData;

use cachey::{Cache, CacheKey, memoize};
use futures_lite::future::block_on;

use crate::support::Runs;

static CACHE: Cache = Cache::new(1 << 20);

#[test]
fn an_entry_peeks_and_invalidates_one_call() {
    #[memoize(cache = cache, skip(cache, runs), entry = numbered_entry)]
    fn numbered(cache: &Cache, runs: &Runs, _key: u8) -> Result<u64, std::io::Error> {
        Ok(runs.next())
    }
    let (cache, runs) = (Cache::new(1 << 20), Runs::new());
    let entry = numbered_entry(&cache, &runs, 1);
    assert!(entry.peek().is_none());
    assert!(!entry.invalidate().unwrap());
    assert_eq!(
        [1, 2].map(|key| numbered(&cache, &runs, key).unwrap()),
        [1, 2]
    );

    assert_eq!(entry.peek().unwrap().unwrap(), 1);
    assert_eq!(
        (cache.stats().hits, cache.stats().misses),
        (0, 2),
        "a peek is not counted"
    );
    assert!(entry.invalidate().unwrap());
    assert_eq!(
        [1, 2].map(|key| numbered(&cache, &runs, key).unwrap()),
        [3, 2]
    );

    assert_eq!(
        entry.fingerprint(),
        numbered_entry(&cache, &runs, 1).fingerprint()
    );
    assert_ne!(
        entry.fingerprint(),
        numbered_entry(&cache, &runs, 2).fingerprint()
    );
}

#[test]
fn an_entry_belongs_to_one_instantiation() {
    #[memoize(cache = CACHE, entry = width_entry)]
    async fn width<T, const N: usize>(_tag: impl CacheKey) -> usize {
        size_of::<T>() * N
    }
    struct Local(#[expect(dead_code)] u16);

    assert_eq!(block_on(width::<u8, 2>(0_u8)), 2);
    assert_eq!(block_on(width::<Local, 2>(0_u8)), 4);
    assert_eq!(width_entry::<u8, 2>(0_u8).peek(), Some(2));
    assert_eq!(width_entry::<Local, 2>(0_u8).peek(), Some(4));
    assert_eq!(width_entry::<u8, 3>(0_u8).peek(), None);
    assert_eq!(width_entry::<u8, 2>(&0_u8).peek(), None);
    {
        struct Local;
        assert_eq!(
            width_entry::<Local, 2>(0_u8).peek(),
            None,
            "another type of the same name"
        );
        assert_eq!(block_on(width::<Local, 2>(0_u8)), 0);
    }
}

struct Holder<T>(PhantomData<T>);

impl<T> Holder<T> {
    #[memoize(cache = CACHE, skip(self), entry = method_entry)]
    fn method(&self) -> usize {
        size_of::<T>()
    }

    #[memoize(cache = CACHE, skip(runs), entry = associated_entry)]
    fn associated(runs: &Runs) -> u64 {
        runs.next()
    }
}

#[test]
fn an_entry_follows_the_generics_of_its_impl() {
    struct Own;
    assert_eq!(Holder::<Own>(PhantomData).method(), 0);
    assert_eq!(Holder::<Own>(PhantomData).method_entry().peek(), Some(0));
    assert_eq!(Holder::<u8>(PhantomData).method_entry().peek(), None);

    let runs = Runs::new();
    assert_eq!(Holder::<u8>::associated(&runs), 1);
    assert_eq!(Holder::<u8>::associated_entry(&runs).peek(), Some(1));
    assert_eq!(Holder::<u16>::associated_entry(&runs).peek(), None);

    // With no `Self` in the signature, a user's type is known only by a name that may be shared.
    assert_eq!(Holder::<Own>::associated(&runs), 2);
    assert_eq!(Holder::<Own>::associated_entry(&runs).peek(), None);
    assert!(Holder::<Own>::associated_entry(&runs).invalidate().unwrap());
    assert_eq!(Holder::<Own>::associated(&runs), 3);
}

#[test]
fn same_named_functions_keep_their_own_entries() {
    macro_rules! peek_then_call {
        ($($value:literal),*) => {[$({
            const VALUE: u8 = $value;
            #[memoize(cache = CACHE, entry = twin_entry)]
            fn twin() -> u8 {
                VALUE
            }
            (twin_entry().peek(), twin())
        }),*]};
    }
    assert_eq!(peek_then_call!(1, 2), [(None, 1), (None, 2)]);
}

#[memoize(cache = cache, skip(cache))]
fn listed<T: CacheKey>(cache: &Cache, _value: T) {}

#[test]
fn a_function_is_invalidated_by_its_name_in_the_statistics() {
    let cache = Cache::new(1 << 20);
    listed(&cache, 1_u8);
    listed(&cache, "other instantiation");
    cache.put("bystander", 1_u8, std::time::Duration::from_secs(1));
    let names: Vec<String> = cache
        .stats()
        .functions
        .into_iter()
        .map(|row| row.name)
        .collect();
    assert_eq!(names, ["(manual)", "memoize::entries::listed"]);

    assert_eq!(
        cache
            .invalidate_function("memoize::entries::absent")
            .unwrap(),
        0
    );
    assert_eq!(cache.invalidate_function(&names[1]).unwrap(), 2);
    assert_eq!(cache.stats().entries, 1);
}

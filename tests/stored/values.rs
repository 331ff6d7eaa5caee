use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use cachey::{Cache, memoize, refresh};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use crate::support::{Folder, assert_warns_once, computes, count_run, open, runs, warnings};

trait Storable: Clone + DeserializeOwned + Send + Serialize + Sync + 'static {}
impl<V: Clone + DeserializeOwned + Send + Serialize + Sync + 'static> Storable for V {}

#[memoize(cache = cache, skip(cache, make), size = |_| 1, persist)]
fn made<V: Storable>(cache: &Cache, key: u32, make: &dyn Fn() -> V) -> V {
    count_run();
    make()
}

/// The copy that a later run reads from disk.
#[track_caller]
fn reread<V: Storable>(value: &V) -> V {
    let folder = Folder::new();
    assert_eq!(
        warnings(|| drop(made(&folder.cache(), 0, &|| value.clone()))),
        [""; 0]
    );
    made(&folder.cache(), 0, &|| panic!("it was not stored"))
}

#[track_caller]
fn assert_kept<V: Storable + PartialEq + std::fmt::Debug>(value: V) {
    assert_eq!(reread(&value), value);
}

/// The value is returned, and the reason that it is not stored is logged once.
#[track_caller]
fn assert_refused<V: Storable>(reason: &str, value: &V, is_same: impl Fn(&V) -> bool) {
    let folder = Folder::new();
    let cache = folder.cache();
    assert_warns_once(reason, || {
        (0..3).for_each(|key| assert!(is_same(&made(&cache, key, &|| value.clone()))));
    });
    let disk = cache.stats().disk;
    assert_eq!((disk.rejections, disk.stores, disk.faults), (3, 0, 0));
    assert!(folder.entries().is_empty() && folder.running("tmp").is_empty());
}

#[test]
fn nan_keeps_its_bits() {
    let bits = 0xfff8_0000_0000_1234;
    assert_eq!(reread(&f64::from_bits(bits)).to_bits(), bits);
}

#[test]
fn wide_integers_tuple_keys_and_json_come_back_identical() {
    assert_kept((u128::MAX, i128::MIN));
    assert_kept(BTreeMap::from([
        ((1, 2), "a".to_owned()),
        ((3, 4), "b".to_owned()),
    ]));
    assert_kept(json!({"list": [1, -1, 1.5, null], "nested": {"yes": true}}));
}

#[test]
fn hash_tables_and_shared_arrays_come_back_identical() {
    let sets = (0..50).map(|n| ((n, n), (0..n).collect::<HashSet<u8>>()));
    assert_kept(sets.collect::<HashMap<_, _>>());
    assert_kept(Arc::new(vec![0.5_f64; 10_000]));
    assert_kept((Arc::<[u8]>::from([7; 10_000]), "field".to_owned()));
}

#[test]
fn some_none_is_returned_and_not_stored() {
    assert_refused("come back the same", &Some(None::<u8>), |it| {
        *it == Some(None)
    });
}

#[test]
fn a_value_nested_100_000_deep_is_returned_and_not_stored() {
    let mut deep = Arc::new((0..100_000).fold(json!(0), |inner, _| Value::Array(vec![inner])));
    assert_refused("nested", &deep, |it| Arc::ptr_eq(it, &deep));
    // Its own destructor would overflow the stack.
    let mut rest = Arc::get_mut(&mut deep).unwrap().take();
    while let Value::Array(mut items) = rest {
        rest = items.pop().unwrap();
    }
}

#[test]
fn a_value_nested_500_deep_comes_back_identical() {
    assert_kept(Arc::new(
        (0..500).fold(json!(0), |inner, _| Value::Array(vec![inner])),
    ));
}

#[test]
fn a_large_value_is_stored_only_if_reading_beats_computing() {
    // Reading a gigabyte is taken to need a second. Its pages are never touched.
    let cheap = Arc::new(vec![0_u8; 1_000_000_000]);
    assert_refused("slower to read back", &cheap, |it| Arc::ptr_eq(it, &cheap));

    let folder = Folder::new();
    let costly = || {
        thread::sleep(Duration::from_millis(20));
        vec![1_u8; 2 << 20]
    };
    assert_eq!(
        made(&folder.cache(), 0, &costly),
        made(&folder.cache(), 0, &Vec::<u8>::new)
    );
}

#[test]
#[ignore = "needs 5 GiB of memory and of disk"]
#[cfg(target_pointer_width = "64")]
fn a_value_over_4_gib_comes_back() {
    let (folder, len) = (Folder::new(), (4 << 30) + 3);
    let make = || {
        thread::sleep(Duration::from_secs(5));
        let mut bytes = vec![0_u8; len];
        bytes[len - 1] = 7;
        Arc::new(bytes)
    };
    made(&open(folder.path(), 10 << 30), 0, &make);
    let copy: Arc<Vec<u8>> = made(&open(folder.path(), 10 << 30), 0, &Arc::default);
    assert_eq!((copy.len(), copy.last()), (len, Some(&7)));
}

#[test]
fn a_value_over_the_budget_is_returned_and_evicts_nothing() {
    let folder = Folder::new();
    let cache = open(folder.path(), 64 << 10);
    assert!(computes(&cache, 0, 20));
    assert_warns_once("over the limit", || assert!(computes(&cache, 1, 64 << 10)));
    assert!(!computes(&folder.cache(), 0, 20));
}

#[test]
fn a_refreshed_value_that_cannot_be_stored_removes_the_old_one() {
    let folder = Folder::new();
    assert_eq!(
        made(&folder.cache(), 0, &|| Some(Some(1_u8))),
        Some(Some(1))
    );
    assert_eq!(
        refresh(|| made(&folder.cache(), 0, &|| Some(None::<u8>))),
        Some(None)
    );
    assert_eq!(
        made(&folder.cache(), 0, &|| Some(Some(2_u8))),
        Some(Some(2))
    );
}

#[test]
fn a_panicking_serializer_does_not_fail_the_call_or_keep_the_lock() {
    #[derive(Clone, Debug, Deserialize, PartialEq)]
    struct Touchy;

    impl Serialize for Touchy {
        fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            panic!("on purpose")
        }
    }
    let folder = Folder::new();
    let cache = folder.cache();
    assert_eq!(made(&cache, 0, &|| Touchy), Touchy);
    assert!(folder.running("lock").is_empty() && folder.running("tmp").is_empty());
}

#[test]
fn an_error_is_not_stored() {
    #[memoize(cache = cache, skip(cache), persist)]
    fn parse(cache: &Cache, text: &str) -> Result<u32, std::num::ParseIntError> {
        count_run();
        text.parse()
    }
    let folder = Folder::new();
    for _ in 0..2 {
        assert_eq!(parse(&folder.cache(), "7"), Ok(7));
        assert!(parse(&folder.cache(), "seven").is_err());
    }
    assert_eq!(runs(), 3);
}

//! Which values share a key.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet, LinkedList, VecDeque};
use std::ffi::{CString, OsStr, OsString};
use std::marker::PhantomData;
use std::net::{Ipv6Addr, SocketAddrV6};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};

use cachey::{CacheKey, KeyWriter, Serde};

use crate::{assert_alike, assert_distinct, is_cacheable};

#[test]
fn owned_borrowed_and_shared_forms_are_alike() {
    assert_alike(&[
        &"a",
        &String::from("a"),
        &Box::<str>::from("a"),
        &Rc::<str>::from("a"),
        &Arc::new(String::from("a")),
        &Box::pin("a"),
        &Cow::Borrowed("a"),
        &Cow::<str>::Owned(String::from("a")),
        &Cell::new("a"),
        &RefCell::new("a"),
        &RwLock::new("a").read().unwrap(),
    ]);
    assert_alike(&[&Path::new("a"), &PathBuf::from("a")]);
    assert_alike(&[&OsStr::new("a"), &OsString::from("a")]);
    assert_alike(&[&c"a", &CString::from(c"a")]);
}

#[test]
fn sequences_of_numbers_are_alike_however_they_are_held() {
    for length in [2, 20, 20_000] {
        let numbers: Vec<u32> = (0..length).collect();
        let mut wrapped: VecDeque<u32> = (1..length).collect();
        wrapped.push_front(0);
        assert!(!wrapped.as_slices().1.is_empty());
        assert_alike(&[
            &numbers,
            &numbers.as_slice(),
            &numbers.iter().collect::<Vec<&u32>>(),
            &numbers
                .iter()
                .map(|&number| Box::new(number) as Box<dyn CacheKey>)
                .collect::<Vec<_>>(),
            &numbers.iter().copied().collect::<LinkedList<_>>(),
            &wrapped,
        ]);
    }
}

#[test]
fn the_same_bits_in_other_types_differ() {
    assert_distinct(&[
        &1_u8,
        &1_i8,
        &true,
        &1_u32,
        &1_i32,
        &'\u{1}',
        &f32::from_bits(1),
        &1_u64,
        &1_usize,
        &[1_u8],
        &[1_i8],
        &[true],
        &(1_u8,),
        &Some(1_u8),
        &Ok::<u8, u8>(1),
        &Err::<u8, u8>(1),
        &"\u{1}",
        &Path::new("\u{1}"),
        &OsStr::new("\u{1}"),
        &c"\x01",
        &Serde(1_u8),
    ]);
}

#[test]
fn equal_values_that_a_function_can_tell_apart_differ() {
    let mut used_up = 1..=1;
    used_up.next();
    let scoped = |scope| SocketAddrV6::new(Ipv6Addr::LOCALHOST, 1, 0, scope);
    let (now, tick) = (Instant::now(), Duration::from_micros(1));
    assert_distinct(&[
        &0.0,
        &-0.0,
        &f64::NAN,
        &-f64::NAN,
        &Path::new("a"),
        &Path::new("a/"),
        &(1..=1),
        &used_up,
        &scoped(0),
        &scoped(1),
        &now,
        &(now + tick),
        &(now - tick),
    ]);
}

#[test]
fn closures_as_markers_differ_though_they_share_a_name() {
    fn marker<T>(_: T) -> PhantomData<T> {
        PhantomData
    }
    assert_distinct(&[&marker(|| 1), &marker(|| 2)]);
}

#[test]
fn a_looping_impl_cannot_run_into_its_neighbour() {
    #[derive(Clone, Copy, Eq, Hash, Ord, PartialEq, PartialOrd)]
    struct Loop(&'static [u8]);
    impl CacheKey for Loop {
        fn write_key(&self, key: &mut KeyWriter) {
            self.0.iter().for_each(|item| item.write_key(key));
        }
    }
    #[derive(CacheKey)]
    struct Derived(Loop, Loop);

    let splits = [
        (Loop(&[]), Loop(&[1, 1])),
        (Loop(&[1]), Loop(&[1])),
        (Loop(&[1, 1]), Loop(&[])),
    ];
    let nestings = splits
        .into_iter()
        .flat_map(|(a, b)| -> [Box<dyn CacheKey>; 7] {
            [
                Box::new((a, b)),
                Box::new([a, b]),
                Box::new((Some(a), b)),
                Box::new(a..b),
                Box::new(BTreeMap::from([(a, b)])),
                Box::new(HashMap::from([(a, b)])),
                Box::new(Derived(a, b)),
            ]
        });
    let nestings: Vec<_> = nestings.collect();
    assert_distinct(&nestings.iter().map(|value| &**value).collect::<Vec<_>>());
}

#[test]
fn one_uncacheable_part_makes_the_whole_uncacheable() {
    #[derive(Eq, Hash, PartialEq)]
    struct Refusing;
    impl CacheKey for Refusing {
        fn write_key(&self, key: &mut KeyWriter) {
            key.uncacheable();
        }
    }

    assert!(!is_cacheable(&(1, Refusing, "a".repeat(500))));
    assert!(!is_cacheable(&HashSet::from([Some(Refusing), None])));
    let busy = RefCell::new(1);
    let _writing = busy.borrow_mut();
    assert!(!is_cacheable(&busy));
    assert!(!is_cacheable(&Serde(&busy)), "its `Serialize` fails");
}

#[test]
fn serde_keeps_names_variants_and_nesting_apart() {
    #[derive(serde::Serialize)]
    struct Metres(u8);
    #[derive(serde::Serialize)]
    struct Feet(u8);
    #[derive(serde::Serialize)]
    struct Sparse {
        #[serde(skip_serializing_if = "Option::is_none")]
        low: Option<u8>,
        #[serde(skip_serializing_if = "Option::is_none")]
        high: Option<u8>,
    }

    assert_distinct(&[
        &Serde(Metres(1)),
        &Serde(Feet(1)),
        &Serde(Sparse {
            low: Some(1),
            high: None,
        }),
        &Serde(Sparse {
            low: None,
            high: Some(1),
        }),
        &Serde(()),
        &Serde(None::<()>),
        &Serde(Some(())),
        &Serde(Some(None::<()>)),
        &Serde(Ok::<u8, u8>(1)),
        &Serde(Err::<u8, u8>(1)),
        &Serde(vec![vec![1], vec![]]),
        &Serde(vec![vec![], vec![1]]),
    ]);
}

#[test]
fn equal_hash_tables_share_a_key_through_serde() {
    let tables = |last: u8| {
        let set = |n: u8| {
            (0..n)
                .chain([last])
                .collect::<std::collections::HashSet<_>>()
        };
        Serde(
            (0..40)
                .map(|n| (n.to_string(), set(n)))
                .collect::<std::collections::HashMap<_, _>>(),
        )
    };
    assert_alike(&[&tables(99), &tables(99), &tables(99)]);
    assert_distinct(&[
        &tables(98),
        &tables(99),
        &Serde(vec![1, 2]),
        &Serde(vec![2, 1]),
    ]);
    // Sorted, a table has a key that it could have had when its order counted.
    let entries = [(1_u8, "a"), (2, "b"), (3, "c")];
    let (hashed, sorted) = (
        std::collections::HashMap::from(entries),
        std::collections::BTreeMap::from(entries),
    );
    assert_alike(&[&Serde(hashed), &Serde(sorted)]);
}

//! `CacheSize` against a counting allocator.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::ffi::{CString, OsString};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::{Arc, Mutex, OnceLock, RwLock};

use cachey::CacheSize;

use crate::heap;

const LENGTHS: [u32; 10] = [0, 1, 3, 4, 11, 12, 15, 100, 1_000, 20_000];

#[track_caller]
fn assert_measured<T: CacheSize>(build: impl Fn(u32) -> T) {
    for length in LENGTHS {
        let mut value = None;
        let held = allocation_counter::measure(|| value = Some(build(length))).bytes_current;
        let (held, charged) = (usize::try_from(held).unwrap(), heap(&value));
        assert!(
            charged.abs_diff(held) * 10 <= held,
            "length {length}: charged {charged}, held {held}"
        );
    }
}

fn text(number: u32) -> String {
    "a".repeat(number as usize % 50)
}

fn grown<C: Default + Extend<T>, T>(items: impl Iterator<Item = T>) -> C {
    let mut collection = C::default();
    items.for_each(|item| collection.extend([item]));
    collection
}

#[test]
fn text_and_pointers_are_within_a_tenth() {
    assert_measured(|length| grown::<String, _>((0..length).map(|_| 'é')));
    assert_measured(|length| (PathBuf::from(text(length)), OsString::from(text(length))));
    assert_measured(|length| CString::new(text(length)).unwrap());
    assert_measured(|length| (Cow::<str>::Owned(text(length)), Cow::Borrowed("a"), "a"));
    assert_measured(|length| (0..length).map(text).collect::<Box<[String]>>());
    assert_measured(|length| Box::new(text(length)) as Box<dyn CacheSize>);
    assert_measured(|length| {
        (
            Arc::<str>::from(text(length)),
            Rc::new(1_u8),
            Arc::new(1_u128),
        )
    });
    assert_measured(|length| (Box::pin(text(length)), Arc::pin(text(length))));
    assert_measured(|length| [Ok(Some(text(length))), Err(vec![length])]);
    assert_measured(|length| (Mutex::new(text(length)), RwLock::new(text(length))));
}

#[test]
fn sequences_are_within_a_tenth() {
    assert_measured(|length| grown::<Vec<_>, _>((0..length).map(text)));
    assert_measured(|length| grown::<VecDeque<_>, _>((0..length).map(text)));
    assert_measured(|length| grown::<BinaryHeap<u32>, _>(0..length));
    assert_measured(|length| grown::<LinkedList<u32>, _>(0..length));
    assert_measured(|length| vec![(); length as usize]);
}

#[test]
fn hash_tables_are_within_a_tenth() {
    assert_measured(|length| grown::<HashSet<u8>, _>((0..length).map(|n| n as u8)));
    assert_measured(|length| grown::<HashSet<u32>, _>(0..length));
    assert_measured(|length| grown::<HashMap<_, _>, _>((0..length).map(|n| (n, text(n)))));
    assert_measured(|length| HashMap::<u64, u8>::with_capacity(length as usize));
    assert_measured(|length| {
        let mut thinned: HashSet<u32> = (0..length).collect();
        thinned.retain(|number| number % 2 == 0);
        thinned
    });
}

#[test]
fn b_trees_are_within_a_tenth_however_they_were_filled() {
    let scattered = |number: u32| number.wrapping_mul(0x9e37_79b9);
    assert_measured(|length| (0..length).collect::<BTreeSet<_>>());
    assert_measured(|length| grown::<BTreeSet<u32>, _>(0..length));
    assert_measured(|length| grown::<BTreeSet<u8>, _>((0..length).map(|n| n as u8)));
    assert_measured(|length| grown::<BTreeSet<()>, _>((0..length).map(|_| ())));
    assert_measured(|length| {
        grown::<BTreeMap<_, _>, _>((0..length).map(|n| (scattered(n), text(n))))
    });
    assert_measured(|length| {
        let mut thinned: BTreeMap<_, _> = (0..length).map(|n| (n, [0_u128; 3])).collect();
        thinned.retain(|number, _| number % 3 == 0);
        thinned
    });
}

#[test]
fn spare_capacity_is_charged() {
    assert_eq!(
        Vec::<u64>::with_capacity(1_000).cache_size(),
        size_of::<Vec<u64>>() + 8_000
    );
}

#[test]
fn clones_of_one_arc_are_charged_once() {
    let shared = Arc::new([0_u8; 10_000]);
    assert_eq!(heap(&shared), 10_000 + 2 * size_of::<usize>());
    assert_eq!(
        heap(&vec![shared.clone(); 100]),
        heap(&shared) + 100 * size_of::<usize>()
    );
}

#[test]
fn an_arc_cycle_ends_and_is_charged_once() {
    #[derive(CacheSize)]
    struct Node(Vec<u8>, OnceLock<Arc<Node>>);

    assert_measured(|length| {
        let first = Arc::new(Node(vec![0; length as usize], OnceLock::new()));
        first
            .1
            .get_or_init(|| Arc::new(Node(vec![0; 100], OnceLock::from(first.clone()))));
        first
    });
}

#[test]
fn a_lock_that_is_held_is_not_waited_for() {
    let locked = Mutex::new(vec![0_u8; 100]);
    let _guard = locked.lock().unwrap();
    assert_eq!(locked.cache_size(), usize::MAX);
}

#[test]
fn huge_sizes_saturate() {
    struct Huge;
    impl CacheSize for Huge {
        fn heap_size(&self, _: &mut cachey::Seen) -> usize {
            usize::MAX - 1
        }
    }
    #[derive(CacheSize)]
    struct Two(Huge, Huge);

    assert_eq!(
        (vec![Huge, Huge], Box::new(Two(Huge, Huge))).cache_size(),
        usize::MAX
    );
}

#[test]
fn a_size_through_serde_is_near_the_true_one() {
    #[derive(CacheSize, Clone, serde::Serialize)]
    struct Foreign {
        id: u64,
        name: String,
        weights: Vec<f32>,
    }
    #[derive(CacheSize)]
    struct Holder<T>(#[cache_size(serde)] Vec<T>);

    #[cachey::memoize(cache = cache, skip(cache), size = cachey::serde_size)]
    fn rows(cache: &cachey::Cache) -> Vec<Foreign> {
        let (name, weights) = ("a".repeat(30), vec![0.5; 20]);
        vec![
            Foreign {
                id: 1,
                name,
                weights
            };
            1000
        ]
    }
    let cache = cachey::Cache::new(1 << 20);
    let rows = rows(&cache);
    let truth = rows.cache_size();
    for estimate in [cache.stats().bytes as usize, Holder(rows).cache_size()] {
        assert!(
            estimate.abs_diff(truth) < truth / 20,
            "{estimate} for {truth}"
        );
    }
    let busy = std::cell::RefCell::new(1);
    let _writer = busy.borrow_mut();
    assert_eq!(cachey::serde_size(&busy), usize::MAX);
    assert_eq!(Holder(vec![&busy]).cache_size(), usize::MAX);
}

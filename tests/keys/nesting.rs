//! Deep and cyclic values.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use cachey::{Cache, CacheKey, CacheSize, KeyWriter, Seen, Serde, memoize};

use crate::is_cacheable;

#[derive(CacheKey, CacheSize, serde::Serialize)]
enum Nest {
    End,
    Boxed(Box<Nest>),
    Listed(Vec<Nest>),
    Ordered(BTreeMap<u8, Nest>),
    Unordered(HashMap<u8, Nest>),
}

const WRAPPERS: [fn(Nest) -> Nest; 4] = [
    |inner| Nest::Boxed(Box::new(inner)),
    |inner| Nest::Listed(vec![inner]),
    |inner| Nest::Ordered(BTreeMap::from([(0, inner)])),
    |inner| Nest::Unordered(HashMap::from([(0, inner)])),
];

/// Never dropped, since that would overflow the stack.
fn nest(wrap: fn(Nest) -> Nest, depth: usize) -> &'static Nest {
    Box::leak(Box::new((0..depth).fold(Nest::End, |inner, _| wrap(inner))))
}

#[test]
fn the_limit_is_512_levels() {
    for wrap in WRAPPERS {
        assert!(is_cacheable(nest(wrap, 512)));
        assert!(!is_cacheable(nest(wrap, 513)));
        assert!(nest(wrap, 512).cache_size() < 1 << 20);
        assert_eq!(nest(wrap, 513).cache_size(), usize::MAX);
    }
}

#[test]
fn a_very_deep_value_is_refused_within_half_of_a_default_stack() {
    let refuse = || {
        for wrap in WRAPPERS {
            let deep = nest(wrap, 100_000);
            assert!(!is_cacheable(deep));
            assert!(!is_cacheable(&Serde(deep)));
            assert_eq!(deep.cache_size(), usize::MAX);
        }
    };
    std::thread::Builder::new()
        .stack_size(1 << 20)
        .spawn(refuse)
        .unwrap()
        .join()
        .unwrap();
}

#[test]
fn a_cycle_that_branches_is_refused_at_once() {
    #[derive(CacheKey)]
    struct Node(RefCell<Vec<Rc<Node>>>);

    let node = Rc::new(Node(RefCell::default()));
    node.0.replace(vec![node.clone(), node.clone()]);
    assert!(!is_cacheable(&node));
}

#[test]
fn a_small_graph_with_too_many_paths_is_refused_but_measured() {
    #[derive(CacheSize)]
    struct Node(Vec<Arc<Node>>);
    // Writes nothing, so that a debug build reaches the limit quickly.
    impl CacheKey for Node {
        fn write_key(&self, key: &mut KeyWriter) {
            self.0.iter().for_each(|child| child.write_key(key));
        }
    }

    let doubled = |levels| {
        (0..levels).fold(Node(Vec::new()), |node, _| {
            Node(std::iter::repeat_n(Arc::new(node), 2).collect())
        })
    };
    assert!(is_cacheable(&doubled(10)));
    assert!(!is_cacheable(&doubled(100)));
    assert!(doubled(100).cache_size() < 10_000);
}

struct List(Option<ManuallyDrop<Box<List>>>);

impl CacheKey for List {
    fn write_key(&self, key: &mut KeyWriter) {
        if let Some(next) = &self.0 {
            next.write_key(key);
        }
    }
}

impl CacheSize for List {
    fn heap_size(&self, seen: &mut Seen) -> usize {
        self.0.heap_size(seen) + 1
    }
}

#[test]
fn a_deep_argument_or_result_is_computed_and_not_kept() {
    static CACHE: Cache = Cache::new(u64::MAX / 2);
    static RUNS: AtomicU32 = AtomicU32::new(0);

    #[memoize(cache = CACHE)]
    fn build(length: u32) -> Arc<List> {
        RUNS.fetch_add(1, Ordering::Relaxed);
        Arc::new((0..length).fold(List(None), |next, _| {
            List(Some(ManuallyDrop::new(Box::new(next))))
        }))
    }
    #[memoize(cache = CACHE)]
    fn is_empty(list: &List) -> bool {
        RUNS.fetch_add(1, Ordering::Relaxed);
        list.0.is_none()
    }

    assert!(!is_empty(&build(100_000)));
    assert!(!is_empty(&build(100_000)));
    assert_eq!(
        (RUNS.load(Ordering::Relaxed), CACHE.stats().entries),
        (4, 0)
    );
}

//! `progress`, `entry` and the options that look at one item's value.

use std::collections::HashMap;
use std::time::Duration;

use cachey::{Cache, Sandbox, memoize};

use crate::support::{Service, expected, list, memory};

#[test]
fn progress_counts_the_missing_items() {
    #[memoize(
        cache = cache,
        skip(cache, shown),
        batch(items, max = 4, progress = |done, total| shown.push((done, total)))
    )]
    fn triple(cache: &Cache, shown: &mut Vec<(usize, usize)>, items: Vec<u32>) -> Vec<u64> {
        expected(&items)
    }

    let (cache, mut shown) = (memory(), Vec::new());
    triple(&cache, &mut shown, vec![0, 1, 1]);
    triple(&cache, &mut shown, list(0..12));
    triple(&cache, &mut shown, list(0..12));
    assert_eq!(shown, [(0, 2), (2, 2), (0, 10), (4, 10), (8, 10), (10, 10)]);
}

#[test]
fn cache_if_and_size_see_one_value() {
    #[memoize(cache = cache, skip(cache, service), batch(items), cache_if = |it| it % 2 == 0, size = |it| *it as usize * 1000)]
    fn even(cache: &Cache, service: &Service<'_>, items: &[u32]) -> HashMap<u32, u64> {
        items
            .iter()
            .copied()
            .zip(service.ask(items).unwrap())
            .collect()
    }

    let (cache, service) = (memory(), Service::taking(9));
    assert_eq!(
        even(&cache, &service, &[1, 2, 3, 4]),
        even(&cache, &service, &[1, 2, 3, 4])
    );
    assert_eq!(service.runs(), [vec![1, 2, 3, 4], vec![1, 3]]);
    assert!(
        (18_000..20_000).contains(&cache.stats().bytes),
        "{}",
        cache.stats()
    );
}

#[test]
fn each_item_has_its_own_ttl() {
    #[memoize(skip(service), batch(items), ttl = |&seconds| Duration::from_secs(seconds))]
    fn lasting(service: &Service<'_>, items: &[u32]) -> Vec<u64> {
        service.ask(items).unwrap()
    }

    let (sandbox, service) = (Sandbox::new(), Service::taking(9));
    sandbox.run(|| lasting(&service, &[1, 5, 2]));
    sandbox.advance(Duration::from_secs(7));
    assert_eq!(sandbox.run(|| lasting(&service, &[1, 5, 2])), [3, 15, 6]);
    assert_eq!(service.runs(), [vec![1, 5, 2], vec![1, 2]]);
}

#[test]
fn each_item_idles_alone() {
    #[memoize(skip(service), batch(items), idle = Duration::from_secs(10))]
    fn idling(service: &Service<'_>, items: &[u32]) -> Vec<u64> {
        service.ask(items).unwrap()
    }

    let (sandbox, service) = (Sandbox::new(), Service::taking(9));
    for items in [&[1, 2][..], &[1], &[1, 2]] {
        sandbox.run(|| idling(&service, items));
        sandbox.advance(Duration::from_secs(7));
    }
    assert_eq!(service.runs(), [vec![1, 2], vec![2]]);
}

#[test]
fn an_entry_stands_for_one_item() {
    #[memoize(cache = cache, skip(cache, service), entry = scaled_entry, batch(items))]
    fn scaled(
        cache: &Cache,
        service: &Service<'_>,
        items: &[u32],
        scale: u64,
    ) -> Result<Vec<u64>, String> {
        Ok(service.ask(items)?.iter().map(|it| it * scale).collect())
    }

    let (cache, service) = (memory(), Service::taking(9));
    let entry = |item| scaled_entry(&cache, &service, item, 10);
    scaled(&cache, &service, &[1, 2, 3], 10).unwrap();
    assert_eq!((entry(1).peek(), entry(4).peek()), (Some(30), None));
    assert!(entry(2).invalidate().unwrap());
    entry(3).set(7).unwrap();
    assert_eq!(
        scaled(&cache, &service, &[1, 2, 3], 10),
        Ok(vec![30, 60, 7])
    );
    assert_eq!(service.runs(), [vec![1, 2, 3], vec![2]]);
}

#[test]
fn a_key_expression_is_evaluated_once_for_all_items() {
    #[memoize(cache = cache, skip(cache, count), key(turn = count.replace(count.get() + 1) / 2), batch(items))]
    fn stamped(cache: &Cache, count: &std::cell::Cell<u32>, items: &[u32]) -> Vec<u32> {
        vec![count.get(); items.len()]
    }

    let (cache, count) = (memory(), std::cell::Cell::new(0));
    let calls = [(); 3].map(|()| stamped(&cache, &count, &[1, 2, 3]));
    assert_eq!(calls, [[1; 3], [1; 3], [3; 3]]);
}

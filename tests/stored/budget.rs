use std::fs;

use crate::child::{self, Child};
use crate::support::{Folder, computes, files, never, open, outside};

const BUDGET: u64 = 512 << 10;

/// Every file, in whole blocks.
fn size(folder: &Folder) -> u64 {
    let blocks = |file| fs::metadata(file).unwrap().len().next_multiple_of(4096);
    files(folder.path()).into_iter().map(blocks).sum()
}

#[test]
fn the_budget_holds_across_runs_and_is_mostly_used() {
    let folder = Folder::new();
    let mut random = fastrand::Rng::with_seed(4);
    let (mut stores, mut evictions) = (0, 0);
    for run in 0..60 {
        let cache = open(folder.path(), BUDGET);
        for key in run * 4..(run + 1) * 4 {
            assert!(computes(&cache, key, random.usize(..20_000)));
            // Up to a block of bookkeeping may be on top, in so small a folder.
            assert!(size(&folder) <= BUDGET + 4096, "{}", size(&folder));
        }
        stores += cache.stats().disk.stores;
        evictions += cache.stats().disk.evictions;
    }
    assert!(size(&folder) > BUDGET * 3 / 4);
    assert_eq!(folder.entries().len() as u64, stores - evictions);
}

#[test]
fn a_smaller_budget_takes_effect_at_the_next_store() {
    let folder = Folder::new();
    let cache = folder.cache();
    (0..200).for_each(|key| assert!(computes(&cache, key, 20)));
    let cache = open(folder.path(), BUDGET);
    assert!(!computes(&cache, 0, 20));
    assert_eq!(folder.entries().len(), 200);
    assert!(computes(&cache, 200, 20));
    assert!(size(&folder) <= BUDGET);
}

#[test]
fn a_deleted_count_is_made_afresh() {
    let folder = Folder::new();
    let cache = folder.cache();
    (0..200).for_each(|key| assert!(computes(&cache, key, 20)));
    fs::remove_file(folder.root().join("usage")).unwrap();
    assert!(computes(&open(folder.path(), BUDGET), 200, 20));
    assert!(size(&folder) <= BUDGET);
}

#[test]
fn a_costly_result_outlasts_a_flood_of_cheap_ones() {
    let folder = Folder::new();
    let cache = open(folder.path(), 128 << 10);
    let costly = || {
        std::thread::sleep(std::time::Duration::from_millis(200));
        7
    };
    outside(&cache, 0, &costly);
    // Thirty times what the folder holds.
    (0..900).for_each(|key| assert!(computes(&cache, key, 1)));
    assert!(cache.stats().disk.evictions > 800);
    assert_eq!(outside(&folder.cache(), 0, &never), 7);
}

#[test]
fn a_zero_budget_stores_nothing() {
    let folder = Folder::new();
    let cache = open(folder.path(), 0);
    assert!(computes(&cache, 0, 20));
    assert_eq!(
        (cache.stats().disk.rejections, folder.entries().len()),
        (1, 0)
    );
}

#[test]
fn processes_share_one_budget() {
    let folder = Folder::new();
    let children =
        [0, 1000, 2000, 3000].map(|first| Child::new("budget::child", folder.path(), first));
    children.into_iter().for_each(|child| drop(child.finish()));
    assert!(computes(&open(folder.path(), BUDGET), 9999, 20));
    // A store that falls within a recount's last instant goes uncounted until the next.
    assert!(
        (BUDGET / 2..=BUDGET + 8 * 4096).contains(&size(&folder)),
        "{}",
        size(&folder)
    );
}

#[test]
#[ignore = "run by the test above"]
fn child() {
    let Some((dir, first)) = child::assignment() else {
        return;
    };
    let (cache, first) = (open(&dir, BUDGET), first.parse::<u32>().unwrap());
    (first..first + 200).for_each(|key| assert!(computes(&cache, key, 20)));
    assert_eq!(
        (cache.stats().disk.stores, cache.stats().disk.faults),
        (200, 0)
    );
}

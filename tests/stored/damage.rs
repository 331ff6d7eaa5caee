use std::fs;

use crate::support::{FORMAT, Folder, assert_warns_once, computes, files, open, rewrite};

/// Each damaged copy of an entry gives a miss, and the miss repairs it.
fn assert_repaired(damaged_copies: impl Fn(&[u8]) -> Vec<Vec<u8>>) {
    let folder = Folder::new();
    assert!(computes(&folder.cache(), 1, 20));
    let entry = folder.only_entry();
    let copies = damaged_copies(&fs::read(&entry).unwrap());
    assert!(copies.len() > 150);
    let cache = folder.cache();
    for (index, copy) in copies.iter().enumerate() {
        fs::remove_file(&entry).unwrap();
        fs::write(&entry, copy).unwrap();
        cache.clear();
        assert!(computes(&cache, 1, 20), "copy {index} was a hit");
        cache.clear();
        assert!(!computes(&cache, 1, 20), "copy {index} was not repaired");
    }
}

#[test]
fn an_entry_of_any_other_length_is_a_miss_and_is_repaired() {
    assert_repaired(|whole| {
        let cut = (0..whole.len()).map(|len| whole[..len].to_vec());
        cut.chain([[whole, &[0]].concat()]).collect()
    });
}

#[test]
fn an_entry_with_any_byte_flipped_is_a_miss_and_is_repaired() {
    assert_repaired(|whole| {
        let flip = |index: usize| {
            let mut copy = whole.to_vec();
            copy[index] ^= 2 << (index % 7);
            copy
        };
        (0..whole.len()).map(flip).collect()
    });
}

#[test]
fn damage_is_counted_each_time_and_logged_once() {
    let folder = Folder::new();
    let cache = folder.cache();
    (0..3).for_each(|key| assert!(computes(&cache, key, 20)));
    for entry in folder.entries() {
        fs::write(entry, "something else").unwrap();
    }
    let cache = folder.cache();
    assert_warns_once("damaged", || {
        (0..3).for_each(|key| assert!(computes(&cache, key, 20)))
    });
    assert_eq!(
        (cache.stats().disk.faults, cache.stats().disk.stores),
        (3, 3)
    );
}

#[test]
fn another_calls_entry_is_a_miss() {
    let folder = Folder::new();
    assert!(computes(&folder.cache(), 1, 20) && computes(&folder.cache(), 2, 20));
    let [one, other] = folder.entries().try_into().unwrap();
    let bytes = fs::read(&one).unwrap();
    fs::copy(&other, one).unwrap();
    fs::write(other, bytes).unwrap();
    assert!(computes(&folder.cache(), 1, 20) && computes(&folder.cache(), 2, 20));
}

#[test]
fn a_later_format_is_a_miss_and_is_left_alone() {
    let folder = Folder::new();
    assert!(computes(&folder.cache(), 0, 20));
    let entry = folder.only_entry();
    rewrite(&entry, FORMAT, &3_u16.to_le_bytes());
    let later = fs::read(&entry).unwrap();

    let cache = open(folder.path(), 64 << 10);
    (0..60).for_each(|key| assert!(computes(&cache, key, 20)));
    assert!(cache.stats().disk.evictions > 0);
    assert_eq!(cache.stats().disk.faults, 0);
    assert_eq!(fs::read(&entry).unwrap(), later);
}

#[test]
fn damaged_bookkeeping_costs_no_result_and_no_budget() {
    let folder = Folder::new();
    let budget = 128 << 10;
    let cache = open(folder.path(), budget);
    (0..50).for_each(|key| assert!(computes(&cache, key, 20)));
    let entries = folder.entries();
    let mut random = fastrand::Rng::with_seed(1);
    for file in files(&folder.root()) {
        if !entries.contains(&file) {
            fs::write(file, Vec::from_iter((0..999).map(|_| random.u8(..)))).unwrap();
        }
    }
    let cache = open(folder.path(), budget);
    let stored = |&key: &u32| crate::support::text_entry(&cache, key, 20).peek().is_some();
    assert_eq!((0..50).filter(stored).count(), entries.len());
    (50..100).for_each(|key| assert!(computes(&cache, key, 20)));
    assert!(folder.entries().len() as u64 <= budget / 4096);
    assert_eq!(cache.stats().disk.faults, 0);
}

#[test]
fn a_damaged_array_of_numbers_is_a_miss() {
    #[cachey::memoize(cache = cache, skip(cache, fill), persist)]
    fn filled(cache: &cachey::Cache, fill: u16) -> Vec<u16> {
        vec![fill; 5]
    }
    let folder = Folder::new();
    let cache = folder.cache();
    filled(&cache, 0);
    let entry = folder.only_entry();
    for index in 0..fs::read(&entry).unwrap().len() {
        let mut bytes = fs::read(&entry).unwrap();
        bytes[index] ^= 3;
        fs::remove_file(&entry).unwrap();
        fs::write(&entry, bytes).unwrap();
        let fill = index as u16 + 1;
        for offered in [fill, 0] {
            cache.clear();
            assert_eq!(filled(&cache, offered), [fill; 5]);
        }
    }
}

//! Items on disk.

use std::collections::BTreeMap;
use std::time::Duration;
use std::{io, thread};

use cachey::{Cache, Codec, Disk, Mapped, Tier, memoize};
use tempfile::TempDir;

use crate::support::{Service, expected, list, on_disk, stored, stored_entry};

#[test]
fn scattered_missing_items_are_packed_into_full_runs_after_a_restart() {
    let (folder, service) = (TempDir::new().unwrap(), Service::taking(64));
    let items = list(0..1300);
    stored(
        &on_disk(&folder),
        &service,
        &list((0..1300).filter(|it| it % 13 != 0)),
    )
    .unwrap();
    service.runs();

    let cache = on_disk(&folder);
    assert_eq!(stored(&cache, &service, &items), Ok(expected(&items)));
    assert_eq!(
        service.runs().iter().map(Vec::len).collect::<Vec<_>>(),
        [64, 36]
    );
    let stats = cache.stats();
    assert_eq!((stats.hits, stats.misses, stats.waits), (1200, 100, 0));
    assert_eq!(
        (stats.disk.hits, stats.disk.stores, stats.entries),
        (1200, 100, 1300)
    );
}

#[test]
fn the_command_finds_each_item_with_its_arguments_names() {
    #[memoize(cache = cache, skip(cache), persist, batch(texts))]
    fn embed(cache: &Cache, model: &str, texts: &[&str]) -> Vec<usize> {
        texts.iter().map(|it| it.len() + model.len()).collect()
    }

    let folder = TempDir::new().unwrap();
    embed(
        &on_disk(&folder),
        &"model".repeat(100),
        &["a", "b", "a", "c"],
    );
    let inspector = cachey_store::inspect::Inspector::open(folder.path()).unwrap();
    let entries = inspector
        .entries(&inspector.functions().unwrap()[0])
        .unwrap();
    assert_eq!(entries.len(), 3);
    for entry in entries {
        let arguments = inspector.header(entry).unwrap().outline.unwrap().arguments;
        assert!(arguments.iter().map(|it| &it.name).eq(["model", "texts"]));
    }
}

#[test]
fn the_status_names_the_farthest_tier() {
    let (folder, service) = (TempDir::new().unwrap(), Service::taking(9));
    stored(&on_disk(&folder), &service, &[1, 2]).unwrap();
    let cache = on_disk(&folder);
    let tier = |items| {
        cachey::with_status(|| stored(&cache, &service, items))
            .1
            .tier()
    };
    let tiers = [tier(&[1]), tier(&[1, 2]), tier(&[1, 2])];
    assert_eq!(tiers, [Tier::Disk, Tier::Disk, Tier::Memory].map(Some));
}

#[test]
fn an_entry_reaches_one_stored_item() {
    let (folder, service) = (TempDir::new().unwrap(), Service::taking(9));
    stored(&on_disk(&folder), &service, &[1, 2, 3]).unwrap();
    assert!(
        stored_entry(&on_disk(&folder), &service, 1)
            .invalidate()
            .unwrap()
    );
    stored_entry(&on_disk(&folder), &service, 2).set(0).unwrap();
    assert_eq!(
        stored(&on_disk(&folder), &service, &[1, 2, 3]),
        Ok(vec![3, 0, 9])
    );
    assert_eq!(service.runs(), [vec![1, 2, 3], vec![1]]);
}

#[test]
fn a_none_and_an_item_left_out_both_come_back() {
    #[memoize(cache = cache, skip(cache), persist, batch(ids))]
    fn found(cache: &Cache, ids: Vec<u8>) -> BTreeMap<u8, Option<u8>> {
        ids.into_iter()
            .filter(|&id| id < 2)
            .map(|id| (id, id.checked_sub(1)))
            .collect()
    }

    let folder = TempDir::new().unwrap();
    for hits in [0, 3] {
        let cache = on_disk(&folder);
        assert_eq!(
            found(&cache, vec![0, 1, 2]),
            [(0, None), (1, Some(0))].into()
        );
        assert_eq!(cache.stats().disk.hits, hits);
    }
}

#[test]
fn a_codec_is_for_one_value() {
    struct Plain;

    impl Codec<String> for Plain {
        fn write(text: &String, out: &mut dyn io::Write) -> io::Result<()> {
            out.write_all(text.as_bytes())
        }

        fn read(bytes: Mapped<u8>) -> io::Result<String> {
            String::from_utf8(bytes.to_vec()).map_err(io::Error::other)
        }
    }

    #[memoize(cache = cache, skip(cache), persist, codec = Plain, batch(counts))]
    fn stars(cache: &Cache, counts: &[usize]) -> BTreeMap<usize, String> {
        counts
            .iter()
            .filter(|&&it| it < 5)
            .map(|&it| (it, "*".repeat(it)))
            .collect()
    }

    let folder = TempDir::new().unwrap();
    for hits in [0, 3] {
        let cache = on_disk(&folder);
        assert_eq!(
            stars(&cache, &[0, 2, 9]),
            [(0, String::new()), (2, "**".to_owned())].into()
        );
        assert_eq!(cache.stats().disk.hits, hits);
    }
}

#[test]
fn items_divide_their_runs_cost_and_so_outlast_cheaper_ones() {
    const EACH: Duration = Duration::from_micros(800);

    let folder = TempDir::new().unwrap();
    let slow = Service::with(50, |items| {
        thread::sleep(EACH * items.len() as u32);
        Ok(())
    });
    let (costly, cheap, quick) = (list(0..100), list(100..300), Service::taking(200));
    let start = std::time::Instant::now();
    stored(&on_disk(&folder), &slow, &costly).unwrap();
    let took = start.elapsed();
    stored(&on_disk(&folder), &quick, &cheap).unwrap();

    // Half of the 300 blocks in use, which the next store enforces.
    let half = Cache::builder(0)
        .disk(Disk::open(&folder, 160 * 4096).unwrap())
        .build();
    stored(&half, &quick, &[300]).unwrap();
    assert!(half.stats().disk.evictions >= 140);
    let cache = on_disk(&folder);
    stored(&cache, &quick, &costly).unwrap();
    assert_eq!(cache.stats().disk.hits, 100);
    assert!((EACH * 100..=took).contains(&cache.stats().time_saved));
}

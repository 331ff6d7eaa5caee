//! Large arrays and long lists inside a value, and the memory that storing them takes.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;

use cachey::CacheSize;
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Folder, assert_held_once, noise, reread};

const LEN: usize = 2 << 20;

#[derive(CacheSize, Clone, Deserialize, PartialEq, Serialize)]
struct Signal {
    name: String,
    samples: Option<Samples>,
}

#[derive(CacheSize, Clone, Deserialize, PartialEq, Serialize)]
struct Samples(Vec<f32>);

#[test]
fn an_array_anywhere_in_a_value_is_held_once() {
    assert_held_once(noise(LEN));
    assert_held_once((7_u8, noise(LEN)));
    assert_held_once(Signal {
        name: "left".into(),
        samples: Some(Samples(noise(LEN))),
    });
    assert_held_once(Arc::new(HashMap::from([
        (1, noise(LEN / 2)),
        (2, noise(LEN / 2 + 1)),
    ])));
}

#[test]
fn many_short_arrays_are_held_once() {
    assert_held_once(noise(LEN).chunks(1001).map(Vec::from).collect::<Vec<_>>());
}

#[derive(CacheSize, Clone, Debug, Deserialize, PartialEq, Serialize)]
struct Row {
    text: String,
    score: Option<Option<u8>>,
}

fn rows(len: usize) -> Vec<Row> {
    let row = |n| Row {
        text: format!("{n:0>200}"),
        score: None,
    };
    (0..len).map(row).collect()
}

#[test]
fn a_long_list_is_checked_without_a_copy_of_it() {
    thread_local!(static LIVE_AND_MOST: Cell<(i32, i32)> = const { Cell::new((0, 0)) });

    #[derive(CacheSize, Clone, Deserialize, PartialEq, Serialize)]
    #[serde(from = "String")]
    struct Counted(String);

    impl From<String> for Counted {
        fn from(text: String) -> Self {
            let (live, most) = LIVE_AND_MOST.get();
            LIVE_AND_MOST.set((live + 1, most.max(live + 1)));
            Self(text)
        }
    }
    impl Drop for Counted {
        fn drop(&mut self) {
            let (live, most) = LIVE_AND_MOST.get();
            LIVE_AND_MOST.set((live - 1, most));
        }
    }
    let table = || {
        (
            1_u8,
            (0..10_000)
                .map(|n| Counted::from(format!("{n:0>60}")))
                .collect::<Vec<_>>(),
        )
    };
    let folder = Folder::new();
    assert!(folder.store(table()));
    assert!(LIVE_AND_MOST.get().1 <= 12_500, "{:?}", LIVE_AND_MOST.get());
    assert!(folder.load::<(u8, Vec<Counted>)>() == table());
}

#[test]
fn one_lossy_row_is_noticed_wherever_it_is() {
    for len in [512, 1023, 1024, 1600] {
        assert_eq!(reread(&rows(len)), rows(len));
        for at in [0, 511, len / 2, len - 1] {
            let mut rows = rows(len);
            rows[at].score = Some(None);
            assert!(!Folder::new().store(rows), "row {at} of {len}");
        }
    }
}

/// Changes only one number, which no sample would hold.
fn drop_marker<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<f32>, D::Error> {
    Vec::deserialize(from).map(without_marker)
}

fn without_marker(mut numbers: Vec<f32>) -> Vec<f32> {
    numbers.retain(|number| *number != -9999.0);
    numbers
}

#[test]
fn a_deserializer_that_changes_one_number_of_a_large_array_is_noticed() {
    #[derive(CacheSize, Clone, Deserialize, Serialize)]
    struct Field {
        #[serde(deserialize_with = "drop_marker")]
        numbers: Vec<f32>,
    }
    #[derive(CacheSize, Clone, Deserialize, Serialize)]
    struct Newtype(#[serde(deserialize_with = "drop_marker")] Vec<f32>);
    #[derive(CacheSize, Clone, Deserialize, Serialize)]
    #[serde(from = "Vec<f32>")]
    struct Converted(Vec<f32>);

    impl From<Vec<f32>> for Converted {
        fn from(numbers: Vec<f32>) -> Self {
            Self(without_marker(numbers))
        }
    }
    for (last, is_stored) in [(1.0, true), (-9999.0, false)] {
        let numbers = || [noise(50_000), vec![last]].concat();
        assert_eq!(Folder::new().store(Field { numbers: numbers() }), is_stored);
        assert_eq!(Folder::new().store(Newtype(numbers())), is_stored);
        assert_eq!(Folder::new().store(Some(Converted(numbers()))), is_stored);
    }
}

#[test]
fn a_deserializer_that_compares_distant_rows_is_noticed() {
    #[derive(CacheSize, Clone, Deserialize, Serialize)]
    struct Distinct(#[serde(deserialize_with = "distinct")] Vec<Row>);

    fn distinct<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Row>, D::Error> {
        let (mut rows, mut seen) = (
            Vec::<Row>::deserialize(from)?,
            std::collections::HashSet::new(),
        );
        rows.retain(|row| seen.insert(row.text.clone()));
        Ok(rows)
    }
    assert!(Folder::new().store(Distinct(rows(2000))));
    assert!(!Folder::new().store(Distinct([rows(2000), rows(1)].concat())));
}

#[test]
fn a_large_array_comes_back_from_a_tagged_enum_and_from_deep_inside() {
    #[derive(CacheSize, Clone, Deserialize, PartialEq, Serialize)]
    #[serde(tag = "kind")]
    enum Tagged {
        Dense { numbers: Vec<f32> },
    }
    #[derive(CacheSize, Clone, Deserialize, PartialEq, Serialize)]
    enum Tree {
        Leaf(Vec<f32>),
        Node(Box<Tree>),
    }
    let tagged = Tagged::Dense {
        numbers: noise(20_000),
    };
    assert!(reread(&tagged) == tagged);
    let tree = (0..500).fold(Tree::Leaf(noise(20_000)), |inner, _| {
        Tree::Node(inner.into())
    });
    assert!(reread(&tree) == tree);
}

#[test]
#[cfg(target_os = "linux")]
fn a_value_with_no_room_for_a_copy_is_returned() {
    use cachey::{Cache, Disk};
    use rustix::process::{Resource, Rlimit, setrlimit};

    const MIB: usize = 1 << 20;
    fn run<V: crate::Storable>(folder: &Folder, make: fn() -> V) -> (V, u64) {
        let disk = Disk::open(folder.0.path(), 1 << 30).unwrap();
        let cache = Cache::builder(1 << 30).disk(disk).build();
        let value = crate::made(&cache, &mut || {
            std::thread::sleep(std::time::Duration::from_millis(200));
            make()
        });
        (value, cache.stats().disk.stores)
    }
    if crate::rerun::stderr_of_child().is_some() {
        return;
    }
    let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
    let pages: usize = pages.split(' ').next().unwrap().parse().unwrap();
    let current = Some((pages * rustix::param::page_size() + 160 * MIB) as u64);
    setrlimit(
        Resource::As,
        Rlimit {
            current,
            maximum: current,
        },
    )
    .unwrap();

    let folder = Folder::new();
    for expected_stores in [1, 0] {
        let ((_, array), stores) = run(&folder, || (1_u8, noise(25 * MIB)));
        assert_eq!((array.len(), stores), (25 * MIB, expected_stores));
    }
    // Its encoding does not fit, and then the copy for the check does not.
    for make in [|| "x".repeat(100 * MIB), || "x".repeat(60 * MIB)] {
        let (text, stores) = run(&Folder::new(), make);
        assert_eq!((&text[..2], stores), ("xx", 0));
    }
}

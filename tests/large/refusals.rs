//! Values that serde would not give back, and what the user is told.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::OnceLock;

use cachey::CacheSize;
use serde::{Deserialize, Deserializer, Serialize};

use crate::rerun::stderr_of_child;
use crate::{Folder, Storable, made};

#[derive(CacheSize, Clone, Default, Deserialize, Serialize)]
struct Summary {
    count: u32,
    #[serde(skip)]
    mean: f64,
    #[serde(skip)]
    #[cache_size(skip)]
    index: OnceLock<HashMap<u32, u32>>,
    #[serde(skip)]
    notes: Notes,
}

/// It has no `Debug`.
#[derive(CacheSize, Clone, Default)]
struct Notes(Vec<u8>);

#[test]
fn a_skipped_field_is_stored_only_at_its_default() {
    let changes: [fn(&mut Summary); 3] = [
        |summary| summary.mean = 185.2,
        |summary| summary.index = HashMap::from([(1, 2)]).into(),
        |summary| summary.notes.0.push(1),
    ];
    let summaries = || {
        (0..600)
            .map(|key| (key, vec![Summary::default()]))
            .collect::<HashMap<_, _>>()
    };
    assert!(Folder::new().store(summaries()));
    for change in changes {
        let mut summaries = summaries();
        change(&mut summaries.get_mut(&300).unwrap()[0]);
        assert!(!Folder::new().store(summaries));
    }
}

#[test]
fn an_untagged_variant_inside_a_value_is_stored_only_if_it_comes_back_as_itself() {
    #[derive(CacheSize, Clone, Deserialize, Serialize)]
    #[serde(untagged)]
    enum Length {
        Metres(u32),
        Feet(u32),
        Unknown(String),
    }
    let distinct = vec![Length::Metres(3), Length::Unknown("far".to_owned())];
    assert!(Folder::new().store(distinct));
    assert!(!Folder::new().store(vec![Length::Metres(3), Length::Feet(3)]));
}

#[test]
fn a_skipped_field_that_deserializing_rebuilds_is_stored() {
    #[derive(CacheSize, Clone, Deserialize, Serialize)]
    #[serde(from = "Stored")]
    struct Square {
        side: u32,
        #[serde(skip)]
        area: u32,
    }
    #[derive(Deserialize)]
    #[serde(rename = "Square")]
    struct Stored {
        side: u32,
    }
    impl From<Stored> for Square {
        fn from(Stored { side }: Stored) -> Self {
            Self {
                side,
                area: side * side,
            }
        }
    }
    assert_eq!(crate::reread(&Square { side: 3, area: 9 }).area, 9);
}

#[test]
fn a_type_that_cannot_be_stored_gets_one_line_on_standard_error() {
    #[derive(CacheSize, Clone, Deserialize, Serialize)]
    #[serde(tag = "kind")]
    enum Tagged<T> {
        Only { value: T },
    }
    #[derive(CacheSize, Clone, Deserialize, Serialize)]
    struct Row {
        #[serde(deserialize_with = "dollars")]
        price: u32,
    }
    fn dollars<'de, D: Deserializer<'de>>(from: D) -> Result<u32, D::Error> {
        String::deserialize(from)?[1..]
            .parse()
            .map_err(serde::de::Error::custom)
    }
    fn call_thrice<V: Storable>(value: V) {
        let folder = Folder::new();
        let cache = folder.cache();
        for _ in 0..3 {
            cachey::refresh(|| made(&cache, &mut || value.clone()));
        }
        assert_eq!(cache.stats().disk.rejections, 3);
    }

    let Some(errors) = stderr_of_child() else {
        call_thrice(Tagged::Only {
            value: IpAddr::from([10, 0, 0, 1]),
        });
        call_thrice(Tagged::Only { value: u128::MAX });
        call_thrice(Row { price: 3 });
        return call_thrice(Summary {
            mean: 185.2,
            ..Summary::default()
        });
    };
    let advice = [
        "`IpAddr` as a `String`",
        "hold a `u128`",
        "with `serialize_with`",
        "`Summary.mean`",
    ];
    assert_eq!(errors.lines().count(), advice.len(), "{errors}");
    for (line, advice) in errors.lines().zip(advice) {
        assert!(
            line.contains("large::made") && line.contains("not stored") && line.contains(advice),
            "{line}"
        );
    }
}

#[test]
fn a_saved_task_with_padding_is_refused_unread() {
    let folder = Folder::new();
    let path = folder.0.path().join("saved");
    cachey::Task::value(1_u8).save(&path).unwrap();
    let file = std::fs::File::options().write(true).open(&path).unwrap();
    file.set_len(500 << 20).unwrap();
    let (outcome, held) = crate::peak(|| cachey::Task::<u8>::load(&path));
    assert!(outcome.unwrap_err().to_string().contains("damaged") && held < 1 << 20);
}

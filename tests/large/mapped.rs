//! `Mapped`.

use std::collections::BTreeMap;
use std::fs;

use cachey::{CacheSize, Fingerprint, Mapped, Task};
use serde::{Deserialize, Serialize};

use crate::{Folder, Storable, made, made_entry, noise, peak, reread};

const LEN: usize = 2 << 20;

fn large() -> Mapped<f32> {
    noise(LEN).into()
}

#[track_caller]
fn assert_mapped<V: Storable + PartialEq>(value: V) {
    let folder = Folder::new();
    let (is_stored, added) = peak(|| folder.store(value.clone()));
    let (copy, held) = peak(|| folder.load::<V>());
    assert!(is_stored && copy == value);
    // Only Unix lets a mapped file be replaced, so elsewhere it may be read.
    assert!(
        added < LEN && (held < LEN || cfg!(not(unix))),
        "{added}, {held}"
    );
}

#[test]
fn a_large_one_anywhere_in_a_result_is_not_copied() {
    #[derive(CacheSize, Clone, Deserialize, PartialEq, Serialize)]
    #[serde(tag = "kind")]
    enum Layer {
        Dense {
            #[serde(flatten)]
            parts: BTreeMap<String, Mapped<f32>>,
        },
    }
    assert_mapped(large());
    assert_mapped((
        Mapped::from(vec![1_u8; 99]),
        Some(large()),
        vec![3_u16; 70_001],
    ));
    let parts = [
        ("weights".into(), large()),
        ("bias".into(), noise(20).into()),
    ]
    .into();
    assert_mapped(vec![Layer::Dense { parts }]);
}

#[test]
fn every_element_type_and_length_comes_back() {
    macro_rules! check {
        ($($number:ty)*) => {
            let all = |len: usize| ($(Mapped::from((0..len).map(|n| n as $number).collect::<Vec<_>>()),)*);
            let value = [0, 1, 65, 9001].map(all);
            assert!(reread(&value) == value);
        };
    }
    check!(u8 u16 u32 u64 i8 i16 i32 i64 f32 f64);
}

#[test]
fn it_is_keyed_measured_and_serialized_as_a_vec() {
    let numbers = vec![1.5, -0.0, 3.0];
    let mapped = Mapped::<f64>::from(numbers.clone());
    assert_eq!(Fingerprint::of(&mapped), Fingerprint::of(&numbers));
    let text = serde_json::to_string(&mapped).unwrap();
    assert_eq!(text, "[1.5,-0.0,3.0]");
    assert_eq!(serde_json::from_str::<Mapped<f64>>(&text).unwrap(), mapped);
    let pair = [mapped.clone(), mapped];
    assert_eq!(pair[0].as_ptr(), pair[1].as_ptr());
    assert_eq!(pair.cache_size(), size_of_val(&pair) + 24);
}

#[test]
fn a_held_one_outlasts_its_entry() {
    let (folder, original) = (Folder::new(), large());
    let other = &mut || Mapped::from(vec![0.0_f32; LEN / 2]);
    folder.store(original.clone());
    let held: Mapped<f32> = folder.load();
    cachey::refresh(|| made(&folder.cache(), other));
    assert!(held == original, "replaced");

    let held: Mapped<f32> = folder.load();
    assert!(made_entry(&folder.cache(), other).invalidate().unwrap());
    fs::remove_dir_all(folder.0.path()).unwrap();
    assert!(held == other(), "removed");
}

#[test]
fn a_flipped_byte_or_a_cut_file_is_a_miss() {
    let damages: [fn(&mut Vec<u8>); 2] = [|file| file[LEN] ^= 1, |file| file.truncate(LEN)];
    for (damage, hits_before) in damages.into_iter().flat_map(|it| [(it, 0), (it, 2)]) {
        let folder = Folder::new();
        folder.store(large());
        (0..hits_before).for_each(|_| drop(folder.load::<Mapped<f32>>()));
        let mut file = fs::read(folder.only_entry()).unwrap();
        damage(&mut file);
        fs::write(folder.only_entry(), file).unwrap();

        let cache = folder.cache();
        assert!(made(&cache, &mut large) == large());
        assert_eq!((cache.stats().disk.hits, cache.stats().misses), (0, 1));
    }
}

#[test]
fn a_saved_one_does_not_follow_its_file() {
    let folder = Folder::new();
    let (path, value) = (folder.0.path().join("saved"), Mapped::from(noise(50_000)));
    Task::value(value.clone()).save(&path).unwrap();
    let loaded = Task::<Mapped<f32>>::load(&path).unwrap();
    assert_eq!(**Task::<Vec<f32>>::load(&path).unwrap().get(), *value);
    fs::write(&path, "").unwrap();
    assert_eq!(*loaded.get(), value);
}

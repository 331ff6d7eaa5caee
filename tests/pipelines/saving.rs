//! `save` and `load`.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt::Debug;
use std::fs;
use std::path::Path;

use cachey::{CacheKey, InputFile, Task, memoize};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::tempdir;

use crate::files::{file_holding, number};
use crate::lab::{NOTHING, ROOMY, disabled, lab, stage};

trait Savable: Serialize + DeserializeOwned + Debug + Send + Sync + 'static {}

impl<T: Serialize + DeserializeOwned + Debug + Send + Sync + 'static> Savable for T {}

/// A task of any value, under one fingerprint.
#[memoize(lazy, skip(value), size = |_| usize::MAX)]
fn holding<T: Clone + Send + Sync + 'static>(value: T) -> T {
    value
}

fn reload<T: Savable + Clone, U: Savable>(value: T) -> Result<Task<U>, String> {
    let folder = tempdir().unwrap();
    let path = folder.path().join("saved");
    holding(value).save(&path).unwrap();
    Task::load(&path).map_err(|error| error.to_string())
}

fn refusal<T: Savable + Clone, U: Savable>(value: T) -> String {
    reload::<T, U>(value).unwrap_err()
}

fn names_in(folder: &Path) -> Vec<String> {
    let name = |entry: fs::DirEntry| entry.file_name().into_string().unwrap();
    fs::read_dir(folder).unwrap().flatten().map(name).collect()
}

#[test]
fn stages_after_a_loaded_task_still_hit() {
    let (lab, off, folder) = (lab(ROOMY), disabled(), tempdir().unwrap());
    let path = folder.path().join("saved");
    let middle = stage(&off, "b", &[&stage(&off, "a", &[])]);
    assert_eq!(*stage(&lab, "last", &[&middle]).get(), 3);
    middle.save(&path).unwrap();
    let _ = (lab.runs(), off.runs());

    let loaded = Task::<u64>::load(&path).unwrap();
    assert_eq!(
        (loaded.fingerprint(), *loaded.get()),
        (middle.fingerprint(), 2)
    );
    assert_eq!(*stage(&lab, "last", &[&loaded]).get(), 3);
    assert_eq!(lab.runs(), NOTHING);
    assert_eq!(*stage(&lab, "new", &[&loaded]).get(), 3);
    assert_eq!(off.runs(), NOTHING);
    assert_eq!(names_in(folder.path()), ["saved"]);
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
struct Tables {
    sets: HashMap<(u8, u8), HashSet<String>>,
    #[serde(flatten)]
    rest: HashMap<String, u32>,
}

#[test]
fn hash_tables_come_back_whatever_their_order() {
    let set = || (0..30).map(|n| n.to_string());
    let tables = Tables {
        sets: (0..30).map(|n| ((n, n), set().collect())).collect(),
        rest: set().zip(0..).collect(),
    };
    assert_eq!(*reload::<_, Tables>(tables.clone()).unwrap().get(), tables);
}

#[test]
fn a_loaded_result_gives_both_forms_at_once() {
    let loaded = reload::<_, Result<Vec<u8>, String>>(Ok::<_, String>(vec![1_u8])).unwrap();
    let (whole, bare) = (loaded.get(), loaded.try_get().unwrap());
    assert_eq!((*whole).as_ref(), Ok(&*bare));
}

macro_rules! rows {
    ($($name:ident $fields:tt)*) => {$(
        #[derive(Clone, Debug, Deserialize, Serialize)]
        #[serde(rename = "Row")]
        struct $name $fields
    )*};
}

rows! {
    Row { id: u32, score: f64 }
    Moved { id: u32, score: f64 }
    Widened { id: u64, score: f64 }
    Narrowed { id: u32, score: f32 }
    Shortened { id: u32 }
    Lengthened { id: u32, score: f64, note: Option<String> }
}

#[test]
fn a_type_that_gives_back_another_value_is_refused() {
    let row = || Row { id: 1, score: 0.1 };
    assert_eq!(reload::<_, Moved>(row()).unwrap().get().score, 0.1);
    for message in [
        refusal::<_, Widened>(row()),
        refusal::<_, Narrowed>(row()),
        refusal::<_, Shortened>(row()),
        refusal::<_, Lengthened>(row()),
        refusal::<_, f64>(1_u64),
        refusal::<_, Option<u64>>(1_u64),
        refusal::<_, Vec<u32>>(vec![1_u8]),
        refusal::<_, BTreeSet<u8>>(vec![2_u8, 1]),
        refusal::<_, HashSet<u8>>(vec![1_u8]),
    ] {
        assert!(message.contains("does not come back the same"), "{message}");
    }
    let message = refusal::<_, String>(7_u64);
    assert!(message.contains("saved as `u64`"), "{message}");
    assert!(message.contains("String` it cannot be read"), "{message}");
}

#[test]
fn any_damage_is_refused() {
    let (_folder, path) = file_holding("");
    Task::value(vec![1_u16, 2]).save(&path).unwrap();
    let whole = fs::read(&path).unwrap();
    let flipped = (0..whole.len()).map(|at| {
        let mut bytes = whole.clone();
        bytes[at] ^= 1;
        bytes
    });
    let cut = (0..whole.len()).map(|length| whole[..length].to_vec());
    for bytes in flipped.chain(cut).chain([[&whole[..], &[0]].concat()]) {
        fs::write(&path, bytes).unwrap();
        let message = Task::<Vec<u16>>::load(&path).unwrap_err().to_string();
        let is_clear = message.contains("damaged") || message.contains("not written by cachey");
        assert!(is_clear && message.contains("input"), "{message}");
    }
}

#[test]
fn a_path_that_cannot_be_used_is_named() {
    let folder = tempdir().unwrap();
    for path in [folder.path().to_owned(), folder.path().join("no/such")] {
        let saving = Task::value(1).save(&path).unwrap_err();
        for error in [saving, Task::<i32>::load(&path).unwrap_err()] {
            assert!(error.to_string().contains(&format!("{path:?}")), "{error}");
        }
    }
    assert_eq!(names_in(folder.path()), NOTHING);
}

#[memoize(lazy)]
fn failing() -> Result<u64, String> {
    Err("no".into())
}

#[memoize(lazy)]
fn swallowing(input: Task<Result<u64, String>>) -> bool {
    input.get().is_ok()
}

#[test]
fn a_refused_result_leaves_the_old_file() {
    let (folder, path) = file_holding("old");
    let (_inputs, input) = file_holding("1");
    let changed = number(disabled(), InputFile::new(&input));
    let unreadable = number(disabled(), InputFile::new(input.join("missing")));
    fs::write(&input, "2").unwrap();
    for (outcome, cause) in [
        (changed.save(&path), "an input file has changed"),
        (unreadable.save(&path), "cannot be keyed"),
        (failing().save(&path), "a stage failed"),
        (swallowing(failing()).save(&path), "a stage failed"),
        (
            Task::value(Some(None::<u8>)).save(&path),
            "come back the same",
        ),
    ] {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(names_in(folder.path()), ["input"]);
}

#[cfg(unix)]
#[test]
fn replacing_a_file_keeps_links_to_it_its_mode_and_its_readers() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let (folder, path) = file_holding("old");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    let (link, reader) = (folder.path().join("link"), fs::File::open(&path).unwrap());
    symlink(&path, &link).unwrap();
    Task::value(1).save(&link).unwrap();
    assert_eq!(*Task::<i32>::load(&path).unwrap().get(), 1);
    assert_eq!(
        fs::metadata(&path).unwrap().permissions().mode() & 0o777,
        0o640
    );
    assert_eq!(std::io::read_to_string(reader).unwrap(), "old");
}

#[derive(CacheKey, Debug, Deserialize, PartialEq, Serialize)]
enum Shape {
    Point,
    Circle(f32),
    Line(i8, i64),
    Box { side: u128 },
}

#[derive(CacheKey, Debug, Deserialize, PartialEq, Serialize)]
struct Id(u16);

#[derive(CacheKey, Debug, Deserialize, PartialEq, Serialize)]
struct Sample {
    shapes: Vec<Shape>,
    groups: HashMap<String, HashSet<char>>,
    numbers: Vec<f64>,
    rest: (Option<Id>, Option<bool>, (), bool),
}

/// The file was written by the first release. It must load in every later one.
#[test]
fn the_first_format_still_loads() {
    let expected = Sample {
        shapes: vec![
            Shape::Point,
            Shape::Circle(0.5),
            Shape::Line(-1, 1),
            Shape::Box { side: 1 << 100 },
        ],
        groups: HashMap::from([("a".into(), ['x', 'é'].into()), ("b".into(), [].into())]),
        numbers: (0..40).map(f64::from).collect(),
        rest: (Some(Id(7)), None, (), true),
    };
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/pipelines/format-1.saved");
    let loaded = Task::<Sample>::load(path).unwrap();
    assert_eq!(*loaded.get(), expected);
    assert_eq!(
        loaded.fingerprint().to_string(),
        "be18106b5901329dfa64b470c37e3dd83fb92cd3204059840b571727eabf73ac"
    );
}

/// The file was written by release 0.1.1. It is compressed, and has arrays in blocks of their own.
#[test]
fn the_second_format_still_loads() {
    type Saved = (String, Vec<u32>, cachey::Mapped<f32>);
    let expected: Saved = (
        "héllo".into(),
        (0..70_000).map(|n| n % 7).collect(),
        vec![0.5; 20_000].into(),
    );
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/pipelines/format-2.saved");
    let loaded = Task::<Saved>::load(path).unwrap();
    let (text, numbers, mapped) = &*loaded.get();
    assert!((text, numbers, &mapped[..]) == (&expected.0, &expected.1, &expected.2[..]));
}

#[derive(cachey::CacheKey, cachey::CacheSize, Clone, serde::Deserialize, serde::Serialize)]
struct Indexed {
    rows: Vec<u8>,
    #[serde(skip)]
    index: Vec<u8>,
}

/// It has no key.
#[derive(cachey::CacheSize, serde::Deserialize, serde::Serialize)]
struct Wrapped(Indexed);

#[memoize(lazy)]
fn wrapped(value: Indexed) -> Result<Wrapped, String> {
    Ok(Wrapped(value))
}

#[test]
fn a_filled_field_that_serde_skips_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("saved");
    let with = |index: &[u8]| Indexed {
        rows: vec![1],
        index: index.to_vec(),
    };
    let from_stage = wrapped(with(&[0])).save(&path).unwrap_err().to_string();
    assert!(from_stage.contains("index"), "{from_stage}");
    let from_value = Task::value(with(&[0])).save(&path).unwrap_err().to_string();
    assert!(from_value.contains("serde leaves out"), "{from_value}");
    assert!(!path.exists());

    wrapped(with(&[])).save(&path).unwrap();
    Task::value(with(&[])).save(&path).unwrap();
}

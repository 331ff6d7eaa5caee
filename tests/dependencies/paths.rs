//! A plain path in the key of a `persist` function.

use std::cell::Cell;
use std::fs;
use std::path::{Path, PathBuf};

use cachey::{Cache, Disk, Serde, memoize};
use tempfile::TempDir;

use crate::lab::BUDGET;

/// Under a label the body's own reads do not count, as if another crate made them.
#[memoize(persist, version = "1", cache = cache, skip(cache, work), entry = using_entry)]
fn using(cache: &Cache, path: &Path, number: u8, work: &dyn Fn() -> String) -> String {
    work()
}

struct Setting {
    folder: TempDir,
    path: PathBuf,
    runs: Cell<u32>,
}

impl Setting {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self {
            path: folder.path().join("file"),
            folder,
            runs: Cell::new(0),
        }
    }

    fn restarted(&self) -> Cache {
        let disk = Disk::open(self.folder.path().join("cache"), BUDGET).unwrap();
        Cache::builder(BUDGET).disk(disk).build()
    }

    fn text(&self) -> String {
        fs::read_to_string(&self.path).unwrap_or_default()
    }

    fn write(&self, text: &str) {
        fs::write(&self.path, text).unwrap();
    }

    /// The result, and how often the body has run so far.
    fn call(&self, number: u8, work: impl Fn() -> String) -> (String, u32) {
        let counted = || {
            self.runs.set(self.runs.get() + 1);
            work()
        };
        let result = using(&self.restarted(), &self.path, number, &counted);
        (result, self.runs.get())
    }

    fn read(&self) -> (String, u32) {
        self.call(0, || self.text())
    }
}

#[test]
fn a_stored_result_that_does_not_list_the_file_in_its_key_is_a_miss() {
    let it = Setting::new();
    // A folder is not listed, as no path was by earlier releases.
    fs::create_dir(&it.path).unwrap();
    assert_eq!([it.read().1, it.read().1], [1, 1]);
    fs::remove_dir(&it.path).unwrap();
    it.write("text");
    assert_eq!([it.read(), it.read()], [2; 2].map(|n| ("text".into(), n)));
}

#[test]
fn a_file_that_is_edited_during_a_run_does_not_get_the_old_texts_result() {
    let it = Setting::new();
    it.write("old");
    let read_then_edit = || (it.text(), it.write("new")).0;
    assert_eq!(it.call(0, read_then_edit).0, "old");
    assert_eq!(it.read(), ("new".into(), 2));
}

#[test]
fn a_file_that_the_run_writes_out_of_sight_is_recorded_as_it_was_left() {
    for exists in [false, true] {
        let it = Setting::new();
        exists.then(|| it.write("earlier"));
        let report = |number: u8| {
            let (_, runs) = it.call(number, || (it.write(&number.to_string()), String::new()).1);
            assert_eq!(it.text(), number.to_string());
            runs
        };
        // It takes a second run to tell a change to an existing file from someone's edit.
        let runs = [1, 1, 1, 2, 1, 1].map(report);
        let expected = [1, 1 + u32::from(exists)];
        assert_eq!(runs[..2], expected);
        assert_eq!(runs[2..], [0, 1, 2, 2].map(|more| expected[1] + more));
    }
}

#[test]
fn a_result_that_was_set_rests_on_the_file_as_it_was_then() {
    let it = Setting::new();
    it.write("one");
    let entry = using_entry(&it.restarted(), &it.path, 0, &String::new);
    entry.set("given".into()).unwrap();
    assert_eq!(it.read(), ("given".into(), 0));
    it.write("two");
    assert_eq!(it.read(), ("two".into(), 1));
}

#[test]
fn a_path_counts_inside_a_hash_set_or_serde() {
    #[memoize(persist, version = "1", cache = cache, skip(cache, read))]
    fn holding<K: cachey::CacheKey>(cache: &Cache, _key: K, read: &dyn Fn() -> String) -> String {
        read()
    }
    let it = Setting::new();
    for text in ["one", "two"] {
        it.write(text);
        let (cache, read) = (it.restarted(), || it.text());
        let set = std::collections::HashSet::from([&it.path]);
        assert_eq!(holding(&cache, set, &read), text);
        assert_eq!(
            holding(&cache, Serde(vec![Some(it.path.clone())]), &read),
            text
        );
    }
}

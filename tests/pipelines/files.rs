//! A task binds its input files when it is built.

use std::path::{Path, PathBuf};
use std::{fs, io};

use cachey::{InputFile, Task, memoize};
use tempfile::{TempDir, tempdir};

use crate::lab::{Lab, ROOMY, disabled, lab, stage};

#[memoize(lazy, cache = lab.cache, skip(lab))]
pub fn number(lab: Lab, file: InputFile) -> u64 {
    lab.note(file.as_ref().file_name().unwrap().display());
    parse(file.as_ref())
}

fn parse(path: &Path) -> u64 {
    fs::read_to_string(path).map_or(0, |text| text.parse().unwrap())
}

pub fn file_holding(content: &str) -> (TempDir, PathBuf) {
    let folder = tempdir().unwrap();
    let path = folder.path().join("input");
    fs::write(&path, content).unwrap();
    (folder, path)
}

#[test]
fn changing_one_of_twenty_files_reruns_its_branch_and_the_merge() -> io::Result<()> {
    let (lab, folder) = (lab(ROOMY), tempdir()?);
    let paths: Vec<_> = (0..20).map(|n| folder.path().join(n.to_string())).collect();
    paths.iter().try_for_each(|path| fs::write(path, "10"))?;
    let total = || {
        let read = |path| number(lab.clone(), InputFile::new(path));
        let branches = paths
            .iter()
            .map(|path| stage(&lab, "clean", &[&read(path)]));
        let branches: Vec<_> = branches.collect();
        *stage(&lab, "merge", &branches.iter().collect::<Vec<_>>()).get()
    };
    assert_eq!((total(), lab.runs().len()), (221, 41));
    fs::write(&paths[13], "20")?;
    assert_eq!(total(), 231);
    assert_eq!(lab.runs(), ["13", "clean", "merge"]);
    Ok(())
}

#[test]
fn a_file_that_changed_since_the_task_was_built_stops_all_storing() {
    let lab = lab(ROOMY);
    for reading in [lab.clone(), disabled()] {
        let (_folder, path) = file_holding("1");
        let build = || {
            stage(
                &lab,
                "last",
                &[&number(reading.clone(), InputFile::new(&path))],
            )
        };
        let early = build();
        fs::write(&path, "5").unwrap();
        assert_eq!((*early.get(), lab.entries()), (6, 0));

        fs::write(&path, "1").unwrap();
        let late = build();
        assert_eq!((late.fingerprint(), *late.get()), (early.fingerprint(), 2));
        lab.cache.clear();
    }
}

#[test]
fn a_result_of_the_content_that_was_bound_still_hits() {
    let (lab, (_folder, path)) = (lab(ROOMY), file_holding("1"));
    let first = number(lab.clone(), InputFile::new(&path));
    assert_eq!(*first.get(), 1);
    fs::write(&path, "5").unwrap();
    assert_eq!(
        (*stage(&lab, "last", &[&first]).get(), lab.entries()),
        (2, 2)
    );
}

#[test]
fn a_file_that_was_missing_stops_all_storing() {
    let (lab, folder) = (lab(ROOMY), tempdir().unwrap());
    let path = folder.path().join("late");
    let last = stage(&lab, "last", &[&number(lab.clone(), InputFile::new(&path))]);
    fs::write(&path, "5").unwrap();
    assert_eq!((*last.get(), lab.entries()), (6, 0));
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn rewriting(lab: Lab, source: Task<Task<InputFile>>) -> u64 {
    let file = source.get().get();
    fs::write(&*file, "9").unwrap();
    parse((*file).as_ref())
}

#[test]
fn a_file_inside_a_source_is_checked_after_the_stage_that_opens_it() {
    let (lab, (_folder, path)) = (lab(ROOMY), file_holding("1"));
    let source = Task::value(Task::value(InputFile::new(path)));
    assert_eq!(
        (*rewriting(lab.clone(), source).get(), lab.entries()),
        (9, 0)
    );
}

#[memoize(cache = lab.cache, skip(lab))]
fn read(lab: &Lab, task: &Task<u64>) -> u64 {
    *task.get()
}

#[memoize(cache = lab.cache, skip(lab))]
fn open(lab: &Lab, source: &Task<InputFile>) -> u64 {
    parse((*source.get()).as_ref())
}

#[test]
fn an_ordinary_function_stores_nothing_once_its_task_s_file_has_changed() {
    let (lab, (_folder, path)) = (lab(ROOMY), file_holding("1"));
    let last = stage(&lab, "last", &[&number(lab.clone(), InputFile::new(&path))]);
    let source = Task::value(InputFile::new(&path));
    fs::write(&path, "5").unwrap();
    assert_eq!((read(&lab, &last), open(&lab, &source)), (6, 5));
    assert_eq!(lab.entries(), 0);
}

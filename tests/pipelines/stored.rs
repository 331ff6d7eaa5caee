//! Persisted stages, across caches and processes.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use std::{env, fs, io};

use cachey::{Cache, CacheSize, Disk, Task, memoize};
use serde::{Deserialize, Serialize};
use tempfile::tempdir;

use crate::costs::slow;
use crate::lab::{Lab, NOTHING, PATIENCE, ROOMY, lab_with, stage};

fn builder(folder: &Path, budget: u64) -> cachey::Builder {
    let disk = Disk::open(folder, ROOMY).unwrap();
    Cache::builder(budget).max_wait(PATIENCE).disk(disk)
}

pub fn open(folder: &Path, budget: u64) -> Lab {
    lab_with(builder(folder, budget).build())
}

#[memoize(lazy, persist, cache = lab.cache, skip(lab))]
fn kept(lab: Lab, name: &'static str, inputs: Vec<Task<u64>>) -> u64 {
    lab.note(name);
    inputs.iter().map(|input| *input.get()).sum::<u64>() + 1
}

const FOLDER: &str = "PIPELINE_TEST_FOLDER";

#[test]
#[ignore = "the other tests run it as a process"]
fn five_stages() {
    let Some(folder) = env::var_os(FOLDER) else {
        return;
    };
    let lab = open(folder.as_ref(), ROOMY);
    let names = ["1", "2", "3", "4", "5"].into_iter();
    let last = names.fold(Task::value(0), |input, name| {
        kept(lab.clone(), name, vec![input])
    });
    assert_eq!(*last.get(), 5);
    let (runs, stats) = (lab.runs().concat(), lab.cache.stats());
    println!("\nran={runs} hits={} read={}", stats.hits, stats.disk.hits);
}

fn start_five_stages(folder: &Path) -> impl FnOnce() -> String + use<> {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "stored::five_stages", "--ignored", "--nocapture"]);
    let child = command.env(FOLDER, folder).stdout(Stdio::piped()).spawn();
    move || {
        let output = child.unwrap().wait_with_output().unwrap();
        assert!(output.status.success());
        let printed = String::from_utf8(output.stdout).unwrap();
        let report = printed.lines().find_map(|line| line.strip_prefix("ran="));
        report.unwrap().to_owned()
    }
}

#[test]
fn a_second_process_reads_one_entry_and_runs_nothing() {
    let folder = tempdir().unwrap();
    assert_eq!(start_five_stages(folder.path())(), "12345 hits=0 read=0");
    assert_eq!(start_five_stages(folder.path())(), " hits=1 read=1");
}

#[test]
fn processes_that_start_together_run_each_stage_once() {
    let folder = tempdir().unwrap();
    let processes = [(); 4].map(|()| start_five_stages(folder.path()));
    let reports = processes.map(|finish| finish());
    let runs = reports.iter().flat_map(|report| report.split(' ').next());
    assert_eq!(runs.map(str::len).sum::<usize>(), 5, "{reports:?}");
}

fn diamond(lab: &Lab) -> Task<u64> {
    let first = stage(lab, "first", &[]);
    let sides = ["left", "right"].map(|side| kept(lab.clone(), side, vec![first.clone()]));
    stage(lab, "last", &sides.each_ref())
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let within = |path: PathBuf| {
        if path.is_dir() {
            files_under(&path)
        } else {
            vec![path]
        }
    };
    paths.flat_map(within).collect()
}

#[test]
fn stored_stages_stand_in_for_all_before_them() {
    let folder = tempdir().unwrap();
    assert_eq!(*diamond(&open(folder.path(), ROOMY)).get(), 5);
    let lab = open(folder.path(), 0);
    assert_eq!(diamond(&lab).to_dot().matches("\\ncached").count(), 2);
    assert_eq!(*diamond(&lab).get(), 5);
    assert_eq!(lab.runs(), ["last"]);
    assert_eq!(lab.cache.stats().disk.hits, 2);
}

#[test]
fn damaged_entries_are_recomputed_and_their_inputs_run_once() {
    let folder = tempdir().unwrap();
    assert_eq!(*diamond(&open(folder.path(), ROOMY)).get(), 5);
    for path in files_under(&folder.path().join("cachey-v1/results")) {
        let mut bytes = fs::read(&path).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(path, bytes).unwrap();
    }
    let lab = open(folder.path(), 0);
    assert_eq!(*diamond(&lab).get(), 5);
    assert_eq!(lab.runs(), ["first", "last", "left", "right"]);
    assert_eq!(lab.cache.stats().misses, 4);
    assert_eq!((*diamond(&lab).get(), lab.runs().len()), (5, 1));
}

#[test]
fn the_disk_counts_an_input_that_only_memory_kept() {
    let folder = tempdir().unwrap();
    let choosy = || {
        lab_with(
            builder(folder.path(), ROOMY)
                .min_cost(Duration::from_millis(40))
                .build(),
        )
    };
    let (first, second) = (choosy(), choosy());
    slow(first.clone()).get();
    for lab in [&first, &second] {
        assert_eq!(
            *kept(lab.clone(), "quick", vec![slow(lab.clone())]).get(),
            1
        );
    }
    assert_eq!(second.runs(), NOTHING);
}

static ALIVE: AtomicUsize = AtomicUsize::new(0);

/// Not `Clone`, and counted while it lives.
#[derive(CacheSize, Deserialize, Serialize)]
#[serde(from = "u8")]
struct Part(u8);

impl From<u8> for Part {
    fn from(id: u8) -> Self {
        ALIVE.fetch_add(1, SeqCst);
        Self(id)
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        ALIVE.fetch_sub(1, SeqCst);
    }
}

#[memoize(lazy, persist, cache = lab.cache, skip(lab))]
fn part(lab: Lab, id: u8, _whole: Task<u64>) -> io::Result<Part> {
    Ok(id.into())
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn alive_beside(lab: Lab, part: Task<io::Result<Part>>) -> u64 {
    let _part = part.try_get();
    ALIVE.load(SeqCst) as u64
}

#[test]
fn stored_inputs_are_read_when_their_turn_comes() {
    let folder = tempdir().unwrap();
    let lab = open(folder.path(), 0);
    let parts = (0..20).map(|id| part(lab.clone(), id, stage(&lab, "whole", &[])));
    let counts: Vec<_> = parts.map(|part| alive_beside(lab.clone(), part)).collect();
    let total = stage(&lab, "total", &counts.iter().collect::<Vec<_>>());
    total.get();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build();
    assert_eq!(*pool.unwrap().install(|| total.get()), 21);
    assert_eq!(lab.cache.stats().disk.hits, 20);
}

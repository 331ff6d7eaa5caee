//! Other processes: copies of this test program that each run [`work`].

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use cachey::{Cache, memoize};
use tempfile::TempDir;

use crate::machine::{Machine, patient};
use crate::server::{PATIENCE, eventually};

pub const KEYS: u32 = 100;

#[derive(Clone, Copy, Debug)]
pub enum Job {
    /// Asks for every key, each process in its own order.
    AskAll,
    /// The same, but its first body never ends.
    Hang,
    /// Asks for every key again and again until [`Workers::finish`].
    Repeat,
    /// Asks for every key through `GLOBAL`, with a disk folder of its own.
    UseGlobal,
    /// Makes calls, forks, and makes more on both sides.
    #[cfg(target_os = "linux")]
    Fork,
}

#[memoize(cache = cache, skip(cache, on_run), persist)]
fn square(cache: &Cache, key: u32, on_run: &dyn Fn()) -> u32 {
    on_run();
    key * key
}

#[test]
#[ignore = "other tests run it, as a process of its own"]
fn work() {
    let Ok(job) = env::var("WORKER_JOB") else {
        return;
    };
    if job == crate::peer::JOB {
        return crate::peer::answer_questions();
    }
    let is = |other: Job| job == format!("{other:?}");
    let dir = PathBuf::from(env::var_os("WORKER_DIR").unwrap());
    let machine;
    let cache = if is(Job::UseGlobal) {
        &cachey::GLOBAL
    } else {
        machine = Machine::with(patient(&env::var("CACHEY_REDIS").unwrap()));
        &*machine.cache
    };
    let mut keys: Vec<_> = (0..KEYS).collect();
    fastrand::Rng::with_seed(env::var("WORKER_SEED").unwrap().parse().unwrap()).shuffle(&mut keys);

    append(&dir.join("ready"), process::id());
    io::stdin().read_line(&mut String::new()).unwrap();
    #[cfg(target_os = "linux")]
    if is(Job::Fork) {
        let machine = Machine::on(&env::var("CACHEY_REDIS").unwrap());
        return crate::runtimes::call_on_both_sides_of_a_fork(&machine);
    }
    for _ in 0..10_000 {
        for &key in &keys {
            let on_run = || {
                append(&dir.join("runs"), key);
                thread::sleep(if is(Job::Hang) {
                    PATIENCE
                } else {
                    Duration::from_millis(10)
                });
            };
            assert_eq!(square(cache, key, &on_run), key * key);
        }
        if !is(Job::Repeat) || dir.join("stop").exists() {
            break;
        }
        thread::sleep(Duration::from_millis(50));
    }
}

fn append(path: &Path, number: u32) {
    let mut file = File::options()
        .create(true)
        .append(true)
        .open(path)
        .unwrap();
    file.write_all(format!("{number}\n").as_bytes()).unwrap();
}

pub struct Workers {
    dir: TempDir,
    env: Vec<(&'static str, OsString)>,
    processes: Vec<Child>,
    started: usize,
}

impl Workers {
    pub fn new(url: &str) -> Self {
        Self {
            dir: TempDir::new().unwrap(),
            env: vec![("CACHEY_REDIS", url.into())],
            processes: Vec::new(),
            started: 0,
        }
    }

    pub fn env(&mut self, name: &'static str, value: impl AsRef<OsStr>) -> &mut Self {
        self.env.push((name, value.as_ref().to_owned()));
        self
    }

    /// Starts processes, and lets them all go at once.
    pub fn start(&mut self, job: Job, count: usize) {
        let dir = self.dir.path();
        for _ in 0..count {
            self.started += 1;
            let log = File::options()
                .create(true)
                .append(true)
                .open(dir.join("log"));
            let process = Command::new(env::current_exe().unwrap())
                .args(["--exact", "worker::work", "--ignored", "--nocapture"])
                .env("WORKER_JOB", format!("{job:?}"))
                .env("WORKER_DIR", dir)
                .env("WORKER_SEED", (self.started % 3).to_string())
                .env("CACHEY_DIR", dir.join(format!("cache{}", self.started)))
                .envs(self.env.iter().cloned())
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(log.unwrap())
                .spawn();
            self.processes.push(process.unwrap());
        }
        eventually("the workers are ready", || {
            self.numbers("ready").len() == self.started
        });
        for process in &mut self.processes {
            process.stdin = None;
        }
    }

    /// The key of each body that has begun, sorted.
    pub fn runs(&self) -> Vec<u32> {
        self.numbers("runs")
    }

    pub fn kill_oldest(&mut self) {
        let mut process = self.processes.remove(0);
        process.kill().unwrap();
        process.wait().unwrap();
    }

    /// Checks that every process got every answer right, and gives their standard error.
    pub fn finish(&mut self) -> String {
        let dir = self.dir.path();
        File::create(dir.join("stop")).unwrap();
        let ends: Vec<_> = self
            .processes
            .drain(..)
            .map(|mut it| it.wait().unwrap())
            .collect();
        let log = fs::read_to_string(dir.join("log")).unwrap();
        assert!(ends.iter().all(|end| end.success()), "{log}");
        log
    }

    #[track_caller]
    pub fn assert_each_body_ran_once(&self) {
        assert_eq!(self.runs(), Vec::from_iter(0..KEYS));
    }

    fn numbers(&self, file: &str) -> Vec<u32> {
        let text = fs::read_to_string(self.dir.path().join(file)).unwrap_or_default();
        let mut numbers: Vec<_> = text.lines().map(|line| line.parse().unwrap()).collect();
        numbers.sort_unstable();
        numbers
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        for process in &mut self.processes {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}

//! Other processes: copies of this test program that use `GLOBAL`, as the variables set it up.

use std::process::{Command, Stdio};
use std::{env, thread};

use cachey::{GLOBAL, Task, memoize};
use tempfile::TempDir;

use crate::machine::{COST, plain};
use crate::server::{Place, set_variables};

/// Begins what a worker has to say, among the harness's own words.
const ANSWER: &str = "answer: ";

#[memoize(lazy, persist)]
fn load(count: u64) -> Vec<u64> {
    eprintln!("ran load");
    thread::sleep(COST);
    (1..=count).collect()
}

#[memoize(lazy, persist)]
fn scaled_sum(numbers: Task<Vec<u64>>, scale: u64) -> u64 {
    eprintln!("ran scaled_sum");
    thread::sleep(COST);
    numbers.get().iter().sum::<u64>() * scale
}

#[test]
#[ignore = "other tests run it, as a process of its own"]
fn work() {
    let Ok(job) = env::var("WORKER_JOB") else {
        return;
    };
    let (job, word) = job.split_once(' ').unwrap();
    let answer = match job {
        "plain" => plain(&GLOBAL, word),
        "pipeline" => scaled_sum(load(100), word.parse().unwrap())
            .get()
            .to_string(),
        #[cfg(target_os = "linux")]
        "large" => crate::large::measure(word.parse().unwrap()),
        #[cfg(target_os = "linux")]
        "fork" => call_on_both_sides_of_a_fork(),
        _ => panic!("no job is called {job}"),
    };
    println!("{ANSWER}{answer}");
}

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "the standard library has no `fork`")]
fn call_on_both_sides_of_a_fork() -> String {
    let is_stored = |key| {
        let before = GLOBAL.stats().bucket.stores;
        crate::machine::lookup(&GLOBAL, key, &String::new);
        GLOBAL.stats().bucket.stores == before + 1 && GLOBAL.stats().bucket.faults == 0
    };
    assert!(is_stored(1));
    // A thread that held a lock at the fork would hold it for ever in the child.
    thread::sleep(12 * COST);
    // SAFETY: the child runs only this crate's code, and ends without returning to the harness.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: it only sets a timer, which ends a child that hangs.
        unsafe { libc::alarm(60) };
        let has_worked = std::panic::catch_unwind(|| is_stored(2)).unwrap_or(false);
        // SAFETY: nothing is left to do.
        unsafe { libc::_exit((!has_worked).into()) };
    }
    let mut status = -1;
    // SAFETY: `status` outlives the call.
    unsafe { libc::waitpid(child, &raw mut status, 0) };
    format!("child {status}, parent {}", is_stored(3))
}

/// A machine with a folder of its own.
pub struct Worker {
    command: Command,
    _folder: TempDir,
}

impl Worker {
    pub fn new(place: &Place, endpoint: &str, key: &str) -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        let folder = TempDir::new().unwrap();
        set_variables(&mut command, endpoint, key);
        command
            .args(["--exact", "worker::work", "--ignored", "--nocapture"])
            .env("CACHEY_BUCKET", place.url())
            .env("CACHEY_DIR", folder.path())
            .stdin(Stdio::null());
        Self {
            command,
            _folder: folder,
        }
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn command(&mut self, job: &str) -> &mut Command {
        self.command.env("WORKER_JOB", job)
    }

    /// Gives its answer and its standard error.
    #[track_caller]
    pub fn run(&mut self, job: &str) -> (String, String) {
        let ended = self.command(job).output().unwrap();
        let [output, errors] =
            [ended.stdout, ended.stderr].map(|it| String::from_utf8(it).unwrap());
        assert!(ended.status.success(), "{output}{errors}");
        let answer = output.split_once(ANSWER).unwrap().1.lines().next();
        (answer.unwrap().to_owned(), errors)
    }
}

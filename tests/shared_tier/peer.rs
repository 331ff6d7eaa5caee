//! Another process with memory, a disk and Redis, which makes the calls that it is told to.

use std::io::{self, BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::{env, fs};

use cachey::{Cache, InputFile, memoize};

use crate::machine::patient;
use crate::server::eventually;

pub const JOB: &str = "Peer";

// In all of these `answer` is not part of the key, so a test can tell whose result it was given.

#[memoize(cache = cache, skip(cache, answer), persist, entry = role_entry)]
pub fn role(cache: &Cache, user: u32, answer: &str) -> String {
    cachey::tag(&("user", user));
    answer.to_owned()
}

#[memoize(cache = cache, skip(cache, answer), persist)]
fn page(cache: &Cache, user: u32, answer: &str) -> String {
    role(cache, user, answer)
}

#[memoize(cache = cache, skip(cache, answer))]
fn page_in_memory(cache: &Cache, user: u32, answer: &str) -> String {
    page(cache, user, answer)
}

#[memoize(cache = cache, skip(cache, answer), entry = session_entry)]
pub fn session(cache: &Cache, user: u32, answer: &str) -> String {
    cachey::tag(&("user", user));
    answer.to_owned()
}

#[memoize(cache = cache, skip(cache, answer), persist)]
fn pure(cache: &Cache, answer: &str) -> String {
    answer.to_owned()
}

#[memoize(cache = cache, skip(cache, answer), persist)]
pub fn report(cache: &Cache, path: &str, answer: &str) -> String {
    cachey::tag(&"reports");
    format!(
        "{answer}:{}",
        fs::read_to_string(InputFile::new(path)).unwrap()
    )
}

/// One function as two builds have it: the same name and arguments, and different code.
/// With no answer, it invalidates the entry.
pub fn price(cache: &Cache, is_new_build: bool, answer: Option<&str>) -> String {
    if is_new_build {
        #[memoize(cache = cache, skip(cache, answer), persist, entry = price_entry)]
        fn price(cache: &Cache, item: u32, answer: &str) -> String {
            answer.to_uppercase()
        }
        match answer {
            Some(answer) => price(cache, 1, answer),
            None => price_entry(cache, 1, "").invalidate().unwrap().to_string(),
        }
    } else {
        #[memoize(cache = cache, skip(cache, answer), persist, entry = price_entry)]
        fn price(cache: &Cache, item: u32, answer: &str) -> String {
            answer.to_lowercase()
        }
        price(cache, 1, answer.unwrap())
    }
}

/// `call` is a function's name and its argument, such as `role 1`.
pub fn ask(cache: &Cache, call: &str, answer: &str) -> String {
    let (function, argument) = call.split_once(' ').unwrap_or((call, ""));
    let user = || argument.parse().unwrap();
    match function {
        "role" => role(cache, user(), answer),
        "page" => page(cache, user(), answer),
        "page_in_memory" => page_in_memory(cache, user(), answer),
        "session" => session(cache, user(), answer),
        "pure" => pure(cache, answer),
        "report" => report(cache, argument, answer),
        "price" => price(cache, false, Some(answer)),
        _ => panic!("no function `{function}`"),
    }
}

/// The other process's side.
pub fn answer_questions() {
    let redis = patient(&env::var("CACHEY_REDIS").unwrap());
    let redis = redis.read_only(env::var_os("PEER_READS_ONLY").is_some());
    let builder = Cache::builder(1 << 20).redis(redis);
    #[cfg(feature = "disk")]
    let builder =
        builder.disk(cachey::Disk::open(env::var("CACHEY_DIR").unwrap(), 1 << 24).unwrap());
    let cache = builder.build();
    for line in io::stdin().lines() {
        let line = line.unwrap();
        let (answer, call) = line.split_once(' ').unwrap();
        println!("\n= {}", ask(&cache, call, answer));
    }
}

pub struct Peer {
    process: Child,
    replies: Lines<BufReader<ChildStdout>>,
}

impl Peer {
    pub fn start(url: &str, folder: &Path) -> Self {
        Self::spawn(url, folder, None)
    }

    pub fn start_read_only(url: &str, folder: &Path) -> Self {
        Self::spawn(url, folder, Some(("PEER_READS_ONLY", "1")))
    }

    fn spawn(url: &str, folder: &Path, variable: Option<(&str, &str)>) -> Self {
        let mut process = Command::new(env::current_exe().unwrap())
            .args(["--exact", "worker::work", "--ignored", "--nocapture"])
            .env("WORKER_JOB", JOB)
            .env("CACHEY_REDIS", url)
            .env("CACHEY_DIR", folder)
            .envs(variable)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let replies = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { process, replies }
    }

    /// Gives `answer` unless a result is cached.
    pub fn ask(&mut self, call: &str, answer: &str) -> String {
        let questions = self.process.stdin.as_mut().unwrap();
        questions
            .write_all(format!("{answer} {call}\n").as_bytes())
            .unwrap();
        let reply = |line: io::Result<String>| Some(line.unwrap().strip_prefix("= ")?.to_owned());
        self.replies.find_map(reply).expect("the peer is alive")
    }

    /// Waits until the call is computed again.
    #[track_caller]
    pub fn assert_drops(&mut self, call: &str, answer: &str) {
        let what = format!("`{call}` gives {answer}");
        eventually(&what, || self.ask(call, answer) == answer);
    }

    #[cfg(unix)]
    pub fn signal(&self, signal: rustix::process::Signal) {
        let id = rustix::process::Pid::from_child(&self.process);
        rustix::process::kill_process(id, signal).unwrap();
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

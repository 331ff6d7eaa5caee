//! A cache that stands for one machine of a team, and the functions that the tests call on it.

use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, JoinHandle};

use cachey::{Builder, Cache, Error, Event, Redis, TierStats, memoize};

use crate::server::PATIENCE;

pub const LOOKUP: &str = "shared_tier::machine::lookup";

/// The body is not part of the key, so a test can tell whose result it was given.
#[memoize(cache = cache, skip(cache, body), persist, entry = lookup_entry)]
pub fn lookup(cache: &Cache, key: u32, body: &dyn Fn() -> String) -> String {
    body()
}

/// Its name begins with the other's.
#[memoize(cache = cache, skip(cache, answer), persist)]
pub fn lookup_other(cache: &Cache, key: u32, answer: &str) -> String {
    format!("{answer} {key}")
}

/// With a timeout that load cannot trip.
pub fn patient(url: &str) -> Redis {
    Redis::open(url).unwrap().timeout(PATIENCE)
}

#[derive(Clone)]
pub struct Machine {
    pub cache: Arc<Cache>,
    faults: Arc<Mutex<Vec<String>>>,
}

impl Machine {
    pub fn on(url: &str) -> Self {
        Self::with(patient(url))
    }

    /// It has no memory, so every call goes to the server.
    pub fn with(redis: Redis) -> Self {
        Self::build(Cache::builder(0).redis(redis))
    }

    pub fn build(builder: Builder) -> Self {
        let faults = Arc::<Mutex<Vec<String>>>::default();
        let heard = Arc::clone(&faults);
        let builder = builder.max_wait(PATIENCE).on_event(move |event| {
            if let Event::TierFault { error, .. } = event {
                heard.lock().unwrap().push(error.to_string());
            }
        });
        Self {
            cache: Arc::new(builder.build()),
            faults,
        }
    }

    /// Gives `answer` unless a result is stored.
    pub fn ask(&self, key: u32, answer: &str) -> String {
        lookup(&self.cache, key, &|| answer.to_owned())
    }

    pub fn peek(&self, key: u32) -> Option<String> {
        lookup_entry(&self.cache, key, &String::new).peek()
    }

    pub fn invalidate(&self, key: u32) -> Result<bool, Error> {
        lookup_entry(&self.cache, key, &String::new).invalidate()
    }

    /// Returns once the body is running. It runs until [`Paused::finish`].
    pub fn pause_in(&self, key: u32, answer: &'static str) -> Paused {
        self.pause(key, answer, false)
    }

    pub fn pause_in_refresh(&self, key: u32, answer: &'static str) -> Paused {
        self.pause(key, answer, true)
    }

    fn pause(&self, key: u32, answer: &'static str, refresh: bool) -> Paused {
        let ((begin, begun), (resume, resumed)) = (mpsc::channel(), mpsc::channel());
        let cache = Arc::clone(&self.cache);
        let thread = thread::spawn(move || {
            let call = || {
                lookup(&cache, key, &|| {
                    begin.send(()).unwrap();
                    resumed.recv().unwrap();
                    answer.to_owned()
                })
            };
            if refresh {
                cachey::refresh(call)
            } else {
                call()
            }
        });
        begun
            .recv_timeout(PATIENCE / 2)
            .expect("the body should run");
        Paused { resume, thread }
    }

    pub fn ask_in_background(&self, key: u32, answer: &'static str) -> JoinHandle<String> {
        let machine = self.clone();
        thread::spawn(move || machine.ask(key, answer))
    }

    pub fn counts(&self) -> TierStats {
        self.cache.stats().redis
    }

    pub fn faults(&self) -> Vec<String> {
        self.faults.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn assert_fault(&self, words: &str) {
        let faults = self.faults();
        assert!(
            faults.iter().any(|fault| fault.contains(words)),
            "{faults:?}"
        );
        assert_eq!(self.counts().faults, faults.len() as u64);
    }

    #[track_caller]
    pub fn assert_no_fault(&self) {
        assert_eq!(self.faults(), [""; 0]);
    }
}

pub struct Paused {
    resume: mpsc::Sender<()>,
    thread: JoinHandle<String>,
}

impl Paused {
    pub fn finish(self) -> String {
        self.resume.send(()).unwrap();
        self.thread.join().unwrap()
    }
}

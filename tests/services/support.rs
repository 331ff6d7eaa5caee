use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Once};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

use cachey::{Builder, Cache};

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
/// Long enough never to pass on a loaded machine unless something hangs.
pub const AGES: Duration = Duration::from_secs(60);

/// Its waiters never take a run for stalled, so that counts of runs are exact.
pub fn patient() -> Builder {
    Cache::builder(1 << 20).max_wait(Duration::MAX)
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < AGES, "it never happened");
        thread::sleep(Duration::from_millis(1));
    }
}

/// The warnings of all tests so far that contain `words`. Those before the first call are lost.
pub fn warnings_with(words: &str) -> usize {
    struct Logger(Mutex<Vec<String>>);

    impl log::Log for Logger {
        fn enabled(&self, _: &log::Metadata<'_>) -> bool {
            true
        }

        fn log(&self, record: &log::Record<'_>) {
            self.0.lock().unwrap().push(record.args().to_string());
        }

        fn flush(&self) {}
    }

    static LOGGER: Logger = Logger(Mutex::new(Vec::new()));
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        log::set_logger(&LOGGER).unwrap();
        log::set_max_level(log::LevelFilter::Warn);
    });
    let lines = LOGGER.0.lock().unwrap();
    lines.iter().filter(|line| line.contains(words)).count()
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, SeqCst);
    }
}

/// A future that is polled only once it has been woken, so that a lost wake-up shows.
pub struct Call<'a, T> {
    future: Pin<Box<dyn Future<Output = T> + Send + 'a>>,
    woken: Arc<Woken>,
    pub result: Option<T>,
}

impl<'a, T> Call<'a, T> {
    /// Polls it for the first time.
    pub fn start(future: impl Future<Output = T> + Send + 'a) -> Self {
        let mut call = Self::new(Box::pin(future));
        call.step();
        call
    }

    fn new(future: Pin<Box<dyn Future<Output = T> + Send + 'a>>) -> Self {
        Self {
            future,
            woken: Arc::new(Woken(AtomicBool::new(true))),
            result: None,
        }
    }

    /// Whether it was polled.
    pub fn step(&mut self) -> bool {
        let is_due = self.result.is_none() && self.woken.0.swap(false, SeqCst);
        if is_due {
            let waker = Waker::from(Arc::clone(&self.woken));
            let mut task = Context::from_waker(&waker);
            if let Poll::Ready(result) = self.future.as_mut().poll(&mut task) {
                self.result = Some(result);
            }
        }
        is_due
    }

    /// The result, which must need nothing more to happen.
    #[track_caller]
    pub fn finish(mut self) -> T {
        while self.step() {}
        self.result.expect("the call is still waiting")
    }
}

/// The result of a future that must not wait.
#[track_caller]
pub fn at_once<T>(future: impl Future<Output = T> + Send) -> T {
    Call::start(future).finish()
}

/// Polls until none can go on, and gives the results of those that have ended.
pub fn settle<T: Clone>(calls: &mut [Call<'_, T>]) -> Vec<T> {
    while calls.iter_mut().any(Call::step) {}
    let results = calls.iter().filter_map(|call| call.result.clone());
    results.collect()
}

/// Holds what a cache spawns, and runs it when told to.
#[derive(Clone, Default)]
pub struct Executor(Arc<Mutex<Vec<Call<'static, ()>>>>);

impl Executor {
    pub fn cache(&self) -> Cache {
        let tasks = Arc::clone(&self.0);
        let spawn = move |run| tasks.lock().unwrap().push(Call::new(run));
        patient().spawner(spawn).build()
    }

    /// Gives the number of tasks that have not ended.
    pub fn run(&self) -> usize {
        let mut tasks = std::mem::take(&mut *self.0.lock().unwrap());
        settle(&mut tasks);
        tasks.retain(|task| task.result.is_none());
        let mut all = self.0.lock().unwrap();
        all.append(&mut tasks);
        all.len()
    }

    pub fn shut_down(&self) {
        let tasks = std::mem::take(&mut *self.0.lock().unwrap());
        drop(tasks);
    }
}

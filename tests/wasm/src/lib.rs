//! Memoized functions for `run.js` to call. Each gives the number of the run that made its result.

#![cfg(target_family = "wasm")]

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use cachey::{GLOBAL, InputFile, Task, memoize};
use wasm_bindgen::prelude::wasm_bindgen;

const TTL: Duration = Duration::from_millis(500);

#[wasm_bindgen]
extern "C" {
    /// `run.js` defines it.
    async fn pause(milliseconds: u32);
}

fn run() -> u32 {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    RUNS.fetch_add(1, Relaxed)
}

#[wasm_bindgen]
pub fn plain(key: &str) -> u32 {
    #[memoize]
    fn inner(key: &str) -> u32 {
        cachey::tag(key);
        run()
    }
    inner(key)
}

#[wasm_bindgen]
pub fn invalidate(tag: &str) {
    GLOBAL.invalidate_tag(tag).unwrap();
}

#[wasm_bindgen]
pub fn expiring() -> u32 {
    #[memoize(ttl = TTL)]
    fn inner() -> u32 {
        run()
    }
    inner()
}

#[wasm_bindgen]
pub fn revalidating() -> u32 {
    #[memoize(ttl = TTL, stale_while_revalidate = TTL * 1000, background)]
    fn inner() -> u32 {
        run()
    }
    inner()
}

#[wasm_bindgen]
pub fn persisted(key: u32) -> u32 {
    #[memoize(persist)]
    fn inner(_key: u32) -> u32 {
        run()
    }
    inner(key)
}

#[wasm_bindgen]
pub async fn slow() -> u32 {
    #[memoize(persist)]
    async fn inner() -> u32 {
        pause(20).await;
        run()
    }
    inner().await
}

#[wasm_bindgen]
pub fn staged() -> u32 {
    #[memoize(lazy, persist)]
    fn inner(_input: Task<u32>) -> u32 {
        run()
    }
    *inner(inner(Task::value(0))).get()
}

#[wasm_bindgen]
pub fn of_a_file() -> u32 {
    #[memoize]
    fn inner(_file: InputFile) -> u32 {
        let _other = InputFile::new("other");
        run()
    }
    inner(InputFile::new("input"))
}

#[wasm_bindgen]
pub fn refreshed() -> u32 {
    cachey::refresh(|| plain("a"))
}

static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

struct Logger;

impl log::Log for Logger {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        WARNINGS.lock().unwrap().push(record.args().to_string());
    }

    fn flush(&self) {}
}

#[wasm_bindgen(start)]
fn start() {
    log::set_logger(&Logger).unwrap();
    log::set_max_level(log::LevelFilter::Warn);
}

#[wasm_bindgen]
pub fn warnings() -> Vec<String> {
    WARNINGS.lock().unwrap().clone()
}

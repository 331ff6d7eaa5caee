//! What all the tests of this program have logged.

use std::sync::Mutex;

pub struct Warnings(Mutex<Vec<String>>);

impl Warnings {
    pub fn listen() -> &'static Self {
        static ALL: Warnings = Warnings(Mutex::new(Vec::new()));
        // Only the first test to come sets it.
        let _ = log::set_logger(&ALL);
        log::set_max_level(log::LevelFilter::Warn);
        &ALL
    }

    pub fn count(&self, words: &str) -> usize {
        let lines = self.0.lock().unwrap();
        lines.iter().filter(|line| line.contains(words)).count()
    }
}

impl log::Log for Warnings {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        self.0.lock().unwrap().push(record.args().to_string());
    }

    fn flush(&self) {}
}

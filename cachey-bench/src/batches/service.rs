//! The texts, and an embedding service that takes almost no time.

use std::cell::Cell;

pub const MODEL: &str = "small-384";
pub const MOST_ITEMS: usize = 64;
/// 1.5 KB for each vector.
const DIMENSIONS: usize = 384;
const TEXT_LEN: usize = 400;

/// Always the same `count` texts, except for `changed` of them.
pub fn texts(count: usize, changed: usize) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut texts: Vec<String> = (0..count)
        .map(|_| (0..TEXT_LEN).map(|_| rng.alphanumeric()).collect())
        .collect();
    (texts.iter_mut().rev().take(changed)).for_each(|text| text.replace_range(..1, "*"));
    rng.shuffle(&mut texts);
    texts
}

pub fn vector(text: &str) -> Vec<f32> {
    let seed = (text.bytes().take(8)).fold(0, |seed, byte| seed << 8 | u64::from(byte));
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..DIMENSIONS).map(|_| rng.f32()).collect()
}

#[derive(Default)]
pub struct Service {
    pub requests: Cell<usize>,
}

impl Service {
    pub fn embed(&self, texts: &[&str]) -> Vec<Vec<f32>> {
        assert!(texts.len() <= MOST_ITEMS);
        self.requests.set(self.requests.get() + 1);
        texts.iter().map(|text| vector(text)).collect()
    }
}

//! Stands in for an embedding service that is slow, and paid by the item.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, ensure};

pub const MOST_ITEMS: usize = 64;
const DIMENSIONS: usize = 384;
const LATENCY: Duration = Duration::from_millis(700);

#[derive(Default)]
pub struct Service {
    pub requests: AtomicUsize,
    pub items: AtomicUsize,
}

impl Service {
    /// One vector for each text. Those of texts with words in common point the same way.
    pub async fn embed(&self, model: &str, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        ensure!(
            texts.len() <= MOST_ITEMS,
            "a request takes {MOST_ITEMS} texts at most"
        );
        tokio::time::sleep(LATENCY).await;
        self.requests.fetch_add(1, Relaxed);
        self.items.fetch_add(texts.len(), Relaxed);
        Ok(texts.iter().map(|text| hash_words(model, text)).collect())
    }
}

fn hash_words(model: &str, text: &str) -> Vec<f32> {
    let mut vector = vec![0.0; DIMENSIONS];
    for word in text
        .split(|it: char| !it.is_alphanumeric())
        .filter(|it| !it.is_empty())
    {
        let [low, high, sign, ..] = *blake3::hash(format!("{model} {word}").as_bytes()).as_bytes();
        let weight = (word.chars().count() as f32).ln_1p();
        let at = usize::from(u16::from_le_bytes([low, high])) % DIMENSIONS;
        vector[at] += if sign % 2 == 0 { weight } else { -weight };
    }
    let length = vector.iter().map(|it| it * it).sum::<f32>().sqrt();
    vector
        .iter()
        .map(|it| it / length.max(f32::MIN_POSITIVE))
        .collect()
}

//! What is memoized: three lazy stages that prepare the passages, and a batch that embeds them.

use std::fs;
use std::sync::Arc;

use anyhow::{Context, Result};
use cachey::{Cache, Closure, InputFile, Task, memoize};
use indicatif::ProgressBar;

use crate::service::{MOST_ITEMS, Service};
use crate::text::{self, Passage};

type Passages = Task<Result<Vec<Passage>>>;

#[memoize(lazy, persist, cache = cache, skip(cache))]
pub fn read(cache: Arc<Cache>, files: Vec<InputFile>) -> Result<Vec<Passage>> {
    let mut passages = Vec::new();
    for file in &files {
        let read = || text::passages(&file.path().to_string_lossy(), &fs::read(file)?);
        passages.extend(read().with_context(|| format!("cannot read {:?}", file.path()))?);
    }
    Ok(passages)
}

/// The closure's code and captures are in the key, so changing either runs this stage again.
#[memoize(lazy, persist, cache = cache, skip(cache))]
pub fn map<F>(cache: Arc<Cache>, passages: Passages, change: Closure<F>) -> Result<Vec<Passage>>
where
    F: Fn(&str) -> String + Clone + Send + Sync + 'static,
{
    let changed = |passage: &Passage| Passage {
        text: change(&passage.text),
        ..passage.clone()
    };
    Ok(passages.try_get()?.iter().map(changed).collect())
}

#[memoize(lazy, persist, cache = cache, skip(cache))]
pub fn filter<F>(cache: Arc<Cache>, passages: Passages, keep: Closure<F>) -> Result<Vec<Passage>>
where
    F: Fn(&Passage) -> bool + Clone + Send + Sync + 'static,
{
    Ok(passages
        .try_get()?
        .iter()
        .filter(|it| keep(it))
        .cloned()
        .collect())
}

/// Each text is an entry, and each request is stored as it ends. The label keeps those through any
/// edit of the code, since they cost money.
#[memoize(
    persist,
    version = "cachey-examples/embed-1",
    cache = cache,
    skip(cache, service, bar),
    batch(texts, max = MOST_ITEMS, concurrency = 2, progress = |done, total| show(bar, done, total))
)]
pub async fn embed(
    cache: &Cache,
    service: &Service,
    bar: &ProgressBar,
    model: &str,
    texts: &[&str],
) -> Result<Vec<Vec<f32>>> {
    service.embed(model, texts).await
}

fn show(bar: &ProgressBar, done: usize, total: usize) {
    bar.set_length(total as u64);
    bar.set_position(done as u64);
}

//! A batch returns what the plain function would, whatever happens between and during its runs.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;

use cachey::{Cache, memoize};
use fastrand::Rng;
use futures_lite::future::{block_on, yield_now};
use tempfile::TempDir;

use crate::support::on_disk;

const IDS: u32 = 16;

/// A table whose rows change, behind a connection that fails.
struct World {
    max: usize,
    state: Mutex<State>,
}

struct State {
    rng: Rng,
    rows: BTreeMap<u32, u64>,
    /// The ids whose last successful read nothing can have invalidated.
    known: BTreeSet<u32>,
    has_failed: bool,
}

impl World {
    fn plain(&self, ids: &[u32]) -> BTreeMap<u32, u64> {
        let rows = &self.state.lock().unwrap().rows;
        ids.iter()
            .filter_map(|id| Some((*id, *rows.get(id)?)))
            .collect()
    }

    fn read(&self, ids: &[u32]) -> Result<BTreeMap<u32, u64>, ()> {
        ids.iter().for_each(cachey::tag);
        let mut state = self.state.lock().unwrap();
        assert!((1..=self.max).contains(&ids.len()));
        assert_eq!(BTreeSet::from_iter(ids).len(), ids.len());
        assert!(
            ids.iter().all(|id| !state.known.contains(id)),
            "{ids:?} ran again"
        );
        let luck = state.rng.u8(..16);
        state.has_failed |= luck < 2;
        state.known.extend(ids.iter().filter(|_| luck >= 2));
        drop(state);
        match luck {
            0 => Err(()),
            1 => resume_unwind(Box::new(())),
            _ => Ok(self.plain(ids)),
        }
    }
}

#[memoize(cache = cache, skip(cache, world), persist, entry = row_entry, batch(ids, max = world.max))]
fn rows(cache: &Cache, world: &World, ids: &[u32]) -> Result<BTreeMap<u32, u64>, ()> {
    world.read(ids)
}

#[memoize(cache = cache, skip(cache, world), persist, entry = cell_entry, batch(ids, max = world.max, concurrency = 3))]
async fn cells(cache: &Cache, world: &World, ids: Vec<u32>) -> Result<Vec<Option<u64>>, ()> {
    yield_now().await;
    let rows = world.read(&ids)?;
    Ok(ids.iter().map(|id| rows.get(id).copied()).collect())
}

fn check(seed: u64) {
    let (mut rng, folder, is_async) =
        (Rng::with_seed(seed), TempDir::new().unwrap(), seed % 2 == 1);
    let state = Mutex::new(State {
        rng: rng.fork(),
        rows: (0..IDS).step_by(2).map(|id| (id, 0)).collect(),
        known: BTreeSet::new(),
        has_failed: false,
    });
    let (mut world, mut cache) = (World { max: 1, state }, on_disk(&folder));
    for step in 1..60 {
        world.max = rng.usize(1..8);
        let (id, action) = (rng.u32(..IDS), rng.u8(..12));
        let state = world.state.get_mut().unwrap();
        if action < 3 {
            state.rows.remove(&id);
            state.rows.extend(rng.bool().then_some((id, step)));
            state.known.retain(|&other| action == 0 && other != id);
        }
        match action {
            0 if is_async => _ = cell_entry(&cache, &world, id).invalidate().unwrap(),
            0 => _ = row_entry(&cache, &world, id).invalidate().unwrap(),
            1 => cache.invalidate_tag(&id).unwrap(),
            2 => {
                let name = if is_async { "cells" } else { "rows" };
                drop(cache.invalidate_function(&format!("batches::property::{name}")));
            }
            3 => cache = on_disk(&folder),
            _ => {
                let ids: Vec<_> = (0..rng.usize(..20)).map(|_| rng.u32(..IDS)).collect();
                let plain = world.plain(&ids);
                let by_place: Vec<_> = ids.iter().map(|id| plain.get(id).copied()).collect();
                let is_plain = catch_unwind(AssertUnwindSafe(|| match is_async {
                    true => block_on(cells(&cache, &world, ids.clone())).map(|it| it == by_place),
                    false => rows(&cache, &world, &ids).map(|it| it == plain),
                }));
                let has_failed = std::mem::take(&mut world.state.lock().unwrap().has_failed);
                let is_plain = is_plain.ok().and_then(Result::ok);
                assert_eq!(
                    is_plain,
                    (!has_failed).then_some(true),
                    "seed {seed}, step {step}"
                );
            }
        }
    }
}

#[test]
fn batched_results_equal_plain_ones_and_no_stored_item_runs_again() {
    (0..24).for_each(check);
}

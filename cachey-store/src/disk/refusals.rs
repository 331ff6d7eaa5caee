//! Results that were too large, or left as soon as they were stored, so that later runs do not
//! pay to find that out again. Forgetting one costs only that time, so failures are ignored.

use std::{
    path::PathBuf,
    time::{Duration, SystemTime},
};

use super::{
    BLOCK,
    budget::Budget,
    folder::{self, Folder},
    table::{REFUSALS, Table},
};
use crate::{
    Header,
    envelope::{self, Fields},
};

/// Three numbers, then the reason.
const VALUE_LEN: usize = 24 + 104;
const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
/// A run that takes twice as long as the refused one, and this much more, tries again.
const NOISE: Duration = Duration::from_millis(10);

/// With `blocks`, the refusal holds only while that many are not free.
pub(super) fn remember(
    folder: &Folder,
    budget: Budget,
    header: &Header,
    reason: &str,
    blocks: Option<u64>,
) {
    // The next result may be another once this one would have expired.
    let until = SystemTime::now() + LIFETIME;
    let until = header
        .fresh_until
        .or(header.expires)
        .map_or(until, |it| it.min(until));
    let cost = header.cost.as_nanos().try_into().unwrap_or(u64::MAX);
    let numbers =
        [envelope::timestamp(until), cost, blocks.unwrap_or(u64::MAX)].map(u64::to_le_bytes);
    let mut value = [0; VALUE_LEN];
    let bytes = numbers.as_flattened().iter().chain(reason.as_bytes());
    value
        .iter_mut()
        .zip(bytes)
        .for_each(|(to, from)| *to = *from);
    let len = (budget.bytes / 1024).clamp(BLOCK, 1 << 20);
    let _ = Table::open_to_write(folder, &path(folder), len)
        .and_then(|mut table| table.put(&key(folder, budget, header), &value));
}

/// The reason for which this result was refused, if that still holds.
pub(super) fn recall(folder: &Folder, budget: Budget, header: &Header) -> Option<String> {
    let mut table = Table::<VALUE_LEN>::open(&path(folder)).ok()?;
    let value = table.get(&key(folder, budget, header)).ok()??;
    let mut fields = Fields(&value);
    let [until, cost, blocks] = [(); 3].map(|()| fields.number().unwrap_or(0));
    let left = envelope::time(until).duration_since(SystemTime::now());
    let holds = left.is_ok_and(|left| left <= LIFETIME)
        && header.cost <= 2 * Duration::from_nanos(cost) + NOISE
        && budget.books(folder).used().saturating_add(blocks) > budget.room();
    let reason = String::from_utf8_lossy(fields.0);
    holds.then(|| reason.trim_end_matches('\0').to_owned())
}

/// After an invalidation, any result may be another.
pub(super) fn forget_all(folder: &Folder) {
    let _ = folder::remove(&path(folder));
}

fn key(folder: &Folder, budget: Budget, header: &Header) -> Vec<u8> {
    let mut key = [
        &folder.namespace().mix(header.key)[..],
        &budget.bytes.to_le_bytes(),
    ]
    .concat();
    let files = header.dependencies.files.iter();
    key.extend(files.filter_map(|file| file.content).flatten());
    let variables = header.dependencies.variables.iter();
    key.extend(variables.filter_map(|it| it.digest).flatten());
    key
}

fn path(folder: &Folder) -> PathBuf {
    folder.root().join(REFUSALS)
}

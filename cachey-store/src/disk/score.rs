//! What an entry is worth keeping: cost × uses / size, halved as it ages.
//!
//! Age is counted mostly in turnovers, one for each budget's worth of entries evicted since the
//! last use. So a busy folder forgets quickly, and one left alone over a holiday forgets little.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
    time::{Duration, SystemTime},
};

use super::{entry::Summary, folder::Folder};
use crate::envelope::{self, Fields};

/// The calendar halves a score as well, this often.
const HALF_LIFE: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// Evictions are recorded in steps of at least this many turnovers.
const STEP: f64 = 0.25;
/// Whatever was last used before all of these steps counts for nothing.
const STEPS: usize = 255;

/// Reading an entry takes this long, and a nanosecond for each byte.
const READ_TIME: Duration = Duration::from_micros(20);

/// The base-2 logarithm of the score of an entry that was just stored.
pub(super) fn of_newcomer(cost: Duration, blocks: u64) -> f64 {
    // Results that save no time are ranked by their uses alone.
    (cost.max(READ_TIME).as_secs_f64() / blocks.max(1) as f64).log2()
}

/// What evicting an entry adds to the turnover: its bytes if it saved the time of a hundred reads,
/// and none if it saved no time. So no flood of cheap results ages the costly ones.
pub(super) fn displaced_bytes(cost: Duration, bytes: u64) -> f64 {
    let read = READ_TIME + Duration::from_nanos(bytes);
    let saving = cost.saturating_sub(read).div_duration_f64(read);
    bytes as f64 * (saving / 100.0).min(1.0)
}

/// When the folder turned over.
pub(super) struct Ageing {
    /// Oldest first: a time, and the turnovers from then until now.
    steps: Vec<(SystemTime, f64)>,
    now: SystemTime,
}

impl Ageing {
    /// A record that is lost or damaged costs only the quality of the ranking.
    pub(super) fn load(folder: &Folder) -> Self {
        let bytes = fs::read(path(folder)).unwrap_or_default();
        let mut fields = Fields(&bytes);
        let now = SystemTime::now();
        let mut steps: Vec<_> =
            std::iter::from_fn(|| fields.number().ok().zip(fields.number().ok()))
                .take(STEPS)
                .map(|(at, turnovers)| (envelope::time(at), f64::from_bits(turnovers)))
                .filter(|&(at, turnovers)| at <= now && turnovers.is_normal() && turnovers > 0.0)
                .collect();
        steps.sort_by_key(|&(at, _)| at);
        Self { steps, now }
    }

    /// The base-2 logarithm of the score, which no age can make underflow.
    pub(super) fn score(&self, entry: &Summary, blocks: u64) -> f64 {
        let Summary { uses, header } = entry;
        let step = self.steps.partition_point(|&(at, _)| at < uses.last);
        if step == 0 && self.steps.len() == STEPS {
            return f64::MIN;
        }
        let turnovers = self.steps.get(step).map_or(0.0, |&(_, since)| since);
        let idle = self.now.duration_since(uses.last).unwrap_or_default();
        let age = turnovers + idle.div_duration_f64(HALF_LIFE);
        of_newcomer(header.cost, blocks) + (uses.hits as f64 + 1.0).log2() - age
    }

    /// Records that `turnovers` of the budget were just evicted.
    pub(super) fn advance(mut self, folder: &Folder, turnovers: f64) -> io::Result<()> {
        let unfinished = self.steps.pop_if(|(_, since)| *since < STEP);
        for (_, since) in &mut self.steps {
            *since += turnovers;
        }
        let carried = unfinished.map_or(0.0, |(_, since)| since);
        self.steps.push((self.now, carried + turnovers));

        let recent = &self.steps[self.steps.len().saturating_sub(STEPS)..];
        let mut bytes: Vec<u8> = recent
            .iter()
            .flat_map(|&(at, since)| [envelope::timestamp(at), since.to_bits()])
            .flat_map(u64::to_le_bytes)
            .collect();
        // Always the same length, so it is overwritten in place.
        bytes.resize(STEPS * 16, 0);
        let mut file = folder.options().create(true).open(path(folder))?;
        file.write_all(&bytes)
    }
}

fn path(folder: &Folder) -> PathBuf {
    folder.root().join("ageing")
}

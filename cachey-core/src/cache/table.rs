//! Statistics as a table for a person.

use std::fmt;
use std::time::Duration;

use super::reports::TierStats;
use super::stats::Stats;
use super::units;
use crate::terms::Tier;

const HEADER: [&str; 8] = [
    "function",
    "hits",
    "misses",
    "evicted",
    "rejected",
    "entries",
    "size",
    "time saved",
];

fn row(name: &str, counts: [u64; 5], bytes: u64, saved: Duration) -> Vec<String> {
    let saved = if saved.is_zero() {
        "-".to_owned()
    } else {
        format!("{saved:.1?}")
    };
    let mut cells = vec![name.to_owned()];
    cells.extend(counts.map(|count| count.to_string()));
    cells.extend([units::format(bytes), saved]);
    cells
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = vec![HEADER.map(str::to_owned).to_vec()];
        rows.extend(self.functions.iter().map(|one| {
            let counts = [
                one.hits,
                one.misses,
                one.evictions,
                one.rejections,
                one.entries,
            ];
            row(&one.name, counts, one.bytes, one.time_saved)
        }));
        let counts = [
            self.hits,
            self.misses,
            self.evictions,
            self.rejections,
            self.entries,
        ];
        rows.push(row("total", counts, self.bytes, self.time_saved));

        let widths: [usize; HEADER.len()] = std::array::from_fn(|column| {
            rows.iter()
                .map(|row| row[column].chars().count())
                .max()
                .unwrap_or(0)
        });
        for row in &rows {
            write!(f, "{:<1$}", row[0], widths[0])?;
            for (cell, width) in row.iter().zip(widths).skip(1) {
                write!(f, "  {cell:>width$}")?;
            }
            writeln!(f)?;
        }
        write!(f, "memory budget: {}", units::format(self.budget))?;
        let rare = [
            (self.errors, "errors"),
            (self.expirations, "expired"),
            (self.waits, "waits"),
            (self.stale_hits, "stale hits"),
        ];
        for (count, name) in rare.into_iter().filter(|(count, _)| *count > 0) {
            write!(f, ", {count} {name}")?;
        }
        for (tier, counts) in [
            (Tier::Disk, self.disk),
            (Tier::Redis, self.redis),
            (Tier::Bucket, self.bucket),
        ] {
            if counts != TierStats::default() {
                let TierStats {
                    hits,
                    stores,
                    rejections,
                    evictions,
                    faults,
                } = counts;
                write!(
                    f,
                    "\n{tier}: {hits} hits, {stores} stored, {evictions} evicted, \
                     {rejections} rejected, {faults} faults"
                )?;
            }
        }
        Ok(())
    }
}

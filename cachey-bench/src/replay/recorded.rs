//! Results of an earlier simulation, kept beside a folder's traces.

use std::path::Path;

use anyhow::{Context, Result};

use super::policy::{Policy, Totals};
use super::trace::Trace;

pub const FILE_NAME: &str = "simulated.csv";

/// Each policy's total cost of misses for one trace and budget, in nanoseconds.
#[derive(serde::Deserialize)]
pub struct Row {
    trace: String,
    budget_bytes: u64,
    compulsory_ns: f64,
    lru: f64,
    moka: f64,
    quick_cache: f64,
    half_life_1000: f64,
    gdsf: f64,
    learned: f64,
}

/// The rows recorded beside the trace at `path`; none if there is no such file.
pub fn beside(path: &Path) -> Result<Vec<Row>> {
    let path = path.with_file_name(FILE_NAME);
    if !path.exists() {
        return Ok(Vec::new());
    }
    csv::Reader::from_path(&path)
        .and_then(|mut reader| reader.deserialize().collect())
        .with_context(|| format!("cannot read the simulated results in {path:?}"))
}

/// What `rows` hold for this case. A trace that was edited since matches none.
pub fn totals(rows: &[Row], trace: &Trace, budget: u64) -> Totals {
    let matches = |row: &&Row| {
        (&row.trace, row.budget_bytes, row.compulsory_ns)
            == (&trace.name, budget, trace.compulsory_ns)
    };
    rows.iter().find(matches).map_or_else(Totals::new, |row| {
        Totals::from([
            (Policy::Ours, row.learned),
            (Policy::Lru, row.lru),
            (Policy::QuickCache, row.quick_cache),
            (Policy::Moka, row.moka),
            (Policy::Gdsf, row.gdsf),
            (Policy::ExactHalfLife, row.half_life_1000),
        ])
    })
}

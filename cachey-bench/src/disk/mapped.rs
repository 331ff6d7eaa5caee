//! Repeated hits on results that come back mapped, beside joblib and Hugging Face Datasets.

use std::hint::black_box;
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray, cast::AsArray};
use cachey::{ArrowIpc, Cache, Mapped, memoize};
use tempfile::TempDir;

use super::contenders::{ROOMY, open_ours};
use crate::measure::{Contender, interleave, nanos_per};
use crate::process::status_bytes;
use crate::table::{Comparisons, Table, figure};

const SMALL: usize = 10_000_000;
const LARGE: usize = 1_000_000_000;
const HITS: usize = 200;

const TEXT: &str = "twenty-four bytes a row.";
/// A number, a text and its offset.
const ROW_LEN: usize = 8 + TEXT.len() + 4;

#[memoize(cache = cache, skip(cache), persist)]
fn array(cache: &Cache, bytes: usize) -> Mapped<f32> {
    vec![0.5; bytes / 4].into()
}

#[memoize(cache = cache, skip(cache), persist, codec = ArrowIpc)]
fn batch(cache: &Cache, bytes: usize) -> RecordBatch {
    let rows = bytes / ROW_LEN;
    let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(0..rows as i64));
    let texts = Arc::new(StringArray::from_iter_values((0..rows).map(|_| TEXT)));
    RecordBatch::try_from_iter([("number", numbers), ("text", texts)]).expect("equal lengths")
}

/// Calls a function, checks the last item of its result, and gives the anonymous memory in use
/// while that is held, if asked.
type Hit = fn(&Cache, usize, bool) -> u64;

fn heap(is_wanted: bool) -> u64 {
    if is_wanted {
        status_bytes("RssAnon:").expect("it needs Linux")
    } else {
        0
    }
}

const KINDS: [(&str, Hit); 2] = [
    ("`Mapped`", |cache, bytes, measures| {
        let array = array(cache, bytes);
        assert_eq!(array.last(), Some(&0.5));
        heap(measures)
    }),
    ("Arrow", |cache, bytes, measures| {
        let batch = batch(cache, bytes);
        assert_eq!(
            batch
                .column(1)
                .as_string::<i32>()
                .value(batch.num_rows() - 1),
            TEXT
        );
        heap(measures)
    }),
];

pub fn run(rounds: NonZeroUsize, python: &Path) -> Result<()> {
    let dir = TempDir::new()?;
    let cache = &open_ours(dir.path(), ROOMY)?;
    let mut first_hits = Table::new([
        "1 GB",
        "First hit, which verifies, in ms",
        "Heap added by a later hit, in MB",
    ]);
    let mut contenders = Vec::new();
    for (kind, hit) in KINDS {
        for bytes in [SMALL, SMALL, LARGE] {
            hit(cache, bytes, false);
        }
        let first = nanos_per(1, || hit(cache, LARGE, false));
        let before = heap(true);
        let added = hit(cache, LARGE, true).saturating_sub(before);
        first_hits.row([
            kind.to_owned(),
            figure(first / 1e6),
            figure(added as f64 / 1e6),
        ]);
        for (bytes, name) in [(LARGE, "cachey"), (SMALL, "cachey, 10 MB")] {
            let hits = move || (0..HITS).for_each(|_| _ = black_box(hit(cache, bytes, false)));
            contenders.push(Contender::new(name, move || Ok(nanos_per(HITS, hits))));
        }
    }
    for peer in ["joblib", "datasets"] {
        let folder = dir.path().join(peer);
        let (_, version) = in_python(python, peer, &folder)?;
        let round = move || Ok(in_python(python, peer, &folder)?.0);
        contenders.push(Contender::new(format!("{peer} {version}"), round));
    }
    let series = interleave(rounds, contenders)?;
    ensure!(
        cache.stats().misses == 4,
        "cachey counted {:?}",
        cache.stats()
    );

    let (ours, peers) = series.split_at(2 * KINDS.len());
    let mut table = Comparisons::new();
    for ((kind, _), sizes) in KINDS.iter().zip(ours.chunks(2)) {
        let work = format!("Repeated hit, 1 GB as {kind}");
        table.row(&work, &sizes[0], &sizes[1], Some(3.0));
        peers
            .iter()
            .for_each(|peer| table.row(&work, &sizes[0], peer, Some(1.0)));
    }
    println!("{table}\n{first_hits}");
    Ok(())
}

/// The nanoseconds for a hit, and the peer's version. The first call also stores the value.
fn in_python(python: &Path, peer: &str, folder: &Path) -> Result<(f64, String)> {
    let output = Command::new(python)
        .arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/src/disk/mapped_peers.py"
        ))
        .args([peer.as_ref(), folder])
        .args([LARGE.to_string(), HITS.to_string()])
        .output()
        .with_context(|| format!("running {}", python.display()))?;
    let printed = String::from_utf8(output.stdout)?;
    let (nanos, version) = printed.trim().split_once(' ').with_context(|| {
        let error = String::from_utf8_lossy(&output.stderr);
        format!("the script failed. Has `pip install joblib numpy datasets` been run?\n{error}")
    })?;
    Ok((nanos.parse()?, version.to_owned()))
}

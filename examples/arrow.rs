//! Reads a CSV file into Arrow, and runs a persisted pipeline over it.
//!
//! `cargo run --example arrow --features arrow [-- FILE.csv GROUP VALUE]`
//!
//! Run it twice, and only the last stage is read. Name other columns, and the file is not parsed
//! again: its table is mapped from the cache.
//!
//! Names and groups are compared exactly as they are written. With no arguments, the file is a small
//! table of made-up orders.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use arrow_array::{RecordBatch, cast::AsArray, types::Float64Type};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_csv::{ReaderBuilder, reader::Format};
use arrow_schema::{DataType, Field, Schema};
use cachey::{ArrowIpc, GLOBAL, InputFile, Task, memoize};

type Table = Vec<RecordBatch>;

const EXPECTED: &str =
    "expected UTF-8 with commas between the fields, and their names in the first row";

/// Every column is read as text, so that no type is guessed.
#[memoize(lazy, persist, codec = ArrowIpc)]
fn read(file: InputFile) -> Result<Table> {
    let format = Format::default().with_header(true);
    let (header, _) = format
        .infer_schema(File::open(&file)?, Some(0))
        .context(EXPECTED)?;
    let names = header.fields().iter().map(|field| field.name());
    let fields: Vec<_> = names
        .map(|name| Field::new(name, DataType::Utf8, true))
        .collect();
    let reader = ReaderBuilder::new(Arc::new(Schema::new(fields))).with_format(format);
    Ok(reader
        .build(File::open(&file)?)?
        .collect::<Result<_, _>>()
        .context(EXPECTED)?)
}

/// The two columns, the second as numbers.
#[memoize(lazy, persist, codec = ArrowIpc)]
fn select(table: Task<Result<Table>>, group: String, value: String) -> Result<Table> {
    let strict = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    let select = |batch: &RecordBatch| {
        let column = |name| batch.schema_ref().index_of(name).map(|at| batch.column(at));
        let numbers = cast_with_options(column(&value)?, &DataType::Float64, &strict)
            .with_context(|| format!("{value:?} must hold plain numbers, such as 1234.5"))?;
        let columns = [("group", column(&group)?.clone()), ("value", numbers)];
        Ok(RecordBatch::try_from_iter(columns)?)
    };
    table
        .try_get()
        .map_err(|error| anyhow::anyhow!("{error:#}"))?
        .iter()
        .map(select)
        .collect()
}

/// For each group, how many values it has and their sum.
#[memoize(lazy, persist)]
fn totals(pairs: Task<Result<Table>>) -> Result<BTreeMap<String, (u64, f64)>> {
    let mut totals = BTreeMap::<String, (u64, f64)>::new();
    for batch in pairs
        .try_get()
        .map_err(|error| anyhow::anyhow!("{error:#}"))?
        .iter()
    {
        let groups = batch.column(0).as_string::<i32>();
        for (group, value) in groups
            .iter()
            .zip(batch.column(1).as_primitive::<Float64Type>())
        {
            if let Some(value) = value {
                let (count, sum) = totals.entry(group.unwrap_or("").to_owned()).or_default();
                (*count, *sum) = (*count + 1, *sum + value);
            }
        }
    }
    Ok(totals)
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/orders.csv");
    let (path, group, value) = match &arguments[..] {
        [] => (sample, "region", "amount"),
        [path, group, value] => (&**path, &**group, &**value),
        _ => bail!("give a CSV file, the column to group by and the column to average"),
    };

    let pipeline = totals(select(
        read(InputFile::new(path)),
        group.into(),
        value.into(),
    ));
    let totals = pipeline
        .try_get()
        .map_err(|error| anyhow::anyhow!("cannot use {path:?}: {error:#}"))?;
    println!("{:>12} {:>8}  group", "mean", "rows");
    for (group, (count, sum)) in totals.iter() {
        println!("{:>12.2} {count:>8}  {group:?}", sum / *count as f64);
    }
    let stats = GLOBAL.stats();
    eprintln!(
        "stages run: {}, read from disk: {}",
        stats.misses, stats.disk.hits
    );
    Ok(())
}

//! Stores Polars tables through a `Codec`. Run it twice.
//!
//! `cargo run --manifest-path examples/polars/Cargo.toml -- examples/orders.csv amount`

use std::error::Error;
use std::io::{self, Cursor};

use cachey::{Codec, GLOBAL, InputFile, Mapped, memoize};
use polars_core::prelude::*;
use polars_io::prelude::*;

/// Polars's own IPC format.
struct Ipc;

impl Codec<DataFrame> for Ipc {
    fn write(table: &DataFrame, out: &mut dyn io::Write) -> io::Result<()> {
        // A clone shares its columns.
        let written = IpcWriter::new(out).finish(&mut table.clone());
        written.map_err(io::Error::other)
    }

    fn read(bytes: Mapped<u8>) -> io::Result<DataFrame> {
        let table = IpcReader::new(Cursor::new(bytes)).finish();
        table.map_err(io::Error::other)
    }
}

#[memoize(persist, codec = Ipc, size = DataFrame::estimated_size)]
fn read(file: &InputFile) -> PolarsResult<DataFrame> {
    CsvReadOptions::default()
        .with_infer_schema_length(None)
        .try_into_reader_with_file_path(Some(file.path().into()))?
        .finish()
}

/// The three rows with the highest values in a column.
#[memoize(persist, codec = Ipc, size = DataFrame::estimated_size)]
fn highest(file: &InputFile, column: &str) -> PolarsResult<DataFrame> {
    let order = SortMultipleOptions::default()
        .with_order_descending(true)
        .with_nulls_last(true)
        .with_maintain_order(true);
    Ok(read(file)?.sort([column], order)?.head(Some(3)))
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [path, column] = &arguments[..] else {
        return Err("give a CSV file and the name of a column".into());
    };
    let mut table = highest(&InputFile::new(path), column)?;
    CsvWriter::new(io::stdout()).finish(&mut table)?;
    let stats = GLOBAL.stats();
    eprintln!(
        "functions run: {}, read from disk: {}",
        stats.misses, stats.disk.hits
    );
    Ok(())
}

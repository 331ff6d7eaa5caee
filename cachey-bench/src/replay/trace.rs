//! A sequence of requests, and the file format that holds one.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use csv::{ByteRecord, ReaderBuilder, Trim};
use flate2::read::MultiGzDecoder;

/// The most that a trace's results may add up to. It leaves room to scale them in a `u64`.
pub const MAX_BYTES: u64 = 1 << 50;

const COLUMNS: [&str; 3] = ["key", "bytes", "cost_ns"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Request {
    /// Keys are numbered from zero, in the order of their first request.
    pub key: usize,
    /// At least one.
    pub bytes: u64,
    pub cost_ns: u64,
}

#[derive(Debug)]
pub struct Trace {
    pub name: String,
    pub requests: Vec<Request>,
    pub keys: usize,
    /// The size of every key's result together, each at its largest.
    pub unique_bytes: u64,
    /// The cost of computing each key once, at its cheapest: no policy pays less.
    pub compulsory_ns: f64,
}

impl Trace {
    /// Takes each request's key, bytes and cost.
    pub fn new<K: std::hash::Hash + Eq>(
        name: &str,
        rows: impl IntoIterator<Item = Result<(K, u64, u64)>>,
    ) -> Result<Self> {
        let mut known = HashMap::new();
        let mut requests = Vec::new();
        for row in rows {
            let (key, bytes, cost_ns) = row?;
            let first = Request {
                key: known.len(),
                bytes: bytes.max(1),
                cost_ns,
            };
            let extremes = known.entry(key).or_insert(first);
            extremes.bytes = extremes.bytes.max(bytes);
            extremes.cost_ns = extremes.cost_ns.min(cost_ns);
            requests.push(Request {
                key: extremes.key,
                ..first
            });
        }
        ensure!(!requests.is_empty(), "it holds no requests");
        let unique_bytes = known
            .values()
            .map(|key| key.bytes)
            .fold(0, u64::saturating_add);
        ensure!(
            unique_bytes <= MAX_BYTES,
            "its results add up to more than the limit of 1 PiB"
        );
        let compulsory_ns = known
            .values()
            .map(|key| u128::from(key.cost_ns))
            .sum::<u128>() as f64;
        ensure!(
            compulsory_ns > 0.0,
            "every key has a `cost_ns` of 0, so there is no time to save"
        );
        Ok(Self {
            name: name.to_owned(),
            requests,
            keys: known.len(),
            unique_bytes,
            compulsory_ns,
        })
    }

    /// Reads a CSV file, which is compressed if its name ends in `.gz`.
    pub fn load(path: &Path) -> Result<Self> {
        let read = || {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let file = File::open(path)?;
            let (name, text): (_, Box<dyn Read>) = match without_suffix(&name, ".gz") {
                Some(name) => (name, Box::new(MultiGzDecoder::new(file))),
                None => (&*name, Box::new(file)),
            };
            Self::parse(without_suffix(name, ".csv").unwrap_or(name), text)
        };
        read().with_context(|| format!("cannot read the trace {path:?}"))
    }

    fn parse(name: &str, text: impl Read) -> Result<Self> {
        let mut reader = ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .trim(Trim::All)
            .from_reader(text);
        // Spreadsheets save an empty row as a row of commas.
        let mut records = reader.byte_records().filter(|record| {
            !record
                .as_ref()
                .is_ok_and(|record| record.as_slice().is_empty())
        });
        let header = records.next().context("it is empty")??;
        let columns = find_columns(&header)?;
        let rows = records.enumerate().map(|(index, record)| {
            let record = record?;
            parse_row(&record, header.len(), columns)
                .with_context(|| format!("request {} is {:?}", index + 1, excerpt(&record)))
        });
        let trace = Self::new(name, rows)?;
        ensure!(
            !trace.ends_with_totals(),
            "its last row is the total of the others: remove it"
        );
        Ok(trace)
    }

    /// A spreadsheet's row of totals would otherwise pass for one very large request.
    fn ends_with_totals(&self) -> bool {
        let [others @ .., last] = &self.requests[..] else {
            return false;
        };
        let is_total = |field: fn(&Request) -> u64| {
            others.iter().map(field).fold(0, u64::saturating_add) == field(last)
        };
        others.len() > 1 && is_total(|row| row.bytes) && is_total(|row| row.cost_ns)
    }

    /// What a policy that paid `total_ns` might have avoided. A hundredth of the compulsory cost
    /// is left in, which keeps ratios finite.
    pub fn avoidable(&self, total_ns: f64) -> f64 {
        total_ns - 0.99 * self.compulsory_ns
    }
}

/// Removes an extension, whatever its case.
fn without_suffix<'a>(name: &'a str, suffix: &str) -> Option<&'a str> {
    let (stem, end) = name.split_at_checked(name.len().checked_sub(suffix.len())?)?;
    end.eq_ignore_ascii_case(suffix).then_some(stem)
}

fn find_columns(header: &ByteRecord) -> Result<[usize; 3]> {
    let mut columns = [0; 3];
    for (column, name) in columns.iter_mut().zip(COLUMNS) {
        let mut places =
            (0..header.len()).filter(|&place| header[place].eq_ignore_ascii_case(name.as_bytes()));
        *column = match (places.next(), places.next()) {
            (Some(place), None) => place,
            (Some(_), Some(_)) => bail!("the header has two `{name}` columns"),
            (None, _) => bail!(
                "the header {:?} has no `{name}` column: \
                 start the file with the line `key,bytes,cost_ns`, with commas, in UTF-8",
                excerpt(header)
            ),
        };
    }
    Ok(columns)
}

fn parse_row(row: &ByteRecord, width: usize, columns: [usize; 3]) -> Result<(Vec<u8>, u64, u64)> {
    ensure!(
        row.len() == width,
        "it has {} fields, and the header has {width}",
        row.len()
    );
    let number = |which: usize| {
        let text = String::from_utf8_lossy(&row[columns[which]]);
        // Data frame libraries write a column of whole floats as `1500.0`.
        let parsed = text.strip_suffix(".0").unwrap_or(&text).parse().ok();
        parsed.with_context(|| {
            format!(
                "`{}` must be a whole number below 2^64, in digits alone",
                COLUMNS[which]
            )
        })
    };
    let key = &row[columns[0]];
    ensure!(!key.is_empty(), "`key` is empty");
    Ok((key.to_vec(), number(1)?, number(2)?))
}

/// The start of a row, for a message.
fn excerpt(row: &ByteRecord) -> String {
    let text = row.iter().collect::<Vec<_>>().join(&b',');
    String::from_utf8_lossy(&text).chars().take(80).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Trace> {
        Trace::parse("test", text.as_bytes())
    }

    #[test]
    fn keys_are_text_and_each_counts_once_in_the_totals() {
        let trace = parse("key,bytes,cost_ns\n01,10,500\n1,0,70\n01,30,400\n").unwrap();
        let requests: Vec<_> = trace
            .requests
            .iter()
            .map(|r| (r.key, r.bytes, r.cost_ns))
            .collect();
        assert_eq!(requests, [(0, 10, 500), (1, 1, 70), (0, 30, 400)]);
        assert_eq!(
            (trace.keys, trace.unique_bytes, trace.compulsory_ns),
            (2, 31, 470.0)
        );
        assert!((trace.avoidable(970.0) - 504.7).abs() < 1e-9);
    }

    #[test]
    fn a_spreadsheets_export_reads_as_the_plain_file() {
        let plain = parse("key,bytes,cost_ns\na,10,500\nb,20,70\n").unwrap();
        let saved =
            "\u{feff}Cost_ns, note ,KEY,bytes\r\n500,\"x,y\",a, 10\r\n,,,\r\n\r\n70.0,,b,20";
        assert_eq!(parse(saved).unwrap().requests, plain.requests);
    }

    #[test]
    fn a_compressed_file_is_read_and_named_without_its_extensions() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("März.CSV.GZ");
        let plain = &b"key,bytes,cost_ns\na,10,500\n"[..];
        let mut packed = flate2::read::GzEncoder::new(plain, flate2::Compression::fast());
        std::io::copy(&mut packed, &mut File::create(&path).unwrap()).unwrap();
        let trace = Trace::load(&path).unwrap();
        assert_eq!((&*trace.name, trace.unique_bytes), ("März", 10));
    }

    #[test]
    fn bad_input_is_refused_with_its_cause() {
        let row = |row| format!("key,bytes,cost_ns\n{row}");
        for (text, cause) in [
            (String::new(), "it is empty"),
            (
                "key;bytes;cost_ns".into(),
                "\"key;bytes;cost_ns\" has no `key` column",
            ),
            ("key,bytes,bytes,cost_ns".into(), "two `bytes` columns"),
            (row(""), "no requests"),
            (
                row("a,1,1\nb,1.5,1"),
                "request 2 is \"b,1.5,1\": `bytes` must be a whole number",
            ),
            (row("a,1,-1"), "`cost_ns` must be a whole number"),
            (row("a,1,000,5"), "it has 4 fields, and the header has 3"),
            (row("a,1,5\nb,2,6\nTotal,3,11"), "last row is the total"),
            (row(",1,1"), "`key` is empty"),
            (row("a,1,0"), "no time to save"),
            (
                row("a,18446744073709551615,1\nb,2,1"),
                "more than the limit of 1 PiB",
            ),
            (row("\x1b[2J,x,1"), "\\u{1b}[2J"),
        ] {
            let message = format!("{:#}", parse(&text).unwrap_err());
            assert!(message.contains(cause), "{text:?} gave {message:?}");
        }
    }
}

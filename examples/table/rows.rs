//! Splits a file into its header and its rows.

use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};
use csv::{ReaderBuilder, StringRecord};

use super::numbers::{Notation, is_missing, parse};
use super::printable;

/// How many rows decide the separator.
const SAMPLE: usize = 100;

pub struct Rows {
    pub separator: u8,
    pub header: Row,
    pub body: Vec<Row>,
    pub notes: Vec<String>,
}

pub struct Row {
    pub line: usize,
    cells: StringRecord,
}

impl Row {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or_default().trim()
    }

    pub fn width(&self) -> usize {
        self.cells.len()
    }

    /// The width without empty cells at the end.
    fn filled_width(&self) -> usize {
        (0..self.width())
            .rfind(|&column| !self.cell(column).is_empty())
            .map_or(0, |last| last + 1)
    }
}

pub fn split(bytes: &[u8]) -> anyhow::Result<Rows> {
    let text = decode(bytes)?;
    // Reversed, so that a tie goes to the comma.
    let layouts = b",;\t|".map(|separator| (separator, usual_width(&text, separator)));
    let (separator, layout) = layouts
        .into_iter()
        .rev()
        .max_by_key(|(_, layout)| *layout)
        .unwrap_or_default();
    let mut body = read(&text, separator).collect::<csv::Result<Vec<Row>>>()?;
    if let Some(last) = body.last() {
        let runs_to_the_end = last
            .cells
            .iter()
            .next_back()
            .is_some_and(|cell| cell.ends_with('\n'));
        let is_open = runs_to_the_end && !text.trim_end().ends_with('"');
        ensure!(!is_open, "a quote on line {} is never closed", last.line);
    }

    let is_title = |row: &&Row| layout.is_some() && row.filled_width() == 1;
    let titles = body
        .iter()
        .take_while(is_title)
        .count()
        .min(body.len().saturating_sub(1));
    let mut notes: Vec<String> = body
        .drain(..titles)
        .map(|row| skipped(&row, "a title"))
        .collect();
    ensure!(!body.is_empty(), "the file is empty");
    let header = body.remove(0);
    if let [first, rest @ ..] = &body[..]
        && is_units(first, rest)
    {
        notes.push(skipped(&body.remove(0), "a row of units"));
    }
    if let Some(totals) = body.pop_if(|row| is_totals(row)) {
        notes.push(skipped(&totals, "a row of totals"));
    }
    ensure!(
        !body.is_empty(),
        "there are no rows below the column names on line {}",
        header.line
    );
    check_widths(&header, &body)?;
    Ok(Rows {
        separator,
        header,
        body,
        notes,
    })
}

fn decode(bytes: &[u8]) -> anyhow::Result<String> {
    ensure!(
        !bytes.starts_with(b"PK\x03\x04"),
        "it is a workbook or a zip archive; save the sheet as CSV"
    );
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        let line = text
            .lines()
            .position(|line| line.contains(char::REPLACEMENT_CHARACTER));
        let line = line.context("the text cannot be decoded")? + 1;
        bail!(
            "line {line} is not {} text; save the file as CSV in UTF-8",
            encoding.name()
        );
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// The rows that are not blank.
fn read(text: &str, separator: u8) -> impl Iterator<Item = csv::Result<Row>> {
    let reader = ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let rows = reader.into_records().map(|cells| {
        let cells = cells?;
        // A record's position is that of any empty lines before it.
        let line = cells.position().map_or(0, |start| {
            let rest = text.bytes().skip(start.byte() as usize);
            start.line() as usize + rest.take_while(|&byte| byte == b'\n').count()
        });
        Ok(Row { line, cells })
    });
    rows.filter(|row| !matches!(row, Ok(row) if row.filled_width() == 0))
}

/// How many of the first rows have the commonest width, and that width, if it is more than one.
fn usual_width(text: &str, separator: u8) -> Option<(usize, usize)> {
    let mut counts = BTreeMap::new();
    for row in read(text, separator).take(SAMPLE).flatten() {
        *counts.entry(row.width()).or_insert(0) += 1;
    }
    counts
        .into_iter()
        .map(|(width, rows)| (rows, width))
        .max()
        .filter(|&(_, width)| width > 1)
}

fn is_totals(row: &Row) -> bool {
    let label = row.cell(0).trim_end_matches(':').to_lowercase();
    matches!(label.as_str(), "total" | "totals" | "grand total" | "sum")
}

/// A row with no number, that has something else above a column of numbers. It could be a record
/// with a stray value, so it must have no label either, or else words above several such columns.
fn is_units(row: &Row, below: &[Row]) -> bool {
    let is_number = |cell: &str| {
        [Notation::Point, Notation::Comma]
            .iter()
            .any(|it| parse(cell, *it).is_some())
    };
    let holds_numbers = |&column: &usize| {
        let cells = below.iter().take(SAMPLE).map(|row| row.cell(column));
        let cells: Vec<_> = cells.filter(|cell| !is_missing(cell)).collect();
        cells.iter().filter(|cell| is_number(cell)).count() * 2 > cells.len()
    };
    let filled = (0..row.width()).filter(|&column| !row.cell(column).is_empty());
    let (units, labels): (Vec<_>, Vec<_>) = filled.partition(holds_numbers);
    let cells = |columns: Vec<usize>| columns.into_iter().map(|it| row.cell(it)).collect();
    let (units, labels): (Vec<_>, Vec<_>) = (cells(units), cells(labels));

    // A dash is how a column with no unit is marked.
    let is_unit = |cell: &&str| *cell == "-" || !(is_missing(cell) || is_number(cell));
    let is_no_label = |cell: &&str| *cell == "-" || cell.starts_with(['(', '[']);
    let words = units.iter().filter(|cell| **cell != "-").count();
    !units.is_empty() && units.iter().all(is_unit) && (labels.iter().all(is_no_label) || words > 1)
}

fn skipped(row: &Row, what: &str) -> String {
    let mut cells = (0..row.width()).map(|column| row.cell(column));
    format!(
        "Line {} (`{}`) is left out as {what}.",
        row.line,
        printable(cells.find(|cell| !cell.is_empty()).unwrap_or_default())
    )
}

fn check_widths(header: &Row, body: &[Row]) -> anyhow::Result<()> {
    let misfit =
        |row: &&Row| row.width() < header.filled_width() || row.filled_width() > header.width();
    let Some(row) = body.iter().find(misfit) else {
        return Ok(());
    };
    bail!(
        "line {} has {} fields, but line {} names {} columns; remove any line that is not part of \
         the table, and put a value that holds the separator in quotes, with no space before them",
        row.line,
        row.width(),
        header.line,
        header.width(),
    )
}

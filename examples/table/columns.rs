//! Turns rows of text into columns of numbers or labels.

use std::collections::HashMap;

use anyhow::{bail, ensure};
use unicode_normalization::UnicodeNormalization;

use super::numbers::{Notation, is_missing, parse};
use super::rows::{Row, Rows};
use super::{Column, Values, printable};

/// One column's cells.
#[derive(Clone, Copy)]
struct Cells<'a> {
    body: &'a [Row],
    column: usize,
}

/// What a column can be read as.
enum Reading {
    Text,
    /// With the notation, if only one fits.
    Numbers(Vec<f64>, Option<Notation>),
    /// `1,234` is a number in both notations, but not the same one.
    Either {
        point: Vec<f64>,
        comma: Vec<f64>,
        row: usize,
    },
}

pub fn gather(rows: &mut Rows) -> anyhow::Result<Vec<Column>> {
    let Rows {
        separator,
        header,
        body,
        notes,
    } = rows;
    let named = named_columns(header, body)?;
    let readings: Vec<_> = named.iter().map(|(_, cells)| cells.reading()).collect();
    let notation = file_notation(&readings, *separator);

    let columns = named
        .into_iter()
        .zip(readings)
        .map(|((name, cells), reading)| {
            let values = match (reading, notation) {
                (Reading::Numbers(numbers, _), _)
                | (Reading::Either { point: numbers, .. }, Some(Notation::Point))
                | (Reading::Either { comma: numbers, .. }, Some(Notation::Comma)) => {
                    Values::Numbers(numbers)
                }
                (Reading::Either { point, comma, row }, None) => bail!(
                    "`{}` on line {}, in column `{}`, could be {} or {}; save the file with commas \
                 between fields, decimal points and no thousands separators",
                    printable(body[row].cell(cells.column)),
                    body[row].line,
                    printable(&name),
                    point[row],
                    comma[row],
                ),
                (Reading::Text, _) => {
                    notes.extend(cells.why_not_numbers(&name, notation.unwrap_or(Notation::Point)));
                    let (labels, codes) = cells.labels();
                    notes.extend(lookalikes(&name, &labels));
                    Values::Text { labels, codes }
                }
            };
            Ok(Column { name, values })
        });
    columns.collect()
}

fn named_columns<'a>(header: &Row, body: &'a [Row]) -> anyhow::Result<Vec<(String, Cells<'a>)>> {
    let line = header.line;
    let all_numbers =
        (0..header.width()).all(|column| parse(header.cell(column), Notation::Point).is_some());
    ensure!(
        !all_numbers,
        "line {line} holds only numbers; add a first line that names the columns"
    );

    let mut named = Vec::new();
    for column in 0..header.width() {
        let cells = Cells { body, column };
        match header.cell(column) {
            "" if cells.iter().all(str::is_empty) => {}
            // Data frames write their index this way.
            "" if column == 0 => named.push((String::from("(row)"), cells)),
            "" => bail!(
                "line {line} has no name for column {}; name every column in one line, and remove \
                 any lines above it",
                column + 1,
            ),
            name => named.push((name.nfc().collect(), cells)),
        }
    }
    Ok(named)
}

/// The notation of the columns that leave no doubt, or else the one that goes with the separator.
fn file_notation(readings: &[Reading], separator: u8) -> Option<Notation> {
    let shows = |notation| {
        readings
            .iter()
            .any(|reading| matches!(reading, Reading::Numbers(_, Some(only)) if *only == notation))
    };
    match (shows(Notation::Point), shows(Notation::Comma)) {
        (true, false) => Some(Notation::Point),
        (false, true) => Some(Notation::Comma),
        (false, false) if separator == b',' => Some(Notation::Point),
        _ => None,
    }
}

impl<'a> Cells<'a> {
    fn iter(self) -> impl Iterator<Item = &'a str> {
        self.body.iter().map(move |row| row.cell(self.column))
    }

    fn numbers(self, notation: Notation) -> Option<Vec<f64>> {
        let value = |cell| parse(cell, notation).or_else(|| is_missing(cell).then_some(f64::NAN));
        let mut numbers: Vec<f64> = self.iter().map(value).collect::<Option<_>>()?;
        numbers.shrink_to_fit();
        numbers
            .iter()
            .any(|number| !number.is_nan())
            .then_some(numbers)
    }

    fn reading(self) -> Reading {
        match (self.numbers(Notation::Point), self.numbers(Notation::Comma)) {
            (None, None) => Reading::Text,
            (Some(point), None) => Reading::Numbers(point, Some(Notation::Point)),
            (None, Some(comma)) => Reading::Numbers(comma, Some(Notation::Comma)),
            (Some(point), Some(comma)) => {
                match point
                    .iter()
                    .zip(&comma)
                    .position(|(a, b)| a.to_bits() != b.to_bits())
                {
                    Some(row) => Reading::Either { point, comma, row },
                    None => Reading::Numbers(point, None),
                }
            }
        }
    }

    /// Names the first cell that spoils a column of mostly numbers.
    fn why_not_numbers(self, name: &str, notation: Notation) -> Option<String> {
        let present = || {
            self.body
                .iter()
                .filter(|row| !is_missing(row.cell(self.column)))
        };
        let spoilers = || present().filter(|row| parse(row.cell(self.column), notation).is_none());
        let row = spoilers()
            .next()
            .filter(|_| spoilers().count() * 2 <= present().count())?;
        Some(format!(
            "Column `{}` is read as text, because `{}` on line {} is not a number.",
            printable(name),
            printable(row.cell(self.column)),
            row.line,
        ))
    }

    fn labels(self) -> (Vec<String>, Vec<usize>) {
        let mut labels = Vec::new();
        // An accent can be a character of its own, so two spellings may be one label.
        let (mut by_spelling, mut by_label) = (HashMap::new(), HashMap::new());
        let codes = self.iter().map(|cell| {
            *by_spelling.entry(cell).or_insert_with(|| {
                *by_label
                    .entry(cell.nfc().collect())
                    .or_insert_with_key(|label: &String| {
                        labels.push(label.clone());
                        labels.len() - 1
                    })
            })
        });
        let codes = codes.collect();
        (labels, codes)
    }
}

/// Names the first two labels that may be one, typed twice. Only the user can say.
fn lookalikes(name: &str, labels: &[String]) -> Option<String> {
    let mut by_look = HashMap::new();
    labels.iter().find_map(|label| {
        let look = label
            .nfkc()
            .collect::<String>()
            .to_lowercase()
            .replace('\u{2019}', "'");
        let look = look
            .replace(['\u{2013}', '\u{2014}'], "-")
            .trim_end_matches('.')
            .to_owned();
        let earlier = by_look.insert(look, label)?;
        let [name, earlier, label] = [name, earlier, label].map(printable);
        Some(format!(
            "In column `{name}`, `{earlier}` and `{label}` look alike but count apart."
        ))
    })
}

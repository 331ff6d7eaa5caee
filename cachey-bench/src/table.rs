//! Markdown tables, padded so that they also read well in a terminal.

use std::fmt::{self, Display, Formatter};

use crate::measure::{Ratio, Series};

/// A table of any figures.
pub struct Table {
    /// The header, then the body.
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(header: impl IntoIterator<Item: Display>) -> Self {
        let mut table = Self { rows: Vec::new() };
        table.row(header);
        table
    }

    /// Adds a row with one cell for each column.
    pub fn row(&mut self, cells: impl IntoIterator<Item: Display>) {
        self.rows.push(
            cells
                .into_iter()
                .map(|cell| escape(&cell.to_string()))
                .collect(),
        );
        assert_eq!(
            self.rows[0].len(),
            self.rows[self.rows.len() - 1].len(),
            "cells in a row"
        );
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let widths: Vec<usize> = (0..self.rows[0].len())
            .map(|column| {
                self.rows
                    .iter()
                    .map(|row| row[column].chars().count())
                    .fold(3, Ord::max)
            })
            .collect();
        let rule = widths.iter().map(|&width| "-".repeat(width)).collect();
        for row in [&self.rows[0], &rule].into_iter().chain(&self.rows[1..]) {
            for (cell, width) in row.iter().zip(&widths) {
                write!(f, "| {cell:width$} ")?;
            }
            writeln!(f, "|")?;
        }
        Ok(())
    }
}

/// Keeps a cell's text, which may be a file's name, from ending the cell or driving the terminal.
fn escape(text: &str) -> String {
    text.replace(char::is_control, " ").replace('|', "\\|")
}

/// A table of our time beside a peer's. The spread holds the middle half of the rounds' ratios.
pub struct Comparisons(Table);

impl Comparisons {
    pub fn new() -> Self {
        Self(Table::new([
            "Work",
            "cachey",
            "Peer",
            "Peer's time",
            "Ratio",
            "Spread",
            "Target",
        ]))
    }

    /// Adds a row. `target` is the highest ratio aimed for, if there is one.
    pub fn row(&mut self, work: &str, ours: &Series, peer: &Series, target: Option<f64>) {
        let ratio = Ratio::of(&ours.ratios_to(peer));
        self.0.row([
            work.to_owned(),
            time(ours.median()),
            peer.name.clone(),
            time(peer.median()),
            figure(ratio.median),
            spread(ratio),
            target.map_or_else(String::new, |target| verdict(ratio.median, target)),
        ]);
    }

    /// Adds a row for each peer. `series` starts with ours; `targets` go by the peer's name.
    pub fn rows(&mut self, work: &str, series: &[Series], targets: &[(&str, f64)]) {
        for peer in &series[1..] {
            let target = targets.iter().find(|(name, _)| *name == peer.name);
            self.row(work, &series[0], peer, target.map(|&(_, target)| target));
        }
    }
}

impl Display for Comparisons {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Whether `value` is within the upper limit `target`.
pub fn verdict(value: f64, target: f64) -> String {
    format!(
        "≤ {target}: {}",
        if value <= target { "met" } else { "**missed**" }
    )
}

pub fn spread(ratio: Ratio) -> String {
    format!("{}–{}", figure(ratio.low), figure(ratio.high))
}

/// A time in the unit that suits it.
pub fn time(nanos: f64) -> String {
    let (scale, unit) = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")]
        .into_iter()
        .find(|&(scale, _)| nanos >= scale)
        .unwrap_or((1.0, "ns"));
    format!("{} {unit}", figure(nanos / scale))
}

/// A number to three significant digits, or to the nearest whole number if it has more.
pub fn figure(value: f64) -> String {
    let decimals = if value.is_normal() {
        2.0 - value.abs().log10().floor()
    } else {
        0.0
    };
    format!("{value:.*}", decimals.max(0.0) as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_and_text_stays_in_its_cell() {
        let mut table = Table::new(["Trace", "µs"]);
        table.row(["a|b\n\x1b", "1"]);
        assert_eq!(
            table.to_string(),
            "| Trace  | µs  |\n| ------ | --- |\n| a\\|b   | 1   |\n"
        );
    }

    #[test]
    fn times_have_three_digits_and_a_unit() {
        assert_eq!(time(0.0), "0 ns");
        assert_eq!(time(8.123), "8.12 ns");
        assert_eq!(time(21_460.0), "21.5 µs");
        assert_eq!(time(312e6), "312 ms");
        assert_eq!(time(1234e9), "1234 s");
        assert_eq!(figure(0.04567), "0.0457");
    }

    #[test]
    fn a_comparison_says_whether_its_target_was_met() {
        let (ours, peer) = (
            Series::new("ours", vec![9.0]),
            Series::new("peer", vec![10.0]),
        );
        let mut table = Comparisons::new();
        table.row("loose", &ours, &peer, Some(0.9));
        table.row("tight", &ours, &peer, Some(0.8));
        let text = table.to_string();
        let rows: Vec<_> = text.lines().skip(2).collect();
        assert!(
            rows[0].contains("| 0.900 |") && rows[0].contains("≤ 0.9: met"),
            "{text}"
        );
        assert!(rows[1].contains("≤ 0.8: **missed**"), "{text}");
    }
}

//! Chooses questions that suit a table, and asks them.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use cachey::{CacheSize, InputFile};

use crate::analysis::{self, CACHE};
use crate::table::{Table, Values, printable};

pub enum Step {
    Load,
    Filter { column: usize, least: f64 },
    GroupMeans { by: usize, column: usize },
    StandardDeviation { column: usize },
    Transpose,
}

/// One asking of a step.
pub struct Run {
    pub time: Duration,
    pub was_kept: bool,
    pub bytes: usize,
    pub answer: String,
}

/// The steps that follow [`Step::Load`].
pub fn plan(table: &Table) -> Result<Vec<Step>> {
    let distinct: Vec<usize> = table
        .columns
        .iter()
        .map(|column| count_distinct(&column.values))
        .collect();
    let numbers = |column| analysis::numbers(table, column).ok();

    // The most varied numbers are the best to measure, unless they only count the rows.
    let mut measures: Vec<_> = (0..distinct.len())
        .filter_map(|column| Some((column, numbers(column)?)))
        .collect();
    measures.sort_by_key(|&(column, values)| (counts_rows(values), Reverse(distinct[column])));
    measures.truncate(3);
    let Some(&(main, values)) = measures.first() else {
        bail!("no column holds only numbers, and the analysis needs one");
    };

    // Text with few labels is the best to group by.
    let mut groupings: Vec<_> = (0..distinct.len())
        .filter(|&column| column != main)
        .collect();
    groupings.sort_by_key(|&column| {
        (
            distinct[column] < 2,
            numbers(column).is_some(),
            distinct[column],
        )
    });
    groupings.truncate(2);

    // Thresholds from the low end, which keep most of the table.
    let mut thresholds = sorted_distinct(values);
    thresholds = [0, 1, 5, 20]
        .map(|percent| thresholds[thresholds.len() * percent / 100])
        .into();
    thresholds.dedup();

    let mut steps: Vec<_> = thresholds
        .into_iter()
        .map(|least| Step::Filter {
            column: main,
            least,
        })
        .collect();
    for &by in &groupings {
        let columns = measures
            .iter()
            .map(|&(column, _)| column)
            .filter(|&column| column != by);
        steps.extend(
            columns
                .take(2)
                .map(|column| Step::GroupMeans { by, column }),
        );
    }
    steps.extend(
        measures
            .iter()
            .map(|&(column, _)| Step::StandardDeviation { column }),
    );
    steps.push(Step::Transpose);
    Ok(steps)
}

pub fn count_distinct(values: &Values) -> usize {
    match values {
        Values::Numbers(numbers) => sorted_distinct(numbers).len(),
        Values::Text { labels, .. } => labels.len(),
    }
}

fn sorted_distinct(numbers: &[f64]) -> Vec<f64> {
    let mut sorted: Vec<f64> = numbers
        .iter()
        .copied()
        .filter(|value| !value.is_nan())
        .collect();
    sorted.sort_unstable_by(f64::total_cmp);
    sorted.dedup();
    sorted
}

fn counts_rows(values: &[f64]) -> bool {
    values.windows(2).all(|pair| pair[1] - pair[0] == 1.0)
}

impl Step {
    pub fn describe(&self, table: &Table) -> String {
        let name = |&column: &usize| format!("`{}`", printable(&table.columns[column].name));
        match self {
            Self::Load => String::from("load all columns"),
            Self::Filter { column, least } => format!("filter {} >= {least:?}", name(column)),
            Self::GroupMeans { by, column } => format!("mean of {} by {}", name(column), name(by)),
            Self::StandardDeviation { column } => format!("standard deviation of {}", name(column)),
            Self::Transpose => String::from("transpose all columns"),
        }
    }

    pub fn run(&self, file: &InputFile) -> Result<Run> {
        let rows = |table: &std::sync::Arc<Table>| format!("{} rows", table.rows);
        match *self {
            Self::Load => timed(|| analysis::load(file), rows),
            Self::Filter { column, least } => timed(|| analysis::filter(file, column, least), rows),
            Self::GroupMeans { by, column } => timed(
                || analysis::group_means(file, by, column),
                |groups| match groups.first() {
                    Some(top) => format!(
                        "highest is {} for `{}`",
                        rounded(top.mean),
                        printable(&top.label)
                    ),
                    None => String::from("no groups"),
                },
            ),
            Self::StandardDeviation { column } => timed(
                || analysis::standard_deviation(file, column),
                |deviation| deviation.map_or_else(|| String::from("too few values"), rounded),
            ),
            Self::Transpose => timed(
                || analysis::transpose(file),
                |cells| format!("{} cells", cells.len()),
            ),
        }
    }
}

fn timed<V: CacheSize>(
    call: impl FnOnce() -> Result<V>,
    summarize: impl FnOnce(&V) -> String,
) -> Result<Run> {
    let misses = CACHE.stats().misses;
    let began = Instant::now();
    let value = call()?;
    Ok(Run {
        time: began.elapsed(),
        was_kept: CACHE.stats().misses == misses,
        bytes: value.cache_size(),
        answer: summarize(&value),
    })
}

fn rounded(value: f64) -> String {
    if value == 0.0 || (0.1..1e15).contains(&value.abs()) {
        format!("{value:.2}")
    } else {
        format!("{value:.2e}")
    }
}

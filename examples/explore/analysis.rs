//! The analyst's functions. Each takes the file, so an edit to it is never answered from the cache.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use cachey::{Cache, CacheSize, InputFile, memoize};

use crate::table::{Column, Table, Values};

/// Room for any table at first. It is cut to size once the table is loaded.
pub static CACHE: Cache = Cache::new(1 << 40);

#[derive(CacheSize, Clone)]
pub struct Group {
    pub label: String,
    pub mean: f64,
}

#[memoize(cache = CACHE)]
pub fn load(file: &InputFile) -> Result<Arc<Table>> {
    Table::read(file.as_ref()).map(Arc::new)
}

/// A copy of the rows in which `column` is at least `least`: large and cheap.
#[memoize(cache = CACHE)]
pub fn filter(file: &InputFile, column: usize, least: f64) -> Result<Arc<Table>> {
    let table = load(file)?;
    let values = numbers(&table, column)?;
    let rows: Vec<usize> = (0..table.rows)
        .filter(|&row| values[row] >= least)
        .collect();
    let pick = |Column { name, values }: &Column| Column {
        name: name.clone(),
        values: match values {
            Values::Numbers(all) => Values::Numbers(rows.iter().map(|&row| all[row]).collect()),
            Values::Text { labels, codes } => Values::Text {
                labels: labels.clone(),
                codes: rows.iter().map(|&row| codes[row]).collect(),
            },
        },
    };
    let columns = table.columns.iter().map(pick).collect();
    Ok(Arc::new(Table {
        rows: rows.len(),
        columns,
        notes: Vec::new(),
    }))
}

/// The mean of `column` for each value of `by`, highest first: small and costly.
#[memoize(cache = CACHE)]
pub fn group_means(file: &InputFile, by: usize, column: usize) -> Result<Vec<Group>> {
    let table = load(file)?;
    let mut sums = BTreeMap::<String, (f64, f64)>::new();
    for (row, value) in numbers(&table, column)?.iter().enumerate() {
        if !value.is_nan() {
            let (sum, count) = sums.entry(label(&table, by, row)?).or_default();
            *sum += value;
            *count += 1.0;
        }
    }
    let mut groups: Vec<_> = sums
        .into_iter()
        .map(|(label, (sum, count))| Group {
            label,
            mean: sum / count,
        })
        .collect();
    groups.sort_by(|a, b| b.mean.total_cmp(&a.mean));
    Ok(groups)
}

/// The sample standard deviation, which takes two values: a whole pass for one number.
#[memoize(cache = CACHE)]
pub fn standard_deviation(file: &InputFile, column: usize) -> Result<Option<f64>> {
    let table = load(file)?;
    // Welford's method, which stays accurate when the mean is large.
    let (mut count, mut mean, mut squares) = (0.0, 0.0, 0.0);
    for value in numbers(&table, column)?
        .iter()
        .filter(|value| !value.is_nan())
    {
        count += 1.0;
        let step = value - mean;
        mean += step / count;
        squares += step * (value - mean);
    }
    Ok((count > 1.0).then(|| f64::sqrt(squares / (count - 1.0))))
}

/// Every column, laid out row by row, with labels as their codes: large and cheap.
#[memoize(cache = CACHE)]
pub fn transpose(file: &InputFile) -> Result<Arc<Vec<f64>>> {
    let table = load(file)?;
    let mut cells = Vec::with_capacity(table.rows * table.columns.len());
    for row in 0..table.rows {
        cells.extend(table.columns.iter().map(|column| match &column.values {
            Values::Numbers(numbers) => numbers[row],
            Values::Text { codes, .. } => codes[row] as f64,
        }));
    }
    Ok(Arc::new(cells))
}

pub fn numbers(table: &Table, column: usize) -> Result<&[f64]> {
    match table.columns.get(column).map(|column| &column.values) {
        Some(Values::Numbers(numbers)) => Ok(numbers),
        _ => bail!("column {} no longer holds numbers", column + 1),
    }
}

fn label(table: &Table, column: usize, row: usize) -> Result<String> {
    match table.columns.get(column).map(|column| &column.values) {
        Some(Values::Numbers(numbers)) => Ok(numbers[row].to_string()),
        Some(Values::Text { labels, codes }) => Ok(labels[codes[row]].clone()),
        None => bail!("column {} is gone", column + 1),
    }
}

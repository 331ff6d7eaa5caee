//! The stages. Calling one runs nothing: it gives a `Task`, which the next stage takes.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use cachey::{Cache, CacheSize, InputFile, Task, memoize};
use serde::{Deserialize, Serialize};

use crate::table::{self, Table, Values, printable};

/// Each partition has a stage of its own at four steps, beside the four that see the whole table.
pub const PARTITIONS: usize = 8;
pub const STAGES: usize = 4 * PARTITIONS + 4;

/// Any stage may fail, and `try_get()?` passes the error on.
type Stage<T> = Task<Result<T>>;
type ByGroup<T> = BTreeMap<String, T>;

/// Which columns to use, and what to say of the table without reading it again.
#[derive(CacheSize, Deserialize, Serialize)]
pub struct Layout {
    pub rows: usize,
    pub notes: Vec<String>,
    pub group: Chosen,
    pub value: Chosen,
}

#[derive(CacheSize, Deserialize, Serialize)]
pub struct Chosen {
    pub name: String,
    position: usize,
}

/// A sum, and the number of its terms.
#[derive(CacheSize, Clone, Copy, Default, Deserialize, Serialize)]
pub struct Total {
    pub count: u64,
    sum: f64,
}

impl Total {
    fn of(terms: impl Iterator<Item = f64>) -> Self {
        let mut total = Self::default();
        terms.for_each(|sum| total.add(Self { count: 1, sum }));
        total
    }

    fn add(&mut self, other: Self) {
        self.count += other.count;
        self.sum += other.sum;
    }

    pub fn mean(self) -> f64 {
        self.sum / self.count as f64
    }
}

/// The two queries, which share all up to `clean`.
pub struct Queries {
    pub layout: Stage<Layout>,
    pub mean: Stage<ByGroup<Total>>,
    pub variance: Stage<ByGroup<f64>>,
}

pub fn queries(cache: &Arc<Cache>, table: &Stage<Table>, names: Option<[String; 2]>) -> Queries {
    let layout = choose(cache.clone(), table.clone(), names);
    let parts: Vec<_> = (0..PARTITIONS)
        .map(|index| partition(cache.clone(), table.clone(), layout.clone(), index))
        .map(|part| clean(cache.clone(), part))
        .collect();
    let sums = parts.iter().map(|part| sum(cache.clone(), part.clone()));
    let mean = mean(cache.clone(), sums.collect());
    let squares = parts
        .into_iter()
        .map(|part| squares(cache.clone(), part, mean.clone()));
    let variance = variance(cache.clone(), squares.collect());
    Queries {
        layout,
        mean,
        variance,
    }
}

// The table and its raw partitions are not `persist`: the file already holds them.

#[memoize(lazy, cache = cache, skip(cache))]
pub fn load(cache: Arc<Cache>, file: InputFile) -> Result<Table> {
    Table::read(file.as_ref())
}

#[memoize(lazy, cache = cache, skip(cache))]
pub fn generate(cache: Arc<Cache>, rows: u32) -> Result<Table> {
    let mut csv = Vec::new();
    table::accounts::write(&mut csv, rows)?;
    Table::parse(&csv)
}

/// Without names, it takes the text column with the fewest groups, and the last column of numbers.
#[memoize(lazy, persist, cache = cache, skip(cache))]
fn choose(cache: Arc<Cache>, table: Stage<Table>, names: Option<[String; 2]>) -> Result<Layout> {
    let table = table.try_get()?;
    let candidates = |which: usize| {
        let wanted = names.as_ref().map(|names| &names[which]);
        let columns = table.columns.iter().enumerate();
        columns.filter(move |(_, column)| wanted.is_none_or(|name| *name == column.name))
    };
    let group = candidates(0).filter_map(|(position, column)| match &column.values {
        Values::Text { labels, .. } => Some((labels.len() < 2, labels.len(), position)),
        Values::Numbers(_) => None,
    });
    let value = candidates(1).filter(|(_, column)| matches!(column.values, Values::Numbers(_)));

    let chosen = |position: Option<usize>, which: usize, kind: &str| match (position, &names) {
        (Some(position), _) => Ok(Chosen {
            name: table.columns[position].name.clone(),
            position,
        }),
        (None, missing) => {
            let named = missing.as_ref().map(|names| printable(&names[which]));
            let named = named.map(|name| format!(" named `{name}`"));
            let notes: String = table.notes.iter().map(|note| format!("\n{note}")).collect();
            bail!(
                "the table has no column of {kind}{}{notes}",
                named.unwrap_or_default()
            )
        }
    };
    Ok(Layout {
        rows: table.rows,
        notes: table.notes.clone(),
        group: chosen(group.min().map(|(.., position)| position), 0, "text")?,
        value: chosen(
            value.map(|(position, _)| position).next_back(),
            1,
            "numbers",
        )?,
    })
}

#[memoize(lazy, cache = cache, skip(cache))]
fn partition(
    cache: Arc<Cache>,
    table: Stage<Table>,
    layout: Stage<Layout>,
    index: usize,
) -> Result<Vec<(String, f64)>> {
    let (table, layout) = (table.try_get()?, layout.try_get()?);
    let values = |chosen: &Chosen| &table.columns[chosen.position].values;
    let (Values::Text { labels, codes }, Values::Numbers(numbers)) =
        (values(&layout.group), values(&layout.value))
    else {
        bail!("the layout is of another table");
    };
    let rows = table.rows * index / PARTITIONS..table.rows * (index + 1) / PARTITIONS;
    let row = |row: usize| (labels[codes[row]].clone(), numbers[row]);
    Ok(rows.map(row).collect())
}

/// Leaves out the rows that lack a group or a value.
#[memoize(lazy, persist, cache = cache, skip(cache))]
fn clean(cache: Arc<Cache>, part: Stage<Vec<(String, f64)>>) -> Result<ByGroup<Vec<f64>>> {
    let mut groups = ByGroup::<Vec<f64>>::new();
    for (label, value) in part.try_get()?.iter() {
        if !label.is_empty() && !value.is_nan() {
            groups.entry(label.clone()).or_default().push(*value);
        }
    }
    Ok(groups)
}

#[memoize(lazy, persist, cache = cache, skip(cache))]
fn sum(cache: Arc<Cache>, part: Stage<ByGroup<Vec<f64>>>) -> Result<ByGroup<Total>> {
    let part = part.try_get()?;
    let totals = part
        .values()
        .map(|values| Total::of(values.iter().copied()));
    Ok(part.keys().cloned().zip(totals).collect())
}

#[memoize(lazy, persist, cache = cache, skip(cache))]
fn mean(cache: Arc<Cache>, sums: Vec<Stage<ByGroup<Total>>>) -> Result<ByGroup<Total>> {
    merge(&sums)
}

/// Squares the distances from the mean, which loses far less precision than squaring the values.
#[memoize(lazy, persist, cache = cache, skip(cache))]
fn squares(
    cache: Arc<Cache>,
    part: Stage<ByGroup<Vec<f64>>>,
    means: Stage<ByGroup<Total>>,
) -> Result<ByGroup<Total>> {
    let (part, means) = (part.try_get()?, means.try_get()?);
    let of_group = |(label, values): (&String, &Vec<f64>)| {
        let mean = means.get(label).context("a group has no mean")?.mean();
        let squares = values.iter().map(|value| (value - mean).powi(2));
        Ok((label.clone(), Total::of(squares)))
    };
    part.iter().map(of_group).collect()
}

/// The sample variance of each group that has at least two values.
#[memoize(lazy, persist, cache = cache, skip(cache))]
fn variance(cache: Arc<Cache>, squares: Vec<Stage<ByGroup<Total>>>) -> Result<ByGroup<f64>> {
    let groups = merge(&squares)?.into_iter();
    Ok(groups
        .filter(|(_, total)| total.count > 1)
        .map(|(label, total)| (label, total.sum / (total.count - 1) as f64))
        .collect())
}

fn merge(parts: &[Stage<ByGroup<Total>>]) -> Result<ByGroup<Total>> {
    let mut merged = ByGroup::<Total>::new();
    for part in parts {
        for (label, total) in part.try_get()?.iter() {
            merged.entry(label.clone()).or_default().add(*total);
        }
    }
    Ok(merged)
}

//! A table held by column, read from a CSV file. The examples share it.

pub mod accounts;
mod columns;
mod numbers;
mod rows;

use std::fs;
use std::path::Path;

use anyhow::Context;
use cachey::{CacheKey, CacheSize};
use serde::{Deserialize, Serialize};

#[derive(CacheKey, CacheSize, Clone, Debug, Deserialize, Serialize)]
pub struct Table {
    pub rows: usize,
    pub columns: Vec<Column>,
    /// What the reader left out or could not take as a number, ready to print.
    pub notes: Vec<String>,
}

#[derive(CacheKey, CacheSize, Clone, Debug, Deserialize, Serialize)]
pub struct Column {
    /// As in the file: print it through [`printable`].
    pub name: String,
    pub values: Values,
}

#[derive(CacheKey, CacheSize, Clone, Debug, Deserialize, Serialize)]
pub enum Values {
    /// A missing value is NaN.
    Numbers(Vec<f64>),
    /// Each row's code is the position of its label.
    Text {
        labels: Vec<String>,
        codes: Vec<usize>,
    },
}

impl Table {
    /// Reads a CSV file whose first row names the columns. An error names the cause.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let table = fs::read(path)
            .map_err(Into::into)
            .and_then(|bytes| Self::parse(&bytes));
        table.with_context(|| format!("cannot use {path:?}"))
    }

    pub fn parse(bytes: &[u8]) -> anyhow::Result<Self> {
        let mut rows = rows::split(bytes)?;
        let columns = columns::gather(&mut rows)?;
        Ok(Self {
            rows: rows.body.len(),
            columns,
            notes: rows.notes,
        })
    }
}

/// Text from a file, shortened, with whatever a terminal would obey written as an escape.
pub fn printable(text: &str) -> String {
    const MAX_CHARACTERS: usize = 60;

    let mut shown = String::new();
    for (position, character) in text.chars().enumerate() {
        match character {
            _ if position == MAX_CHARACTERS => return shown + "...",
            // These break a line or reverse its direction.
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                shown.extend(character.escape_default())
            }
            _ if character.is_control() => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown
}

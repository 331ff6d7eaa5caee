//! The same cache, as one would write it on `redb`.

use std::path::Path;

use anyhow::Result;
use redb::{Database, Durability, ReadableDatabase, ReadableTable, TableDefinition, TableError};

use super::service::{MOST_ITEMS, Service};

const VECTORS: TableDefinition<'_, [u8; 32], &[u8]> = TableDefinition::new("vectors");
/// Only this many commits apart does one wait for the device. A kill loses those since.
const COMMITS_PER_SYNC: usize = 100;

pub fn embed(
    folder: &Path,
    service: &Service,
    model: &str,
    texts: &[&str],
) -> Result<Vec<Vec<f32>>> {
    let database = Database::create(folder.join("vectors.redb"))?;
    let model = blake3::hash(model.as_bytes());
    let key = |text: &&str| blake3::keyed_hash(model.as_bytes(), text.as_bytes()).into();
    let keys: Vec<[u8; 32]> = texts.iter().map(key).collect();

    let mut vectors = vec![None; texts.len()];
    match database.begin_read()?.open_table(VECTORS) {
        Err(TableError::TableDoesNotExist(_)) => {}
        table => {
            let table = table?;
            for (key, vector) in keys.iter().zip(&mut vectors) {
                *vector = table.get(key)?.map(|bytes| decode(bytes.value()));
            }
        }
    }

    let missing: Vec<_> = (0..texts.len())
        .filter(|&at| vectors[at].is_none())
        .collect();
    // Counted from the end, so that the last commit is synced.
    for (chunk, left) in missing
        .chunks(MOST_ITEMS)
        .zip((0..missing.len().div_ceil(MOST_ITEMS)).rev())
    {
        let computed = service.embed(&chunk.iter().map(|&at| texts[at]).collect::<Vec<_>>());
        let mut transaction = database.begin_write()?;
        if left % COMMITS_PER_SYNC != 0 {
            transaction.set_durability(Durability::None)?;
        }
        let mut table = transaction.open_table(VECTORS)?;
        for (&at, vector) in chunk.iter().zip(computed) {
            table.insert(keys[at], &*encode(&vector))?;
            vectors[at] = Some(vector);
        }
        drop(table);
        transaction.commit()?;
    }
    Ok(vectors.into_iter().flatten().collect())
}

fn encode(vector: &[f32]) -> Vec<u8> {
    vector.iter().flat_map(|it| it.to_le_bytes()).collect()
}

fn decode(bytes: &[u8]) -> Vec<f32> {
    bytes
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(f32::from_le_bytes)
        .collect()
}

use std::collections::{HashMap, HashSet};

use cachey::{CacheKey, memoize};

#[memoize(batch(ids))]
fn of_a_set(ids: &HashSet<u32>) -> Vec<u32> {
    ids.iter().copied().collect()
}

#[memoize(batch(ids))]
fn one_value(ids: &[u32]) -> Result<u32, String> {
    Ok(ids.iter().sum())
}

#[memoize(batch(ids), key(count = ids.len()))]
fn keyed_by_the_whole(ids: &[u32]) -> Vec<u32> {
    ids.to_vec()
}

#[memoize(skip(log), batch(ids, concurrency = 4))]
async fn shares_a_mutable_reference(log: &mut String, ids: &[u32]) -> Vec<u32> {
    log.push('.');
    ids.to_vec()
}

#[memoize(batch(ids, max = 0, concurrency = 2))]
fn bad_settings(ids: &[u32]) -> Vec<u32> {
    ids.to_vec()
}

#[memoize(batch(ids), skip(ids), error_ttl = std::time::Duration::ZERO)]
fn bad_options(ids: &[u32]) -> Result<Vec<u32>, String> {
    Ok(ids.to_vec())
}

#[memoize(batch(id), lazy)]
fn lazy_and_misspelt(ids: Vec<u32>) -> Vec<u32> {
    ids
}

struct Client;

#[memoize(skip(client), batch(ids))]
fn owns_its_client(client: Client, ids: &[u32]) -> Vec<u32> {
    drop(client);
    ids.to_vec()
}

#[derive(CacheKey)]
struct Id(u32);

#[memoize(batch(ids))]
fn items_without_clone(ids: &[Id]) -> Vec<u32> {
    ids.iter().map(|id| id.0).collect()
}

#[memoize(batch(names))]
fn other_keys(names: &[&str]) -> HashMap<String, usize> {
    names.iter().map(|name| (name.to_string(), 0)).collect()
}

struct Table;

#[memoize(batch(_ids))]
fn own_collection(_ids: &[u32]) -> Table {
    Table
}

fn main() {}

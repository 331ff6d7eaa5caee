use cachey::{CacheKey, memoize};

#[derive(CacheKey)]
struct Table(usize);

#[memoize(lazy)]
fn rows(table: Table) -> usize {
    table.0
}

fn main() {}

use cachey::{CacheKey, memoize};

struct Connection;

#[memoize]
fn query(id: u32, connection: &Connection) -> u32 {
    let _ = connection;
    id
}

#[derive(Clone)]
struct Model;

#[memoize]
fn train() -> std::io::Result<Model> {
    Ok(Model)
}

#[derive(CacheKey)]
struct Table(usize);

#[memoize(lazy)]
fn rows(table: Table) -> usize {
    table.0
}

#[memoize]
fn bump<T: cachey::CacheKey + AsMut<[u8]>>(mut bytes: T) {
    bytes.as_mut()[0] += 1;
}

fn caller() {
    bump(&mut vec![1]);
}

#[memoize]
fn locked(mut count: std::sync::MutexGuard<'_, u32>) {
    *count += 1;
}

#[memoize]
fn written(mut count: std::sync::RwLockWriteGuard<'_, u32>) {
    *count += 1;
}

#[memoize]
fn borrowed(mut count: std::cell::RefMut<'_, u32>) {
    *count += 1;
}

// The body's own errors stay in place.
#[memoize]
fn mistyped(n: u8) -> u8 {
    let text: String = n;
    text.len() as u8
}

#[memoize]
async fn wrong_result(n: u8) -> String {
    n
}

#[memoize(ttl = u64::MAX)]
fn wrong_ttl() {}

fn main() {}

use cachey::{CacheKey, CacheSize};

struct Connection;

#[derive(CacheKey, CacheSize)]
struct Job {
    id: u64,
    connection: Connection,
}

#[derive(CacheKey)]
struct Shared(std::sync::Arc<std::sync::Mutex<u8>>);

fn main() {}

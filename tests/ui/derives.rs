use cachey::{CacheKey, CacheSize, Fingerprint};

#[derive(CacheKey, CacheSize)]
#[cache_key(skip)]
#[cache_size(crate = cachey, crate = cachey)]
struct Job {
    #[cache_key(skipp)]
    #[cache_size(serde)]
    unknown: u8,
    #[cache_key(skip, serde)]
    #[cache_size(with = "measure")]
    malformed: u8,
}

#[derive(CacheKey)]
enum Choice {
    #[cache_key(skip)]
    Hidden,
}

#[derive(CacheKey)]
union Either {
    number: u8,
}

fn wrong_result(_: &u8) -> bool {
    true
}

#[derive(CacheSize)]
struct Measured(#[cache_size(with = wrong_result)] u8);

// The types still have their impls, so these add no errors.
fn uses(job: &Job, choice: &Choice, either: &Either) -> (Fingerprint, usize) {
    (Fingerprint::of(&(job, choice, either)), job.cache_size())
}

struct Connection;

#[derive(CacheKey, CacheSize)]
struct Query {
    id: u64,
    connection: Connection,
}

#[derive(CacheKey)]
struct Shared(std::sync::Arc<std::sync::Mutex<u8>>);

fn main() {}

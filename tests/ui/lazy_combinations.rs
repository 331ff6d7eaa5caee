use cachey::memoize;

#[memoize(lazy)]
async fn awaiting() -> u8 {
    1
}

#[memoize(lazy, ttl = std::time::Duration::from_secs(1))]
fn expiring() -> u8 {
    1
}

#[memoize(lazy, cache_if = |value| *value > 0)]
fn choosing() -> u8 {
    1
}

#[memoize(lazy, entry = handle)]
fn handled() -> u8 {
    1
}

fn main() {}

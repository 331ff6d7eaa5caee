use cachey::memoize;

#[memoize(time = 60)]
fn unknown() {}

#[memoize(persist, persist)]
fn repeated() {}

#[memoize(skip(loger))]
fn typo(_id: u8, _logger: u8) {}

#[memoize(skip(a), key(a = 1))]
fn contradictory(a: u8) -> u8 {
    a
}

#[memoize(ttl)]
fn without_value() {}

#[memoize(persist = true)]
fn with_value() {}

#[memoize(version = "acme/1")]
fn unpersisted() {}

#[memoize(entry = same)]
fn same() {}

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

#[memoize(tll = 60)]
fn misspelt() {}

#[memoize(max_entries = 0)]
fn roomless() {}

#[memoize(stale_if_error = |_| std::time::Duration::ZERO)]
fn never_stale() {}

#[memoize(scoped, persist)]
async fn scoped_and_shared() {}

fn main() {}

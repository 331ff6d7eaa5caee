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

fn main() {}

use cachey::memoize;

#[memoize(size = 100)]
fn bounded() {}

#[memoize(result = true)]
fn fallible() {}

#[memoize(disk = true)]
fn stored() {}

#[memoize(tll = 60)]
fn misspelt() {}

fn main() {}

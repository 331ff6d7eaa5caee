use std::collections::HashMap;
use std::rc::Rc;

use cachey::memoize;

#[memoize(size = 100, time = 60, result = true, disk = true)]
fn four_options_of_cached() {}

#[memoize(key = "(String, u8)", convert = r#"{ (name.to_owned(), 1) }"#)]
fn key_and_convert(name: &str) -> usize {
    name.len()
}

#[memoize(ttl = 60)]
fn seconds() {}

#[memoize(Capacity: 100, Ignore: grid, TimeToLive: std::time::Duration::from_secs(2))]
fn options_of_memoize(grid: u8) -> u8 {
    grid
}

#[memoize]
fn with_a_map(n: u64, known: &mut HashMap<u64, u64>) -> u64 {
    known[&n]
}

#[memoize]
fn with_a_vec(n: usize, memo: &mut Vec<u64>) -> u64 {
    memo[n]
}

struct Solver(u64);

impl Solver {
    #[memoize]
    fn solve(&mut self, n: u64) -> u64 {
        self.0 + n
    }
}

#[memoize(scoped)]
fn with_a_rule(rule: impl Fn(u64) -> u64) -> u64 {
    rule(1)
}

#[memoize(scoped, skip(weights))]
fn in_parallel(weights: Vec<u64>, n: usize) -> u64 {
    mod rayon {
        pub fn yield_now() {}
    }
    rayon::yield_now();
    weights[n]
}

#[memoize]
fn route(n: u64) -> Rc<u64> {
    Rc::new(n)
}

#[memoize]
async fn async_route(n: u64) -> Rc<u64> {
    Rc::new(n)
}

#[memoize]
fn foreign_result() -> std::fs::Metadata {
    std::fs::metadata(".").unwrap()
}

#[async_recursion::async_recursion]
#[memoize]
async fn in_the_wrong_order(n: u64) -> u64 {
    if n == 0 { 0 } else { in_the_wrong_order(n - 1).await }
}

// What the errors advise compiles.
#[memoize]
#[async_recursion::async_recursion]
async fn in_the_right_order(n: u64) -> u64 {
    if n == 0 { 0 } else { in_the_right_order(n - 1).await }
}

#[memoize(max_entries = 100)]
fn counted_foreign_result() -> std::fs::Metadata {
    std::fs::metadata(".").unwrap()
}

#[memoize(scoped)]
fn scoped_route(n: u64) -> Rc<u64> {
    Rc::new(n)
}

fn main() {}

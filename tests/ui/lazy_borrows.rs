use cachey::{CacheKey, memoize};

#[memoize(lazy)]
fn count(text: &str, words: Vec<&str>, fine: &'static str) -> usize {
    text.len() + words.len() + fine.len()
}

#[derive(CacheKey, Clone)]
struct Table(usize);

impl Table {
    #[memoize(lazy)]
    fn rows(&self) -> usize {
        self.0
    }
}

fn main() {
    // The callers have no errors of their own.
    let _: usize = *count("", Vec::new(), "").get() + *Table(1).rows().get();
}

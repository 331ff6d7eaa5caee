use cachey::{CacheKey, memoize};

#[memoize]
fn changes(items: &mut Vec<u8>) {
    items.clear();
}

struct Counter(u8);

impl Counter {
    #[memoize]
    fn bump(&mut self) {
        self.0 += 1;
    }
}

#[memoize]
fn borrows(text: &str) -> Option<&str> {
    text.get(1..)
}

#[memoize]
const fn constant() {}

#[memoize]
#[track_caller]
fn located() {}

trait Declared {
    #[memoize]
    fn without_body(&self) -> u8;
}

#[memoize]
struct NotAFunction;

fn callers() {
    // The functions are still there, so their callers raise no further error.
    changes(&mut Vec::new());
    Counter(0).bump();
    borrows("");
    constant();
}

#[memoize]
fn opaque(f: impl Fn(u8) -> u8) -> u8 {
    f(1)
}

#[memoize]
fn named<F>(g: &F) -> u8
where
    F: Fn(u8) -> u8,
{
    g(1)
}

#[memoize]
fn boxed(h: Box<dyn Fn() -> u8>) -> u8 {
    h()
}

#[async_trait::async_trait]
trait Source {
    async fn load(&self, id: u8) -> u8;
}

struct Remote;

#[async_trait::async_trait]
impl Source for Remote {
    #[memoize(skip(self))]
    async fn load(&self, id: u8) -> u8 {
        id
    }
}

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

fn lazy_callers() {
    // The callers have no errors of their own.
    let _: usize = *count("", Vec::new(), "").get() + *Table(1).rows().get();
}

fn main() {}

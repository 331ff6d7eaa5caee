use cachey::memoize;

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

fn main() {
    // The functions are still there, so their callers raise no further error.
    changes(&mut Vec::new());
    Counter(0).bump();
    borrows("");
    constant();
}

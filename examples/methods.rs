//! Methods keyed by `self`, and a service that owns its cache.
//!
//! `cargo run --example methods`

use std::collections::HashMap;

use cachey::{Cache, CacheKey, GLOBAL, memoize};

#[derive(CacheKey)]
struct Range {
    start: u64,
    end: u64,
}

impl Range {
    /// `self` is part of the key, so equal ranges share a result.
    #[memoize]
    fn primes(&self) -> usize {
        let is_prime =
            |n: &u64| *n > 1 && (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor));
        (self.start..self.end).filter(is_prime).count()
    }
}

struct Library {
    cache: Cache,
    books: HashMap<String, String>,
}

impl Library {
    /// `self` is left out of the key, so whatever changes a book must invalidate its entry.
    #[memoize(cache = self.cache, skip(self), entry = words_entry)]
    fn words(&self, title: &str) -> Option<usize> {
        Some(self.books.get(title)?.split_whitespace().count())
    }

    fn shelve(&mut self, title: &str, text: &str) -> Result<(), cachey::Error> {
        self.books.insert(title.to_owned(), text.to_owned());
        self.words_entry(title).invalidate()?;
        Ok(())
    }
}

fn main() -> Result<(), cachey::Error> {
    for end in [200_000, 200_000, 1_000] {
        println!("{} primes below {end}", Range { start: 0, end }.primes());
    }
    println!("\n{}\n", GLOBAL.stats());

    let mut library = Library {
        cache: Cache::new(1 << 20),
        books: HashMap::new(),
    };
    for text in ["a first draft", "a longer second draft"] {
        library.shelve("notes", text)?;
        println!(
            "{:?} words, and {:?} again",
            library.words("notes"),
            library.words("notes")
        );
    }
    println!("\n{}", library.cache.stats());
    Ok(())
}

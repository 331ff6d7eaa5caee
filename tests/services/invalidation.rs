//! Naming the function to invalidate.

use std::error::Error as _;
use std::io::ErrorKind;

use cachey::{Cache, memoize};

use crate::support::warnings_with;

struct Repo(Cache);
struct OldRepo<'a>(&'a Cache);

trait Teams {
    fn team(&self, id: u32) -> u32;
}

impl Repo {
    #[memoize(cache = self.0, skip(self))]
    fn user(&self, id: u32) -> u32 {
        id
    }
}

impl Teams for Repo {
    #[memoize(cache = self.0, skip(self))]
    fn team(&self, id: u32) -> u32 {
        id
    }
}

impl OldRepo<'_> {
    #[memoize(cache = self.0, skip(self))]
    fn user(&self, id: u32) -> u32 {
        id
    }
}

fn filled() -> Cache {
    let repo = Repo(Cache::new(1 << 20));
    let results = [repo.user(1), repo.team(2), OldRepo(&repo.0).user(3)];
    assert_eq!(results, [1, 2, 3]);
    repo.0
}

#[test]
fn a_function_is_named_by_any_unambiguous_ending() {
    for name in [
        "Repo::user",
        "OldRepo::user",
        "invalidation::Repo::user",
        "services::invalidation::Repo::user",
        "team",
        "Repo::team",
        "Teams::team",
    ] {
        let cache = filled();
        let removed = cache.invalidate_function(name).unwrap();
        assert_eq!((removed, cache.stats().entries), (1, 2), "{name}");
    }
}

#[test]
fn an_ambiguous_ending_is_an_error_that_names_both() {
    let cache = filled();
    let error = cache.invalidate_function("user").unwrap_err();
    let message = error.to_string();
    assert!(
        message.contains("::Repo::user") && message.contains("::OldRepo"),
        "{message}"
    );
    assert_eq!((error.kind(), cache.stats().entries), (ErrorKind::Other, 3));
    assert!(error.source().is_none());
}

#[test]
fn a_name_that_matches_nothing_gives_zero_and_a_warning() {
    let (cache, warnings) = (filled(), || warnings_with("\"epo::user\""));
    assert_eq!(warnings(), 0);
    assert_eq!(cache.invalidate_function("epo::user").unwrap(), 0);
    assert_eq!((warnings(), cache.stats().entries), (1, 3));
}

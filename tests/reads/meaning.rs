//! A body whose reads are noted compiles to what it did, and means the same.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cachey::{Cache, memoize};

static CACHE: Cache = Cache::new(1 << 20);
const MANIFEST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");

fn is_read(path: &Path) -> bool {
    fs::read(path).is_ok()
}

#[test]
fn arguments_are_still_coerced_and_inferred() {
    fn is_owned(path: PathBuf) -> bool {
        fs::read(path).is_ok()
    }
    #[memoize(persist, cache = CACHE)]
    fn all(name: &str) -> [bool; 4] {
        let shared = Arc::new(PathBuf::from(name.trim()));
        let mut owned = PathBuf::from(name.trim());
        let unique = &mut owned;
        [
            is_read(&shared),
            is_read(name.trim().as_ref()),
            is_owned(name.trim().into()),
            is_read(unique) && is_read(unique),
        ]
    }
    assert_eq!(all(MANIFEST), [true; 4]);
}

#[test]
fn a_closure_captures_nothing_more() {
    #[memoize(persist, cache = CACHE)]
    fn both(name: &str) -> bool {
        let pointer: fn(&str) -> bool = |name| fs::read(name.trim()).is_ok();
        pointer(name)
            && std::thread::spawn(|| fs::read(MANIFEST.trim()).is_ok())
                .join()
                .unwrap()
    }
    assert!(both(MANIFEST));
}

#[test]
fn a_method_of_another_type_is_still_that_method() {
    #[memoize(persist, cache = CACHE)]
    fn is_file(name: &str) -> bool {
        let metadata = fs::File::open(name).unwrap().metadata().unwrap();
        metadata.is_file() && !metadata.file_type().is_dir()
    }
    assert!(is_file(MANIFEST));
}

#[test]
fn a_macro_that_quotes_its_argument_gets_it_as_written() {
    #[memoize(persist, cache = CACHE)]
    fn quoted(name: &str) -> (String, bool) {
        (
            stringify!(fs::read(name)).to_owned(),
            fs::read(name).is_ok(),
        )
    }
    assert_eq!(quoted(MANIFEST), ("fs::read(name)".to_owned(), true));
}

#[test]
fn a_function_that_a_macro_makes_keeps_its_fragments() {
    macro_rules! make {
        ($open:path, $sum:expr) => {
            #[memoize(persist, cache = CACHE)]
            fn scaled(name: &str) -> u8 {
                u8::from($open(name.trim()).is_ok()) * 2 * $sum
            }
        };
    }
    make!(fs::read, 1 + 2);
    assert_eq!(scaled(MANIFEST), 6);
}

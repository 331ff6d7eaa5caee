//! Every memoized caller gets what a scoped body reads.

use std::fs;
use std::path::Path;
use std::time::Duration;

use cachey::{InputFile, Sandbox, memoize};

use crate::{count_run, with_runs};

#[memoize]
fn length(file: InputFile) -> usize {
    fs::read(file).unwrap().len()
}

#[memoize(scoped)]
fn scoped_length(path: &str) -> usize {
    length(InputFile::new(path))
}

#[memoize]
fn doubled(path: &str) -> usize {
    count_run();
    2 * scoped_length(path)
}

/// Checks that `call` runs again once, and only once, the file has changed.
fn follows_its_file(call: impl Fn(&str) -> usize) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("data");
    let path = path.to_str().unwrap();
    Sandbox::new().run(|| {
        for text in ["a", "abc"] {
            fs::write(Path::new(path), text).unwrap();
            assert_eq!(with_runs(|| call(path)), (2 * text.len(), 1));
            assert_eq!(with_runs(|| call(path)), (2 * text.len(), 0));
        }
    });
}

#[test]
fn a_memoized_caller_depends_on_a_file_that_a_scoped_body_reads() {
    follows_its_file(doubled);
}

#[test]
fn a_memoized_call_inside_a_scoped_body_does_not_see_its_results() {
    #[memoize(scoped)]
    fn outermost(path: &str) -> usize {
        scoped_length(path);
        doubled(path)
    }

    follows_its_file(outermost);
}

#[test]
fn an_async_call_inside_a_scoped_body_does_not_see_its_results() {
    #[memoize]
    async fn later(path: &str) -> usize {
        count_run();
        futures_lite::future::yield_now().await;
        2 * scoped_length(path)
    }

    #[memoize(scoped)]
    fn outermost(path: &str) -> usize {
        scoped_length(path);
        futures_lite::future::block_on(later(path))
    }

    follows_its_file(outermost);
}

#[test]
fn a_result_made_under_untracked_does_not_hide_its_reads() {
    #[memoize(scoped)]
    fn twice(path: &str) -> usize {
        cachey::untracked(|| scoped_length(path));
        2 * scoped_length(path)
    }

    #[memoize]
    fn outermost(path: &str) -> usize {
        count_run();
        twice(path)
    }

    follows_its_file(outermost);
}

#[test]
fn a_file_in_a_scoped_key_is_keyed_by_its_content() {
    #[memoize(scoped)]
    fn read(file: &InputFile) -> String {
        fs::read_to_string(file).unwrap()
    }

    #[memoize(scoped)]
    fn rewrite(path: &Path) -> [String; 2] {
        ["a", "bc"].map(|text| {
            fs::write(path, text).unwrap();
            read(&InputFile::new(path))
        })
    }

    let folder = tempfile::tempdir().unwrap();
    assert_eq!(rewrite(&folder.path().join("data")), ["a", "bc"]);
}

#[test]
fn each_level_of_memoized_callers_expires_with_a_ttl_below_a_scoped_body() {
    const MINUTE: Duration = Duration::from_secs(60);

    #[memoize(ttl = MINUTE)]
    fn rate() -> u64 {
        count_run();
        2
    }

    #[memoize(scoped)]
    fn scoped(n: u64) -> u64 {
        if n == 0 {
            rate()
        } else {
            scoped(0) + memoized(n - 1)
        }
    }

    #[memoize]
    fn memoized(n: u64) -> u64 {
        count_run();
        scoped(n)
    }

    let sandbox = Sandbox::new();
    let call = || sandbox.run(|| with_runs(|| memoized(3)));
    assert_eq!([call(), call()], [(8, 5), (8, 0)]);
    sandbox.advance(2 * MINUTE);
    assert_eq!(call(), (8, 5));
}

#[test]
fn a_table_is_still_there_after_a_memoized_call_inside_it() {
    #[memoize]
    fn memoized(n: u64) -> u64 {
        scoped(0) + n
    }

    #[memoize(scoped)]
    fn scoped(n: u64) -> u64 {
        count_run();
        if n == 0 {
            1
        } else {
            scoped(n - 1) + memoized(n) - n + scoped(n - 1)
        }
    }

    // Eleven states, and the first again for each memoized call.
    assert_eq!(Sandbox::new().run(|| with_runs(|| scoped(10))), (2_047, 21));
}

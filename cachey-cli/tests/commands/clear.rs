use std::{fs, io::ErrorKind, net::TcpListener};

use crate::{
    folder::Folder,
    functions::{FILLED, fill, interrupted, square},
    program::{Run, assert_says},
};

#[test]
fn one_function_is_cleared_without_a_question() {
    let folder = Folder::filled();
    assert_says(&folder.removes("clear square"), "Removed 3 entries");
    assert_eq!(folder.counts(), "<Table as Source>::load=1 text::load=2");
    folder.removes("clear Table::load");
    assert_eq!(folder.counts(), "text::load=2");

    let cache = folder.cache();
    fill(&cache);
    assert_eq!((cache.stats().disk.hits, cache.stats().disk.stores), (2, 4));
}

#[test]
fn everything_is_cleared_with_yes() {
    let folder = Folder::filled();
    fs::write(folder.root().join("digests"), [0; 4096]).unwrap();
    assert_says(&folder.removes("clear --yes"), "Removed 6 entries");
    for dir in ["results", "versions"] {
        assert_eq!(fs::read_dir(folder.root().join(dir)).unwrap().count(), 0);
    }
    assert!(!folder.root().join("digests").exists());
    assert_eq!(folder.removes("clear --yes"), "Nothing to remove.\n");
}

#[test]
fn with_no_terminal_and_no_yes_it_refuses() {
    let folder = Folder::filled();
    let answer = folder.path().join("answer");
    fs::write(&answer, "y\n").unwrap();
    let mut clear = folder.cachey("clear");
    clear.stdin(fs::File::open(answer).unwrap());
    assert_says(&clear.fails(1), "add --yes");

    let predicted = folder.cachey("clear --dry-run").succeeds();
    assert_says(&predicted, "Would remove 6 entries");
    assert_eq!(folder.counts(), FILLED);
}

#[test]
fn an_ambiguous_mistyped_or_empty_name_removes_nothing() {
    let folder = Folder::filled();
    assert_eq!(
        folder.cachey("clear load --yes").fails(1),
        "error: `load` is ambiguous; name one of these:
  <commands::functions::Table as commands::functions::Source>::load
  commands::functions::text::load
"
    );
    for typed in ["sqaure", "quare"] {
        assert_says(
            &folder.cachey("clear --yes").arg(typed).fails(1),
            &format!(
                "`{typed}` has stored results; the closest are:\n  commands::functions::square"
            ),
        );
    }
    assert_says(&folder.cachey("clear --yes").arg("").fails(2), "empty");
    assert_eq!(folder.counts(), FILLED);
}

#[test]
fn a_run_under_way_stores_nothing_once_it_has_been_cleared() {
    for (words, left) in [
        ("clear --yes", ""),
        ("clear interrupted", "square=3"),
        ("clear square", "interrupted=2"),
        ("clear --dry-run", "interrupted=2 square=3"),
    ] {
        let folder = Folder::new();
        let cache = folder.cache();
        for number in 0..3 {
            square(&cache, number);
        }
        interrupted(&cache, 1, || ());
        let clear = || drop(folder.cachey(words).succeeds());
        assert_eq!(interrupted(&cache, 2, clear), 2);
        assert_eq!(folder.counts(), left, "{words}");
        assert_eq!(cache.stats().disk.faults, 0, "{words}");
    }
}

#[test]
fn a_server_named_only_in_the_environment_is_not_contacted() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let url = format!("redis://{}", server.local_addr().unwrap());
    let folder = Folder::filled();
    let mut clear = folder.cachey("clear --yes");
    clear.env("CACHEY_REDIS", url).succeeds();
    assert_eq!(folder.counts(), "");
    assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

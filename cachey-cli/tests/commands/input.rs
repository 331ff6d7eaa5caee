//! Which folder is used, and what is refused.

use std::{fs, net::TcpListener, thread};

use crate::{
    folder::Folder,
    functions::FILLED,
    program::{Run, assert_says, cachey, counts},
};

const EVERY_COMMAND: [&str; 5] = [
    "ls",
    "why square",
    "prune --max-size 0",
    "clear --yes",
    "verify --repair",
];

#[test]
fn dir_wins_over_the_variable_wherever_it_is_put() {
    let (folder, other) = (Folder::filled(), Folder::new());
    let by_variable = cachey("ls --json").env("CACHEY_DIR", folder.path()).json();
    assert_eq!(counts(&by_variable), FILLED);
    let mut ls = cachey("--dir .");
    ls.current_dir(folder.path()).args(["ls", "--json"]);
    assert_eq!(ls.env("CACHEY_DIR", other.path()).json(), by_variable);
}

#[cfg(target_os = "linux")]
#[test]
fn the_default_is_in_the_users_cache_folder() {
    let (folder, home) = (Folder::filled(), Folder::new());
    std::os::unix::fs::symlink(folder.path(), home.path().join("cachey")).unwrap();
    let mut ls = cachey("ls --json");
    ls.env("CACHEY_DIR", "").env("XDG_CACHE_HOME", home.path());
    assert_eq!(counts(&ls.json()), FILLED);
}

#[test]
fn what_is_no_cache_is_refused_with_the_cause_and_left_as_it_was() {
    let folder = Folder::filled();
    let documents = folder.path().join("documents");
    fs::create_dir_all(documents.join("results")).unwrap();
    fs::write(documents.join("notes"), "mine").unwrap();
    let before = folder.contents();
    for (dir, cause) in [
        (documents.join("missing"), "there is no such folder"),
        (documents.join("notes"), "it is not a folder"),
        (documents, "no program has stored results in it"),
        (folder.root(), "name the folder above it"),
    ] {
        for words in EVERY_COMMAND {
            assert_eq!(
                cachey(words).arg("--dir").arg(&dir).fails(1),
                format!("error: {} is no cache: {cause}\n", dir.display())
            );
        }
    }
    assert!(folder.contents() == before);
}

#[test]
fn options_that_make_no_sense_together_are_refused() {
    let folder = Folder::filled();
    for (words, cause) in [
        ("clear --yes --redis nowhere", "--dir cannot be used"),
        ("verify --dry-run", "--repair"),
    ] {
        assert_says(&folder.cachey(words).fails(2), cause);
    }
    let errors = cachey("--dir . ls --redis nowhere").fails(2);
    assert_says(&errors, "--dir cannot be used");
    assert_eq!(folder.counts(), FILLED);
}

#[test]
fn help_and_version_succeed() {
    assert_says(&cachey("--help").succeeds(), "Exit codes");
    assert_says(&cachey("prune --help").succeeds(), "--older-than <AGE>");
    assert_says(&cachey("--version").succeeds(), env!("CARGO_PKG_VERSION"));
}

#[test]
fn a_password_is_never_echoed_wherever_the_url_is_put() {
    // It hangs up on everybody.
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    thread::spawn(move || server.incoming().for_each(drop));

    let url = format!("redis://me:hunter2@{address}");
    for (words, code) in [
        (format!("ls --redis {url}"), 1),
        (format!("clear --yes --redis {url}"), 1),
        (format!("ls --redis {url}/database"), 1),
        (format!("ls --redis me:hunter2@{address}"), 1),
        (format!("ls --redis redis://me:a hunter2@{address}"), 2),
        (format!("ls --redis {url} --redis {url}"), 2),
        (format!("ls --json={url}"), 2),
        (format!("ls --dir {url}"), 2),
        (format!("ls {url}"), 2),
        (format!("clear {url}"), 2),
        (format!("clear me:hunter2@{address}"), 2),
        (format!("prune --max-size {url}"), 2),
        (format!("verify --redis={url}"), 2),
        ("why unix:///nowhere?pass=hunter2".to_owned(), 2),
        (url.clone(), 2),
    ] {
        let errors = cachey(&words).fails(code);
        assert!(errors.starts_with("error: "), "{words}: {errors}");
        assert!(!errors.contains("hunter2"), "{words}: {errors}");
    }
    let errors = cachey("ls").env("CACHEY_DIR", url).fails(1);
    assert!(!errors.contains("hunter2"), "{errors}");
}

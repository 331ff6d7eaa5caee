//! What reaches the standard streams.

use std::io;

use crate::{
    folder::Folder,
    forge,
    functions::{SCALE, SQUARE, edited},
    program::{Run, assert_says, cachey},
};

/// As long as "scale".
const HOSTILE: &str = "\x1b\u{9b}\r\x07";
const ESCAPED: &str = r"\u{1b}\u{9b}\r\u{7}";

#[track_caller]
fn assert_is_plain(text: &str) {
    let is_plain = |character: char| character == '\n' || !character.is_control();
    assert!(text.chars().all(is_plain), "{text:?}");
}

#[test]
fn stored_names_are_printed_as_text() {
    let folder = Folder::new();
    edited(&folder.cache(), false, 1);
    edited(&folder.cache(), true, 1);
    let name = forge::rename(&folder, SCALE, "scale", HOSTILE);
    forge::flip_last_bit(&folder.entries(&name)[0]);

    for (words, code) in [
        (&["ls"][..], 0),
        (&["why", &name], 0),
        (&["why", "mistyped"], 1),
        (&["verify"], 3),
        (&["prune", "--max-size=0", "--dry-run"], 0),
        (&["clear", "--dry-run"], 0),
    ] {
        let (output, errors) = folder.cachey("").args(words).exits(code);
        let shown = output + &errors;
        assert_is_plain(&shown);
        assert_says(&shown, ESCAPED);
    }
    for (words, code) in [(&["ls"][..], 0), (&["why", &name], 0), (&["verify"], 3)] {
        assert_is_plain(&folder.cachey("").args(words).arg("--json").exits(code).0);
    }
    let listing = folder.cachey("ls --json").json();
    assert_eq!(listing["functions"][0]["name"], name);
}

#[test]
fn what_was_typed_is_quoted_as_text() {
    let folder = Folder::filled();
    for (words, code) in [("why", 1), ("ls --dir", 1), ("ls", 2), ("", 2)] {
        let mut command = cachey(words);
        command.env("CACHEY_DIR", folder.path()).arg(HOSTILE);
        let errors = command.fails(code);
        assert_is_plain(&errors);
        assert_says(&errors, ESCAPED);
    }
}

#[test]
fn a_closed_pipe_changes_neither_the_work_nor_the_exit_code() {
    let folder = Folder::filled();
    forge::flip_last_bit(&folder.entries(SQUARE)[0]);
    for (words, code) in [
        ("ls", 0),
        ("ls --json", 0),
        ("--help", 0),
        ("why square", 0),
        ("why mistyped", 1),
        ("verify", 3),
        ("clear --yes", 0),
    ] {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let mut command = folder.cachey(words);
        command.stdout(writer.try_clone().unwrap()).stderr(writer);
        command.exits(code);
    }
    assert_eq!(folder.counts(), "");
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_is_lost_otherwise_is_an_error() {
    let full = std::fs::File::options().write(true).open("/dev/full");
    let errors = Folder::filled().cachey("ls").stdout(full.unwrap()).fails(1);
    assert_says(&errors, "cannot write the output");
}

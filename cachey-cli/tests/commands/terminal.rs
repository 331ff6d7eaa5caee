//! What a person at a terminal sees.

use std::{
    fs::File,
    io::{Read, Write},
    process::{Command, Stdio},
};

use crate::{folder::Folder, functions::FILLED, program::assert_says};

struct Session {
    code: Option<i32>,
    screen: String,
    output: String,
}

/// Standard input and standard error are a terminal, and standard output is a pipe.
fn at_a_terminal(mut command: Command, typed: &str) -> Session {
    let terminal = rustix_openpty::openpty(None, None).unwrap();
    let mut keyboard_and_screen = File::from(terminal.controller);
    keyboard_and_screen.write_all(typed.as_bytes()).unwrap();
    command
        .env("TERM", "xterm")
        .stdin(terminal.user.try_clone().unwrap())
        .stderr(terminal.user)
        .stdout(Stdio::piped());
    let program = command.spawn().unwrap();
    drop(command);
    let mut screen = Vec::new();
    // Linux ends it with an error once the program has closed the terminal.
    let _ = keyboard_and_screen.read_to_end(&mut screen);
    let ended = program.wait_with_output().unwrap();
    Session {
        code: ended.status.code(),
        screen: String::from_utf8(screen).unwrap(),
        output: String::from_utf8(ended.stdout).unwrap(),
    }
}

#[test]
fn clearing_everything_needs_a_yes() {
    let folder = Folder::filled();
    for answer in ["\n", "n\n", "yesterday\n", "\x04"] {
        let session = at_a_terminal(folder.cachey("clear"), answer);
        assert_says(&session.screen, "Remove 6 entries (");
        assert_says(&session.screen, "nothing was removed");
        assert_eq!((session.code, &*folder.counts()), (Some(1), FILLED));
    }
    let session = at_a_terminal(folder.cachey("clear"), "y\n");
    assert_says(&session.output, "Removed 6 entries");
    assert_eq!((session.code, &*folder.counts()), (Some(0), ""));
}

#[test]
fn progress_is_drawn_on_the_terminal_and_stays_out_of_the_output() {
    let folder = Folder::filled();
    for (words, action) in [
        ("ls --json", "Reading"),
        ("verify", "Checking"),
        ("prune --max-size 0", "Removing"),
    ] {
        let session = at_a_terminal(folder.cachey(words), "");
        assert_eq!(session.code, Some(0));
        assert_says(&session.screen, action);
        assert_says(&session.screen, "/6");
        assert!(!session.output.contains(action), "{}", session.output);
    }
}

//! Starts the program and checks how it ended.

use std::process::{Command, Stdio};

use serde_json::Value;

/// Its default folder is one that never exists, so that no test can reach the user's.
pub fn cachey(words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cachey"));
    command
        .args(words.split_whitespace())
        .env("CACHEY_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/none"))
        .env_remove("CACHEY_REDIS")
        .env_remove("CACHEY_REDIS_READ_ONLY")
        .env_remove("CACHEY_NAMESPACE")
        .env_remove("CLICOLOR_FORCE")
        .stdin(Stdio::null());
    command
}

pub trait Run {
    /// Gives standard output and standard error.
    fn exits(&mut self, code: i32) -> (String, String);

    /// Gives standard output. Standard error is no terminal, so it must stay empty.
    #[track_caller]
    fn succeeds(&mut self) -> String {
        let (output, errors) = self.exits(0);
        assert_eq!(errors, "");
        output
    }

    /// Gives standard error. Standard output must stay empty.
    #[track_caller]
    fn fails(&mut self, code: i32) -> String {
        let (output, errors) = self.exits(code);
        assert_eq!(output, "");
        errors
    }

    #[track_caller]
    fn json(&mut self) -> Value {
        serde_json::from_str(&self.succeeds()).unwrap()
    }
}

impl Run for Command {
    #[track_caller]
    fn exits(&mut self, code: i32) -> (String, String) {
        let ended = self.output().unwrap();
        let output = String::from_utf8(ended.stdout).unwrap();
        let errors = String::from_utf8(ended.stderr).unwrap();
        assert_eq!(
            ended.status.code(),
            Some(code),
            "{self:?}\n{output}{errors}"
        );
        (output, errors)
    }
}

#[track_caller]
pub fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// The names of an object's fields, in alphabetical order.
pub fn fields(object: &Value) -> String {
    let mut names: Vec<_> = object.as_object().unwrap().keys().cloned().collect();
    names.sort();
    names.join(" ")
}

/// Each function of an `ls --json` with its entries, as in `text::load=2`.
pub fn counts(listing: &Value) -> String {
    let functions = listing["functions"].as_array().unwrap().iter();
    let counts = functions.map(|function| {
        let name = function["name"].as_str().unwrap();
        let name = name.replace("commands::functions::", "");
        format!("{name}={}", function["entries"])
    });
    counts.collect::<Vec<_>>().join(" ")
}

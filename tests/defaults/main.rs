//! What the global cache makes of its surroundings, each in a process of its own.

#![cfg(feature = "disk")]

#[cfg(target_os = "linux")]
mod budget;
mod namespaces;

use std::process::Command;

/// Runs one ignored test of this program with no `CACHEY_*` variable but those given, and gives the
/// line that it passed to [`answer`]. `shell` is a command for `sh` to run first.
fn ask(test: &str, shell: Option<&str>, variables: &[(&str, &str)]) -> String {
    let program = std::env::current_exe().unwrap();
    let mut command = Command::new(&program);
    if let Some(setup) = shell {
        command = Command::new("sh");
        command.args(["-c", &format!("{setup} && exec \"$0\" \"$@\"")]);
        command.arg(&program);
    }
    let inherited = std::env::vars_os().map(|(name, _)| name);
    for name in inherited.filter(|name| name.as_encoded_bytes().starts_with(b"CACHEY_")) {
        command.env_remove(name);
    }
    command.args([test, "--exact", "--ignored", "--nocapture"]);
    command.env("IS_CHILD", "1").envs(variables.iter().copied());
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let text = String::from_utf8(output.stdout).unwrap();
    let line = text.lines().find_map(|line| line.strip_prefix("answer: "));
    line.unwrap().to_owned()
}

/// Does nothing under a plain `--ignored` run.
fn answer(work: impl FnOnce() -> String) {
    if std::env::var_os("IS_CHILD").is_some() {
        println!("\nanswer: {}", work());
    }
}

//! For a test that must not share its process with others.

use std::process::Command;
use std::{env, thread};

/// Runs the calling test again in a process of its own, and gives its standard error. There it is
/// `None`.
pub fn stderr_of_child() -> Option<String> {
    if env::var_os("IS_CHILD").is_some() {
        return None;
    }
    let output = Command::new(env::current_exe().unwrap())
        .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
        .env("IS_CHILD", "1")
        .env_remove("CACHEY_LOG")
        .output()
        .unwrap();
    let (out, errors) = (
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    );
    assert!(
        output.status.success() && out.contains("1 passed"),
        "{out}{errors}"
    );
    Some(errors)
}

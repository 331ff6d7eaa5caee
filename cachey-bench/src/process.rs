//! Figures that need a process of their own.

use std::ffi::OsStr;
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

/// Runs a hidden command of this program, and gives the one number that it prints.
pub fn in_child(arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<f64> {
    let mut command = Command::new(env::current_exe()?);
    let output = command.args(arguments).stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(str::from_utf8(&output.stdout)?.trim().parse()?)
}

/// A figure from the process's status.
pub fn status_bytes(label: &str) -> Result<u64> {
    let status = fs::read_to_string("/proc/self/status").context("peak memory needs Linux")?;
    let line = status.lines().find_map(|line| line.strip_prefix(label));
    let kibibytes = line
        .context("no such figure")?
        .trim_end_matches("kB")
        .trim();
    Ok(kibibytes.parse::<u64>()? * 1024)
}

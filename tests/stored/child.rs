//! Other processes: copies of this program that each run one ignored test.

use std::env;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{self, ChildStdout, Command, ExitStatus, Stdio};

use crate::support::eventually;

const MARK: &str = "child says: ";

/// In a child: its folder and its argument. `None` under a plain `--ignored` run.
pub fn assignment() -> Option<(PathBuf, String)> {
    Some((
        env::var_os("CHILD_DIR")?.into(),
        env::var("CHILD_ARGUMENT").ok()?,
    ))
}

/// In a child: sends a line to [`Child::hear`].
pub fn say(line: impl std::fmt::Display) {
    println!("\n{MARK}{line}");
}

/// In a child: waits for [`Child::proceed`].
pub fn pause() {
    io::stdin().read_line(&mut String::new()).unwrap();
}

pub fn command(test: &str, dir: &Path, argument: impl ToString) -> Command {
    configure(
        Command::new(env::current_exe().unwrap()),
        test,
        dir,
        argument,
    )
}

/// The same, after a shell has run `setup`.
#[cfg(unix)]
pub fn command_after(setup: &str, test: &str, dir: &Path, argument: impl ToString) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{setup}; exec \"$0\" \"$@\"")]);
    shell.arg(env::current_exe().unwrap());
    configure(shell, test, dir, argument)
}

fn configure(mut command: Command, test: &str, dir: &Path, argument: impl ToString) -> Command {
    for (name, _) in env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"CACHEY_") {
            command.env_remove(name);
        }
    }
    command
        .args([test, "--exact", "--ignored", "--nocapture"])
        .env("CACHEY_DIR", dir)
        .env("CHILD_DIR", dir)
        .env("CHILD_ARGUMENT", argument.to_string())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

/// Killed when dropped.
pub struct Child {
    process: process::Child,
    output: BufReader<ChildStdout>,
}

impl Child {
    pub fn new(test: &str, dir: &Path, argument: impl ToString) -> Self {
        Self::spawn(&mut command(test, dir, argument))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut process = command.spawn().unwrap();
        let output = BufReader::new(process.stdout.take().unwrap());
        Self { process, output }
    }

    #[track_caller]
    pub fn hear(&mut self) -> String {
        let mut lines = (&mut self.output).lines().map(Result::unwrap);
        let line = lines.find_map(|line| Some(line.strip_prefix(MARK)?.to_owned()));
        match line {
            Some(line) => line,
            None => panic!("the child ended early: {}", self.errors()),
        }
    }

    pub fn proceed(&mut self) {
        self.process
            .stdin
            .as_ref()
            .unwrap()
            .write_all(b"\n")
            .unwrap();
    }

    #[cfg(unix)]
    pub fn signal(&self, signal: rustix::process::Signal) {
        let pid = rustix::process::Pid::from_child(&self.process);
        rustix::process::kill_process(pid, signal).unwrap();
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually("a child ends", || {
            self.process.try_wait().unwrap().is_some()
        });
        self.process.wait().unwrap()
    }

    /// Waits for it to succeed, and gives its standard error.
    #[track_caller]
    pub fn finish(mut self) -> String {
        let status = self.wait();
        let (errors, mut rest) = (self.errors(), String::new());
        self.output.read_to_string(&mut rest).unwrap();
        assert!(
            status.success() && rest.contains("1 passed"),
            "{rest}{errors}"
        );
        errors
    }

    fn errors(&mut self) -> String {
        io::read_to_string(self.process.stderr.as_mut().unwrap()).unwrap()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

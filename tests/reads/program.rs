//! A test that is also a program, which it runs again and again in a folder of its own.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::process::Command;
use std::{env, fs, thread};

use tempfile::TempDir;

const RAN: &str = "the body ran";
const ANSWER: &str = "the answer is ";

/// For a body to say that it runs.
pub fn ran() {
    eprintln!("{RAN}");
}

pub struct Program {
    folder: TempDir,
    variables: BTreeMap<&'static str, &'static str>,
}

#[derive(Debug)]
pub struct Run {
    pub answer: String,
    pub bodies: usize,
    /// What cachey wrote to standard error.
    pub warnings: Vec<String>,
}

impl Program {
    /// In the test, a program whose `main` is this. In that program, it runs `main` and is `None`.
    pub fn new<T: Display>(main: impl FnOnce() -> T) -> Option<Self> {
        if env::var_os("IS_PROGRAM").is_some() {
            println!("\n{ANSWER}{}", main());
            return None;
        }
        Some(Self {
            folder: TempDir::new().unwrap(),
            variables: BTreeMap::new(),
        })
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn remove(&self, name: &str) {
        fs::remove_file(self.folder.path().join(name)).unwrap();
    }

    pub fn set(&mut self, name: &'static str, value: Option<&'static str>) {
        self.variables.remove(name);
        self.variables.extend(value.map(|value| (name, value)));
    }

    /// The bytes of every file in the cache's folder.
    pub fn stored(&self) -> Vec<u8> {
        let (mut bytes, mut paths) = (Vec::new(), vec![self.folder.path().join("cache")]);
        while let Some(path) = paths.pop() {
            match fs::read_dir(&path) {
                Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
                Err(_) => bytes.extend(fs::read(path).unwrap()),
            }
        }
        bytes
    }

    #[track_caller]
    pub fn run(&self) -> Run {
        let mut command = Command::new(env::current_exe().unwrap());
        for (name, _) in
            env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"CACHEY_"))
        {
            command.env_remove(name);
        }
        let output = command
            .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
            .current_dir(&self.folder)
            .env("IS_PROGRAM", "1")
            .env("CACHEY_DIR", self.folder.path().join("cache"))
            .envs(&self.variables)
            .output()
            .unwrap();
        let [out, errors] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(output.status.success(), "{out}{errors}");
        let answer = out.lines().find_map(|line| line.strip_prefix(ANSWER));
        let (bodies, warnings): (Vec<_>, _) = errors
            .lines()
            .map(str::to_owned)
            .partition(|line| line == RAN);
        Run {
            answer: answer.unwrap().to_owned(),
            bodies: bodies.len(),
            warnings,
        }
    }

    /// It gives `answer` by running some body, and then again by running none.
    #[track_caller]
    pub fn runs_then_hits(&self, answer: &str) {
        let run = self.run();
        assert!(
            run.answer == answer && run.bodies > 0 && run.warnings.is_empty(),
            "{run:?}"
        );
        self.hits(answer);
    }

    #[track_caller]
    pub fn hits(&self, answer: &str) {
        let run = self.run();
        assert!(
            run.answer == answer && run.bodies == 0 && run.warnings.is_empty(),
            "{run:?}"
        );
    }
}

/// Checks that `main`, which gives the text of `data/a.txt`, follows that file and no other.
#[track_caller]
pub fn follows_the_file(main: impl FnOnce() -> String) {
    let Some(program) = Program::new(main) else {
        return;
    };
    program.write("data/a.txt", "one");
    program.runs_then_hits("one");
    program.write("data/b.txt", "other");
    program.write("data/a.txt", "one");
    program.hits("one");
    program.write("data/a.txt", "two");
    program.runs_then_hits("two");
}

//! What `CACHEY_LOG=1` says. Each test has a child process follow a script.

use std::fs;
use std::path::{Path, PathBuf};

use cachey::{GLOBAL, InputFile, Task, memoize};

use crate::child::{self, Child};
use crate::support::Folder;

const SECRET: &str = "hunter2";

/// The same functions, in memory alone or persisted.
macro_rules! functions {
    ($module:ident $(, $option:ident)?) => {
        mod $module {
            use super::*;

            #[memoize($($option)?)]
            fn scale(password: &str, rows: &[u64], factor: u32) -> usize {
                password.len() + rows.len() * factor as usize
            }

            #[memoize(entry = load_entry, $($option)?)]
            fn load(file: &InputFile) -> String {
                fs::read_to_string(file).unwrap()
            }

            #[memoize($($option)?)]
            fn report(path: PathBuf) -> String {
                cachey::tag(&SECRET);
                load(&InputFile::new(path))
            }

            #[memoize($($option)?)]
            fn logging(folder: &InputFile) {
                fs::write(folder.path().join("log"), "ran").unwrap();
            }

            #[memoize(lazy, version = "explaining/parse")]
            fn parse(offset: usize) -> usize {
                offset
            }

            #[memoize(lazy, version = "explaining/clean")]
            fn clean(rows: Task<usize>) -> usize {
                *rows.get()
            }

            #[memoize(lazy, $($option)?)]
            fn total(rows: Task<usize>) -> usize {
                *rows.get()
            }

            pub fn step(dir: &Path, verb: &str, number: usize) {
                let path = |number| dir.join(format!("input-{number}"));
                let file = |number| InputFile::new(path(number));
                match verb {
                    "factor" => _ = scale(SECRET, &[], number as u32),
                    "factors" => (0..number).for_each(|factor| step(dir, "factor", factor)),
                    "rows" => _ = scale(SECRET, &vec![1; number], 0),
                    "write" => fs::write(path(number), fastrand::u64(..).to_string()).unwrap(),
                    "load" => _ = load(&file(number)),
                    "report" => _ = report(path(number)),
                    "untag" => GLOBAL.invalidate_tag(&SECRET).unwrap(),
                    "unload" => _ = load_entry(&file(number)).invalidate().unwrap(),
                    "total" => _ = total(clean(parse(number))).get(),
                    "log" => logging(&InputFile::new(dir)),
                    _ => panic!("no such step"),
                }
            }
        }
    };
}

functions!(in_memory);
functions!(persisted, persist);

#[test]
#[ignore = "run by the tests below"]
fn follower() {
    let Some((dir, script)) = child::assignment() else {
        return;
    };
    let (dir, (module, script)) = (dir.join("inputs"), script.split_once(' ').unwrap());
    let step = if module == "persisted" {
        persisted::step
    } else {
        in_memory::step
    };
    fs::create_dir_all(&dir).unwrap();
    for word in script.split_whitespace() {
        let (verb, number) = word.split_once('=').unwrap_or((word, "0"));
        step(&dir, verb, number.parse().unwrap());
    }
}

fn log(folder: &Folder, module: &str, script: &str) -> String {
    let script = format!("{module} {script}");
    let mut command = child::command("explaining::follower", folder.path(), script);
    let log = Child::spawn(command.env("CACHEY_LOG", "1")).finish();
    assert!(!log.contains(SECRET), "{log}");
    log.replace(&format!("stored::explaining::{module}::"), "")
        .replace(&format!("{}/inputs", folder.path().display()), "DIR")
}

/// In one process, for both kinds of function, and with a restart between `before` and `after`.
#[track_caller]
fn assert_logs(before: &str, after: &str, line: &str) {
    let (script, restarted) = (format!("{before} {after}"), Folder::new());
    log(&restarted, "persisted", before);
    for log in [
        log(&Folder::new(), "in_memory", &script),
        log(&Folder::new(), "persisted", &script),
        log(&restarted, "persisted", after),
    ] {
        assert!(log.contains(line), "no {line:?} in:\n{log}");
    }
}

#[test]
fn the_log_names_the_argument_that_changed() {
    let line = |name| format!("`scale` recomputed: the arguments are new (`{name}` changed)\n");
    assert_logs("factor=1", "factor=2", &line("factor"));
    assert_logs("rows=100", "rows=101", &line("rows"));
    assert_logs("rows=100000", "rows=100001", &line("rows"));
}

#[test]
fn the_log_names_the_file_that_changed() {
    let all: String = (0..40).map(|n| format!("write={n} load={n} ")).collect();
    let line = "`load` recomputed: \"DIR/input-3\" changed\n";
    assert_logs(&all, "write=3 load=3", line);
    let line = "`report` recomputed: \"DIR/input-0\" changed\n";
    assert_logs("write report", "write report", line);
}

#[test]
fn the_log_names_the_tag_or_call_that_was_invalidated() {
    let tag = "`report` recomputed: the tag set at tests/stored/explaining.rs:";
    assert_logs("write report", "untag report", tag);
    let call = "`report` recomputed: a call of `load` was invalidated\n";
    assert_logs("write report", "unload report", call);
    assert_logs("write load", "unload load", "result was invalidated\n");
}

#[test]
fn the_log_names_the_stage_at_which_a_change_began() {
    let line = "`total` recomputed: the input of the earlier stage `parse` changed\n";
    assert_logs("total=1", "total=2", line);
}

#[test]
fn repeats_are_folded_into_a_count() {
    let log = log(&Folder::new(), "in_memory", "factors=1207");
    let count = |line: &str| match line.strip_suffix(" more times)") {
        Some(start) => start.rsplit_once('(').unwrap().1.parse().unwrap(),
        None => 1,
    };
    assert_eq!(log.lines().map(count).sum::<u32>(), 1207);
    assert!(log.lines().count() < 10, "{log}");
}

#[test]
fn the_log_says_when_a_body_writes_into_its_input_folder() {
    for module in ["in_memory", "persisted"] {
        let log = log(&Folder::new(), module, "log");
        let line = log
            .lines()
            .find(|it| it.contains("`logging` was not stored"));
        assert!(
            line.is_some_and(|it| it.contains("wrote to \"DIR\"")),
            "{log}"
        );
    }
}

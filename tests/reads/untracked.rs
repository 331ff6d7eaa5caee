use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, fs};

use cachey::{InputFile, memoize};

use crate::program::{Program, ran};

fn year(year: u32) -> String {
    fs::read_to_string(format!("data/{year}.txt")).unwrap()
}

#[test]
fn a_path_that_a_helper_computes_keeps_the_result_and_its_callers_in_memory() {
    #[memoize(persist)]
    fn total(number: u32) -> String {
        ran();
        year(number)
    }
    #[memoize(persist, ttl = Duration::from_secs(3600))]
    fn report() -> String {
        total(2024)
    }
    let Some(program) = Program::new(|| report() + &total(2024) + &total(2025)) else {
        return;
    };
    program.write("data/2025.txt", "!");
    for (text, answer) in [("5", "55!"), ("7", "77!")] {
        program.write("data/2024.txt", text);
        let run = program.run();
        assert_eq!((&*run.answer, run.bodies), (answer, 2));
        let about_total =
            Vec::from_iter(run.warnings.iter().filter(|line| line.contains("total`")));
        assert_eq!(about_total.len(), 1, "{run:?}");
        for words in [
            "memory only",
            "year` (tests",
            "untracked.rs:11)",
            "`InputFile::new(path)`",
        ] {
            assert!(about_total[0].contains(words), "{run:?}");
        }
    }
}

#[track_caller]
fn is_never_stored(main: impl FnOnce() -> usize, advice: &str) {
    let Some(program) = Program::new(main) else {
        return;
    };
    program.write("data/a.txt", "");
    for _ in 0..2 {
        let run = program.run();
        assert!(
            run.bodies == 1 && run.warnings.len() == 1 && run.warnings[0].contains(advice),
            "{run:?}"
        );
    }
}

#[test]
fn the_programs_arguments_keep_a_result_in_memory() {
    #[memoize(persist)]
    fn count() -> usize {
        ran();
        env::args().count()
    }
    is_never_stored(|| count() + count(), "`key(name = EXPR)`");
}

#[test]
fn a_folder_is_not_walked_on_a_guess() {
    #[memoize(persist)]
    fn count(folder: &Path) -> usize {
        ran();
        fs::read_dir(folder).unwrap().count()
    }
    is_never_stored(
        || count("data".as_ref()) + count("data".as_ref()),
        "InputFile",
    );
}

#[test]
fn a_function_that_says_what_it_rests_on_is_stored() {
    #[memoize(persist, ttl = Duration::from_secs(3600))]
    fn expiring() -> String {
        ran();
        year(2024)
    }
    #[memoize(persist, key(edition = 1))]
    fn keyed(folder: &Path) -> String {
        ran();
        year(2023 + u32::from(folder.is_dir()))
    }
    #[memoize(persist)]
    fn tagged() -> String {
        ran();
        cachey::tag(&"years");
        year(2024)
    }
    #[memoize(persist)]
    fn declared() -> String {
        ran();
        InputFile::new("data");
        year(2024)
    }
    let Some(program) =
        Program::new(|| [expiring(), keyed("data".as_ref()), tagged(), declared()].concat())
    else {
        return;
    };
    program.write("data/2024.txt", "5");
    program.runs_then_hits("5555");
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_that_the_system_makes_up_is_left_to_a_ttl() {
    #[memoize(persist, ttl = Duration::from_secs(3600))]
    fn has_status() -> bool {
        ran();
        fs::read("/proc/self/stat").is_ok()
    }
    if let Some(program) = Program::new(has_status) {
        program.runs_then_hits("true");
    }
}

/// `kept` holds on to the text of `a.txt`, which changes before `stored` runs.
#[track_caller]
fn old_text_is_not_stored(kept: impl FnOnce() -> String, stored: impl FnOnce() -> String) {
    let Some(program) = Program::new(|| {
        kept();
        fs::write("a.txt", "new").unwrap();
        stored()
    }) else {
        return;
    };
    program.write("a.txt", "old");
    assert_eq!([program.run().answer, program.run().answer], ["old", "new"]);
}

#[test]
fn text_from_a_once_lock_is_not_stored_for_the_new_file() {
    static TEXT: OnceLock<String> = OnceLock::new();
    fn kept(path: &Path) -> String {
        TEXT.get_or_init(|| fs::read_to_string(path).unwrap())
            .clone()
    }
    #[memoize(persist)]
    fn stored(file: &InputFile) -> String {
        kept(file.path())
    }
    old_text_is_not_stored(
        || kept("a.txt".as_ref()),
        || stored(&InputFile::new("a.txt")),
    );
}

#[test]
fn text_from_a_function_in_memory_is_not_stored_for_the_new_file() {
    #[memoize]
    fn kept(path: &Path) -> String {
        let builder = &mut csv::ReaderBuilder::new();
        csv::ReaderBuilder::from_path(builder, path)
            .unwrap()
            .headers()
            .unwrap()[0]
            .to_owned()
    }
    #[memoize(persist)]
    fn stored(path: &Path) -> String {
        kept(path)
    }
    old_text_is_not_stored(|| kept("a.txt".as_ref()), || stored("a.txt".as_ref()));
}

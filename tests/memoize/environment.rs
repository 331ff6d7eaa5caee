//! `cachey::GLOBAL` and the variables, each in a process of its own.

use std::process::Command;

use cachey::{Cache, GLOBAL, memoize};

use crate::support::Runs;

#[memoize(skip(runs))]
fn numbered(runs: &Runs) -> u64 {
    runs.next()
}

#[test]
#[ignore = "the tests below run it as their child"]
fn child() {
    let runs = Runs::new();
    let global = [numbered(&runs), numbered(&runs)];
    let cache = Cache::new(1 << 20);
    cache.set_enabled(true);
    let own = [
        cache.get_or_compute("k", || 1),
        cache.get_or_compute("k", || 2),
    ];
    println!(
        "<budget {} global {global:?} own {own:?}>",
        GLOBAL.stats().budget
    );
}

/// The child's report and standard error.
fn run_with(variable: &str, value: &str) -> (String, String) {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().join("cache");
    let mut command = Command::new(std::env::current_exe().unwrap());
    for name in ["MEMORY", "DISK", "REDIS", "DISABLE", "LOG"] {
        command.env_remove(format!("CACHEY_{name}"));
    }
    command.args(["--exact", "environment::child", "--ignored", "--nocapture"]);
    let output = command
        .env("CACHEY_DIR", &folder)
        .env(variable, value)
        .output()
        .unwrap();
    assert!(output.status.success());
    assert!(
        !folder.exists(),
        "no file is touched until a `persist` function runs"
    );
    let stdout = String::from_utf8(output.stdout).unwrap();
    let report = stdout.split(['<', '>']).nth(1).unwrap().to_owned();
    (report, String::from_utf8(output.stderr).unwrap())
}

const DEFAULT: &str = "budget 1073741824 global [1, 1] own [1, 1]";

#[test]
fn sizes_are_read_as_people_type_them() {
    for (text, budget) in [
        ("512MB", 512_000_000_u64),
        ("1.5 GiB", 3 << 29),
        ("2g", 2_000_000_000),
        (" 1000000\r", 1_000_000),
        ("", 1 << 30),
    ] {
        let expected = format!("budget {budget} global [1, 1] own [1, 1]");
        assert_eq!(run_with("CACHEY_MEMORY", text), (expected, String::new()));
    }
}

#[test]
fn a_bad_value_gives_one_message_and_the_default() {
    for variable in [
        "CACHEY_MEMORY",
        "CACHEY_DISABLE",
        "CACHEY_LOG",
        "CACHEY_REDIS",
    ] {
        let (report, errors) = run_with(variable, "lots\u{1b}[2J");
        assert_eq!(report, DEFAULT);
        assert_eq!(errors.lines().count(), 1, "{errors}");
        assert!(
            errors.contains(variable) && !errors.contains('\u{1b}'),
            "{errors}"
        );
    }
}

#[test]
fn the_off_switch_applies_to_every_cache() {
    assert_eq!(
        run_with("CACHEY_DISABLE", "1").0,
        "budget 1073741824 global [1, 2] own [1, 2]"
    );
    assert_eq!(run_with("CACHEY_DISABLE", "0").0, DEFAULT);
}

#[test]
fn the_log_gives_each_miss_and_its_reason() {
    let log = "cachey: `memoize::environment::numbered` recomputed: the arguments are new\n\
               cachey: `(manual)` recomputed: the arguments are new\n";
    assert_eq!(
        run_with("CACHEY_LOG", "1"),
        (DEFAULT.to_owned(), log.to_owned())
    );
}

//! `--bucket`, on the S3 server that `.ci/s3` starts.

use std::{process::Command, thread, time::Duration};

use cachey::{Cache, Disk, memoize};
use tempfile::TempDir;

use crate::{
    program::{self, Run, assert_says},
    s3::{self, Place},
};

const COST: Duration = Duration::from_millis(25);

#[memoize(persist, cache = cache, skip(cache, answer))]
fn small(cache: &Cache, key: u32, answer: u32) -> u32 {
    thread::sleep(COST);
    answer
}

#[memoize(persist, cache = cache, skip(cache))]
fn bulky(cache: &Cache) -> String {
    thread::sleep(COST);
    "x".repeat(200_000)
}

/// Blocks do not show in a path, so to the cache these are two versions of one function.
fn edited(cache: &Cache, is_edited: bool, answer: u32) -> u32 {
    if is_edited {
        #[memoize(persist, cache = cache, skip(cache, answer), version = "cachey-cli/bucket-2")]
        fn scale(cache: &Cache, answer: u32) -> u32 {
            thread::sleep(COST);
            answer
        }
        scale(cache, answer)
    } else {
        #[memoize(persist, cache = cache, skip(cache, answer), version = "cachey-cli/bucket-1")]
        fn scale(cache: &Cache, answer: u32) -> u32 {
            thread::sleep(COST);
            answer
        }
        scale(cache, answer)
    }
}

fn cache(place: &Place) -> Cache {
    Cache::builder(0).bucket(place.bucket()).build()
}

fn filled() -> Place {
    let place = Place::new();
    let cache = cache(&place);
    (0..3).for_each(|key| _ = small(&cache, key, 1));
    bulky(&cache);
    place
}

fn cachey(place: &Place, words: &str) -> Command {
    let mut command = program::cachey(&format!("{words} --bucket {}", place.url()));
    s3::set_variables(&mut command, s3::endpoint(), "writer");
    command
}

fn counts(place: &Place) -> String {
    program::counts(&cachey(place, "ls --json").json()).replace("commands::bucket::", "")
}

#[test]
fn ls_shows_one_namespace() {
    let place = filled();
    assert_eq!(counts(&place), "bulky=1 small=3");
    let listing = cachey(&place, "ls --json").json();
    let small = &listing["functions"][1];
    assert!(small["compute_seconds"].as_f64().unwrap() >= 3.0 * COST.as_secs_f64());
    assert!(small["saved_seconds"].is_null() && small["last_use"].is_string());
    let empty = cachey(&place, "ls --namespace ..").succeeds();
    assert_eq!(empty, "Nothing is stored in the namespace `..`.\n");
}

#[test]
fn ls_and_prune_read_every_page_and_leave_what_cachey_did_not_name() {
    let place = filled();
    let last = place.objects("results").pop().unwrap();
    let folder = last.rsplit_once('/').unwrap().0;
    let names = (0..5_000).map(|number| format!("{folder}/{number:064x}"));
    let stranger = format!("{folder}/notes.txt");
    place.put_all(names.chain([stranger.clone()]).map(|it| (it, Vec::new())));
    assert_eq!(counts(&place), "bulky=1 small=5003");
    assert_says(
        &cachey(&place, "prune --older-than 0").succeeds(),
        "Removed 5004 entries",
    );
    assert_eq!(place.objects("results"), [stranger]);
}

#[test]
fn prune_keeps_what_saves_the_most_for_its_size() {
    let place = filled();
    assert_eq!(
        cachey(&place, "prune --older-than 1h").succeeds(),
        "Nothing to remove.\n"
    );
    let predicted = cachey(&place, "prune --max-size 200000 --dry-run").succeeds();
    assert_eq!(counts(&place), "bulky=1 small=3");
    let done = cachey(&place, "prune --max-size 200000").succeeds();
    assert_eq!(done, predicted.replace("Would remove", "Removed"));
    assert_eq!(counts(&place), "small=3");
}

#[test]
fn prune_keeps_the_version_that_was_uploaded_last() {
    let place = Place::new();
    edited(&cache(&place), false, 1);
    // The server gives times to the second.
    thread::sleep(Duration::from_secs(1));
    edited(&cache(&place), true, 1);
    assert_says(
        &cachey(&place, "prune --old-versions").succeeds(),
        "Removed 1 entry",
    );
    assert_eq!(
        [false, true].map(|it| edited(&cache(&place), it, 2)),
        [2, 1]
    );
}

#[test]
fn clear_reaches_the_copies_in_folders() {
    let (place, folder) = (filled(), TempDir::new().unwrap());
    let ask = |answer| {
        let builder = Cache::builder(0).disk(Disk::open(&folder, 1 << 30).unwrap());
        small(&builder.bucket(place.bucket()).build(), 0, answer)
    };
    assert_says(
        &cachey(&place, "clear small --dry-run").succeeds(),
        "Would remove 3 entries",
    );
    assert_eq!(ask(2), 1);
    assert_says(
        &cachey(&place, "clear small").succeeds(),
        "Removed 3 entries",
    );
    assert_eq!(counts(&place), "bulky=1");
    assert_eq!(ask(3), 3);

    // Now only the folder has it.
    cachey(&place, "prune --older-than 0").succeeds();
    assert_eq!(ask(4), 3);
    assert_says(&cachey(&place, "clear").fails(1), "--yes");
    cachey(&place, "clear --yes").succeeds();
    assert_eq!(ask(5), 5);
}

#[test]
fn verify_finds_and_removes_a_damaged_object() {
    let place = filled();
    assert_says(
        &cachey(&place, "verify").succeeds(),
        "Checked 4 files: 0 damaged.",
    );
    let name = place.objects("results").remove(0);
    let mut bytes = place.get(&name);
    bytes[100_000] ^= 1;
    place.put(&name, bytes);
    assert_says(&cachey(&place, "verify").exits(3).0, &name);
    assert_says(
        &cachey(&place, "verify --repair").succeeds(),
        "Removed 1 file.",
    );
    assert_eq!(counts(&place), "small=3");
}

#[test]
fn a_refusal_or_a_mistake_is_named_and_removes_nothing() {
    let place = filled();
    let mut clear = cachey(&place, "clear --yes");
    assert_says(
        &clear.env("CACHEY_BUCKET_READ_ONLY", "1").fails(1),
        "read-only",
    );
    let mut prune = cachey(&place, "prune --older-than 0");
    s3::set_variables(&mut prune, s3::endpoint(), "reader");
    assert_says(&prune.fails(1), "AccessDenied");
    let wrong = cachey(&place, "ls")
        .env("AWS_SECRET_ACCESS_KEY", "hunter2")
        .fails(1);
    assert!(
        wrong.contains("403") && !wrong.contains("hunter2"),
        "{wrong}"
    );
    assert_says(&cachey(&place, "why small").fails(1), "on a folder");
    assert_says(
        &cachey(&place, "--dir x ls").fails(2),
        "--dir cannot be used with --bucket",
    );
    assert_eq!(counts(&place), "bulky=1 small=3");
}

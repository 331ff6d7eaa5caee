//! What one machine invalidates, no process that starts afterwards is given.

use cachey::{Bucket, Cache};
use tempfile::TempDir;

use crate::machine::{LOOKUP, Machine, eventually, lookup, lookup_entry, plain, report};
use crate::server::{Place, endpoint, s3};

const PLAIN: &str = "bucket::machine::plain";

type Source = fn(&Cache, &str) -> String;

fn entry(cache: &Cache, answer: &str) -> String {
    lookup(cache, 1, &|| answer.to_owned())
}

fn tagged(cache: &Cache, answer: &str) -> String {
    lookup(cache, 1, &|| {
        cachey::tag("prices");
        answer.to_owned()
    })
}

fn built_on(source: Source, machine: &Machine, answer: &str) -> String {
    report(&machine.cache, &|| source(&machine.cache, answer))
}

/// `change` runs on a machine of its own. Others have the old results in their folders.
#[track_caller]
fn assert_outdates(source: Source, change: impl Fn(&Place, &Cache)) {
    let place = Place::new();
    let reader = || place.bucket_in(s3(endpoint(), "reader")).read_only(true);
    let buckets: [&dyn Fn() -> Bucket; 3] = [&|| place.bucket(), &|| place.bucket(), &reader];
    let folders = buckets.map(|_| TempDir::new().unwrap());
    let start = |at: usize| Machine::with_folder(buckets[at](), &folders[at]);
    // The first computes them, and the others copy them.
    for (at, answer) in ["old", "missed", "missed"].into_iter().enumerate() {
        assert_eq!(built_on(source, &start(at), answer), "report of old");
        assert_eq!(source(&start(at).cache, answer), "old");
    }

    change(&place, &Machine::new(place.bucket()).cache);
    let newcomer = Machine::new(reader());
    for machine in [newcomer, start(2), start(1), start(0)] {
        assert_eq!(built_on(source, &machine, "new"), "report of new");
        assert_eq!(source(&machine.cache, "new"), "new");
        machine.assert_no_fault();
    }
    let later = Machine::new(place.bucket());
    assert_eq!(built_on(source, &later, "missed"), "report of new");
}

#[test]
fn an_invalidated_function_is_served_from_no_bucket_or_folder() {
    assert_outdates(plain, |_, cache| {
        assert_eq!(cache.invalidate_function(PLAIN).map(drop).ok(), Some(()));
    });
}

#[test]
fn an_invalidated_entry_is_served_from_no_bucket_or_folder() {
    assert_outdates(entry, |_, cache| {
        assert!(lookup_entry(cache, 1, &String::new).invalidate().unwrap());
    });
}

#[test]
fn a_refreshed_or_set_result_replaces_the_old_one_everywhere() {
    assert_outdates(plain, |place, cache| {
        cachey::refresh(|| plain(cache, "new"));
        assert_eq!(plain(&Machine::new(place.bucket()).cache, "missed"), "new");
    });
    assert_outdates(entry, |place, cache| {
        lookup_entry(cache, 1, &String::new)
            .set("new".to_owned())
            .unwrap();
        assert_eq!(Machine::new(place.bucket()).ask(1, "missed"), "new");
    });
}

#[test]
fn a_tag_is_checked_with_no_redis() {
    assert_outdates(tagged, |_, cache| cache.invalidate_tag("prices").unwrap());
}

#[test]
fn a_lifecycle_rule_that_deletes_marks_brings_back_no_old_result() {
    let delete_marks = |place: &Place| {
        let marks = place.objects("marks");
        assert_ne!(marks, [""; 0]);
        marks.iter().for_each(|mark| place.delete(mark));
    };
    assert_outdates(plain, |place, cache| {
        cache.invalidate_function(PLAIN).unwrap();
        delete_marks(place);
    });
    assert_outdates(tagged, |place, cache| {
        cache.invalidate_tag("prices").unwrap();
        delete_marks(place);
    });
    assert_outdates(plain, |place, cache| {
        cachey::refresh(|| plain(cache, "new"));
        delete_marks(place);
    });
}

#[test]
fn an_invalidation_costs_other_functions_nothing() {
    let place = Place::new();
    let first = Machine::new(place.bucket());
    plain(&first.cache, "first");
    first.ask(1, "first");
    first.cache.invalidate_function(LOOKUP).unwrap();
    first.cache.invalidate_tag("prices").unwrap();
    assert_eq!(
        plain(&Machine::new(place.bucket()).cache, "second"),
        "first"
    );
}

#[test]
fn a_run_that_another_machine_overtakes_with_an_invalidation_is_not_served() {
    let place = Place::new();
    let [slow, other] = [0, 1].map(|_| Machine::new(place.bucket()));
    lookup(&slow.cache, 1, &|| {
        lookup_entry(&other.cache, 1, &String::new)
            .invalidate()
            .unwrap();
        "old".to_owned()
    });
    lookup(&slow.cache, 2, &|| {
        cachey::tag("prices");
        other.cache.invalidate_tag("prices").unwrap();
        "old".to_owned()
    });
    let later = Machine::new(place.bucket());
    assert_eq!([later.ask(1, "new"), later.ask(2, "new")], ["new"; 2]);
}

#[test]
fn damaged_marks_bring_back_no_old_result() {
    assert_outdates(plain, |place, cache| {
        cache.invalidate_function(PLAIN).unwrap();
        place.put(&place.objects("marks")[0], b"damaged".to_vec());
    });
}

#[test]
fn invalidations_that_machines_make_at_once_all_hold_and_cost_no_other_result() {
    let place = Place::new();
    let ask = |machine: &Machine, key: u32, answer: &str| {
        lookup(&machine.cache, key, &|| {
            cachey::tag(&key);
            answer.to_owned()
        })
    };
    let first = Machine::new(place.bucket());
    (0..13).for_each(|key| _ = ask(&first, key, "old"));
    std::thread::scope(|scope| {
        for start in [0_u32, 3, 6, 9] {
            let cache = Machine::new(place.bucket()).cache;
            scope.spawn(move || {
                (start..start + 3).for_each(|it| cache.invalidate_tag(&it).unwrap())
            });
        }
    });
    let later = Machine::new(place.bucket());
    (0..12).for_each(|key| assert_eq!(ask(&later, key, "new"), "new"));
    assert_eq!(ask(&later, 12, "new"), "old");
    later.cache.invalidate_tag("another").unwrap();
    assert_eq!(place.objects("marks").len(), 1);
}

#[test]
fn an_invalidated_call_costs_the_other_calls_nothing() {
    let (place, folder) = (Place::new(), TempDir::new().unwrap());
    let start = || Machine::with_folder(place.bucket(), &folder);
    (1..3).for_each(|key| _ = start().ask(key, "old"));
    let other = Machine::new(place.bucket());
    lookup_entry(&other.cache, 1, &String::new)
        .invalidate()
        .unwrap();
    assert_eq!(other.ask(2, "missed"), "old");
    let later = start();
    assert_eq!(
        [later.ask(1, "new"), later.ask(2, "missed")],
        ["new", "old"]
    );
    assert_eq!(later.cache.stats().disk.hits, 1);
}

#[test]
fn a_folder_keeps_its_results_when_it_is_first_used_with_a_bucket() {
    let (place, folder) = (Place::new(), TempDir::new().unwrap());
    let disk = cachey::Disk::open(&folder, 1 << 30).unwrap();
    plain(&Cache::builder(0).disk(disk).build(), "first");
    let machine = Machine::with_folder(place.bucket(), &folder);
    machine.ask(1, "begins the marks");
    assert_eq!(plain(&machine.cache, "second"), "first");
}

#[test]
fn a_running_process_that_only_hits_its_memory_hears_of_an_invalidation() {
    let place = Place::new();
    let running = Machine::build(Cache::builder(1 << 20).bucket(place.bucket()));
    assert_eq!(
        ["old", "missed"].map(|it| plain(&running.cache, it)),
        ["old"; 2]
    );
    assert_eq!((running.cache.stats().hits, running.counts().hits), (1, 0));
    Machine::new(place.bucket())
        .cache
        .invalidate_function(PLAIN)
        .unwrap();
    eventually(|| plain(&running.cache, "new") == "new");
}

#[test]
fn what_the_folder_knows_to_be_invalidated_is_not_fetched_by_an_earlier_reading_of_the_marks() {
    let (place, folder) = (Place::new(), TempDir::new().unwrap());
    let start = || Machine::with_folder(place.bucket(), &folder);
    let (first, second) = (start(), start());
    tagged(&first.cache, "old");
    assert_eq!(tagged(&second.cache, "missed"), "old");
    first.cache.invalidate_tag("prices").unwrap();
    for machine in [second, first, start()] {
        assert_eq!(tagged(&machine.cache, "new"), "new");
    }
}

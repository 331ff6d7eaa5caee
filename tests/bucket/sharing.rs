//! Results go from one machine to another.

use std::sync::{Arc, Barrier};
use std::thread;

use cachey::object_store::memory::InMemory;
use cachey::{Bucket, Cache, Tier, memoize};
use tempfile::TempDir;

use crate::machine::{COST, Machine, lookup};
use crate::proxy::Proxy;
use crate::server::{PATIENCE, Place, s3};

#[track_caller]
fn assert_shares(bucket: &Bucket) {
    let [first, second] = [0, 1].map(|_| Machine::new(bucket.clone()));
    assert_eq!(first.ask(1, "first"), "first");
    let (answer, status) = cachey::with_status(|| second.ask(1, "second"));
    assert_eq!((&*answer, status.tier()), ("first", Some(Tier::Bucket)));
    assert_eq!((first.counts().stores, second.counts().hits), (1, 1));
    first.assert_no_fault();
    second.assert_no_fault();
}

#[test]
fn a_result_is_shared_through_s3_a_folder_or_a_store_of_the_users() {
    assert_shares(&Place::new().bucket());
    assert_shares(&Bucket::new(Arc::new(InMemory::new())).timeout(PATIENCE));
    let folder = TempDir::new().unwrap();
    let url = format!("file://{}/not yet made", folder.path().display());
    assert_shares(&Bucket::open(&url).unwrap().timeout(PATIENCE));
    assert!(folder.path().join("not yet made/cachey-v1").is_dir());
}

#[test]
fn it_works_under_any_executor() {
    #[memoize(cache = cache, skip(cache, answer), persist)]
    async fn fetch(cache: &Cache, answer: u32) -> u32 {
        thread::sleep(COST);
        answer
    }

    let place = Place::new();
    let [first, second] = [0, 1].map(|_| Machine::new(place.bucket()));
    let tokio = tokio::runtime::Builder::new_current_thread().build();
    let tokio = tokio.unwrap();
    assert_eq!(futures_lite::future::block_on(fetch(&first.cache, 1)), 1);
    assert_eq!(tokio.block_on(fetch(&second.cache, 2)), 1);
    // A sync function, called on the only thread of a runtime that has no driver for I/O.
    let bucket = place.bucket();
    tokio.block_on(async { assert_shares(&bucket) });
}

#[test]
fn a_hit_takes_one_request_and_its_copy_on_disk_takes_none() {
    let (place, proxy, folder) = (Place::new(), Proxy::new(), TempDir::new().unwrap());
    let first = Machine::new(place.bucket());
    (0..3).for_each(|key| _ = first.ask(key, "first"));
    let second = Machine::with_folder(place.bucket_in(s3(&proxy.endpoint, "writer")), &folder);
    second.ask(0, "second");

    // The look for invalidations, which comes every ten seconds, may fall within one of the two.
    let fewest_requests = || {
        let requests = [1, 2].map(|key| {
            proxy.take_requests();
            assert_eq!(second.ask(key, "second"), "first");
            proxy.take_requests().len()
        });
        requests[0].min(requests[1])
    };
    assert_eq!([fewest_requests(), fewest_requests()], [1, 0]);
    assert_eq!(
        (second.counts().hits, second.cache.stats().disk.hits),
        (3, 2)
    );
}

#[test]
fn of_two_machines_that_publish_one_key_either_is_served_whole() {
    let place = Place::new();
    Machine::new(place.bucket()).ask(0, "the function is known");
    // Random letters do not compress, so each takes two parts.
    let answers = [1, 2].map(|seed| {
        let mut letters = fastrand::Rng::with_seed(seed);
        let piece: String = (0..300_000).map(|_| letters.alphanumeric()).collect();
        piece.repeat(30)
    });
    let both = Barrier::new(2);
    thread::scope(|scope| {
        for answer in &answers {
            let (machine, both) = (Machine::new(place.bucket()), &both);
            scope.spawn(move || {
                lookup(&machine.cache, 1, &|| {
                    thread::sleep(40 * COST);
                    both.wait();
                    answer.clone()
                });
                assert_eq!(machine.counts().stores, 1, "{:?}", machine.faults());
            });
        }
    });
    let third = Machine::new(place.bucket());
    assert!(answers.contains(&third.ask(1, "third")));
    third.assert_no_fault();
}

#[test]
fn a_quick_result_is_not_uploaded_and_its_function_soon_stops_asking() {
    #[memoize(cache = cache, skip(cache, is_slow), persist)]
    fn quick(cache: &Cache, key: u32, is_slow: bool) -> u32 {
        thread::sleep(if is_slow { 4 * COST } else { COST / 12 });
        key
    }

    let (place, proxy) = (Place::new(), Proxy::new());
    let machine = Machine::new(place.bucket_in(s3(&proxy.endpoint, "writer")));
    (0..200).for_each(|key| assert_eq!(quick(&machine.cache, key, false), key));
    // On a busy machine a run may be held up, and then it was not quick.
    assert!((1..80).contains(&proxy.take_requests().len()));
    assert!(machine.counts().rejections > 190 && place.objects("results").len() < 10);

    let stores = machine.counts().stores;
    quick(&machine.cache, 200, true);
    assert_eq!(machine.counts().stores, stores + 1);
    quick(&machine.cache, 200, true);
    assert_eq!(machine.counts().hits, 1);
}

#[test]
fn a_read_only_key_gets_hits_and_tries_no_write() {
    let (place, proxy, folder) = (Place::new(), Proxy::new(), TempDir::new().unwrap());
    Machine::new(place.bucket()).ask(1, "writer");
    let bucket = place.bucket_in(s3(&proxy.endpoint, "reader"));
    let reader = Machine::with_folder(bucket.read_only(true), &folder);
    assert_eq!(reader.ask(1, "reader"), "writer");
    assert_eq!(reader.ask(2, "reader"), "reader");
    // The bucket has never heard of this function, and the folder keeps it all the same.
    assert_eq!(crate::machine::plain(&reader.cache, "first"), "first");
    assert_eq!(crate::machine::plain(&reader.cache, "second"), "first");
    reader.assert_no_fault();

    let refusal = reader.cache.invalidate_function(crate::machine::LOOKUP);
    assert!(refusal.unwrap_err().to_string().contains("read-only"));
    let requests = proxy.take_requests();
    assert!(
        requests.iter().all(|it| it.starts_with("GET")),
        "{requests:?}"
    );
}

#[test]
fn a_key_that_turns_out_to_be_read_only_is_refused_once_and_still_gets_hits() {
    let (place, proxy) = (Place::new(), Proxy::new());
    Machine::new(place.bucket()).ask(1, "writer");
    let reader = Machine::new(place.bucket_in(s3(&proxy.endpoint, "reader")));
    (2..5).for_each(|key| assert_eq!(reader.ask(key, "reader"), "reader"));
    assert_eq!(reader.ask(1, "reader"), "writer");
    reader.assert_fault("cannot write to the bucket: it answered 403 Forbidden (AccessDenied)");
    let requests = proxy.take_requests();
    assert_eq!(
        requests.iter().filter(|it| !it.starts_with("GET")).count(),
        1
    );
}

#[test]
fn namespaces_share_nothing_and_stay_inside_the_prefix() {
    let (place, folder) = (Place::new(), TempDir::new().unwrap());
    let names = ["default", "..", "../../x", "a/b", "a%2Fb", "%", ""];
    for _ in 0..2 {
        for name in names {
            let machine = Machine::with_folder(place.bucket().namespace(name), &folder);
            assert_eq!(machine.ask(1, name), name);
            let elsewhere = Machine::new(place.bucket().namespace(name));
            assert_eq!(elsewhere.ask(1, "missed"), name);
            machine.assert_no_fault();
        }
    }
    let objects = place.objects("results");
    assert_eq!(objects.len(), names.len());
    assert!(
        objects.iter().all(|it| it.split('/').count() == 6),
        "{objects:?}"
    );
}

//! A bucket that fails never fails a call.

use std::net::TcpListener;
use std::time::Duration;

use cachey::Bucket;
use tempfile::TempDir;

use crate::machine::{LOOKUP, Machine};
use crate::proxy::{Conduct, Proxy};
use crate::server::{Place, endpoint, s3};

const SHORT: Duration = Duration::from_secs(1);
const TOKEN: &str = "session-token-hunter2";

/// Only the first call makes requests, and every call gives the same one line.
#[track_caller]
fn assert_survives(proxy: &Proxy, bucket: Bucket, cause: &str) {
    let machine = Machine::new(bucket);
    assert_eq!(machine.ask(0, "computed"), "computed");
    proxy.take_requests();
    (1..8).for_each(|key| assert_eq!(machine.ask(key, "computed"), "computed"));
    // The thread that looks for invalidations may still be at its first listing, with its one retry.
    let requests = proxy.take_requests();
    let is_listing = |request: &String| request.contains("list-type=2");
    assert!(
        requests.len() <= 2 && requests.iter().all(is_listing),
        "{requests:?}"
    );
    machine.assert_fault(cause);
    let shown = format!("{:?}", machine.faults());
    for secret in [TOKEN, "-secret", "Signature=", "Credential", "\\n"] {
        assert!(!shown.contains(secret), "{shown}");
    }
}

#[test]
fn a_silent_or_slow_bucket_costs_one_timeout() {
    for conduct in [Conduct::Silence, Conduct::Trickle] {
        let (place, proxy) = (Place::new(), Proxy::new());
        proxy.set(move |_| conduct);
        let bucket = place.bucket_in(s3(&proxy.endpoint, "writer"));
        assert_survives(&proxy, bucket.timeout(SHORT), "it is silent or too slow");
    }
}

#[test]
fn a_result_that_trickles_in_is_given_up() {
    let (place, proxy) = (Place::new(), Proxy::new());
    proxy.set(|request| match request.contains("/results/") {
        true => Conduct::Trickle,
        false => Conduct::Pass,
    });
    let bucket = place.bucket_in(s3(&proxy.endpoint, "writer"));
    assert_survives(&proxy, bucket.timeout(SHORT), "it is silent or too slow");
}

#[test]
fn a_refusal_is_named_without_the_request_that_it_quotes() {
    for (status, code) in [
        ("503 Service Unavailable", "SlowDown"),
        ("429 Too Many Requests", "TooManyRequests"),
        ("400 Bad Request", "ExpiredToken"),
    ] {
        let (place, proxy) = (Place::new(), Proxy::new());
        proxy.set(move |_| Conduct::Refuse(status, code));
        let bucket = place.bucket_in(s3(&proxy.endpoint, "writer").with_token(TOKEN));
        assert_survives(&proxy, bucket, &format!("it answered {status} ({code})"));
    }
}

#[test]
fn a_missing_bucket_and_a_wrong_key_are_named() {
    let (place, proxy) = (Place::new(), Proxy::new());
    let writer = || s3(&proxy.endpoint, "writer");
    for (store, cause) in [
        (writer().with_bucket_name("absent"), "NoSuchBucket"),
        (s3(&proxy.endpoint, "stranger"), "InvalidAccessKeyId"),
        (
            writer().with_secret_access_key("wrong-secret"),
            "SignatureDoesNotMatch",
        ),
    ] {
        assert_survives(&proxy, place.bucket_in(store), cause);
    }
}

#[test]
fn the_folder_still_serves_while_the_bucket_is_down_and_invalidating_is_an_error() {
    let (place, folder) = (Place::new(), TempDir::new().unwrap());
    crate::machine::plain(
        &Machine::with_folder(place.bucket(), &folder).cache,
        "first",
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let down = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));

    let machine = Machine::with_folder(place.bucket_in(s3(&down, "writer")), &folder);
    assert_eq!(crate::machine::plain(&machine.cache, "second"), "first");
    let error = machine.cache.invalidate_function(LOOKUP).unwrap_err();
    assert!(error.to_string().contains("the bucket"), "{error}");
}

#[test]
fn an_object_that_is_cut_short_or_damaged_is_a_miss_and_is_replaced() {
    let place = Place::new();
    let machine = || Machine::new(place.bucket_in(s3(endpoint(), "writer")));
    machine().ask(2, "another call's");
    let others = place.objects("results").remove(0);
    machine().ask(1, "first");
    let ours = place
        .objects("results")
        .into_iter()
        .find(|it| *it != others);
    let ours = ours.unwrap();
    let whole = place.get(&ours);
    let flipped = |at: usize| {
        let mut bytes = whole.clone();
        bytes[at] ^= 1;
        bytes
    };
    for damaged in [
        Vec::new(),
        whole[..20].to_vec(),
        whole[..whole.len() - 1].to_vec(),
        [&whole[..], b"more"].concat(),
        flipped(0),
        flipped(39),
        flipped(whole.len() - 1),
        place.get(&others),
    ] {
        place.put(&ours, damaged);
        let finder = machine();
        assert_eq!(finder.ask(1, "again"), "again");
        finder.assert_fault("cannot use a stored result");
        assert_eq!(machine().ask(1, "missed"), "again");
    }
}

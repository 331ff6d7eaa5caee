//! A full server, and large values.

use std::thread;
use std::time::Duration;

use crate::machine::{LOOKUP, Machine, lookup, patient};
use crate::proxy::{Proxy, Replies};
use crate::server::Server;

#[test]
fn a_value_over_the_cap_is_returned_and_counted() {
    let server = Server::start();
    let machine = Machine::with(patient(&server.url()).max_entry_size(1000));
    // The cap covers the envelope too.
    for (key, length) in [(1, 5000), (2, 990), (3, 500)] {
        assert_eq!(machine.ask(key, &"x".repeat(length)).len(), length);
    }
    let counts = machine.counts();
    assert_eq!((counts.rejections, counts.stores, counts.faults), (2, 1, 0));
    assert_eq!(server.keys("*").len(), 1);
}

#[test]
fn a_full_server_refuses_results_but_still_serves_and_invalidates() {
    let server = Server::start();
    let machine = Machine::on(&server.url());
    machine.ask(1, "stored");
    let (refused, revoked) = (machine.pause_in(2, "refused"), machine.pause_in(3, "old"));
    server.run("CONFIG SET maxmemory 1");

    assert_eq!(refused.finish(), "refused");
    assert_eq!(machine.ask(4, "computed"), "computed");
    assert_eq!(machine.ask(1, "computed"), "stored");
    assert_eq!((machine.counts().faults, server.entries()), (2, 1));
    machine.assert_fault("OOM");

    assert_eq!(machine.cache.invalidate_function(LOOKUP).unwrap(), 1);
    server.run("CONFIG SET maxmemory 0");
    revoked.finish();
    assert_eq!(server.keys("*"), [""; 0]);
}

#[test]
fn a_server_that_evicts_keeps_taking_results() {
    let server = Server::with("--maxmemory 4mb --maxmemory-policy allkeys-lru");
    let machine = Machine::on(&server.url());
    for key in (0..200).chain(0..200) {
        let answer = format!("{key:05}").repeat(10_000);
        assert!(machine.ask(key, &answer) == answer);
    }
    assert!((1..200).contains(&server.entries()));
    assert!(machine.counts().stores > 100);
}

#[test]
fn a_large_entry_may_take_longer_than_the_timeout_while_it_flows() {
    const TIMEOUT: Duration = Duration::from_secs(2);
    let server = Server::start();
    let large = "0123456789".repeat(1_000_000);
    lookup(&Machine::on(&server.url()).cache, 1, &|| {
        // Long enough to be worth storing.
        thread::sleep(TIMEOUT);
        large.clone()
    });
    // At most 4 MB/s, so it takes 2.5 s.
    let proxy = Proxy::to(&server, Replies::Drip(80_000));
    let machine = Machine::with(patient(&proxy.url()).timeout(TIMEOUT));
    assert!(machine.ask(1, "computed") == large);
    assert_eq!(machine.ask(2, "small"), "small");
    machine.assert_no_fault();
}

#[test]
fn extreme_settings_do_not_panic() {
    let server = Server::start();
    for (key, timeout, cap) in [(1, Duration::ZERO, 0), (2, Duration::MAX, u64::MAX)] {
        let machine = Machine::with(patient(&server.url()).timeout(timeout).max_entry_size(cap));
        assert_eq!(machine.ask(key, "computed"), "computed");
    }
    assert_eq!(server.entries(), 1);
}

#[test]
fn a_large_entry_is_published_over_a_slow_link() {
    let server = Server::start();
    let proxy = Proxy::to(&server, Replies::Pass);
    proxy.limit_uploads(2_500_000);
    // The system's buffers alone take longer than this to drain.
    let machine = Machine::with(patient(&proxy.url()).timeout(Duration::from_secs(1)));
    lookup(&machine.cache, 1, &|| {
        // Long enough to be worth storing.
        thread::sleep(Duration::from_secs(1));
        "01234567".repeat(1_000_000)
    });
    machine.assert_no_fault();
    assert_eq!((machine.counts().stores, server.entries()), (1, 1));
}

#[test]
fn a_server_with_too_many_clients_is_reported_as_such() {
    for (server, login) in [
        (Server::start(), ""),
        (Server::with_password("secret"), ":secret@"),
    ] {
        let url = format!("redis://{login}127.0.0.1:{}", server.port);
        let occupant = Machine::on(&url);
        occupant.ask(1, "stored");
        server.run("CONFIG SET maxclients 1");
        let machine = Machine::on(&url);
        assert_eq!(machine.ask(1, "computed"), "computed");
        machine.assert_fault("max number of clients");
    }
}

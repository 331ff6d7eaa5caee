//! Stale values, `Entry::set` and rollbacks, between machines.

use std::io::ErrorKind;
use std::time::Duration;

use cachey::{Cache, memoize};
use futures_lite::future::block_on;

use crate::machine::{Machine, lookup_entry, patient};
use crate::server::{Server, eventually};

const HOUR: Duration = Duration::from_secs(3600);

/// Each result is stale from the start.
#[memoize(
    cache = cache,
    skip(cache, reply),
    persist,
    ttl = Duration::ZERO,
    stale_if_error = HOUR,
    entry = balance_entry,
)]
fn balance(cache: &Cache, reply: Result<u32, ()>) -> Result<u32, ()> {
    reply
}

fn with_memory(server: &Server) -> Machine {
    Machine::build(Cache::builder(1 << 20).redis(patient(&server.url())))
}

#[test]
fn another_machines_stale_value_stands_in_for_an_error_until_it_is_invalidated() {
    let server = Server::start();
    let (a, b) = (with_memory(&server), with_memory(&server));
    assert_eq!(balance(&a.cache, Ok(1)), Ok(1));
    assert_eq!(balance(&b.cache, Err(())), Ok(1));
    assert!(balance_entry(&a.cache, Err(())).invalidate().unwrap());
    eventually("it has heard", || balance(&b.cache, Err(())).is_err());
}

#[test]
fn a_value_that_is_set_replaces_the_one_in_another_machines_memory() {
    let server = Server::start();
    let (a, b) = (with_memory(&server), with_memory(&server));
    assert_eq!(b.ask(1, "old"), "old");
    let entry = lookup_entry(&a.cache, 1, &String::new);
    block_on(entry.set_async("set".to_owned())).unwrap();
    eventually("it has heard", || b.ask(1, "needless") != "old");
    assert_eq!([a.ask(1, "needless"), b.ask(1, "needless")], ["set"; 2]);
}

#[test]
fn a_set_that_cannot_reach_the_server_says_why_and_drops_the_old_value() {
    let mut server = Server::start();
    let machine = with_memory(&server);
    assert_eq!(machine.ask(1, "old"), "old");
    server.kill();
    let entry = lookup_entry(&machine.cache, 1, &String::new);
    let error = entry.set("set".to_owned()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ConnectionRefused, "{error}");
    assert_eq!(machine.ask(1, "new"), "new");
}

#[test]
fn an_entry_that_a_snapshot_brings_back_stays_invalidated() {
    let mut server = Server::start();
    let machine = with_memory(&server);
    assert_eq!(machine.ask(1, "old"), "old");
    server.run("SAVE");
    assert!(machine.invalidate(1).unwrap());
    // A run reads the log, so the machine now holds a position that the snapshot lacks.
    machine.ask(2, "later");
    server.restart();
    eventually("it has noticed", || {
        server.run("XLEN cachey:default:log") != "1"
    });
    assert_eq!(server.entries(), 1);
    assert_eq!(Machine::on(&server.url()).ask(1, "new"), "new");
}

#[cfg(feature = "disk")]
#[test]
fn a_machine_that_was_off_during_a_rollback_drops_what_it_had_on_disk() {
    use crate::peer::Peer;

    let (mut server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let announce = |server: &Server, user: u32| {
        let machine = Machine::on(&server.url());
        machine.cache.invalidate_tag(&("user", user)).unwrap();
    };
    announce(&server, 7);
    server.run("SAVE");
    announce(&server, 8);
    let ask = |server: &Server, answer| {
        let mut peer = Peer::start(&server.url(), folder.path());
        ["role 1", "pure"].map(|call| peer.ask(call, answer))
    };
    assert_eq!(ask(&server, "old"), ["old"; 2]);
    announce(&server, 1);
    server.restart();
    announce(&server, 9);
    assert_eq!(ask(&server, "new"), ["new", "old"]);
}

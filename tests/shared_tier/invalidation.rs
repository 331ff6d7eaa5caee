//! Invalidation, and the runs that began before it.

use cachey::Cache;

use crate::machine::{LOOKUP, Machine, lookup_other, patient};
use crate::server::{Server, eventually};

type Invalidate = fn(&Machine);

const BOTH_WAYS: [Invalidate; 2] = [
    |machine| _ = machine.invalidate(1).unwrap(),
    |machine| _ = machine.cache.invalidate_function(LOOKUP).unwrap(),
];

#[test]
fn invalidating_a_key_reaches_other_machines() {
    let server = Server::start();
    let (a, b) = (Machine::on(&server.url()), Machine::on(&server.url()));
    a.ask(1, "old");
    a.ask(2, "old");
    assert!(b.invalidate(1).unwrap());
    assert!(!b.invalidate(1).unwrap());
    assert_eq!(
        (a.ask(1, "new"), a.ask(2, "new")),
        ("new".into(), "old".into())
    );
}

#[test]
fn invalidating_a_function_removes_all_of_its_entries_and_no_others() {
    let server = Server::start();
    let (a, b) = (Machine::on(&server.url()), Machine::on(&server.url()));
    // More than one step of a scan.
    for key in 0..1500 {
        a.ask(key, "old");
    }
    lookup_other(&a.cache, 1, "kept");
    assert_eq!(b.cache.invalidate_function(LOOKUP).unwrap(), 1500);
    assert_eq!(lookup_other(&b.cache, 1, "computed"), "kept 1");
    assert_eq!(server.keys("*").len(), 1);
}

#[test]
fn an_ending_names_a_function_that_only_the_server_knows() {
    let server = Server::start();
    Machine::on(&server.url()).ask(1, "old");
    let key = server.only_key("*:entry:*");
    let foreign = key.replace(LOOKUP, "app::Repo::account");
    server.set(&foreign, &server.get(&key));
    let removed = Machine::on(&server.url())
        .cache
        .invalidate_function("Repo::account");
    assert_eq!((removed.unwrap(), server.keys("*:entry:*")), (1, vec![key]));
}

#[test]
fn a_run_that_began_earlier_neither_blocks_nor_overwrites_a_later_one() {
    for invalidate in BOTH_WAYS {
        let server = Server::start();
        let (a, b) = (Machine::on(&server.url()), Machine::on(&server.url()));
        let stale = a.pause_in(1, "old");
        invalidate(&b);
        assert_eq!(b.pause_in(1, "new").finish(), "new");
        assert_eq!(stale.finish(), "old");
        assert_eq!(a.peek(1).unwrap(), "new");
        assert_eq!(server.keys("*").len(), 1);
        a.assert_no_fault();
    }
}

#[test]
fn a_run_that_another_machine_invalidated_reaches_no_tier() {
    for invalidate in BOTH_WAYS {
        let server = Server::start();
        let builder = Cache::builder(1 << 20).redis(patient(&server.url()));
        #[cfg(feature = "disk")]
        let dir = tempfile::tempdir().unwrap();
        #[cfg(feature = "disk")]
        let builder = builder.disk(cachey::Disk::open(&dir, 1 << 20).unwrap());
        let a = Machine::build(builder);
        let stale = a.pause_in(1, "old");
        invalidate(&Machine::on(&server.url()));
        stale.finish();
        assert_eq!(a.ask(1, "new"), "new");
    }
}

#[test]
fn a_server_that_forgets_an_invalidation_still_refuses_the_earlier_run() {
    let evict_everything: fn(&mut Server) = |server| drop(server.run("FLUSHALL"));
    for invalidate in BOTH_WAYS {
        for forget in [evict_everything, Server::restart] {
            let mut server = Server::start();
            let stale = Machine::on(&server.url()).pause_in(1, "old");
            invalidate(&Machine::on(&server.url()));
            forget(&mut server);
            let fresh = Machine::on(&server.url()).pause_in(1, "new");
            stale.finish();
            assert_eq!(server.entries(), 0);
            fresh.finish();
            // A machine that knew of the invalidation repeats it, which may cost the later run too.
            assert_eq!(Machine::on(&server.url()).ask(1, "new"), "new");
        }
    }
}

#[test]
fn a_refresh_replaces_the_entry_which_is_served_meanwhile() {
    let server = Server::start();
    let (a, b) = (Machine::on(&server.url()), Machine::on(&server.url()));
    a.ask(1, "old");
    let earlier = a.pause_in_refresh(1, "earlier");
    assert_eq!(b.ask(1, "computed"), "old");
    assert_eq!(b.pause_in_refresh(1, "later").finish(), "later");
    earlier.finish();
    // A lookup during which the announcement arrives is a miss.
    eventually("the later stays", || a.peek(1).as_deref() == Some("later"));
}

#[test]
fn a_refresh_that_cannot_be_stored_removes_the_old_entry() {
    let server = Server::start();
    let machine = Machine::with(patient(&server.url()).max_entry_size(1000));
    machine.ask(1, "old");
    cachey::refresh(|| machine.ask(1, &"x".repeat(2000)));
    assert_eq!(server.keys("*"), [""; 0]);

    machine.ask(1, "old");
    let refresh = machine.pause_in_refresh(1, "new");
    server.run(&format!("DEL {}", server.only_key("*:runs:*")));
    refresh.finish();
    assert_eq!(server.entries(), 0);
}

#[test]
fn after_a_failed_invalidation_the_key_is_not_read_until_it_is_delivered() {
    type Attempt = fn(&Machine) -> Result<(), cachey::Error>;
    let attempts: [Attempt; 2] = [
        |machine| machine.invalidate(1).map(drop),
        |machine| machine.cache.invalidate_function(LOOKUP).map(drop),
    ];
    for attempt in attempts {
        let mut server = Server::start();
        let machine = Machine::on(&server.url());
        machine.ask(1, "old");
        lookup_other(&machine.cache, 1, "kept");
        server.run("SAVE");
        server.kill();
        let error = attempt(&machine).unwrap_err().to_string();
        assert!(
            error.contains(&format!("cannot reach Redis at 127.0.0.1:{}", server.port)),
            "{error}"
        );

        server.restart();
        eventually("the tier is back", || {
            lookup_other(&machine.cache, 1, "computed") == "kept 1"
        });
        assert_eq!(machine.peek(1), None);
        eventually("it is no longer barred", || {
            Machine::on(&server.url()).ask(1, "new");
            machine.peek(1).is_some_and(|it| it == "new")
        });
    }
}

#[test]
fn an_invalidation_tries_a_server_that_calls_are_skipping() {
    let mut server = Server::start();
    let machine = Machine::on(&server.url());
    server.kill();
    assert!(machine.invalidate(1).is_err());
    server.restart();
    assert!(!machine.invalidate(1).unwrap());
    machine.ask(1, "stored");
    assert_eq!(server.entries(), 1);
}

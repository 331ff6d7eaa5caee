//! Results going from one machine to another.

use std::thread;
use std::time::{Duration, Instant};

use cachey::{Cache, memoize};
use cachey_store::clear_redis;

use crate::machine::{LOOKUP, Machine, lookup, patient};
use crate::proxy::{Proxy, Replies};
use crate::server::{Server, eventually};

#[test]
fn one_machine_uses_what_another_computed() {
    let server = Server::start();
    let (a, b) = (Machine::on(&server.url()), Machine::on(&server.url()));
    assert_eq!(b.peek(1), None);
    assert_eq!(a.ask(1, "from a"), "from a");
    assert_eq!(b.ask(1, "from b"), "from a");
    assert_eq!(b.ask(2, "from b"), "from b");
    assert_eq!(a.peek(2).unwrap(), "from b");
    assert_eq!((a.counts().stores, b.counts().hits), (1, 1));
    assert_eq!((server.keys("*").len(), server.entries()), (2, 2));
    b.assert_no_fault();
}

#[test]
fn a_hit_is_one_get() {
    let server = Server::start();
    let machine = Machine::on(&server.url());
    machine.ask(1, "stored");
    server.take_commands();
    for _ in 0..10 {
        assert_eq!(machine.ask(1, "computed"), "stored");
    }
    assert_eq!(server.take_commands(), ["get=10"]);
}

#[test]
fn a_hit_fills_memory_and_keeps_its_cost() {
    const COST: Duration = Duration::from_millis(30);
    let server = Server::start();
    lookup(&Machine::on(&server.url()).cache, 1, &|| {
        thread::sleep(COST);
        "stored".to_owned()
    });
    let machine = Machine::build(Cache::builder(1 << 20).redis(patient(&server.url())));
    server.take_commands();
    for _ in 0..3 {
        assert_eq!(machine.ask(1, "computed"), "stored");
    }
    assert_eq!(server.take_commands(), ["get=1"]);
    assert!(machine.cache.stats().time_saved >= 3 * COST);
}

#[cfg(feature = "disk")]
#[test]
fn a_hit_fills_the_disk_which_is_asked_first() {
    let (server, dir) = (Server::start(), tempfile::tempdir().unwrap());
    Machine::on(&server.url()).ask(1, "stored");
    server.take_commands();
    for _ in 0..3 {
        let disk = cachey::Disk::open(&dir, 1 << 20).unwrap();
        let machine = Machine::build(Cache::builder(0).disk(disk).redis(patient(&server.url())));
        assert_eq!(machine.ask(1, "computed"), "stored");
    }
    assert_eq!(server.take_commands(), ["get=1"]);
}

#[test]
fn different_code_never_shares() {
    fn call_both(cache: &Cache) -> u32 {
        #[memoize(cache = cache, skip(cache), persist)]
        fn same_name(cache: &Cache) -> u32 {
            1
        }
        let first = same_name(cache);
        let second = {
            #[memoize(cache = cache, skip(cache), persist)]
            fn same_name(cache: &Cache) -> u32 {
                20
            }
            same_name(cache)
        };
        first + second
    }
    let server = Server::start();
    let (a, b) = (Machine::on(&server.url()), Machine::on(&server.url()));
    assert_eq!((call_both(&a.cache), call_both(&b.cache)), (21, 21));
    assert_eq!((server.entries(), b.counts().hits), (2, 2));
}

#[memoize(cache = cache, skip(cache, answer, life), persist, ttl = life)]
fn perishable(cache: &Cache, answer: u32, life: Duration) -> u32 {
    answer
}

#[test]
fn a_ttl_carries_over_to_the_server() {
    let server = Server::start();
    let machine = Machine::on(&server.url());
    perishable(&machine.cache, 1, Duration::from_secs(1000));
    let left = server.run(&format!("TTL {}", server.only_key("*")));
    assert!((900..=1000).contains(&left.parse().unwrap()), "{left}");

    machine.ask(1, "for ever");
    let key = server.only_key(&format!("*{LOOKUP}*"));
    assert_eq!(server.run(&format!("TTL {key}")), "-1");
}

#[test]
fn a_copy_expires_with_its_original() {
    const LIFE: Duration = Duration::from_secs(3);
    let server = Server::start();
    let reader = Machine::build(Cache::builder(1 << 20).redis(patient(&server.url())));
    let before = Instant::now();
    perishable(&Machine::on(&server.url()).cache, 1, LIFE);
    let after = Instant::now();

    thread::sleep(LIFE / 3);
    let copy = perishable(&reader.cache, 2, LIFE);
    // On a machine so slow that the original has gone by now, there is no copy to watch.
    if before.elapsed() < LIFE {
        assert_eq!(copy, 1);
    }
    thread::sleep((LIFE + Duration::from_millis(50)).saturating_sub(after.elapsed()));
    assert_ne!(perishable(&reader.cache, 3, LIFE), 1);
}

#[test]
fn the_shortest_and_longest_ttls_are_no_fault() {
    let server = Server::start();
    let machine = Machine::on(&server.url());
    for (answer, life) in [
        (1, Duration::ZERO),
        (2, Duration::from_nanos(1)),
        (3, Duration::MAX),
    ] {
        assert_eq!(perishable(&machine.cache, answer, life), answer);
    }
    assert_eq!(perishable(&machine.cache, 4, Duration::MAX), 3);
    machine.assert_no_fault();
}

#[test]
fn a_damaged_entry_is_a_miss_and_is_replaced() {
    let server = Server::start();
    let machine = Machine::on(&server.url());
    machine.ask(1, "first");
    let key = server.only_key("*");
    let whole = server.get(&key);
    let mut flipped = whole.clone();
    *flipped.last_mut().unwrap() ^= 1;
    machine.ask(2, "another call's");
    let misplaced = server.get(server.keys("*").iter().find(|it| **it != key).unwrap());

    for damaged in [
        &flipped[..],
        &whole[..whole.len() - 1],
        b"",
        b"text",
        &misplaced,
    ] {
        server.set(&key, damaged);
        assert_eq!(machine.ask(1, "repaired"), "repaired");
        assert_eq!(machine.ask(1, "again"), "repaired");
    }
    assert_eq!(machine.counts().faults, 5);
}

#[test]
fn an_entry_of_a_later_format_is_left_alone() {
    let server = Server::start();
    let machine = Machine::on(&server.url());
    machine.ask(1, "first");
    let key = server.only_key("*");
    let body = [&3_u16.to_le_bytes()[..], b"whatever a later release writes"].concat();
    let later = [b"cachey", &blake3::hash(&body).as_bytes()[..], &body].concat();
    server.set(&key, &later);

    assert_eq!(machine.ask(1, "computed"), "computed");
    assert_eq!(clear_redis(&patient(&server.url()), None).unwrap(), 0);
    assert_eq!(server.get(&key), later);
}

#[test]
fn an_entry_of_the_first_format_is_a_hit() {
    let server = Server::start();
    let machine = Machine::on(&server.url());
    machine.ask(1, "first");
    let key = server.only_key("*:entry:*");
    // As docs/format.md has it: the same first fields, the name, and a MessagePack string.
    let (name, payload) = (LOOKUP.as_bytes(), b"\xa3old");
    let lengths = [name.len(), payload.len()].map(|len| (len as u64).to_le_bytes());
    let fields = &server.get(&key)[41..121];
    let body = [&[1, 0, 0], fields, lengths.as_flattened(), name, payload].concat();
    server.set(
        &key,
        &[b"cachey", &blake3::hash(&body).as_bytes()[..], &body].concat(),
    );
    assert_eq!(Machine::on(&server.url()).ask(1, "computed"), "old");
}

#[test]
fn databases_are_separate() {
    let server = Server::start();
    let on = |database| Machine::on(&format!("{}/{database}", server.url()));
    assert_eq!(on(1).ask(1, "one"), "one");
    assert_eq!(on(2).ask(1, "two"), "two");
    assert_eq!(on(1).ask(1, "again"), "one");

    let nowhere = on(99);
    assert_eq!(nowhere.ask(1, "computed"), "computed");
    nowhere.assert_fault("database 99");
}

#[cfg(unix)]
#[test]
fn a_unix_socket_reaches_the_same_server() {
    let dir = tempfile::tempdir().unwrap();
    let socket = dir.path().join("socket");
    let server = Server::with(&format!("--unixsocket {}", socket.display()));
    Machine::on(&server.url()).ask(1, "stored");
    let machine = Machine::on(&format!("unix://{}", socket.display()));
    assert_eq!(machine.ask(1, "computed"), "stored");
}

#[test]
fn concurrent_callers_do_not_queue_behind_one_connection() {
    let server = Server::start();
    let proxy = Proxy::to(&server, Replies::Hold);
    let machine = Machine::on(&proxy.url());
    let calls: Vec<_> = (0..8)
        .map(|key| machine.ask_in_background(key, "computed"))
        .collect();
    eventually("all eight have asked, and none has been answered", || {
        proxy.gets() == 8
    });
    proxy.set(Replies::Pass);
    for call in calls {
        assert_eq!(call.join().unwrap(), "computed");
    }
    assert_eq!(server.entries(), 8);
}

#[memoize(cache = cache, skip(cache, answer), persist)]
async fn fetch(cache: &Cache, answer: u32) -> u32 {
    answer
}

#[tokio::test(flavor = "current_thread")]
async fn other_tasks_run_while_the_tier_is_slow() {
    let server = Server::start();
    fetch(&Machine::on(&server.url()).cache, 1).await;
    let proxy = Proxy::to(&server, Replies::Hold);
    let machine = Machine::on(&proxy.url());

    // The reply comes only if this task gets to run while the call waits for it.
    let other_task = async {
        while proxy.gets() == 0 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        proxy.set(Replies::Pass);
    };
    assert_eq!(tokio::join!(fetch(&machine.cache, 2), other_task).0, 1);
    machine.assert_no_fault();
}

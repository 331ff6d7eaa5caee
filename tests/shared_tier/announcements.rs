//! One process invalidates, and another drops what it has in memory and on disk.

use std::fs;

use cachey::Cache;
use tempfile::{TempDir, tempdir};

use crate::access::add_user;
use crate::machine::{Machine, patient};
use crate::peer::{Peer, ask, price, role_entry, session_entry};
use crate::proxy::{Proxy, Replies};
use crate::server::{Server, eventually, start_cluster};

const LOG: &str = "cachey:default:log";

/// Each invalidates what user 1's [`CALLS`] rest on.
const WAYS: [fn(&Cache); 3] = [
    |cache| {
        role_entry(cache, 1, "").invalidate().unwrap();
        session_entry(cache, 1, "").invalidate().unwrap();
    },
    |cache| {
        for function in ["role", "session"] {
            let name = format!("shared_tier::peer::{function}");
            cache.invalidate_function(&name).unwrap();
        }
    },
    by_tag,
];

fn by_tag(cache: &Cache) {
    cache.invalidate_tag(&("user", 1_u32)).unwrap();
}

/// Callers first, so that none is dropped only because its callee has run again.
const CALLS: [&str; 4] = ["page_in_memory 1", "page 1", "role 1", "session 1"];

/// Has the peer cache `answer` for [`CALLS`], and a result of a pure function.
#[track_caller]
fn fill(peer: &mut Peer, answer: &str) {
    // A process may be told of what was announced just before it began.
    eventually("it has cached them", || {
        let mut is_cached =
            |call| peer.ask(call, answer) == answer && peer.ask(call, answer) == answer;
        CALLS.into_iter().all(&mut is_cached)
    });
    for call in CALLS {
        assert_eq!(peer.ask(call, "uncached"), answer, "{call}");
    }
    assert_eq!(peer.ask("pure", "kept"), "kept");
}

#[track_caller]
fn assert_drops_all_but_the_pure(peer: &mut Peer, answer: &str) {
    for call in CALLS {
        peer.assert_drops(call, answer);
    }
    assert_eq!(peer.ask("pure", "needless"), "kept");
}

fn start() -> (Server, TempDir) {
    (Server::start(), tempdir().unwrap())
}

#[test]
fn an_entry_a_function_or_a_tag_is_dropped_everywhere_with_its_callers() {
    for (way, invalidate) in WAYS.into_iter().enumerate() {
        let (server, folder) = start();
        let mut b = Peer::start(&server.url(), folder.path());
        fill(&mut b, "old");
        for call in ["page 2", "session 2"] {
            b.ask(call, "another's");
        }
        invalidate(&Machine::on(&server.url()).cache);
        // Only a call that stays in memory shows that the process hears without asking.
        b.assert_drops("session 1", "new");
        assert_drops_all_but_the_pure(&mut b, "new");
        for call in ["page 2", "session 2"] {
            let is_kept = b.ask(call, "new") == "another's";
            assert_eq!(is_kept, way != 1, "{call}");
        }
    }
}

#[test]
fn a_machine_that_was_off_catches_up_before_it_uses_its_disk() {
    for invalidate in WAYS {
        let (server, folder) = start();
        fill(&mut Peer::start(&server.url(), folder.path()), "old");
        invalidate(&Machine::on(&server.url()).cache);
        let mut b = Peer::start(&server.url(), folder.path());
        for call in CALLS {
            assert_eq!(b.ask(call, "new"), "new", "{call}");
        }
        assert_eq!(b.ask("pure", "needless"), "kept");
    }
}

#[cfg(feature = "disk")]
#[test]
fn a_disk_keeps_what_was_computed_after_an_announcement() {
    let (server, folder) = start();
    by_tag(&Machine::on(&server.url()).cache);
    fill(&mut Peer::start(&server.url(), folder.path()), "kept");
    server.run(&format!("DEL {}", server.keys("*:entry:*").join(" ")));
    let mut b = Peer::start(&server.url(), folder.path());
    assert_eq!(b.ask("page 1", "needless"), "kept");
}

#[cfg(feature = "disk")]
#[test]
fn a_machine_that_was_off_while_the_server_was_emptied_keeps_only_pure_results() {
    for is_read_only in [false, true] {
        let (server, folder) = start();
        let start = if is_read_only {
            Peer::start_read_only
        } else {
            Peer::start
        };
        fill(&mut start(&server.url(), folder.path()), "old");
        by_tag(&Machine::on(&server.url()).cache);
        server.run("FLUSHALL");
        let mut b = start(&server.url(), folder.path());
        assert_eq!(b.ask("page 1", "new"), "new");
        assert_eq!(b.ask("pure", "needless"), "kept");
    }
}

#[test]
fn a_machine_that_was_cut_off_serves_what_it_has_and_then_catches_up() {
    let (server, folder) = start();
    let proxy = Proxy::to(&server, Replies::Pass);
    let mut b = Peer::start(&proxy.url(), folder.path());
    fill(&mut b, "old");
    b.ask("session 2", "another's");
    proxy.set(Replies::Cut);
    by_tag(&Machine::on(&server.url()).cache);
    for call in CALLS {
        assert_eq!(b.ask(call, "new"), "old", "{call}");
    }
    proxy.set(Replies::Pass);
    b.assert_drops("session 1", "new");
    assert_drops_all_but_the_pure(&mut b, "new");
    assert_eq!(b.ask("session 2", "needless"), "another's");
}

#[test]
fn a_machine_that_was_cut_off_notices_that_the_log_has_lost_something() {
    let losses: [fn(&mut Server); 4] = [
        |server| drop(server.run("FLUSHALL")),
        |server| {
            Machine::on(&server.url()).invalidate(7).unwrap();
            server.run(&format!("XTRIM {LOG} MAXLEN 1"));
        },
        // Emptied, and in use again.
        |server| {
            server.run("FLUSHALL");
            Machine::on(&server.url()).invalidate(7).unwrap();
        },
        // Back to a snapshot from before the peer's position, and then past that position.
        |server| {
            server.restart();
            let machine = Machine::on(&server.url());
            (0..5).for_each(|key| _ = machine.invalidate(key).unwrap());
        },
    ];
    for lose in losses {
        let (mut server, folder) = start();
        Machine::on(&server.url()).invalidate(7).unwrap();
        server.run("SAVE");
        Machine::on(&server.url()).invalidate(7).unwrap();
        let proxy = Proxy::to(&server, Replies::Pass);
        let mut b = Peer::start(&proxy.url(), folder.path());
        fill(&mut b, "old");
        proxy.set(Replies::Cut);
        by_tag(&Machine::on(&server.url()).cache);
        lose(&mut server);
        proxy.set(Replies::Pass);
        b.assert_drops("session 1", "new");
        assert_drops_all_but_the_pure(&mut b, "new");
    }
}

#[test]
fn a_read_only_machine_that_never_saw_a_log_suspects_one_after_an_outage() {
    let (server, folder) = start();
    let proxy = Proxy::to(&server, Replies::Pass);
    let mut b = Peer::start_read_only(&proxy.url(), folder.path());
    fill(&mut b, "old");
    proxy.set(Replies::Cut);
    by_tag(&Machine::on(&server.url()).cache);
    server.run("FLUSHALL");
    eventually("it has lost its connection", || proxy.cuts() > 1);
    proxy.set(Replies::Pass);
    assert_drops_all_but_the_pure(&mut b, "new");
}

#[cfg(unix)]
#[test]
fn a_suspended_process_catches_up() {
    use rustix::process::Signal;
    let (server, folder) = start();
    let mut b = Peer::start(&server.url(), folder.path());
    fill(&mut b, "old");
    b.signal(Signal::STOP);
    let a = Machine::on(&server.url());
    // More than one reply holds, and the one that matters last.
    for user in (1..1200_u32).rev() {
        a.cache.invalidate_tag(&("user", user * user)).unwrap();
    }
    b.signal(Signal::CONT);
    b.assert_drops("session 1", "new");
    assert_drops_all_but_the_pure(&mut b, "new");
}

#[test]
fn what_is_announced_before_a_process_first_connects_is_heard_unless_it_is_older() {
    let (server, folder) = start();
    let a = Machine::on(&server.url());
    a.cache.invalidate_tag(&("user", 2_u32)).unwrap();
    std::thread::sleep(std::time::Duration::from_secs(1));
    let proxy = Proxy::to(&server, Replies::Cut);
    let url =
        add_user(&server, "reader").replace(&server.port.to_string(), &proxy.port.to_string());
    let mut b = Peer::start_read_only(&url, folder.path());
    for call in ["session 1", "session 2"] {
        b.ask(call, "old");
    }
    by_tag(&a.cache);
    proxy.set(Replies::Pass);
    b.assert_drops("session 1", "new");
    assert_eq!(b.ask("session 2", "needless"), "old");
}

#[test]
fn a_server_that_was_emptied_before_a_process_first_connects_is_a_gap() {
    let (server, folder) = start();
    let proxy = Proxy::to(&server, Replies::Cut);
    let mut b = Peer::start(&proxy.url(), folder.path());
    b.ask("session 1", "old");
    eventually("it has failed to connect", || proxy.cuts() > 1);
    by_tag(&Machine::on(&server.url()).cache);
    server.run("FLUSHALL");
    proxy.set(Replies::Pass);
    b.assert_drops("session 1", "new");
}

#[test]
fn a_new_build_invalidates_the_old_builds_entry() {
    let (server, folder) = start();
    let mut old = Peer::start(&server.url(), folder.path());
    let new = Machine::on(&server.url());
    assert_eq!(old.ask("price", "Dear"), "dear");
    assert_eq!(price(&new.cache, true, Some("Dear")), "DEAR");
    price(&new.cache, true, None);
    assert_eq!(server.entries(), 1, "the old build's is still there");
    let newcomer = Machine::with(patient(&server.url()).read_only(true));
    assert_eq!(ask(&newcomer.cache, "price", "cheap"), "cheap");
    old.assert_drops("price", "cheap");
}

#[test]
fn the_manuals_reader_hears_its_writer_on_a_primary_and_on_a_replica() {
    let primary = Server::with("--repl-diskless-sync-delay 0");
    let replica = Server::with(&format!("--replicaof 127.0.0.1 {}", primary.port));
    eventually("the replica is in step", || replica.is_replica_in_step());
    let a = Machine::on(&add_user(&primary, "writer"));
    a.invalidate(7).unwrap();
    for server in [&primary, &replica] {
        let folder = tempdir().unwrap();
        let mut b = Peer::start_read_only(&add_user(server, "reader"), folder.path());
        fill(&mut b, "old");
        for (invalidate, answer) in WAYS.into_iter().zip(["one", "two", "three"]) {
            invalidate(&a.cache);
            b.assert_drops("session 1", answer);
            assert_drops_all_but_the_pure(&mut b, answer);
        }
        assert_eq!(server.run("ACL LOG"), "", "a command was refused");
    }
}

#[test]
fn the_manuals_users_hear_on_a_cluster_even_when_the_log_moves() {
    let (nodes, folder) = (start_cluster(), tempdir().unwrap());
    let urls = |user| nodes.each_ref().map(|node| add_user(node, user));
    let a = Machine::on(&urls("writer")[0]);
    a.invalidate(7).unwrap();
    let holder = nodes
        .iter()
        .position(|node| node.run("DBSIZE") == "1")
        .unwrap();
    let [from, to, third] = [0, 1, 2].map(|step| &nodes[(holder + step) % 3]);
    let mut b = Peer::start_read_only(&urls("reader")[(holder + 2) % 3], folder.path());
    fill(&mut b, "old");
    b.ask("session 2", "another's");
    by_tag(&a.cache);
    b.assert_drops("session 1", "new");

    let slot = from.run(&format!("CLUSTER KEYSLOT {LOG}"));
    let (from_id, to_id) = (from.run("CLUSTER MYID"), to.run("CLUSTER MYID"));
    to.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {from_id}"));
    from.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {to_id}"));
    from.run(&format!("MIGRATE 127.0.0.1 {} {LOG} 0 30000", to.port));
    for node in [to, from, third] {
        node.run(&format!("CLUSTER SETSLOT {slot} NODE {to_id}"));
    }
    by_tag(&a.cache);
    b.assert_drops("session 1", "newer");
    assert_drops_all_but_the_pure(&mut b, "newer");
    assert_eq!(b.ask("session 2", "needless"), "another's");
}

#[test]
fn a_refresh_and_the_programs_clear_are_heard() {
    let (server, folder) = start();
    let mut b = Peer::start(&server.url(), folder.path());
    fill(&mut b, "old");
    let a = Machine::on(&server.url());
    cachey::refresh(|| ask(&a.cache, "role 1", "refreshed"));
    eventually("its callers take the new result", || {
        b.ask("page_in_memory 1", "needless") == "refreshed"
    });

    cachey_store::clear_redis(&patient(&server.url()), None).unwrap();
    for call in ["session 1", "page 1", "pure"] {
        b.assert_drops(call, "new");
    }
}

#[test]
fn a_result_read_from_redis_brings_its_files_and_tags() {
    let (server, folder) = start();
    let file = folder.path().join("rates");
    let call = format!("report {}", file.display());
    fs::write(&file, "1").unwrap();
    let a = Machine::on(&server.url());
    assert_eq!(ask(&a.cache, &call, "a"), "a:1");

    let mut b = Peer::start(&server.url(), &folder.path().join("cache"));
    assert_eq!(b.ask(&call, "b"), "a:1");
    fs::write(&file, "22").unwrap();
    assert_eq!(ask(&a.cache, &call, "a"), "a:22");
    assert_eq!(b.ask(&call, "b"), "a:22");
    a.cache.invalidate_tag(&"reports").unwrap();
    eventually("it is computed again", || b.ask(&call, "b") == "b:22");
}

#[test]
fn a_tag_that_could_not_be_announced_does_not_come_back_from_redis() {
    let mut server = Server::start();
    let a = Machine::on(&server.url());
    ask(&a.cache, "role 1", "old");
    ask(&a.cache, "pure", "kept");
    server.run("SAVE");
    server.kill();
    assert!(a.cache.invalidate_tag(&("user", 1_u32)).is_err());
    server.restart();
    eventually("the tier is back", || {
        ask(&a.cache, "pure", "computed") == "kept"
    });
    assert_eq!(ask(&a.cache, "role 1", "new"), "new");
}

#[test]
fn hits_on_tagged_results_ask_nothing_of_the_log() {
    const HITS: usize = 300;
    let server = Server::start();
    let (near, far) = (
        Cache::builder(1 << 20)
            .redis(patient(&server.url()))
            .build(),
        Machine::on(&server.url()),
    );
    ask(&near, "page 1", "stored");
    eventually("both are listening", || server.listeners() == 2);
    for (cache, gets) in [(&near, 0), (&*far.cache, HITS)] {
        server.take_counts();
        for _ in 0..HITS {
            assert_eq!(ask(cache, "page 1", "computed"), "stored");
        }
        let mut counts = server.take_counts();
        assert_eq!(counts.remove("get").unwrap_or(0), gets);
        // The listeners make two requests a second each.
        assert!(counts.values().sum::<usize>() < HITS / 3, "{counts:?}");
    }
}

#[test]
fn a_dropped_cache_stops_listening() {
    let server = Server::start();
    let machine = Machine::on(&server.url());
    by_tag(&machine.cache);
    drop(machine);
    eventually("its connections are closed", || {
        server.run("CLIENT LIST").lines().count() == 1
    });
}

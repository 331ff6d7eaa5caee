//! An invalidation holds however much the stores forget, and costs nothing else its result.
//!
//! Each call passes a number that only grows, so a result tells which call computed it.

use std::path::Path;

use cachey::{Cache, refresh};
use cachey_store::{Encoded, Position, envelope};

use crate::access::add_user;
use crate::machine::patient;
use crate::server::{Server, eventually};
use crate::shop::{
    PRICE, Source, age, constant, copy_folder, flood, look_around, order, price, process, quote,
    rate_entry, reading, receipt, restore_folder, role, scratch, stock, stock_entry, weather,
};
use crate::warnings::Warnings;

const LOG: &str = "cachey:default:log";

/// Each replaces `price(0)` at the time 2.
const WAYS: [fn(&Cache); 2] = [
    |cache| drop(refresh(|| price(cache, 0, 2))),
    |cache| drop(cache.invalidate_function(PRICE)),
];

fn on(server: &Server, folder: &Path) -> Cache {
    process(Some(patient(&server.url())), Some(folder))
}

fn newcomer(server: &Server) -> Cache {
    process(Some(patient(&server.url())), None)
}

/// When the price that `quote(0)` rests on was read.
fn quoted(cache: &Cache, now: u64) -> u64 {
    quote(cache, 0, now)[0].2
}

/// Runs `check` with a way to start a process on a folder, on a server and on both.
fn with_each_set_of_stores(check: impl Fn(&dyn Fn() -> Cache)) {
    let server = Server::start();
    for (name, has_server, has_folder) in
        [("a", false, true), ("b", true, false), ("c", true, true)]
    {
        let (redis, folder) = (patient(&server.url()).namespace(name), scratch());
        check(&|| {
            process(
                has_server.then(|| redis.clone()),
                has_folder.then(|| folder.path()),
            )
        });
    }
}

#[test]
fn a_replaced_value_is_gone_for_good_from_all_that_was_built_on_it() {
    for replace in WAYS {
        with_each_set_of_stores(|start| {
            let cache = start();
            quoted(&cache, 1);
            constant(&cache, 0, 1);
            replace(&cache);
            flood(&cache);
            for cache in [start(), cache] {
                assert!(quoted(&cache, 3) >= 2);
                assert_eq!(constant(&cache, 0, 3), 1);
            }
        });
    }
}

#[test]
fn a_machine_that_was_stopped_or_idle_drops_what_the_log_has_forgotten() {
    for replace in WAYS {
        let (server, stopped, idle) = (Server::start(), scratch(), scratch());
        quoted(&on(&server, stopped.path()), 1);
        constant(&on(&server, stopped.path()), 0, 1);
        let without_server = || process(None, Some(idle.path()));
        let running = without_server();
        receipt(&running, 0, 1);
        for other in [newcomer(&server), without_server()] {
            replace(&other);
            flood(&other);
        }
        look_around(&running);
        assert!(receipt(&running, 0, 3)[0].2 >= 2);
        let back = on(&server, stopped.path());
        assert!(quoted(&back, 3) >= 2);
        assert_eq!((constant(&back, 0, 3), back.stats().disk.hits), (1, 1));
    }
}

#[test]
fn a_machine_that_only_hits_its_memory_drops_it_too() {
    for replace in WAYS {
        let server = Server::start();
        let (idle, other) = (newcomer(&server), newcomer(&server));
        quoted(&idle, 1);
        replace(&other);
        flood(&other);
        eventually("it hears", || quoted(&idle, 3) >= 2);
    }
}

#[test]
fn a_refresh_whose_own_result_is_outdated_still_reaches_the_callers() {
    #[cachey::memoize(cache = cache, skip(cache, body), persist)]
    fn inner(cache: &Cache, body: &dyn Fn() -> u64) -> u64 {
        body()
    }
    #[cachey::memoize(cache = cache, skip(cache, now), persist)]
    fn outer(cache: &Cache, now: u64) -> u64 {
        inner(cache, &|| now)
    }
    with_each_set_of_stores(|start| {
        let (cache, other) = (start(), start());
        outer(&cache, 1);
        let overtaken = || {
            cachey::tag("prices");
            other.invalidate_tag("prices").unwrap();
            2
        };
        refresh(|| inner(&cache, &overtaken));
        assert_eq!(outer(&start(), 3), 3);
    });
}

#[test]
fn every_entry_that_was_set_is_a_hit_in_a_new_process() {
    with_each_set_of_stores(|start| {
        let (cache, keys) = (start(), 0..100);
        for key in keys.clone() {
            let value = reading(Source::Stock, key, 1);
            stock_entry(&cache, key, 0).set(value).unwrap();
        }
        let later = start();
        assert!(keys.into_iter().all(|key| age(stock(&later, key, 2)) == 1));
    });
}

#[test]
fn forgotten_tags_cost_no_result_that_has_none() {
    with_each_set_of_stores(|start| {
        let all = |cache: &Cache, now| {
            [
                age(stock(cache, 0, now)),
                weather(cache, now),
                quoted(cache, now),
            ]
        };
        let running = start();
        all(&running, 1);
        role(&running, 0, 1);
        start().invalidate_tag(&("user", 0_u32)).unwrap();
        flood(&start());
        look_around(&running);
        for cache in [running, start()] {
            assert_eq!((all(&cache, 2), age(role(&cache, 0, 2))), ([1; 3], 2));
        }
    });
}

#[test]
fn a_servers_marks_and_log_keep_to_their_size() {
    let server = Server::start();
    let cache = Cache::builder(1 << 20).redis(patient(&server.url()).log_length(200));
    let cache = cache.build();
    (0..3000).for_each(|key| cache.invalidate_tag(&key).unwrap());
    let number = |command: &str| server.run(command).parse::<u64>().unwrap();
    assert!((200..=260).contains(&number(&format!("XLEN {LOG}"))));
    // It has at most five summaries of 26 KB.
    assert!(number(&format!("MEMORY USAGE {LOG} SAMPLES 0")) < 200_000);
}

#[test]
fn a_refused_announcement_is_an_error_for_a_function_that_is_not_stored() {
    let (server, guarded) = (Server::start(), Server::with_password("right"));
    let replica = Server::with(&format!("--replicaof 127.0.0.1 {}", server.port));
    for (url, words) in [
        (replica.url(), "READONLY"),
        (add_user(&server, "reader"), "NOPERM"),
        (guarded.url().replace("//", "//:wrong@"), "password"),
    ] {
        let cache = process(Some(patient(&url)), None);
        let error = rate_entry(&cache, 0, 0).invalidate().unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
        assert!(cache.invalidate_function("shop::rate").is_err());
        assert!(cache.invalidate_tag("prices").is_err());
    }
}

#[test]
fn what_was_replaced_during_an_outage_is_delivered_by_that_process_or_the_next() {
    for (replace, exits) in WAYS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let (mut server, folder) = (Server::start(), scratch());
        let mut cache = Some(on(&server, folder.path()));
        quoted(&newcomer(&server), 1);
        server.run("SAVE");
        server.kill();
        replace(cache.as_ref().unwrap());
        cache.take_if(|_| exits);
        server.restart();
        let _running = cache.unwrap_or_else(|| on(&server, folder.path()));
        eventually("it is delivered, with no call to prompt it", || {
            quoted(&newcomer(&server), 3) >= 2
        });
    }
}

#[test]
fn an_older_snapshot_brings_back_nothing_volatile_and_nothing_that_a_machine_knew_of() {
    let (mut server, folder, away) = (Server::start(), scratch(), scratch());
    let cache = on(&server, folder.path());
    receipt(&cache, 0, 1);
    constant(&cache, 0, 1);
    order(&on(&server, away.path()), 0, 1);
    server.run("SAVE");
    refresh(|| receipt(&cache, 0, 2));
    drop(cache);
    server.restart();

    let reader = patient(&add_user(&server, "reader")).read_only(true);
    assert_eq!(age(order(&process(Some(reader), None), 0, 3)), 3);
    assert_eq!(age(order(&on(&server, away.path()), 0, 4)), 4);
    assert_eq!(quoted(&newcomer(&server), 5), 1, "nobody there knows");
    assert!(quoted(&on(&server, folder.path()), 6) >= 2);
    assert!(quoted(&newcomer(&server), 7) >= 2);
    assert_eq!(constant(&newcomer(&server), 0, 8), 1);
}

#[test]
fn after_an_empty_restart_a_folder_keeps_a_pure_result_until_a_machine_that_knows_is_back() {
    for replace in WAYS {
        let (mut server, away, knowing) = (Server::start(), scratch(), scratch());
        quoted(&on(&server, away.path()), 1);
        constant(&on(&server, away.path()), 0, 1);
        replace(&on(&server, knowing.path()));
        server.restart();
        assert_eq!(quoted(&on(&server, away.path()), 3), 1);
        look_around(&on(&server, knowing.path()));
        let back = on(&server, away.path());
        assert_eq!((quoted(&back, 4), constant(&back, 0, 4)), (4, 1));
    }
}

#[test]
fn an_invalidation_reaches_the_new_primary_while_the_old_one_still_takes_writes() {
    let primary = Server::with("--repl-diskless-sync-delay 0");
    let replica = Server::with(&format!("--replicaof 127.0.0.1 {}", primary.port));
    eventually("the replica is in step", || replica.is_replica_in_step());
    let sentinel = Server::sentinel(&primary);
    let url = format!(
        "{}?master_name=main&sentinel_password=watcher",
        sentinel.url()
    );
    let cache = process(Some(patient(&url)), None);
    quoted(&cache, 1);
    eventually("the sentinel has seen the replica", || {
        (sentinel.run("SENTINEL REPLICAS main")).contains("master-link-status\nok")
    });
    sentinel.run("SENTINEL FAILOVER main");
    eventually("the replica is promoted", || {
        let address = sentinel.run("SENTINEL GET-MASTER-ADDR-BY-NAME main");
        address.ends_with(&replica.port.to_string())
    });
    assert!(primary.run("ROLE").starts_with("master"));
    cache.invalidate_function(PRICE).unwrap();
    drop(cache);
    assert_eq!(quoted(&newcomer(&replica), 2), 2);
}

#[test]
fn a_replica_that_has_lost_its_primary_is_an_outage() {
    let primary = Server::with("--repl-diskless-sync-delay 0");
    let replica = Server::with(&format!("--replicaof 127.0.0.1 {}", primary.port));
    quoted(&newcomer(&primary), 1);
    let reader = || process(Some(patient(&replica.url()).read_only(true)), None);
    eventually("it is replicated", || quoted(&reader(), 2) == 1);
    replica.run("CONFIG SET masterauth wrong");
    primary.run("CLIENT KILL TYPE replica");
    eventually("it is cut off", || !replica.is_replica_in_step());
    newcomer(&primary).invalidate_function(PRICE).unwrap();
    let reader = reader();
    assert_eq!(quoted(&reader, 3), 3);
    assert!(reader.stats().redis.faults > 0);
}

#[test]
fn a_full_server_that_evicts_what_expires_keeps_the_log() {
    let server = Server::with("--maxmemory 3mb --maxmemory-policy volatile-lru");
    let folder = scratch();
    weather(&on(&server, folder.path()), 1);
    let fill =
        "for i = 1, 500 do redis.call('SET', KEYS[1] .. i, string.rep('x', 10000), 'EX', 999) end";
    server.eval(fill, "filler");
    eventually("it evicts", || {
        !server.run("INFO stats").contains("evicted_keys:0")
    });
    assert_eq!(server.run(&format!("TTL {LOG}")), "-1");
    assert_eq!(weather(&on(&server, folder.path()), 2), 1);
}

#[test]
fn an_invalidation_on_a_connection_that_was_silently_dropped_is_tried_on_a_new_one() {
    use crate::proxy::{Proxy, Replies};
    let server = Server::start();
    let proxy = Proxy::to(&server, Replies::Pass);
    let redis = patient(&proxy.url()).timeout(std::time::Duration::from_secs(1));
    let cache = process(Some(redis), None);
    eventually("it is connected", || look_around(&cache));
    role(&newcomer(&server), 0, 1);
    proxy.forget_connections();
    cache.invalidate_tag(&("user", 0_u32)).unwrap();
    assert_eq!(age(role(&newcomer(&server), 0, 2)), 2);
}

#[test]
fn a_user_who_may_not_wait_for_news_is_warned_once_and_still_hears() {
    let warnings = Warnings::listen();
    let server = Server::start();
    server.run("ACL SETUSER default -xread");
    let cache = newcomer(&server);
    for now in 1..4 {
        receipt(&cache, 0, now);
        cachey_store::clear_redis(&patient(&server.url()), Some(PRICE)).unwrap();
        eventually("it hears", || receipt(&cache, 0, now + 1)[0].2 > now);
    }
    assert_eq!(warnings.count("XREAD"), 1);
}

#[test]
fn a_refresh_that_cannot_be_announced_says_so_once() {
    #[cachey::memoize(cache = cache, skip(cache))]
    fn unannounced(cache: &Cache) -> u8 {
        0
    }
    let (warnings, mut server) = (Warnings::listen(), Server::start());
    let cache = newcomer(&server);
    server.kill();
    (0..2).for_each(|_| _ = refresh(|| unannounced(&cache)));
    assert_eq!(warnings.count("unannounced` has yet to reach"), 1);
}

#[test]
fn a_process_does_not_serve_what_it_invalidated_from_an_older_copy_of_its_folder() {
    for (replace, is_in_place) in WAYS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let (folder, backup) = (scratch(), scratch());
        let cache = process(None, Some(folder.path()));
        receipt(&cache, 0, 1);
        constant(&cache, 0, 1);
        copy_folder(folder.path(), backup.path());
        replace(&cache);
        cache.invalidate_tag(&("user", 0_u32)).unwrap();
        match is_in_place {
            true => copy_folder(backup.path(), folder.path()),
            false => restore_folder(backup.path(), folder.path()),
        }
        for cache in [cache, process(None, Some(folder.path()))] {
            assert!(quoted(&cache, 3) >= 2 && age(role(&cache, 0, 3)) == 3);
            assert_eq!(constant(&cache, 0, 3), 1);
        }
    }
}

#[test]
fn a_servers_log_and_entries_from_before_there_were_marks_are_read() {
    let server = Server::start();
    let first = newcomer(&server);
    let _ = (role(&first, 0, 1), quoted(&first, 1), stock(&first, 0, 1));
    drop(first);
    eventually("it has gone", || {
        server.run("CLIENT LIST").lines().count() == 1
    });
    server.run(&format!("DEL {LOG}"));
    // As release 0.1.1 wrote them: the log's first item, and an invalidated function.
    let name = cachey_store::NameHash::of(PRICE)
        .0
        .map(|byte| format!("\\{byte:03}"));
    let script = format!(
        "redis.call('XADD', KEYS[1], '5-0', 'name', '') \
         redis.call('XADD', KEYS[1], '6-0', 'name', '\\001{}' .. string.rep('\\000', 32)) \
         redis.call('PEXPIRE', KEYS[1], 999999)",
        name.concat()
    );
    server.eval(&script, LOG);
    let log = u64::from_le_bytes(*blake3::hash(b"name").as_bytes().first_chunk().unwrap()) | 1;
    for key in server.keys("*:entry:*") {
        let (mut header, payload) = envelope::open(server.get(&key)).unwrap();
        header.dependencies.marks.clear();
        header.dependencies.stamp = Some(Position {
            log,
            count: 5 << 20,
        });
        let value = &Encoded::from_bytes(payload.encoding, payload.bytes(0..payload.len).unwrap());
        server.set(
            &key,
            &envelope::Envelope {
                header: &header,
                value,
            }
            .to_vec()
            .unwrap(),
        );
    }

    assert_eq!(age(role(&newcomer(&server), 0, 2)), 1);
    flood(&newcomer(&server));
    let later = newcomer(&server);
    assert_eq!((quoted(&later, 2), age(stock(&later, 0, 2))), (2, 1));
    assert_eq!(server.run(&format!("TTL {LOG}")), "-1");
}

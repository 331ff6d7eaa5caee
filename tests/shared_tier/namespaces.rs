//! Names stay text, and listing and clearing touch only what they name.

use cachey::Redis;
use cachey_store::{clear_redis, list_redis};

use crate::machine::{LOOKUP, Machine, lookup_other, patient};
use crate::server::Server;

/// The function of each entry, and whether its header could be read.
pub fn listed(redis: &Redis) -> Vec<(String, bool)> {
    let mut entries = Vec::new();
    list_redis(redis, |entry| {
        entries.push((entry.function, entry.header.is_some()))
    })
    .unwrap();
    entries.sort();
    entries
}

#[test]
fn clearing_one_namespace_leaves_the_others_and_foreign_keys() {
    let namespaces = [
        "*", "a*", "?", "[a]", "\\a", "a", "a:b", "a:entry", "%61", "", "{a}", "é\n ",
    ];
    let server = Server::start();
    let foreign = ["a", "cachey:a:entry:f:{mine}", "cachey:a:notes"];
    for key in foreign {
        server.set(key, b"not cachey's");
    }
    let open = |namespace| patient(&server.url()).namespace(namespace);
    for namespace in namespaces {
        assert_eq!(Machine::with(open(namespace)).ask(1, namespace), namespace);
    }
    for namespace in namespaces {
        assert_eq!(Machine::with(open(namespace)).peek(1).unwrap(), namespace);
        assert_eq!(listed(&open(namespace)), [(LOOKUP.to_owned(), true)]);
        assert_eq!(
            clear_redis(&open(namespace), None).unwrap(),
            1,
            "{namespace}"
        );
    }
    assert_eq!(server.keys("*"), foreign);
}

#[test]
fn a_function_name_is_no_pattern_and_cannot_borrow_from_the_namespace() {
    let server = Server::start();
    let open = |namespace: &str| patient(&server.url()).namespace(namespace);
    let machine = Machine::with(open("a"));
    machine.ask(1, "kept");
    for name in [
        "*",
        "shared_tier::*",
        "shared_tier::machine::looku?",
        "shared_tier:",
        "",
    ] {
        assert_eq!(clear_redis(&open("a"), Some(name)).unwrap(), 0, "{name}");
    }
    let (head, tail) = LOOKUP.split_once(':').unwrap();
    let neighbour = Machine::with(open(&format!("a:{head}")));
    assert_eq!(neighbour.cache.invalidate_function(tail).unwrap(), 0);
    assert_eq!(machine.peek(1).unwrap(), "kept");
}

#[test]
fn a_listing_gives_each_entrys_size_and_header() {
    let server = Server::start();
    let (redis, machine) = (patient(&server.url()), Machine::on(&server.url()));
    machine.ask(1, "stored");
    let key = server.only_key("*");
    let running = machine.pause_in(2, "not an entry yet");

    let mut entries = Vec::new();
    list_redis(&redis.clone().read_only(true), |entry| entries.push(entry)).unwrap();
    let [entry] = entries.try_into().unwrap();
    assert_eq!(
        key,
        format!(
            "cachey:default:entry:{LOOKUP}:{{{}}}",
            blake3::Hash::from(entry.key)
        )
    );
    assert_eq!(entry.bytes, server.get(&key).len() as u64);
    assert!(!entry.header.unwrap().has_expired);

    server.set(&key, b"damaged");
    lookup_other(&machine.cache, 1, "whole");
    assert_eq!(
        listed(&redis),
        [
            (LOOKUP.to_owned(), false),
            (format!("{LOOKUP}_other"), true)
        ]
    );

    assert_eq!(clear_redis(&redis, None).unwrap(), 2);
    running.finish();
    assert_eq!(server.keys("*"), [""; 0]);
}

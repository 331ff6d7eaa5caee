//! Machines that may use results but not publish them.

use crate::machine::{LOOKUP, Machine, patient};
use crate::namespaces::listed;
use crate::peer::{session, session_entry};
use crate::server::{Server, eventually};

/// Gives the server one of the manual's users, and returns that user's URL.
pub fn add_user(server: &Server, name: &str) -> String {
    let manual = include_str!("../../docs/sharing.md");
    let start = format!("user {name} ");
    let rules = manual.lines().find_map(|line| line.strip_prefix(&start));
    server.run(&format!("ACL SETUSER {name} {} >secret", rules.unwrap()));
    format!("redis://{name}:secret@127.0.0.1:{}", server.port)
}

#[test]
fn read_only_mode_sends_nothing_but_reads() {
    let server = Server::start();
    let writer = Machine::on(&server.url());
    writer.ask(1, "stored");
    let reader = Machine::with(patient(&server.url()).read_only(true));
    server.take_commands();

    assert_eq!(reader.ask(1, "computed"), "stored");
    assert_eq!(reader.ask(2, "computed"), "computed");
    reader.assert_no_fault();
    assert_eq!(cachey::refresh(|| reader.ask(1, "refreshed")), "refreshed");
    assert_eq!(reader.ask(1, "not the old one"), "not the old one");
    assert!(
        reader
            .invalidate(1)
            .unwrap_err()
            .to_string()
            .contains("read-only")
    );
    assert!(reader.cache.invalidate_function(LOOKUP).is_err());

    let [commands] = server.take_commands().try_into().unwrap();
    assert!(commands.starts_with("get="), "{commands}");
    assert_eq!(writer.peek(1).unwrap(), "stored");
}

#[test]
fn read_only_mode_works_for_a_user_who_can_only_read() {
    let server = Server::start();
    Machine::on(&server.url()).ask(1, "stored");
    let url = add_user(&server, "reader");
    let reader = Machine::with(patient(&url).read_only(true));
    assert_eq!(reader.ask(1, "computed"), "stored");
    assert_eq!(reader.ask(2, "computed"), "computed");
    reader.assert_no_fault();

    assert_eq!(listed(&patient(&url)).len(), 1);

    let would_be_writer = Machine::on(&url);
    assert_eq!(would_be_writer.ask(2, "computed"), "computed");
    assert_eq!(would_be_writer.ask(1, "computed"), "stored");
    would_be_writer.assert_fault("NOPERM");
}

#[test]
fn read_only_mode_works_on_a_replica() {
    let primary = Server::with("--repl-diskless-sync-delay 0");
    Machine::on(&primary.url()).ask(1, "stored");
    let replica = Server::with(&format!("--replicaof 127.0.0.1 {}", primary.port));
    eventually("the replica is in step", || {
        replica
            .run("INFO replication")
            .contains("master_link_status:up")
    });
    let reader = Machine::with(patient(&replica.url()).read_only(true));
    assert_eq!(reader.ask(1, "computed"), "stored");
    assert_eq!(reader.ask(2, "computed"), "computed");
    reader.assert_no_fault();
}

#[test]
fn the_manuals_rules_are_enough_for_a_writer() {
    let server = Server::start();
    let writer = Machine::on(&add_user(&server, "writer"));
    writer.ask(1, "first");
    writer.ask(2, "first");
    cachey::refresh(|| writer.ask(1, "second"));
    assert!(writer.invalidate(1).unwrap());
    assert_eq!(writer.cache.invalidate_function(LOOKUP).unwrap(), 1);
    writer.assert_no_fault();
}

#[test]
fn a_user_with_no_password_is_logged_in_as_that_user() {
    let server = Server::start();
    server.run("ACL SETUSER ada on nopass ~cachey:* +@all");
    server.run("ACL SETUSER default -get -eval");
    let machine = Machine::on(&format!("redis://ada@127.0.0.1:{}", server.port));
    machine.ask(1, "stored");
    assert_eq!(machine.ask(1, "computed"), "stored");
    machine.assert_no_fault();
}

#[test]
fn a_server_without_hello_can_invalidate_a_function() {
    let server = Server::with("--rename-command HELLO GREET");
    let machine = Machine::on(&server.url());
    machine.ask(1, "old");
    assert_eq!(machine.cache.invalidate_function(LOOKUP).unwrap(), 1);
    assert_eq!(machine.ask(1, "new"), "new");
}

#[test]
fn a_read_only_machine_can_still_invalidate_what_is_only_in_its_memory() {
    let server = Server::start();
    let reader = patient(&add_user(&server, "reader"));
    let cache = cachey::Cache::builder(1 << 20)
        .redis(reader.read_only(true))
        .build();
    session(&cache, 1, "old");
    assert!(session_entry(&cache, 1, "").invalidate().unwrap());
    assert_eq!(session(&cache, 1, "new"), "new");
    let error = cache.invalidate_tag(&"anything").unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::PermissionDenied);
}

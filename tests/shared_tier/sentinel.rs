//! A primary that is found through Sentinel.

use crate::machine::{LOOKUP, Machine};
use crate::server::{Server, eventually};

#[test]
fn calls_follow_a_failover_past_a_sentinel_that_is_down() {
    let mut primary = Server::with("--repl-diskless-sync-delay 0");
    let replica = Server::with(&format!("--replicaof 127.0.0.1 {}", primary.port));
    eventually("the replica is in step", || replica.is_replica_in_step());
    let (mut down, sentinel) = (Server::start(), Server::sentinel(&primary));
    down.kill();
    let machine = Machine::on(&format!(
        "{}?master_name=main&addr=127.0.0.1:{}&sentinel_password=watcher",
        down.url(),
        sentinel.port
    ));
    machine.ask(1, "stored");
    machine.assert_no_fault();
    eventually("the replica has it", || replica.entries() == 1);

    eventually("the sentinel has seen the replica", || {
        sentinel
            .run("SENTINEL REPLICAS main")
            .contains("master-link-status\nok")
    });
    sentinel.run("SENTINEL FAILOVER main");
    eventually("the replica is promoted", || {
        let address = sentinel.run("SENTINEL GET-MASTER-ADDR-BY-NAME main");
        address.ends_with(&replica.port.to_string())
    });
    primary.kill();
    eventually("calls use it", || machine.ask(1, "computed") == "stored");
    assert_eq!(machine.cache.invalidate_function(LOOKUP).unwrap(), 1);
    assert_eq!(replica.entries(), 0);
}

#[test]
fn a_sentinels_refusal_is_reported_with_its_cause() {
    let primary = Server::start();
    let sentinel = Server::sentinel(&primary);
    for (query, cause) in [
        ("master_name=main", "NOAUTH"),
        (
            "master_name=main&sentinel_password=hunter2",
            "did not accept",
        ),
        (
            "master_name=mian&sentinel_password=watcher",
            "no primary \"mian\"",
        ),
    ] {
        let machine = Machine::on(&format!("{}?{query}", sentinel.url()));
        assert_eq!(machine.ask(1, "computed"), "computed");
        machine.assert_fault(cause);
    }
}

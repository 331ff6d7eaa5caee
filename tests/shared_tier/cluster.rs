//! Redis Cluster, reached through the plain URL of any one node.

use crate::machine::{LOOKUP, Machine, lookup_other, patient};
use crate::namespaces::listed;
use crate::server::{Server, cluster_options, eventually, form_cluster, meet, start_cluster};

#[test]
fn a_hit_is_one_get_once_the_layout_is_known() {
    let nodes = start_cluster();
    let (a, b) = (Machine::on(&nodes[0].url()), Machine::on(&nodes[1].url()));
    for key in 0..100 {
        a.ask(key, "stored");
    }
    // One redirect teaches it every slot.
    assert!((0..40).all(|key| b.peek(key).is_some()));
    for node in &nodes {
        node.take_commands();
    }
    assert!((40..100).all(|key| b.ask(key, "computed") == "stored"));
    let gets = nodes.iter().flat_map(Server::take_commands);
    let gets = gets.map(|count| {
        count
            .strip_prefix("get=")
            .expect(&count)
            .parse::<u32>()
            .unwrap()
    });
    assert_eq!(gets.sum::<u32>(), 60);
    b.assert_no_fault();
}

#[test]
fn invalidation_reaches_the_entries_and_runs_on_every_node() {
    let nodes = start_cluster();
    let a = Machine::on(&nodes[0].url());
    for key in 0..50 {
        a.ask(key, "old");
    }
    lookup_other(&a.cache, 1, "kept");
    let stale: Vec<_> = (50..90).map(|key| a.pause_in(key, "old")).collect();
    assert_eq!(listed(&patient(&nodes[1].url())).len(), 51);

    for key in 0..10 {
        assert!(Machine::on(&nodes[1].url()).invalidate(key).unwrap());
    }
    let newcomer = Machine::on(&nodes[2].url());
    assert_eq!(newcomer.cache.invalidate_function(LOOKUP).unwrap(), 40);
    for run in stale {
        run.finish();
    }
    assert_eq!(nodes.iter().flat_map(|node| node.keys("*")).count(), 1);
    assert_eq!(lookup_other(&newcomer.cache, 1, "computed"), "kept 1");
}

#[test]
fn a_key_is_followed_while_its_slot_moves() {
    let nodes = start_cluster();
    let machine = Machine::on(&nodes[0].url());
    machine.ask(1, "stored");
    let holder = nodes.iter().position(|node| node.entries() == 1).unwrap();
    let (from, to) = (&nodes[holder], &nodes[(holder + 1) % 3]);
    let (from_id, to_id) = (from.run("CLUSTER MYID"), to.run("CLUSTER MYID"));
    let key = from.only_key("*");
    let slot = from.run(&format!("CLUSTER KEYSLOT {key}"));

    to.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {from_id}"));
    from.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {to_id}"));
    from.run(&format!("MIGRATE 127.0.0.1 {} {key} 0 30000", to.port));
    assert_eq!(machine.ask(1, "computed"), "stored");
    // A scan could miss a key on its way.
    let error = machine.cache.invalidate_function("another").unwrap_err();
    assert!(error.to_string().contains("moving slots"), "{error}");

    for node in [to, from, &nodes[(holder + 2) % 3]] {
        node.run(&format!("CLUSTER SETSLOT {slot} NODE {to_id}"));
    }
    assert_eq!(machine.ask(1, "computed"), "stored");
    machine.assert_no_fault();
    assert_eq!(machine.cache.invalidate_function(LOOKUP).unwrap(), 1);
}

#[test]
fn a_dead_node_affects_only_its_keys_until_a_replica_takes_over() {
    let mut nodes = start_cluster();
    let machine = Machine::on(&nodes[0].url());
    for key in 0..60 {
        machine.ask(key, "stored");
    }
    let hits = || (0..60).filter(|key| machine.peek(*key).is_some()).count();
    let (replica, id) = (Server::cluster_node(), nodes[0].run("CLUSTER MYID"));
    for node in &nodes {
        meet(&replica, node);
    }
    eventually("they have met", || {
        replica.run("CLUSTER INFO").contains("cluster_state:ok")
    });
    replica.run(&format!("CLUSTER REPLICATE {id}"));
    eventually("the replica is in step", || {
        replica
            .run("INFO replication")
            .contains("master_link_status:up")
    });

    let lost = nodes[0].entries();
    nodes[0].kill();
    assert_eq!(hits(), 60 - lost);
    assert!(machine.cache.invalidate_function("another").is_err());
    replica.run("CLUSTER FAILOVER TAKEOVER");
    eventually("the replica is found", || hits() == 60);
    eventually("invalidation works without the node in the URL", || {
        machine.cache.invalidate_function(LOOKUP).is_ok()
    });
    assert_eq!(replica.entries(), 0);
}

#[cfg(unix)]
#[test]
fn a_silent_node_costs_one_timeout_and_its_keys_are_then_skipped() {
    use std::time::{Duration, Instant};
    const TIMEOUT: Duration = Duration::from_secs(1);
    let nodes = start_cluster();
    let writer = Machine::on(&nodes[0].url());
    for key in 0..60 {
        writer.ask(key, "stored");
    }
    let machine = Machine::with(patient(&nodes[0].url()).timeout(TIMEOUT));
    let hits = || (0..60).filter(|key| machine.peek(*key).is_some()).count();
    eventually("it has reached every node", || hits() == 60);

    let lost = nodes[1].entries();
    nodes[1].freeze();
    let start = Instant::now();
    assert_eq!(hits(), 60 - lost);
    let waited = start.elapsed();
    assert!(
        waited < TIMEOUT * lost as u32 / 2,
        "{lost} calls took {waited:?}"
    );
}

#[test]
fn a_miss_waits_for_its_slot_to_finish_moving() {
    let nodes = start_cluster();
    let machine = Machine::on(&nodes[0].url());
    machine.ask(1, "old");
    let holder = nodes.iter().position(|node| node.entries() == 1).unwrap();
    let (from, to) = (&nodes[holder], &nodes[(holder + 1) % 3]);
    let (from_id, to_id) = (from.run("CLUSTER MYID"), to.run("CLUSTER MYID"));
    let key = from.only_key("*");
    let slot = from.run(&format!("CLUSTER KEYSLOT {key}"));
    from.run(&format!("DEL {key}"));

    to.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {from_id}"));
    from.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {to_id}"));
    let call = machine.ask_in_background(1, "new");
    eventually("it is told to try again", || {
        to.run("INFO errorstats").contains("TRYAGAIN")
    });
    for node in [to, from, &nodes[(holder + 2) % 3]] {
        node.run(&format!("CLUSTER SETSLOT {slot} NODE {to_id}"));
    }
    assert_eq!(call.join().unwrap(), "new");
    machine.assert_no_fault();
    assert_eq!(to.entries(), 1);
}

#[test]
fn calls_recover_when_a_node_is_emptied_and_removed() {
    // The node in the URL and another; left running, as `redis-cli --cluster del-node` does, or not.
    for (removed, is_stopped) in [(0, false), (1, true)] {
        let mut nodes = start_cluster();
        let machine = Machine::on(&nodes[0].url());
        for key in 0..30 {
            machine.ask(key, "old");
        }
        let id = nodes[removed].run("CLUSTER MYID");
        nodes[removed].run("FLUSHALL");
        nodes[removed].run("CLUSTER RESET");
        for index in [1 - removed, 2] {
            nodes[index].run(&format!("CLUSTER FORGET {id}"));
        }
        let slots = ["0 5460", "5461 10922"][removed];
        nodes[2].run(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
        if is_stopped {
            nodes[removed].kill();
        }

        eventually("every key is stored again", || {
            (0..30).all(|key| Some(machine.ask(key, "new")) == machine.peek(key))
        });
        assert_eq!(machine.cache.invalidate_function(LOOKUP).unwrap(), 30);
    }
}

#[test]
fn a_cluster_without_hello_is_still_scanned_on_every_node() {
    let options = || format!("{} --rename-command HELLO GREET", cluster_options());
    let nodes = form_cluster([(); 3].map(|()| Server::with(&options())));
    let machine = Machine::on(&nodes[0].url());
    for key in 0..30 {
        machine.ask(key, "old");
    }
    assert_eq!(machine.cache.invalidate_function(LOOKUP).unwrap(), 30);
}

//! Eight processes that ask for the same keys.

use std::time::Instant;

use crate::server::{PATIENCE, Server, eventually, start_cluster};
use crate::worker::{Job, KEYS, Workers};

#[test]
fn eight_processes_run_each_body_once() {
    let server = Server::start();
    let mut workers = Workers::new(&server.url());
    workers.start(Job::AskAll, 8);
    workers.finish();
    workers.assert_each_body_ran_once();
    assert_eq!(server.keys("*").len(), KEYS as usize);
}

#[test]
fn eight_processes_run_each_body_once_on_a_cluster() {
    let nodes = start_cluster();
    let mut workers = Workers::new(&nodes[0].url());
    workers.start(Job::AskAll, 8);
    workers.finish();
    workers.assert_each_body_ran_once();
    let shares = nodes.each_ref().map(Server::entries);
    assert!(
        shares.iter().sum::<usize>() == KEYS as usize && !shares.contains(&0),
        "{shares:?}"
    );
}

#[test]
fn eight_processes_run_each_body_once_over_tls_with_a_password() {
    let server = Server::with_tls("hunter2");
    let mut workers = Workers::new(&format!("rediss://:hunter2@127.0.0.1:{}", server.port));
    workers
        .env("SSL_CERT_FILE", server.authority())
        .start(Job::AskAll, 8);
    workers.finish();
    workers.assert_each_body_ran_once();
}

#[test]
fn one_process_takes_over_from_a_killed_holder() {
    let server = Server::start();
    let mut workers = Workers::new(&server.url());
    workers.start(Job::Hang, 1);
    eventually("it holds a lease", || !workers.runs().is_empty());
    let mut expected: Vec<_> = (0..KEYS).chain(workers.runs()).collect();
    expected.sort_unstable();

    workers.start(Job::AskAll, 7);
    workers.kill_oldest();
    let killed = Instant::now();
    workers.finish();
    assert!(
        killed.elapsed() < PATIENCE / 2,
        "they waited for `max_wait`, not for the lease"
    );
    assert_eq!(workers.runs(), expected);
}

#[test]
fn every_answer_is_right_when_the_server_is_killed_and_restarted() {
    let mut server = Server::start();
    let mut workers = Workers::new(&server.url());
    workers.start(Job::Repeat, 8);
    eventually("they are under way", || workers.runs().len() > 20);
    server.kill();
    let before = workers.runs().len();
    eventually("they go on without it", || {
        workers.runs().len() > before + 50
    });
    server.restart();
    eventually("they share again", || server.entries() == KEYS as usize);
    workers.finish();
}

#[test]
fn the_variable_turns_the_tier_on_for_the_global_cache() {
    let server = Server::start();
    let mut workers = Workers::new(&server.url());
    workers.start(Job::UseGlobal, 1);
    workers.finish();
    let (first, shared) = (workers.runs().len(), server.entries());
    workers.start(Job::UseGlobal, 1);
    workers.finish();
    // Not exact, because a loaded machine can trip the default timeout.
    assert!(shared > 0 && workers.runs().len() - first < first);
}

#[test]
fn variables_set_the_global_caches_namespace_and_make_it_read_only() {
    let server = Server::start();
    let mut workers = Workers::new(&server.url());
    workers.env("CACHEY_NAMESPACE", "team");
    workers.env("CACHEY_REDIS_READ_ONLY", "1");
    workers.start(Job::UseGlobal, 1);
    workers.finish();
    assert_eq!(server.run("DBSIZE"), "0");

    workers.env("CACHEY_REDIS_READ_ONLY", "0");
    workers.start(Job::UseGlobal, 1);
    workers.finish();
    assert!(server.entries() > 0);
    assert_eq!(server.keys("cachey:team:entry:*").len(), server.entries());
}

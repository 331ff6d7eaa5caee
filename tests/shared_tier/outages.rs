//! A server that is down or misbehaves.

use std::time::{Duration, Instant};

use crate::machine::{Machine, patient};
use crate::proxy::{Proxy, Replies};
use crate::server::{Server, eventually};

const TIMEOUT: Duration = Duration::from_secs(1);

fn hasty(url: &str) -> Machine {
    Machine::with(patient(url).timeout(TIMEOUT))
}

#[test]
fn a_server_that_is_down_fails_no_call_and_is_found_again() {
    let mut server = Server::start();
    server.kill();
    let machine = Machine::on(&server.url());
    for key in 0..20 {
        assert_eq!(machine.ask(key, "computed"), "computed");
    }
    machine.assert_fault("refused");

    server.restart();
    eventually("it reconnects, with no call to prompt it", || {
        server.run("CLIENT LIST").contains("cmd=ping")
    });
    Machine::on(&server.url()).ask(1, "stored");
    eventually("calls use it", || machine.ask(1, "computed") == "stored");
}

#[test]
fn a_silent_server_costs_one_timeout_and_is_then_skipped() {
    let server = Server::start();
    Machine::on(&server.url()).ask(0, "stored");
    let proxy = Proxy::to(&server, Replies::Hold);
    let machine = hasty(&proxy.url());
    let start = Instant::now();
    for key in 0..40 {
        assert_eq!(machine.ask(key, "computed"), "computed");
        assert_eq!(
            cachey::refresh(|| machine.ask(key + 1, "refreshed")),
            "refreshed"
        );
    }
    assert!(start.elapsed() < 20 * TIMEOUT, "each call waited");
    assert_eq!(proxy.gets(), 1);
    machine.assert_fault("timed out");

    proxy.set(Replies::Pass);
    eventually("calls use it", || machine.ask(0, "computed") == "stored");
}

#[test]
fn threads_do_not_time_out_in_turn() {
    let server = Server::start();
    let proxy = Proxy::to(&server, Replies::Hold);
    let machine = hasty(&proxy.url());
    let start = Instant::now();
    let calls: Vec<_> = (0..32)
        .map(|key| machine.ask_in_background(key, "computed"))
        .collect();
    for call in calls {
        assert_eq!(call.join().unwrap(), "computed");
    }
    assert!(start.elapsed() < 16 * TIMEOUT);
}

#[test]
fn a_reply_that_drips_times_out_as_a_whole() {
    let server = Server::start();
    Machine::on(&server.url()).ask(1, &"x".repeat(1000));
    let proxy = Proxy::to(&server, Replies::Drip(1));
    let machine = hasty(&proxy.url());
    assert_eq!(machine.ask(1, "computed"), "computed");
    machine.assert_fault("timed out");
}

#[test]
fn a_late_reply_is_never_taken_for_the_next_keys() {
    let server = Server::start();
    let writer = Machine::on(&server.url());
    writer.ask(1, "one");
    writer.ask(2, "two");
    let proxy = Proxy::to(&server, Replies::Pass);
    let machine = hasty(&proxy.url());
    eventually("it is connected", || machine.peek(2).is_some());

    proxy.set(Replies::Hold);
    assert_eq!(machine.ask(1, "computed"), "computed");
    proxy.set(Replies::Pass);
    eventually("calls use it", || machine.peek(2).is_some());
    assert_eq!(
        (machine.ask(2, ""), machine.ask(1, "")),
        ("two".into(), "one".into())
    );
    // Had it been read, the envelope's own key would have given it away.
    let faults = machine.faults();
    assert!(
        faults.iter().all(|fault| fault.contains("timed out")),
        "{faults:?}"
    );
}

#[test]
fn nonsense_from_the_server_fails_no_call() {
    let server = Server::start();
    let deep = "*1\r\n".repeat(10_000).leak().as_bytes();
    for nonsense in [
        &b"HTTP/1.1 400 Bad Request\r\n\r\n"[..],
        b"+OK\r\n",
        b":-7\r\n",
        b"$9223372036854775807\r\nshort",
        b"$4000000000\r\nshort",
        b"$2\r\nlonger\r\n",
        b"$\r\n",
        b"*9223372036854775807\r\n",
        b"-MOVED\r\n",
        b"-MOVED 1 ?:1\r\n",
        b"-ERR \x1b[2J\r\n",
        deep,
    ] {
        let proxy = Proxy::to(&server, Replies::Replace(nonsense));
        let machine = Machine::with(patient(&proxy.url()).timeout(TIMEOUT / 4));
        assert_eq!(machine.ask(1, "computed"), "computed");
        let [fault] = machine.faults().try_into().unwrap();
        assert!(!fault.contains(char::is_control), "{fault:?}");
    }
}

#[test]
fn an_endless_redirect_is_given_up() {
    let server = Server::start();
    let proxy = Proxy::to(&server, Replies::Pass);
    let address = proxy.url().replace("redis://", "");
    proxy.set(Replies::Replace(
        format!("-MOVED 1 {address}\r\n").leak().as_bytes(),
    ));
    let machine = Machine::on(&proxy.url());
    assert_eq!(machine.ask(1, "computed"), "computed");
    machine.assert_fault("MOVED");
}

#[test]
fn a_connection_closed_while_idle_is_no_fault() {
    let server = Server::start();
    let machine = Machine::on(&server.url());
    machine.ask(1, "stored");
    // The listener's connection may be among them.
    let closed = server.run("CLIENT KILL TYPE normal");
    assert!(matches!(&*closed, "1" | "2"), "{closed}");
    assert_eq!(machine.ask(1, "computed"), "stored");
    machine.assert_no_fault();
}

#[test]
fn a_result_is_kept_nearby_when_the_server_dies_under_it() {
    /// It has no `entry`, so it cannot have been invalidated while the server was away.
    #[cachey::memoize(cache = cache, skip(cache, body), persist)]
    fn pure(cache: &cachey::Cache, key: u32, body: &mut dyn FnMut()) -> u32 {
        body();
        key
    }
    let mut server = Server::start();
    let builder = cachey::Cache::builder(1 << 20).redis(patient(&server.url()));
    let machine = Machine::build(builder);
    let volatile = machine.pause_in(1, "dropped");
    pure(&machine.cache, 2, &mut || {
        cachey::untracked(|| pure(&machine.cache, 1, &mut || server.kill()));
        server.restart();
        machine.invalidate(3).unwrap();
    });
    machine.assert_fault("restarted");
    for key in [1, 2] {
        assert_eq!(
            pure(&machine.cache, key, &mut || panic!("it was lost")),
            key
        );
    }
    assert_eq!(volatile.finish(), "dropped");
    assert_eq!(machine.ask(1, "new"), "new");
}

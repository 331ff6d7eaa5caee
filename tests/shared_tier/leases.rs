//! Machines that miss the same key.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::Duration;

use cachey::{Cache, memoize};

use crate::machine::{Machine, lookup, patient};
use crate::proxy::{Proxy, Replies};
use crate::server::{Server, eventually};

#[test]
fn a_lease_is_renewed_for_as_long_as_the_body_runs() {
    let server = Server::start();
    let holder = Machine::on(&server.url()).pause_in(1, "holder");
    let lease = server.only_key("*:lease:*");
    let life = server.run(&format!("PTTL {lease}")).parse().unwrap();
    let waiter = Machine::on(&server.url()).ask_in_background(1, "waiter");

    thread::sleep(Duration::from_millis(life) + Duration::from_secs(2));
    assert!(!waiter.is_finished());
    assert_eq!(holder.finish(), "holder");
    assert_eq!(waiter.join().unwrap(), "holder");
    assert_eq!(server.keys("*").len(), 1);
}

#[test]
fn a_read_only_machine_waits_for_the_holder() {
    let server = Server::start();
    let holder = Machine::on(&server.url()).pause_in(1, "holder");
    let proxy = Proxy::to(&server, Replies::Pass);
    let reader = Machine::with(patient(&proxy.url()).read_only(true));
    let waiter = reader.ask_in_background(1, "reader");
    eventually("it has looked more than once", || proxy.gets() > 2);
    holder.finish();
    assert_eq!(waiter.join().unwrap(), "holder");
}

#[test]
fn a_read_only_machine_finds_a_result_published_while_it_looks() {
    let server = Server::start();
    let holder = Machine::on(&server.url()).pause_in(1, "holder");
    let proxy = Proxy::to(&server, Replies::Hold);
    let reader = Machine::with(patient(&proxy.url()).read_only(true));
    let waiter = reader.ask_in_background(1, "reader");
    eventually("the server has found no entry for it", || {
        proxy.gets() == 1 && server.run("CLIENT LIST").contains("cmd=get")
    });
    holder.finish();
    proxy.set(Replies::Pass);
    assert_eq!(waiter.join().unwrap(), "holder");
}

#[test]
fn a_waiter_computes_for_itself_after_max_wait() {
    let server = Server::start();
    let holder = Machine::on(&server.url()).pause_in(1, "holder");
    let builder = Cache::builder(0).redis(patient(&server.url()));
    let impatient = builder.max_wait(Duration::from_millis(50)).build();
    assert_eq!(lookup(&impatient, 1, &|| "own".to_owned()), "own");
    assert_eq!(holder.finish(), "holder");
}

#[test]
fn no_machine_waits_through_more_than_two_runs_that_leave_no_result() {
    let server = Server::start();
    let holder = Machine::on(&server.url()).pause_in(1, "holder");
    let (lease, proxy) = (
        server.only_key("*:lease:*"),
        Proxy::to(&server, Replies::Pass),
    );
    let waiter = Machine::on(&proxy.url()).ask_in_background(1, "waiter");
    for successor in ["second", "third"] {
        let gets = proxy.gets();
        eventually("it has looked again", || proxy.gets() > gets + 2);
        assert!(!waiter.is_finished());
        // As when a run fails, and another machine is the first to take the key.
        server.run(&format!("SET {lease} {successor}"));
    }
    eventually("it has run for itself", || waiter.is_finished());
    assert_eq!(waiter.join().unwrap(), "waiter");
    holder.finish();
}

#[test]
fn a_run_that_fails_or_panics_leaves_nothing_behind() {
    #[memoize(cache = cache, skip(cache), persist)]
    fn fails(cache: &Cache) -> Result<u32, String> {
        Err("no".to_owned())
    }
    let server = Server::start();
    let machine = Machine::on(&server.url());
    assert!(fails(&machine.cache).is_err());
    let panics = || lookup(&machine.cache, 1, &|| panic!("on purpose"));
    assert!(catch_unwind(AssertUnwindSafe(panics)).is_err());
    assert_eq!(server.keys("*"), [""; 0]);
}

#[tokio::test]
async fn a_cancelled_run_leaves_nothing_behind() {
    #[memoize(cache = cache, skip(cache, begun), persist)]
    async fn endless(cache: &Cache, begun: &tokio::sync::Notify) -> u32 {
        begun.notify_one();
        std::future::pending().await
    }
    let server = Server::start();
    let (machine, begun) = (Machine::on(&server.url()), tokio::sync::Notify::new());
    let mut call = Box::pin(endless(&machine.cache, &begun));
    tokio::select! {
        _ = &mut call => unreachable!(),
        () = begun.notified() => assert_eq!(server.keys("*:runs:*").len(), 1),
    }
    drop(call);
    eventually("the claim is released", || server.keys("*").is_empty());
}

#[test]
fn an_evicted_lease_costs_only_a_second_computation() {
    let server = Server::start();
    let (a, b) = (Machine::on(&server.url()), Machine::on(&server.url()));
    let first = a.pause_in(1, "same");
    server.run("FLUSHALL");
    let second = b.pause_in(1, "same");
    let lease = server.only_key("*:lease:*");
    let second_token = server.get(&lease);

    assert_eq!(first.finish(), "same");
    assert_eq!(
        server.get(&lease),
        second_token,
        "only its holder ends a lease"
    );
    assert_eq!(second.finish(), "same");
    assert_eq!(a.peek(1).unwrap(), "same");
}

#[test]
fn of_two_runs_the_one_that_began_later_stays_whichever_ends_first() {
    for is_overtaken in [true, false] {
        let server = Server::start();
        let slow = Machine::build(Cache::builder(1 << 20).redis(patient(&server.url())));
        let earlier = slow.pause_in(1, "older");
        let builder = Cache::builder(0).redis(patient(&server.url()));
        let impatient = builder.max_wait(Duration::from_millis(50)).build();
        let earlier = std::cell::Cell::new(Some(earlier));
        let finish_earlier = || earlier.take().map(|run| assert_eq!(run.finish(), "older"));
        lookup(&impatient, 1, &|| {
            if !is_overtaken {
                finish_earlier();
            }
            "newer".to_owned()
        });
        finish_earlier();
        assert_eq!(Machine::on(&server.url()).peek(1).unwrap(), "newer");
        if is_overtaken {
            assert_eq!(slow.ask(1, "computed"), "newer");
        }
    }
}

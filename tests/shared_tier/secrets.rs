//! Passwords work, and are never shown.

use cachey::Redis;

use crate::machine::{LOOKUP, Machine, patient};
use crate::proxy::{Proxy, Replies};
use crate::server::Server;
use crate::worker::{Job, Workers};

#[test]
fn a_password_may_hold_any_character() {
    let server = Server::with_password("p@ss/w#rd?");
    let url = format!("redis://:p%40ss%2Fw%23rd%3F@127.0.0.1:{}", server.port);
    Machine::on(&url).ask(1, "stored");
    assert_eq!(Machine::on(&url).ask(1, "computed"), "stored");
}

#[test]
fn a_bad_url_is_refused_without_being_quoted() {
    for (url, cause) in [
        ("", "expected redis://"),
        ("user:31337@localhost", "expected redis://"),
        ("http://user:31337@localhost", "expected redis://"),
        ("redis://user:31337@localhost:port", "expected redis://"),
        ("redis://user:31337@", "expected redis://"),
        ("redis://user:31337@localhost/first", "database"),
        ("redis://user:31337#@localhost", "%23"),
        ("redis://user:31337?@localhost", "%3F"),
        ("redis://user:31337/@localhost", "%2F"),
        ("redis://user:31337%ff@localhost", "UTF-8"),
        ("redis://localhost?password=31337", "unknown parameter"),
        ("redis://localhost?protocol=31337", "protocol"),
        ("redis://localhost?cert=31337", "needs rediss://"),
        ("rediss://localhost?key=31337", "needs `cert`"),
        ("redis://localhost?sentinel_password=31337", "master_name"),
        (
            "redis://localhost?master_name=a&addr=b:31337x",
            "host and port",
        ),
        ("rediss://user:31337@localhost#insecure", "SSL_CERT_FILE"),
    ] {
        let error = Redis::open(url).unwrap_err();
        let shown = format!("{error} {error:?}");
        assert!(
            shown.contains(cause) && !shown.contains("31337"),
            "{url}: {shown}"
        );
    }
}

#[test]
fn no_error_or_debug_output_holds_the_password() {
    let mut down = Server::start();
    down.kill();
    let guarded = Server::with_password("another");
    // It answers "unknown command", and repeats the arguments.
    let without_auth = Server::with("--rename-command AUTH LOGIN");
    let echo = Proxy::to(&guarded, Replies::Replace(b"-ERR it was hunter2\r\n"));
    for (url, cause) in [
        (down.url(), "refused"),
        (guarded.url(), "did not accept the user name and password"),
        (
            without_auth.url(),
            "did not accept the user name and password",
        ),
        (echo.url(), "did not accept"),
    ] {
        let redis = patient(&url.replace("//", "//user:hunter2@"));
        let machine = Machine::with(redis.clone());
        assert_eq!(machine.ask(1, "computed"), "computed");
        machine.assert_fault(cause);
        let errors = (
            machine.invalidate(1),
            machine.cache.invalidate_function(LOOKUP),
        );
        let shown = format!(
            "{redis:#?} {:?} {:?} {errors:?}",
            machine.cache,
            machine.faults()
        );
        assert!(!shown.contains("hunter2"), "{shown}");
    }
}

#[test]
fn a_server_that_repeats_the_password_is_not_quoted_on_it() {
    let server = Server::with_password("hunter2");
    let proxy = Proxy::to(&server, Replies::Pass);
    let machine = Machine::on(&proxy.url().replace("//", "//:hunter2@"));
    machine.ask(1, "stored");
    proxy.set(Replies::Replace(b"-ERR it was hunter2\r\n"));
    assert_eq!(machine.ask(1, "computed"), "computed");
    machine.assert_fault("it was ***");
}

#[test]
fn the_log_does_not_hold_the_password() {
    let server = Server::with_password("another");
    for (address, cause) in [
        (format!("127.0.0.1:{}", server.port), "did not accept"),
        ("127.0.0.1:port".to_owned(), "CACHEY_REDIS"),
    ] {
        let mut workers = Workers::new(&format!("redis://:hunter2@{address}"));
        workers.env("CACHEY_LOG", "1").start(Job::UseGlobal, 1);
        let log = workers.finish();
        assert!(log.contains(cause) && !log.contains("hunter2"), "{log}");
    }
}

#[test]
fn a_certificate_from_an_unknown_authority_is_refused() {
    let server = Server::with_tls("hunter2");
    let machine = Machine::on(&format!("rediss://:hunter2@127.0.0.1:{}", server.port));
    assert_eq!(machine.ask(1, "computed"), "computed");
    machine.assert_fault("certificate");
    assert_eq!(server.entries(), 0);
}

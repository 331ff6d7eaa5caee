//! A bucket behind a Redis server.

use std::process::{Child, Command, Stdio};

use cachey::{Bucket, Cache, Redis, Tier};
use tempfile::TempDir;

use crate::machine::{LOOKUP, Machine, eventually, lookup};
use crate::proxy::{Conduct, Proxy};
use crate::server::{PATIENCE, Place, s3};

struct Server(Child, TempDir);

impl Server {
    fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let socket = folder.path().join("socket");
        let mut command = Command::new("redis-server");
        command.args(["--port", "0", "--save", "", "--unixsocket"]);
        let child = command.arg(&socket).stdout(Stdio::null()).spawn();
        let server = Self(child.unwrap(), folder);
        eventually(|| socket.exists());
        server
    }

    fn machine(&self, bucket: Bucket) -> Machine {
        let url = format!("unix://{}/socket", self.1.path().display());
        let redis = Redis::open(&url).unwrap();
        let redis = redis.max_entry_size(10_000).timeout(PATIENCE);
        Machine::build(Cache::builder(0).redis(redis).bucket(bucket))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn the_bucket_takes_what_is_too_large_and_an_invalidation_reaches_both() {
    let (place, server) = (Place::new(), Server::start());
    let machine = || server.machine(place.bucket());
    let (first, second, long) = (machine(), machine(), "x".repeat(20_000));
    for (key, answer, tier) in [(1, "short", Tier::Redis), (2, &long, Tier::Bucket)] {
        first.ask(key, answer);
        let (found, status) = cachey::with_status(|| second.ask(key, "missed"));
        assert_eq!((&*found, status.tier()), (answer, Some(tier)));
    }
    first.cache.invalidate_function(LOOKUP).unwrap();
    assert_eq!([1, 2].map(|key| machine().ask(key, "new")), ["new"; 2]);
    first.assert_no_fault();
    second.assert_no_fault();
}

#[test]
fn an_invalidation_that_only_the_bucket_refused_holds_for_every_machine() {
    let (place, server, proxy) = (Place::new(), Server::start(), Proxy::new());
    // Too long for Redis, so it comes from the bucket.
    let ask = |machine: &Machine, word: &str| {
        let answer = lookup(&machine.cache, 1, &|| {
            cachey::tag("prices");
            word.repeat(20_000)
        });
        answer[..word.len()].to_owned()
    };
    let writer = || server.machine(place.bucket());
    let reader = || server.machine(place.bucket().read_only(true));
    let early_reader = reader();
    ask(&writer(), "old");
    assert_eq!(ask(&early_reader, "own"), "old");

    let debtor = server.machine(place.bucket_in(s3(&proxy.endpoint, "writer")));
    proxy.set(|line| match line.starts_with("PUT") {
        true => Conduct::Refuse("403 Forbidden", "AccessDenied"),
        false => Conduct::Pass,
    });
    assert!(debtor.cache.invalidate_tag("prices").is_err());
    drop(debtor);
    assert_eq!(ask(&reader(), "own"), "own");
    eventually(|| ask(&early_reader, "own") == "own");

    // One that may write delivers it, and the bucket is then of use again.
    assert_eq!(ask(&writer(), "new"), "new");
    assert_ne!(
        ask(&Machine::new(place.bucket().read_only(true)), "own"),
        "old"
    );
    ask(&writer(), "new");
    assert_eq!(ask(&reader(), "own"), "new");
    eventually(|| ask(&early_reader, "own") == "new");
}

//! The counts of errors, expirations, waits and stale hits.

use cachey::{Sandbox, Stats, memoize};

use crate::support::{Call, HOUR, MINUTE, settle};
use crate::upstream::{Reply, Upstream};

#[memoize(skip(upstream), ttl = MINUTE, stale_if_error = MINUTE, entry = fetch_entry)]
async fn fetch(upstream: &Upstream) -> Reply {
    upstream.fetch_async().await
}

/// Everything happens on this thread.
fn outage_and_recovery() -> Stats {
    let (sandbox, upstream) = (Sandbox::new(), Upstream::held());
    let call = || Call::start(sandbox.run_async(fetch(&upstream)));
    let mut calls = [(); 5].map(|()| call());
    upstream.release();
    assert_eq!(settle(&mut calls), [Ok(1); 5]);
    sandbox.advance(MINUTE);
    upstream.set_failing(true);
    assert_eq!([(); 3].map(|()| call().finish()), [Ok(1); 3]);
    sandbox.advance(HOUR);
    upstream.set_failing(false);
    assert_eq!([(); 2].map(|()| call().finish()), [Ok(3); 2]);
    sandbox.advance(HOUR);
    assert!(!sandbox.run(|| fetch_entry(&upstream).invalidate().unwrap()));
    sandbox.stats()
}

#[test]
fn each_is_counted_in_total_and_for_its_function() {
    let stats = outage_and_recovery();
    let own = &stats.functions[0];
    assert_eq!((stats.hits, stats.misses), (7, 3));
    for counts in [
        [
            stats.errors,
            stats.expirations,
            stats.stale_hits,
            stats.waits,
        ],
        [own.errors, own.expirations, own.stale_hits, own.waits],
    ] {
        assert_eq!(counts, [1, 2, 3, 4]);
    }
    let table = stats.to_string();
    assert!(
        table.ends_with("1 errors, 2 expired, 4 waits, 3 stale hits"),
        "{table}"
    );
}

#[cfg(feature = "metrics")]
#[test]
fn a_metrics_recorder_gets_the_same_counts() {
    use std::collections::BTreeMap;
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
    use std::sync::{Arc, Mutex};

    use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, SharedString, Unit};

    #[derive(Default)]
    struct Counters(Mutex<BTreeMap<String, Arc<AtomicU64>>>);

    impl metrics::Recorder for Counters {
        fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
        fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

        fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
            let labels = key
                .labels()
                .map(|label| format!(" {}={}", label.key(), label.value()));
            let name = format!("{}{}", key.name(), labels.collect::<String>());
            Counter::from_arc(Arc::clone(self.0.lock().unwrap().entry(name).or_default()))
        }

        fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
            Gauge::noop()
        }

        fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
            Histogram::noop()
        }
    }

    let recorder = Counters::default();
    let stats = metrics::with_local_recorder(&recorder, outage_and_recovery);
    let counters = recorder.0.into_inner().unwrap();
    for (name, tier, count) in [
        ("hits", " tier=memory", stats.hits),
        ("misses", "", stats.misses),
        ("errors", "", stats.errors),
        ("expirations", "", stats.expirations),
        ("waits", "", stats.waits),
        ("stale_hits", "", stats.stale_hits),
    ] {
        let key = format!("cachey_{name}_total function=services::counts::fetch{tier}");
        let counted = counters.get(&key).map(|counter| counter.load(SeqCst));
        assert_eq!(counted, Some(count), "{key}");
    }
    let manual = include_str!("../../docs/services.md");
    for (name, _) in counters.keys().filter_map(|key| key.split_once(' ')) {
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }
    let is_store = |key: &String| key.starts_with("cachey_stores_total ");
    assert!(counters.keys().any(is_store));
}

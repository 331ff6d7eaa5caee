//! Keys and sizes for the types of other crates. Here, since this package has those crates.

#![cfg(all(
    feature = "arrow",
    feature = "bytes",
    feature = "chrono",
    feature = "indexmap",
    feature = "jiff",
    feature = "ndarray",
    feature = "rust_decimal",
    feature = "serde_json",
    feature = "smallvec",
    feature = "time",
    feature = "url",
    feature = "uuid"
))]

#[path = "third_party/arrow.rs"]
mod arrow;

use std::collections::HashSet;

use bytes::{Bytes, BytesMut};
use cachey_core::{CacheKey, CacheSize, Fingerprint, Seen};
use chrono::{DateTime, FixedOffset, Local, NaiveTime, TimeDelta};
use indexmap::{IndexMap, IndexSet};
use ndarray::{Array, Array2, ShapeBuilder, array, s};
use serde_json::{Value, json};

fn count_keys(values: &[&dyn CacheKey]) -> usize {
    // Twice, so that an uncacheable value counts as two.
    values
        .iter()
        .chain(values)
        .map(Fingerprint::of)
        .collect::<HashSet<_>>()
        .len()
}

#[track_caller]
fn assert_distinct(values: &[&dyn CacheKey]) {
    assert_eq!(count_keys(values), values.len());
}

#[track_caller]
fn assert_charged_what_it_holds<T: CacheSize>(build: impl FnOnce() -> T) {
    let mut value = None;
    let held = allocation_counter::measure(|| value = Some(build())).bytes_current as f64;
    let ratio = value.heap_size(&mut Seen::default()) as f64 / held;
    assert!(
        (0.9..=1.1).contains(&ratio),
        "charged {ratio} of what is held"
    );
}

#[test]
fn buffers_are_keyed_as_bytes_and_their_clones_charged_once() {
    assert_eq!(
        count_keys(&[&Bytes::from("ab"), &BytesMut::from("ab"), b"ab"]),
        1
    );
    assert_charged_what_it_holds(|| vec![Bytes::from(vec![0; 10_000]); 5]);
    assert_charged_what_it_holds(|| BytesMut::with_capacity(10_000));
}

#[test]
fn one_instant_in_other_zones_differs() {
    let utc = DateTime::from_timestamp(1_000_000, 0).unwrap();
    let at = |seconds| utc.with_timezone(&FixedOffset::east_opt(seconds).unwrap());
    let leap = NaiveTime::from_hms_milli_opt(1, 0, 59, 1_500).unwrap();
    let after_leap = NaiveTime::from_hms_milli_opt(1, 1, 0, 500).unwrap();
    let half = TimeDelta::milliseconds(500);
    assert_distinct(&[
        &utc,
        &(utc + half),
        &at(0),
        &at(3_600),
        &utc.with_timezone(&Local),
        &utc.naive_utc(),
        &leap,
        &after_leap,
        &half,
        &-half,
    ]);
}

/// Runs the calling test again under another `TZ`, and gives its standard error.
#[cfg(unix)]
fn rerun_in_zone(zone: &str) -> String {
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .args([
            std::thread::current().name().unwrap(),
            "--exact",
            "--nocapture",
        ])
        .envs([("TZ", zone), ("IS_CHILD", "1")])
        .output()
        .unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{errors}");
    errors
}

#[test]
#[cfg(unix)]
fn a_local_time_is_keyed_by_the_rules_of_its_zone() {
    if std::env::var_os("IS_CHILD").is_some() {
        let winter = DateTime::from_timestamp(1_000_000, 0)
            .unwrap()
            .with_timezone(&Local);
        assert_eq!(winter.offset().local_minus_utc(), 0);
        return eprint!("{}", Fingerprint::of(&winter));
    }
    // They agree in winter, and the last two differ by one hour a year.
    let zones = [
        "UTC0",
        "GMT0BST,M3.5.0/1,M10.5.0",
        "GMT0BST,M3.5.0/2,M10.5.0",
    ];
    let keys: HashSet<_> = zones.repeat(2).into_iter().map(rerun_in_zone).collect();
    assert_eq!(keys.len(), zones.len());
}

#[test]
fn jiff_keys_hold_the_zone_and_the_units() {
    use jiff::{
        Timestamp, ToSpan,
        tz::{Offset, TimeZone},
    };

    let instant = Timestamp::from_second(1_000_000).unwrap();
    let at = |zone| instant.to_zoned_datetime(zone);
    let posix = |rule| at(TimeZone::posix(rule).unwrap());
    assert_distinct(&[
        &instant,
        &at(TimeZone::UTC),
        &at(TimeZone::unknown()),
        &at(TimeZone::fixed(Offset::constant(1))),
        &posix("GMT0"),
        &posix("GMT0BST,M3.5.0/1,M10.5.0"),
        &posix("GMT0BST,M3.5.0/2,M10.5.0"),
        &at(TimeZone::UTC).datetime(),
        &at(TimeZone::UTC).date(),
        &2.hours(),
        &120.minutes(),
        &(-2).hours(),
        &jiff::SignedDuration::from_hours(2),
    ]);
    assert_eq!(
        count_keys(&[
            &posix("CET-1CEST,M3.5.0,M10.5.0"),
            &posix("CET-1CEST,M3.5.0,M10.5.0")
        ]),
        1
    );
}

#[test]
fn time_keys_hold_the_offset() {
    let utc = time::OffsetDateTime::from_unix_timestamp(1_000_000).unwrap();
    let east = time::UtcOffset::from_hms(1, 0, 0).unwrap();
    let later = utc + std::time::Duration::from_nanos(1);
    assert_distinct(&[
        &utc,
        &later,
        &utc.to_offset(east),
        &utc.replace_offset(east),
        &utc.to_utc(),
        &utc.date(),
        &utc.time(),
        &(later - utc),
        &(utc - later),
    ]);
}

#[test]
fn a_decimal_is_keyed_with_its_scale_and_sign() {
    use rust_decimal::Decimal;

    let mut negative_zero = Decimal::ZERO;
    negative_zero.set_sign_negative(true);
    assert_distinct(&[
        &Decimal::new(10, 1),
        &Decimal::new(100, 2),
        &Decimal::new(10, 0),
        &Decimal::ZERO,
        &negative_zero,
    ]);
}

#[test]
fn urls_and_small_vectors_have_keys_and_sizes() {
    type Small = smallvec::SmallVec<[String; 2]>;

    let url = |text: &str| url::Url::parse(text).unwrap();
    assert_distinct(&[&url("a:/b"), &url("a:/b#"), &url("a:/b?"), &"a:/b"]);
    assert_charged_what_it_holds(|| url(&format!("a:/{}", "b".repeat(1000))).clone());
    for len in [1, 100] {
        let words = || vec!["a".repeat(50); len];
        assert_eq!(count_keys(&[&Small::from_iter(words()), &words()]), 1);
        assert_charged_what_it_holds(|| Small::from_iter(words()));
    }
}

#[test]
fn index_maps_keep_their_order() {
    assert_distinct(&[
        &IndexMap::from([(1, 1), (2, 2)]),
        &IndexMap::from([(2, 2), (1, 1)]),
        &IndexSet::from([1, 2]),
        &IndexSet::from([2, 1]),
    ]);
    for length in [1, 10, 1_000] {
        assert_charged_what_it_holds(|| {
            (0..length)
                .map(|n| (n, n.to_string()))
                .collect::<IndexMap<u32, _>>()
        });
        assert_charged_what_it_holds(|| {
            let mut set = IndexSet::new();
            (0..length).for_each(|number| assert!(set.insert(number)));
            set
        });
    }
}

#[test]
fn arrays_are_keyed_by_shape_elements_and_layout() {
    let rows = array![[1, 2], [3, 4]];
    let columns = Array::from_shape_vec((2, 2).f(), vec![1, 3, 2, 4]).unwrap();
    let wide = array![[2, 0, 1], [4, 0, 3]];
    let strided = wide.slice(s![.., ..;-2]);
    assert_eq!(
        count_keys(&[&rows, &rows.to_shared(), &rows.view().into_dyn(), &&*rows]),
        1
    );
    let empty = |shape: (usize, usize)| Array2::<i32>::zeros(shape);
    assert_distinct(&[
        &rows,
        &columns,
        &strided,
        &rows.t(),
        &array![1, 2, 3, 4],
        &array![[1, 2, 3, 4]],
        &empty((0, 1)),
        &empty((1, 0)),
    ]);
}

#[test]
fn arrays_are_charged_for_their_buffers() {
    let zeros = || Array2::<f64>::zeros((100, 100));
    assert_charged_what_it_holds(zeros);
    assert_charged_what_it_holds(|| zeros().slice_move(s![.., ..1]));
    assert_charged_what_it_holds(|| vec![zeros().into_shared(); 5]);
    assert_charged_what_it_holds(|| Array::from_elem(100, "a".repeat(100)));
}

#[test]
fn json_values_differ_wherever_their_text_does() {
    let texts = [
        "null",
        "0",
        "0.0",
        "-0.0",
        "-1",
        "18446744073709551615",
        "\"0\"",
        "[]",
        "{}",
        "[0]",
        "[[]]",
        r#"{"a":1,"b":2}"#,
        r#"{"b":2,"a":1}"#,
    ];
    let values = texts.map(|text| serde_json::from_str::<Value>(text).unwrap());
    // The last two print alike unless `preserve_order` is on.
    let printed: HashSet<_> = values.iter().map(Value::to_string).collect();
    assert_eq!(
        count_keys(&values.each_ref().map(|value| value as &dyn CacheKey)),
        printed.len()
    );
}

#[test]
fn json_is_measured_unless_it_is_too_deep() {
    let rows: Value = (0..200)
        .map(|id| json!({"id": id, "name": "a", "tags": ["b"], "x": 1.5}))
        .collect();
    let text = rows.to_string();
    assert_charged_what_it_holds(|| serde_json::from_str::<Value>(&text).unwrap());

    let wrap = |inner, level| match level % 2 {
        0 => Value::Array(vec![inner]),
        _ => Value::from_iter([("a", inner)]),
    };
    // Dropping it would overflow the stack.
    let deep: &Value = Box::leak(Box::new((0..100_000).fold(Value::Null, wrap)));
    assert_ne!(Fingerprint::of(deep), Fingerprint::of(deep));
    assert_eq!(deep.cache_size(), usize::MAX);
}

#[test]
#[cfg(unix)]
fn fingerprints_match_their_golden_value() {
    use chrono::{Datelike, Month, Months, Utc, Weekday};
    use uuid::Uuid;

    if std::env::var("TZ").as_deref() != Ok("UTC0") {
        return drop(rerun_in_zone("UTC0"));
    }
    let moment = DateTime::<Utc>::from_timestamp(1_000_000, 5).unwrap();
    let times = (
        moment,
        moment.fixed_offset(),
        Local,
        TimeDelta::days(1),
        Weekday::Tue,
        Month::May,
        Months::new(2),
        moment.iso_week(),
    );
    let all = (
        times,
        Uuid::from_u128(1),
        array![[1_u8, 2]],
        json!({"a": [null, true, "b"]}),
        IndexSet::from([1_u8]),
    );
    assert_eq!(
        Fingerprint::of(&all).to_string(),
        "ce6c54036f861fa0985fe2c728250f61618b7841c697c1b23c2d4cd4d6475fcc"
    );
}

//! Seeded searches for two values with one key.

use std::collections::{BTreeMap, HashMap, HashSet};

use cachey::{CacheKey, Fingerprint, KeyWriter, Serde};
use fastrand::Rng;

/// Each variant writes what the type that it holds would, with nothing to mark the variant.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd, serde::Serialize)]
enum Value {
    Byte(u8),
    Short(u16),
    Flag(bool),
    Text(String),
    Optional(Option<Box<Loop>>),
    Pair(Box<(Loop, Loop)>),
    /// Packed when all are numbers of one type.
    Numbers(Vec<u8>),
    List(Vec<Loop>),
    Map(BTreeMap<Loop, Loop>),
    Unordered(BTreeMap<Loop, Loop>),
}

/// Written by hand with no count.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd, serde::Serialize)]
struct Loop(Vec<Value>);

impl CacheKey for Loop {
    fn write_key(&self, key: &mut KeyWriter) {
        self.0.iter().for_each(|value| value.write_key(key));
    }
}

impl CacheKey for Value {
    fn write_key(&self, key: &mut KeyWriter) {
        match self {
            Self::Byte(value) => value.write_key(key),
            Self::Short(value) => value.write_key(key),
            Self::Flag(value) => value.write_key(key),
            Self::Text(value) => value.write_key(key),
            Self::Optional(value) => value.write_key(key),
            Self::Pair(value) => value.write_key(key),
            Self::Numbers(value) => value.write_key(key),
            Self::List(value) => value.write_key(key),
            Self::Map(value) => value.write_key(key),
            // A new hasher, and so a new order, each time.
            Self::Unordered(value) => value.iter().collect::<HashMap<_, _>>().write_key(key),
        }
    }
}

/// Data made of the encoding's own tags and counts is the likeliest to be mistaken for structure.
fn byte(random: &mut Rng) -> u8 {
    random.choice([0x00, 0x01, 0x02, 0x04, 0x10, 0x20]).unwrap()
}

fn several<T, C: FromIterator<T>>(
    random: &mut Rng,
    least: usize,
    item: impl Fn(&mut Rng) -> T,
) -> C {
    (0..random.usize(least..3)).map(|_| item(random)).collect()
}

fn looping(random: &mut Rng, depth: u32) -> Loop {
    Loop(several(random, 0, |random| value(random, depth)))
}

fn value(random: &mut Rng, depth: u32) -> Value {
    let inner = |random: &mut Rng| looping(random, depth - 1);
    let entry = |random: &mut Rng| (inner(random), inner(random));
    match random.u8(..if depth == 0 { 5 } else { 10 }) {
        0 => Value::Byte(byte(random)),
        1 => Value::Short(u16::from_le_bytes([byte(random), byte(random)])),
        2 => Value::Flag(random.bool()),
        3 => Value::Text(several(random, 0, |random| char::from(byte(random)))),
        // An empty one would rightly match an empty list.
        4 => Value::Numbers(several(random, 1, byte)),
        5 => Value::Optional(random.bool().then(|| Box::new(inner(random)))),
        6 => Value::Pair(Box::new(entry(random))),
        7 => Value::List(several(random, 0, inner)),
        8 => Value::Map(several(random, 0, entry)),
        _ => Value::Unordered(several(random, 0, entry)),
    }
}

fn assert_one_key_per_value(seed: u64, key_of: impl Fn(&Loop) -> Fingerprint) {
    let mut random = Rng::with_seed(seed);
    let values: HashSet<Loop> = (0..30_000)
        .map(|round| looping(&mut random, round % 4))
        .collect();
    assert!(values.len() > 5_000);
    let mut owners = HashMap::new();
    for value in &values {
        let key = key_of(value);
        assert_eq!(key, key_of(&value.clone()), "{value:?}");
        assert_eq!(owners.insert(key, value), None, "{value:?}");
    }
}

#[test]
fn different_values_never_share_a_key_and_equal_ones_always_do() {
    assert_one_key_per_value(1, Fingerprint::of);
}

#[test]
fn the_same_holds_through_serde() {
    assert_one_key_per_value(2, |value| Fingerprint::of(&Serde(value)));
}

#[test]
fn the_memory_tier_keeps_keys_of_every_length_apart() {
    let cache = cachey::Cache::new(1 << 24);
    // Zeros, which is also what pads a short key.
    let keys: Vec<_> = (0..300)
        .flat_map(|length| [0, 1].map(|last| (vec![0_u8; length], last as u8)))
        .collect();
    for (position, key) in keys.iter().enumerate() {
        assert!(cache.put(key, position, std::time::Duration::from_secs(1)));
    }
    for (position, key) in keys.iter().enumerate() {
        assert_eq!(cache.get(key), Some(position));
    }
}

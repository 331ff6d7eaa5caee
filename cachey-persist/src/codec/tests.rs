use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    fmt::Debug,
    sync::Arc,
};

use proptest::prelude::*;
use serde::{Deserialize, Deserializer, de::Visitor};
use serde_json::{Value, json};

use super::numbers::Array;
use super::serial::SHALLOW_DEPTH;
use super::*;
use cachey_core::walk::MAX_DEPTH;

trait Storable: Serialize + DeserializeOwned + Send + Sync + 'static {}
impl<V: Serialize + DeserializeOwned + Send + Sync + 'static> Storable for V {}

/// Its encoding and bytes.
fn encode<V: Storable>(value: &V, limit: u64) -> Result<(u8, Vec<u8>), Unstorable> {
    let encoded = Format::serde::<V>().encode(value, Duration::MAX, limit)?;
    let mut bytes = Vec::new();
    (encoded.write)(&mut bytes).unwrap();
    Ok((encoded.encoding, bytes))
}

fn decode<V: Storable>(encoding: u8, bytes: &[u8]) -> Result<V, String> {
    let Kind::Serde(serial) = &Format::serde::<V>().0 else {
        unreachable!()
    };
    // Not through `Format`, which would hide a panic.
    let payload = Payload::new(encoding, bytes.to_vec().into());
    serial::decode(serial, &payload).map(|value| *value.downcast().unwrap())
}

fn round_trip<V: Storable>(value: &V) -> Result<V, Unstorable> {
    let (encoding, bytes) = encode(value, u64::MAX)?;
    Ok(decode(encoding, &bytes).unwrap())
}

#[track_caller]
fn assert_kept<V: Storable + Debug + PartialEq>(value: V) {
    assert_eq!(round_trip(&value), Ok(value));
}

#[track_caller]
fn assert_lossy<V: Storable>(value: V) {
    assert_eq!(round_trip(&value).err(), Some(Unstorable::Lossy));
}

#[test]
fn awkward_values_come_back_identical() {
    assert_kept((u128::MAX, i128::MIN, 'é', (), String::new()));
    assert_kept(BTreeMap::from([
        ((1, 'a'), vec![Some(1)]),
        ((2, 'b'), vec![None]),
    ]));
    assert_kept(json!({"a": [1, -2, 0.5, null, "x"], "b": {"c": u64::MAX}}));
    assert_kept(VecDeque::from([Ok(3), Err("no".to_owned())]));
    assert_kept((
        Some(Some(1)),
        None::<Option<u8>>,
        std::net::Ipv6Addr::LOCALHOST,
    ));
}

#[test]
fn floats_keep_their_bits() {
    let odd = [0x7ff8_0000_dead_beef, 1 << 63, 0xfff0_0000_0000_0001];
    for copies in [1, 100] {
        let bits = odd.repeat(copies);
        let floats: Vec<f64> = bits.iter().map(|&bits| f64::from_bits(bits)).collect();
        for copy in [
            round_trip(&floats).unwrap(),
            round_trip(&(floats,)).unwrap().0,
        ] {
            assert!(copy.iter().map(|it| it.to_bits()).eq(bits.iter().copied()));
        }
    }
}

#[test]
fn hash_tables_are_storable_in_any_order() {
    #[derive(Debug, Deserialize, PartialEq, Serialize)]
    #[serde(tag = "kind")]
    enum Tagged {
        Bare(HashMap<String, u32>),
        Flat {
            #[serde(flatten)]
            rest: HashMap<String, u32>,
        },
    }
    let map = || (0..100).map(|n| (n.to_string(), n)).collect();
    let set = |n| (0..n).collect::<HashSet<u32>>();
    assert_kept(set(500));
    assert_kept(Arc::new(
        (0..30).map(|n| ((n, n), set(n))).collect::<HashMap<_, _>>(),
    ));
    assert_kept(vec![Tagged::Bare(map()), Tagged::Flat { rest: map() }]);
}

#[test]
fn what_would_change_is_refused() {
    assert_lossy(Some(None::<u8>));
    assert_lossy(vec![Some(())]);
    assert_lossy(Some(Value::Null));
    assert_lossy(HashMap::from([(1, Some(Some(1))), (2, Some(None))]));
    assert_lossy(HashSet::from([Some(None::<u8>)]));
}

#[test]
fn an_untagged_enum_is_stored_only_as_its_own_variant() {
    #[derive(Debug, Deserialize, PartialEq, Serialize)]
    #[serde(untagged)]
    enum Loose {
        Small(u8),
        Large(u64),
        AlsoLarge(u64),
        Words(Vec<String>),
        Floats(Vec<f64>),
    }
    assert_kept(vec![
        Loose::Small(1),
        Loose::Large(256),
        Loose::Floats(vec![0.5; 99]),
    ]);
    assert_lossy(vec![Loose::Large(1)]);
    assert_lossy(vec![Loose::Floats(Vec::new())]);
    assert_lossy(Loose::AlsoLarge(256));
}

#[test]
fn a_deserializer_that_changes_a_list_is_noticed() {
    #[derive(Debug, Deserialize, PartialEq, Serialize)]
    struct Sorted(#[serde(deserialize_with = "sorted")] Vec<u32>);

    fn sorted<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u32>, D::Error> {
        let mut list = Vec::deserialize(deserializer)?;
        list.sort_unstable();
        Ok(list)
    }
    for len in [3, 300] {
        assert_kept(Sorted((0..len).collect()));
        assert_lossy(Sorted((0..len).rev().collect()));
    }
}

#[test]
fn serde_failures_give_their_cause() {
    #[derive(Debug, Deserialize, Serialize)]
    struct Partial {
        #[serde(skip_serializing)]
        _needed: u8,
    }
    let unread = round_trip(&Partial { _needed: 1 }).unwrap_err().to_string();
    assert_eq!(unread, "it cannot be read back: missing field `_needed`");
    let early = std::time::UNIX_EPOCH - Duration::from_secs(1);
    assert!(matches!(
        round_trip(&early),
        Err(Unstorable::Stopped(Stop::Unserializable(_)))
    ));
}

#[test]
fn the_size_limit_is_exact() {
    let value = ("x".repeat(100), vec![1.5_f32; 100], vec![u32::MAX; 3]);
    let len = encode(&value, u64::MAX).unwrap().1.len() as u64;
    assert!(encode(&value, len).is_ok());
    assert_eq!(
        encode(&value, len - 1).err(),
        Some(Stop::TooLarge(len - 1).into())
    );
    assert!(encode(&vec![0_u16; 50], 100).is_ok());
    assert!(encode(&vec![0_u16; 51], 100).is_err());
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_length_past_32_bits_is_refused_at_once() {
    let value = Box::<[(); 1 << 32]>::new([(); 1 << 32]) as Box<[()]>;
    assert_eq!(round_trip(&value).err(), Some(Stop::TooLong.into()));
}

#[test]
fn the_deepest_values_fit_a_small_stack() {
    #[derive(Deserialize, Serialize)]
    enum Tree {
        Leaf(Vec<u8>),
        Node(Box<Tree>),
    }
    #[derive(Deserialize, Serialize)]
    #[expect(
        clippy::large_enum_variant,
        reason = "it is meant to need large frames"
    )]
    enum Expression {
        Leaf,
        Call {
            names: [String; 8],
            a: String,
            b: Vec<u8>,
            c: Option<f64>,
            d: HashMap<u8, u8>,
            e: u64,
            f: String,
            next: Box<Expression>,
        },
    }
    let check = || {
        let arrays = |depth| (0..depth).fold(json!(1), |inner, _| Value::Array(vec![inner]));
        assert_kept(arrays(MAX_DEPTH));
        for depth in SHALLOW_DEPTH - 2..SHALLOW_DEPTH + 2 {
            assert_kept((0..depth).fold(json!([]), |inner, _| Value::Array(vec![inner])));
        }
        assert_eq!(
            round_trip(&arrays(MAX_DEPTH + 1)),
            Err(Stop::TooDeep.into())
        );
        let leaf = Tree::Leaf(vec![1; 99]);
        let tree = (1..MAX_DEPTH).fold(leaf, |inner, _| Tree::Node(Box::new(inner)));
        assert!(round_trip(&tree).is_ok());
        let call = (1..MAX_DEPTH).fold(Expression::Leaf, |next, _| Expression::Call {
            names: Default::default(),
            a: String::new(),
            b: Vec::new(),
            c: None,
            d: HashMap::new(),
            e: 0,
            f: String::new(),
            next: Box::new(next),
        });
        assert!(round_trip(&call).is_ok());
    };
    let thread = std::thread::Builder::new().stack_size(2 << 20);
    thread.spawn(check).unwrap().join().unwrap();
}

#[test]
#[cfg(target_endian = "little")]
fn arrays_of_numbers_are_copied_whole() {
    /// Hands `Vec`'s own visitor to the fast path.
    struct Spy;

    impl<'de> Deserializer<'de> for Spy {
        type Error = serde::de::value::Error;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
            let mut array = Array::copy_of(2, &[1, 0, 0, 1]).unwrap();
            Ok(array.take_vec::<V>().unwrap())
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
            unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
        }
    }
    assert_eq!(Vec::<u16>::deserialize(Spy), Ok(vec![1, 256]));

    let shared = Arc::new(vec![0.25_f64; 1000]);
    let bare = cachey_core::walk::Numbers::of_value(&shared).unwrap();
    assert_eq!(bare.bytes.as_ptr(), shared.as_ptr().cast());
    let field = (shared, Box::<[u8]>::from([255; 1000]));
    let encoded = encode(&field, u64::MAX).unwrap();
    assert_eq!(encoded.1.len(), 1 + 4 + 8000 + 4 + 1000);
}

#[test]
fn numbers_of_another_type_are_converted_or_refused() {
    assert_eq!(decode::<Vec<u32>>(1, &[1, 2]), Ok(vec![1, 2]));
    assert!(decode::<Vec<u8>>(2, &[0, 1]).is_err());
    assert!(decode::<Vec<u16>>(2, &[0, 1, 2]).is_err());
    assert!(decode::<[u8; 1]>(1, &[1, 2]).is_err());
    assert!(decode::<Vec<u8>>(99, &[1]).is_err());
}

type Arrays = (
    Vec<u8>,
    Vec<i16>,
    Option<Vec<u32>>,
    Vec<Vec<i64>>,
    Result<Vec<f32>, Vec<i8>>,
);

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn arrays_of_any_length_come_back(arrays: Arrays) {
        assert_kept(arrays.0.clone());
        assert_kept(Arc::<[i16]>::from(arrays.1.clone()));
        assert_kept(arrays);
    }

    #[test]
    fn no_bytes_make_the_decoder_panic(encoding in prop_oneof![0..12_u8, Just(64)], bytes: Vec<u8>) {
        let _ = decode::<Arrays>(encoding, &bytes);
        let _ = decode::<Value>(encoding, &bytes);
    }
}

fn digest<V: Storable>(value: V) -> [u8; 32] {
    Format::serde::<V>().digest(&value).unwrap()
}

#[test]
fn a_digest_ignores_only_the_order_of_hash_tables() {
    /// A map that shows its order.
    #[derive(Deserialize)]
    struct Listed(Vec<(u8, u8)>);

    impl Serialize for Listed {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_map(self.0.iter().copied())
        }
    }
    let tables = |last| {
        let set = |n| (0..n).chain([last]).collect::<HashSet<u8>>();
        (0..50).map(|n| (n, set(n))).collect::<HashMap<_, _>>()
    };
    assert_eq!(digest(tables(99)), digest(tables(99)));
    assert_ne!(digest(tables(98)), digest(tables(99)));
    assert_ne!(
        digest(Listed(vec![(1, 1), (2, 2)])),
        digest(Listed(vec![(2, 2), (1, 1)]))
    );
    assert_ne!(digest(vec![0.0_f32; 99]), digest(vec![-0.0_f32; 99]));
    let file = (1, cachey_core::InputFile::new("rates.csv"));
    assert_eq!(
        Format::serde::<(i32, cachey_core::InputFile)>().digest(&file),
        None
    );
    assert_ne!(digest(Some(None::<u8>)), digest(None::<Option<u8>>));
}

//! Stored keys rest on the encoding, so these values must never change. The bytes are written out
//! from docs/internals/key-encoding.md.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet};
use std::ffi::OsStr;
use std::fmt::Write;
use std::marker::PhantomData;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddrV4, SocketAddrV6};
use std::num::{NonZero, Saturating, Wrapping};
use std::ops::{Bound, ControlFlow};
use std::path::Path;
use std::task::Poll;
use std::time::{Duration, SystemTime};

use cachey::{CacheKey, Fingerprint, InputFile, Serde};

fn bytes(hex: &str) -> Vec<u8> {
    hex.split_whitespace()
        .map(|byte| u8::from_str_radix(byte, 16).unwrap())
        .collect()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        write!(text, "{byte:02x} ").unwrap();
        text
    })
}

fn digest(encoding: &str) -> blake3::Hash {
    blake3::hash(&bytes(encoding))
}

#[track_caller]
fn assert_encodes(value: &dyn CacheKey, encoding: &str) {
    assert_eq!(
        Fingerprint::of(value).to_string(),
        digest(encoding).to_string()
    );
}

#[test]
fn scalars_are_a_tag_and_their_little_endian_bits() {
    assert_encodes(&1_u8, "10 01  01");
    assert_encodes(&0x0102_u16, "11 02 01  01");
    assert_encodes(&7_u64, "13 07 00 00 00 00 00 00 00  01");
    assert_encodes(&7_usize, "15 07 00 00 00 00 00 00 00  01");
    assert_encodes(&-2_isize, "1b fe ff ff ff ff ff ff ff  01");
    assert_encodes(&-0.0_f32, "1c 00 00 00 80  01");
    assert_encodes(&1.0_f64, "1d 00 00 00 00 00 00 f0 3f  01");
    assert_encodes(&true, "1e 01  01");
    assert_encodes(&'é', "1f e9 00 00 00  01");
}

#[test]
fn text_is_a_tag_a_count_and_its_bytes() {
    assert_encodes(&"ab", "20 02 61 62  01");
    assert_encodes(&OsStr::new("a"), "21 01 61  01");
    assert_encodes(&Path::new("a"), "22 01 61  01");
    assert_encodes(&c"a", "23 01 61  01");
    for length in (0..300).chain([4096, 65_524, 65_525, 65_526, 300_000]) {
        let count = match u8::try_from(length) {
            Ok(small) if small < u8::MAX => hex(&[small]),
            _ => format!("ff {}", hex(&(length as u64).to_le_bytes())),
        };
        assert_encodes(
            &"a".repeat(length),
            &format!("20 {count} {} 01", "61 ".repeat(length)),
        );
    }
}

#[test]
fn containers_end_each_part_and_pack_numbers() {
    assert_encodes(&(), "30 00  01");
    assert_encodes(&(1_u8, "a"), "30 02  10 01 01  20 01 61 01  01");
    assert_encodes(&["a"], "31 01  20 01 61 01  01");
    assert_encodes(&[1_u16, 2], "31 02  04 11  01 00  02 00  01");
    assert_encodes(&[0_u16; 0], "31 00  01");
    assert_encodes(&BTreeSet::from([2_u8, 1]), "32 02  04 10  01 02  01");
    assert_encodes(
        &BTreeMap::from([(1_u8, true)]),
        "33 01  10 01 01  1e 01 01  01",
    );
    assert_encodes(&None::<u8>, "50  30 00 01  01");
    assert_encodes(&Some(1_u8), "51  10 01 01  01");
}

#[test]
fn unordered_entries_are_sorted_and_long_ones_digested() {
    assert_encodes(&HashSet::from([2_u8, 1]), "34 02  10 01 01  10 02 01  01");
    assert_encodes(
        &HashMap::from([(1_u8, true)]),
        "35 01  10 01 01  1e 01 01  01",
    );
    let entry = |length: usize| format!("20 {length:02x} {} 01", "61 ".repeat(length));
    assert_encodes(
        &HashSet::from(["a".repeat(101), "a".repeat(102)]),
        &format!(
            "34 02  02 {} {}  01",
            hex(digest(&entry(102)).as_bytes()),
            entry(101)
        ),
    );
}

#[derive(CacheKey)]
enum Shape {
    Point,
    Circle { radius: u8 },
}

#[test]
fn a_derived_type_is_its_name_digest_its_variant_and_its_fields() {
    let name = Fingerprint::of(&("keys::format::Shape", "Point()Circle(radius)", None::<()>));
    let name = hex(&blake3::Hash::from_hex(name.to_string()).unwrap().as_bytes()[..16]);
    assert_encodes(&Shape::Point, &format!("40 {name} 00  01"));
    assert_encodes(
        &Shape::Circle { radius: 9 },
        &format!("40 {name} 01  10 09 01  01"),
    );
}

#[test]
fn an_input_file_is_its_path_with_its_content_at_the_end() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "a").unwrap();
    let path = file.path().to_str().unwrap();
    let fingerprint = |encoding: &str| format!("24 20 {}", hex(digest(encoding).as_bytes()));
    let content = fingerprint(&format!(
        "30 02  20 04 {} 01  {} 01  01",
        hex(b"file"),
        fingerprint("61")
    ));
    assert_encodes(
        &InputFile::new(path),
        &format!(
            "6d 22 {:02x} {} 01  01  03 {content} 01",
            path.len(),
            hex(path.as_bytes())
        ),
    );
}

#[test]
fn fingerprints_match_their_golden_values() {
    #[derive(serde::Serialize)]
    enum Tree {
        Leaf,
        Pair(u8, Option<char>),
        Node {
            children: Vec<Tree>,
            labels: BTreeMap<u8, (Label, Point)>,
        },
    }
    #[derive(serde::Serialize)]
    struct Label(&'static str);
    #[derive(serde::Serialize)]
    struct Point {
        x: (),
    }

    let tree = Tree::Node {
        children: vec![Tree::Leaf, Tree::Pair(1, Some('a'))],
        labels: BTreeMap::from([(1, (Label("a"), Point { x: () }))]),
    };
    let second = Duration::from_secs(1);
    let values: [&dyn CacheKey; 9] = [
        &7_u64,
        &(
            1_u32,
            1_u128,
            1_i8,
            1_i16,
            1_i32,
            1_i64,
            1_i128,
            NonZero::<u8>::MIN,
        ),
        &(
            1_u8..2,
            1_u8..=2,
            1_u8..,
            ..1_u8,
            ..=1_u8,
            ..,
            Bound::Excluded(()),
            Bound::<()>::Unbounded,
        ),
        &(
            [Ok(()), Err(())],
            [ControlFlow::Break(()), ControlFlow::Continue(())],
            [Poll::Ready(()), Poll::Pending],
        ),
        &(
            1.cmp(&2),
            std::cmp::Reverse(()),
            Wrapping(()),
            Saturating(()),
            BinaryHeap::from([1_u8]),
        ),
        &(
            second,
            SystemTime::UNIX_EPOCH + second,
            SystemTime::UNIX_EPOCH - second,
        ),
        &(
            SocketAddrV4::new(Ipv4Addr::LOCALHOST, 80),
            SocketAddrV6::new(Ipv6Addr::LOCALHOST, 80, 1, 2),
        ),
        &(PhantomData::<u8>, Shape::Circle { radius: 9 }),
        &Serde(&tree),
    ];
    assert_eq!(
        values.map(|value| Fingerprint::of(value).to_string()),
        [
            "8c1bf501b477fc4ecce4c1ea70d187e260172a377c79d9bfe4ff7425ef129628",
            "e2e7d81a40ce42208882ebd0da956ce00baa981c10bc5ed481354e5d627e3b34",
            "3b0df488b78ff698e20c8ab30424b8d4218158315316d540026c9edd81d4d05e",
            "b374af60584a555d44a90714747ac5c69f3cc7510d1db71bd223b4a9ec788952",
            "1524981e547240d8016bdfec99015996bceda16a249e2ef08df35b78f93dec75",
            "30d167f739da286189cf703280826be22b0bd1cbed9d1835e7e6eaeb3eed3dcc",
            "972939657be6cd69cedcc17bbb714cb3e75a8c6cc6831c404a33c3edd33252a9",
            "5f64d8f01599ca609fb2b1fb2a7228f24c3deaed56490b9472ba3d4998c199d2",
            "92b43f4209ccf33bd32bf0a27bdbf57fa6b82054b2844c648f0b970aefb9c4a8"
        ]
    );
}

use std::{
    io::{Read, Seek, Write},
    time::{Duration, SystemTime},
};

use proptest::prelude::*;

use super::{Envelope, Flaw, Header, load, open, prefix::PREFIX_LEN};
use crate::{Encoded, Payload};

// Offsets from docs/format.md.
const COMPRESSION: usize = 145;
const PAYLOAD_LEN: usize = 147;
const BLOCK: usize = 256 << 10;

fn header() -> Header {
    let now = SystemTime::now();
    Header {
        key: [1; 32],
        version: [2; 32],
        name: "app::é".to_owned(),
        // Long enough to leave time for compression on any machine.
        cost: Duration::from_secs(600),
        made: Some(now),
        fresh_until: Some(now + Duration::from_secs(5)),
        expires: Some(now + Duration::from_secs(50)),
        ..Header::default()
    }
}

fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    blake3::Hasher::new().finalize_xof().fill(&mut bytes);
    bytes
}

fn seal(value: &Encoded<'_>) -> Vec<u8> {
    let header = &header();
    Envelope { header, value }.to_vec().unwrap()
}

/// With a checksum to match.
fn edited(envelope: &[u8], offset: usize, field: &[u8]) -> Vec<u8> {
    let mut bytes = envelope.to_vec();
    bytes[offset..][..field.len()].copy_from_slice(field);
    let checksum = blake3::hash(&bytes[38..]);
    bytes[6..38].copy_from_slice(checksum.as_bytes());
    bytes
}

fn all(payload: &Payload) -> Vec<u8> {
    payload.bytes(0..payload.len).unwrap().into()
}

#[test]
fn a_file_and_memory_get_the_same_bytes_whatever_length_was_promised() {
    let header = &header();
    for content in [Vec::new(), noise(100_000), vec![7; BLOCK + 1]] {
        for len in [0, content.len() as u64, 1 << 30] {
            let value = &Encoded {
                len,
                ..Encoded::from_bytes(9, &content)
            };
            let (envelope, mut file) = (Envelope { header, value }, tempfile::tempfile().unwrap());
            let (written, _) = envelope.write_to(&file).unwrap();
            let mut bytes = Vec::new();
            file.rewind().unwrap();
            file.read_to_end(&mut bytes).unwrap();
            assert!(bytes == envelope.to_vec().unwrap() && written == bytes.len() as u64);
            let (found, payload) = open(bytes).unwrap();
            assert!(found == *header && payload.encoding == 9 && all(&payload) == content);
        }
    }
}

#[test]
fn only_what_shrinks_and_will_not_be_mapped_is_compressed() {
    let stored = |content: Vec<u8>, is_mapped| {
        let bytes = seal(&Encoded {
            is_mapped,
            ..Encoded::from_bytes(1, &content)
        });
        assert!(all(&open(bytes.clone()).unwrap().1) == content);
        (bytes[COMPRESSION], bytes.len() < content.len() / 10)
    };
    assert_eq!(stored(b"a row, ".repeat(BLOCK / 2), false), (1, true));
    assert_eq!(stored(b"a row, ".repeat(BLOCK / 2), true), (0, false));
    assert_eq!(stored(noise(2 * BLOCK), false), (0, false));
    assert_eq!(stored(vec![0; BLOCK - 1], false), (0, false));
}

#[test]
fn any_part_of_a_compressed_payload_is_read_alone_and_aligned() {
    let content = [b"abc".repeat(BLOCK / 2), noise(2 * BLOCK), vec![1; 1000]].concat();
    let bytes = seal(&Encoded::from_bytes(1, &content));
    assert_eq!(bytes[COMPRESSION], 1);
    let (_, payload) = open(bytes).unwrap();
    let edges = [0, 1, BLOCK, BLOCK + 65, 2 * BLOCK + 3, content.len()];
    for (start, end) in edges
        .iter()
        .flat_map(|&start| edges.map(|end| (start, end)))
    {
        match payload.bytes(start as u64..end as u64) {
            Ok(part) => {
                assert!(part == content[start..end]);
                assert!(part.is_empty() || part.as_ptr().addr() % 64 == start % 64);
            }
            Err(_) => assert!(start > end),
        }
    }
    assert!(payload.copy_to(payload.len, &mut [0]).is_err());
}

#[test]
fn a_compressed_entry_that_claims_a_huge_size_is_refused_without_allocating_it() {
    let bytes = seal(&Encoded::from_bytes(1, vec![0; 2 * BLOCK]));
    for claim in [3 * BLOCK as u64, 1 << 34, u64::MAX] {
        let forged = edited(&bytes, PAYLOAD_LEN, &claim.to_le_bytes());
        let allocated = allocation_counter::measure(|| {
            assert_eq!(open(forged).err(), Some(Flaw::Damaged));
        });
        assert!(allocated.bytes_total < 1000, "{allocated:?}");
    }
}

#[test]
fn an_unknown_section_is_skipped_unless_it_is_required() {
    let bytes = seal(&Encoded::from_bytes(1, b"value"));
    let (header, _) = open(edited(&bytes, PREFIX_LEN, &[127])).unwrap();
    assert!(header.name.is_empty() && header.fresh_until.is_some());
    for (offset, unknown) in [(PREFIX_LEN, 255), (COMPRESSION, 2)] {
        let flaw = open(edited(&bytes, offset, &[unknown])).err();
        assert_eq!(flaw, Some(Flaw::LaterFormat(2)));
    }
}

#[test]
fn a_padded_file_is_refused_after_its_first_bytes() {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&seal(&Encoded::from_bytes(1, b"value")))
        .unwrap();
    file.set_len(500_000_000).unwrap();
    file.rewind().unwrap();
    let flaw = load(file.try_clone().unwrap()).unwrap().err();
    assert_eq!(flaw, Some(Flaw::Damaged));
    assert_eq!(file.stream_position().unwrap(), PREFIX_LEN as u64);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_edit_with_a_right_checksum_makes_the_reader_panic(offset in 38..400_usize, field: [u8; 2]) {
        static BYTES: std::sync::LazyLock<Vec<u8>> =
            std::sync::LazyLock::new(|| seal(&Encoded::from_bytes(1, vec![3; BLOCK + 9])));
        if let Ok((_, payload)) = open(edited(&BYTES, offset, &field)) {
            prop_assert!(payload.len <= 256 * BYTES.len() as u64);
            let _ = payload.bytes(payload.len - 1..payload.len);
        }
    }
}

//! No bytes make the reader panic or allocate out of proportion, and what it accepts is written and
//! read back the same. The golden entries, without their first 24 bytes, are a good first corpus.

#![no_main]

use cachey_store::Encoded;
use cachey_store::envelope::{Envelope, open};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _ = open(input.to_vec());
    let Some((header, payload)) = sealed(input).and_then(|bytes| open(bytes).ok()) else {
        return;
    };
    assert!(payload.len <= 256 * input.len() as u64);
    let part = payload.len / 3..payload.len / 2;
    let (all, some) = (payload.bytes(0..payload.len), payload.bytes(part.clone()));
    let Ok(all) = all else {
        return;
    };
    assert!(all.is_empty() || all.as_ptr().addr() % 64 == 0);
    assert_eq!(some.unwrap(), all[part.start as usize..part.end as usize]);

    let value = &Encoded::from_bytes(payload.encoding, &all);
    let header = &header;
    let (again, copy) = open(Envelope { header, value }.to_vec().unwrap()).unwrap();
    assert_eq!(again, *header);
    assert_eq!(copy.bytes(0..copy.len).unwrap(), all);
});

/// With the stored length and the checksum that a reader expects, which no fuzzer would guess.
fn sealed(input: &[u8]) -> Option<Vec<u8>> {
    let prefix = if input.get(38)? == &1 { 137 } else { 155 };
    let sections = u64::from_le_bytes(*input.get(121..)?.first_chunk()?);
    let stored = (input.len().checked_sub(prefix)? as u64).wrapping_sub(sections);
    let mut bytes = input.to_vec();
    bytes[129..137].copy_from_slice(&stored.to_le_bytes());
    let checksum = blake3::hash(&bytes[38..]);
    bytes[6..38].copy_from_slice(checksum.as_bytes());
    Some(bytes)
}

//! Gives stored files what only time, faults or other releases could. The offsets are those of
//! `docs/format.md`.

use std::{
    fs,
    path::Path,
    time::{Duration, SystemTime},
};

use crate::folder::Folder;

/// The tally of uses, which precedes an entry's envelope.
const TALLY: usize = 24;
const CHECKSUM: usize = 6;
const FORMAT: usize = 38;
const COST: usize = 105;
const EXPIRY: usize = 113;

pub fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

pub fn flip_last_bit(path: &Path) {
    edit(path, |bytes| *bytes.last_mut().unwrap() ^= 1);
}

fn seal(envelope: &mut [u8]) {
    let checksum = blake3::hash(&envelope[FORMAT..]);
    envelope[CHECKSUM..FORMAT].copy_from_slice(checksum.as_bytes());
}

fn set_field(envelope: &mut [u8], offset: usize, value: &[u8]) {
    envelope[offset..][..value.len()].copy_from_slice(value);
    seal(envelope);
}

pub fn set_cost(entry: &Path, seconds: u64) {
    let nanos = (seconds * 1_000_000_000).to_le_bytes();
    edit(entry, |bytes| set_field(&mut bytes[TALLY..], COST, &nanos));
}

pub fn expire(entry: &Path) {
    let long_ago = 1_u64.to_le_bytes();
    edit(entry, |it| set_field(&mut it[TALLY..], EXPIRY, &long_ago));
}

pub fn make_later_entry(entry: &Path) {
    edit(entry, |bytes| make_later(&mut bytes[TALLY..]));
}

pub fn make_later(envelope: &mut [u8]) {
    set_field(envelope, FORMAT, &3_u16.to_le_bytes());
}

/// Leaves the checksum as it was.
pub fn damage_format_number(entry: &Path) {
    edit(entry, |bytes| bytes[TALLY + FORMAT] = 3);
}

pub fn set_days_unused(entry: &Path, days: u64) {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap();
    let last_use = (now - Duration::from_secs(days * 86_400)).as_nanos() as u64;
    edit(entry, |bytes| {
        bytes[8..16].copy_from_slice(&last_use.to_le_bytes());
        let check = blake3::hash(&bytes[..16]);
        bytes[16..TALLY].copy_from_slice(&check.as_bytes()[..8]);
    });
}

/// Replaces `from`, in a function's name and wherever else its files hold it, by text of its length.
pub fn rename(folder: &Folder, function: &str, from: &str, to: &str) -> String {
    assert_eq!(from.len(), to.len());
    let entries = folder.entries(function).into_iter().map(|it| (it, TALLY));
    let records = folder.records(function).into_iter().map(|it| (it, 0));
    for (path, start) in entries.chain(records) {
        edit(&path, |bytes| {
            for at in 0..bytes.len() {
                if bytes[at..].starts_with(from.as_bytes()) {
                    set_field(&mut bytes[start..], at - start, to.as_bytes());
                }
            }
        });
    }
    let renamed = function.replace(from, to);
    for kind in ["results", "versions"] {
        fs::rename(folder.dir_of(kind, function), folder.dir_of(kind, &renamed)).unwrap();
    }
    renamed
}

//! Large arrays lie outside the MessagePack, as blocks of raw bytes that it refers to.
//!
//! Serde gives a `Deserialize` impl no context, so where the blocks are is kept for the thread.

use std::{cell::RefCell, collections::BTreeMap, fmt::Display};

use bytes::Bytes;
use cachey_store::Payload;
use rmp_serde::decode::Error;

use super::numbers::{Array, unknown};

/// The types of the extensions that hold a [`Reference`].
pub(super) const COPIED: u8 = 32;
pub(super) const MAPPED: u8 = 33;
/// Each block starts at a multiple of this.
pub(super) const ALIGNMENT: u64 = 64;
/// A smaller `Mapped` is copied, so that it does not keep its whole entry alive.
pub(super) const LEAST_MAPPED: u64 = 64 << 10;

pub(super) struct Reference {
    /// Names the element type.
    pub(super) code: u8,
    pub(super) offset: u64,
    pub(super) len: u64,
    /// As in [`Numbers`](cachey_core::walk::Numbers).
    pub(super) layout: Vec<[i64; 2]>,
}

impl Reference {
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let range = [self.offset.cast_signed(), self.len.cast_signed()];
        let words = range.iter().chain(self.layout.as_flattened());
        let words = words.flat_map(|word| word.to_le_bytes());
        [self.code].into_iter().chain(words).collect()
    }

    pub(super) fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let (&code, words) = bytes.split_first().ok_or_else(unknown)?;
        let (words, []) = words.as_chunks() else {
            return Err(unknown());
        };
        let words: Vec<_> = words.iter().copied().map(i64::from_le_bytes).collect();
        match words.as_chunks() {
            ([[offset, len], layout @ ..], []) if *offset >= 0 && *len >= 0 => Ok(Self {
                code,
                offset: offset.cast_unsigned(),
                len: len.cast_unsigned(),
                layout: layout.to_vec(),
            }),
            _ => Err(unknown()),
        }
    }
}

/// What a check reads in place of the block at `offset`. As numbers of any type it is unsorted, and
/// has repeats, zeros and extremes or NaNs, so that code which tidies an array changes it.
pub(super) fn stand_in(offset: u64) -> [u8; 64] {
    let each = |byte| u64::from_ne_bytes([byte; 8]);
    let [ones, high, low] = [0xff, 0x80, 0x7f].map(each);
    bytemuck::cast([ones, ones, 0, 0, offset, high, low, each(1)])
}

/// A block that has not been written, for the check that comes first.
pub(super) enum Lent {
    Copied(Array),
    Shared(Bytes),
}

pub(super) enum Source {
    Stored(Payload),
    /// By offset. Any other block has a stand-in.
    Lent(BTreeMap<u64, Lent>),
}

struct Reading {
    source: Source,
    /// Of the latest array, until the `ndarray` around it takes it.
    layout: Vec<[i64; 2]>,
}

thread_local! {
    static READING: RefCell<Option<Reading>> = const { RefCell::new(None) };
}

/// Runs `decode` with the blocks of `source`.
pub(super) fn reading<T>(source: Source, decode: impl FnOnce() -> T) -> T {
    /// A `Deserialize` impl may itself call a memoized function.
    struct Restore(Option<Reading>);

    impl Drop for Restore {
        fn drop(&mut self) {
            READING.set(self.0.take());
        }
    }

    let layout = Vec::new();
    let _outer = Restore(READING.replace(Some(Reading { source, layout })));
    decode()
}

pub(super) fn is_reading() -> bool {
    READING.with_borrow(Option::is_some)
}

/// Also says whether it is a stand-in.
pub(super) fn copy(reference: Reference) -> Result<(Array, bool), Error> {
    let Reference {
        code,
        offset,
        len,
        layout,
    } = reference;
    READING.with_borrow_mut(|reading| {
        let reading = reading.as_mut().ok_or_else(unknown)?;
        if cfg!(not(feature = "ndarray")) && !layout.is_empty() {
            return Err(failure("it needs cachey's feature `ndarray`"));
        }
        reading.layout = layout;
        let array = match &mut reading.source {
            Source::Stored(payload) if offset + len > payload.len => Err(unknown()),
            Source::Stored(payload) => Array::new(code, len, &mut |room| {
                payload.copy_to(offset, room).map_err(failure)
            }),
            Source::Lent(lent) => match lent.remove(&offset) {
                Some(Lent::Copied(array)) => Ok(array),
                Some(Lent::Shared(bytes)) => Array::copy_of(code, &bytes),
                None => return Ok((Array::copy_of(code, &stand_in(offset))?, true)),
            },
        };
        Ok((array?, false))
    })
}

/// `None` if the block is to be copied instead.
pub(super) fn share(reference: &Reference) -> Result<Option<Bytes>, Error> {
    let Reference { offset, len, .. } = *reference;
    READING.with_borrow(
        |reading| match &reading.as_ref().ok_or_else(unknown)?.source {
            Source::Stored(_) if len < LEAST_MAPPED || cfg!(target_endian = "big") => Ok(None),
            Source::Stored(payload) => payload
                .bytes(offset..offset + len)
                .map(Some)
                .map_err(failure),
            Source::Lent(lent) => match lent.get(&offset) {
                Some(Lent::Shared(bytes)) => Ok(Some(bytes.clone())),
                _ => Err(unknown()),
            },
        },
    )
}

#[cfg(feature = "ndarray")]
pub(super) fn take_layout() -> Vec<[i64; 2]> {
    READING.with_borrow_mut(|reading| {
        let layout = reading.as_mut().map(|it| std::mem::take(&mut it.layout));
        layout.unwrap_or_default()
    })
}

fn failure(cause: impl Display) -> Error {
    serde::de::Error::custom(cause)
}

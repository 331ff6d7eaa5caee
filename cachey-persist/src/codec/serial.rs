//! The encodings of a value that goes through serde. `docs/format.md` specifies them.

use std::{io, io::Write, panic, thread, time::Duration};

use cachey_store::{Encoded, Payload};
use foldhash::quality::RandomState;

use super::blocks::{self, Source};
use super::check::{self, Checked, EXPANSION};
use super::checksum::Checksum;
use super::digest::Digest;
use super::erased::{AnyValue, Decoded, Serial, Unstorable};
use super::numbers::Array;
use super::pack::{Blocks, Pack};
use cachey_core::guarded::has_room_for;
use cachey_core::walk::{MAX_DEPTH, Numbers, Step, Stop};

/// A deeper value is not decoded on the caller's stack: unoptimised, one level of a middling struct
/// takes over 12 KiB of it.
pub(super) const SHALLOW_DEPTH: usize = 16;
const DEEP_STACK: usize = MAX_DEPTH * (128 << 10);

// The bits of a MessagePack encoding. That of a bare array of numbers is its element's code.
const HAS_BLOCKS: u8 = 64;
const DEEP: u8 = 128;

/// Blocks are followed by the message, and then by its offset in this many bytes.
const OFFSET_LEN: u64 = 8;

/// What reading a value back will take.
pub(super) struct Hit {
    /// In bytes.
    pub(super) copied: u64,
    pub(super) decoding: Duration,
}

/// `limit` is on the bytes that a hit would copy.
pub(super) fn encode<'a>(
    serial: &'a Serial,
    value: &'a AnyValue,
    limit: u64,
) -> Result<(Encoded<'a>, Hit), Unstorable> {
    if let Some(Numbers { code, bytes, .. }) = Numbers::of_value(value) {
        let (copied, decoding) = (bytes.len() as u64, Duration::ZERO);
        if copied > limit {
            return Err(Stop::TooLarge(limit).into());
        }
        return Ok((Encoded::from_bytes(code, bytes), Hit { copied, decoding }));
    }
    let check = |max_depth| {
        let Checked {
            pack,
            decoding_took,
        } = check::encode(serial, value, max_depth, limit)?;
        let hit = Hit {
            copied: pack.copied_len(),
            decoding: decoding_took,
        };
        Ok((pack.bytes, pack.blocks_len, pack.mapped_len > 0, hit))
    };
    let (encoding, (message, blocks_len, is_mapped, hit)) = match check(SHALLOW_DEPTH) {
        Err(Unstorable::Stopped(Stop::TooDeep)) => (DEEP, on_deep_stack(|| check(MAX_DEPTH))??),
        outcome => (0, outcome?),
    };
    if blocks_len == 0 {
        return Ok((Encoded::from_bytes(encoding, message), hit));
    }
    let encoded = Encoded {
        encoding: encoding | HAS_BLOCKS,
        len: blocks_len + message.len() as u64 + OFFSET_LEN,
        is_mapped,
        write: Box::new(move |out| write_with_blocks(serial, value, limit, out)),
    };
    Ok((encoded, hit))
}

fn write_with_blocks(
    serial: &Serial,
    value: &AnyValue,
    limit: u64,
    out: &mut dyn Write,
) -> io::Result<()> {
    let checksum = Checksum::new(&RandomState::default());
    // The limit was met with stand-ins, whose references may be shorter.
    let pack = Pack::new(Blocks::Written(out), checksum, limit.saturating_mul(2));
    let Pack {
        bytes, blocks_len, ..
    } = (serial.pack)(value, pack, MAX_DEPTH).map_err(io::Error::other)?;
    out.write_all(&bytes)?;
    out.write_all(&blocks_len.to_le_bytes())
}

pub(super) fn decode(serial: &Serial, payload: &Payload) -> Decoded {
    let Payload { encoding, len, .. } = *payload;
    if encoding & !(HAS_BLOCKS | DEEP) != 0 {
        let fill = &mut |room: &mut _| payload.copy_to(0, room).map_err(serde::de::Error::custom);
        return (serial.adopt)(Array::new(encoding, len, fill).map_err(|it| it.to_string())?);
    }
    let message = || {
        if encoding & HAS_BLOCKS == 0 {
            return payload.bytes(0..len);
        }
        let (end, mut start) = (len.saturating_sub(OFFSET_LEN), [0; OFFSET_LEN as usize]);
        payload.copy_to(end, &mut start)?;
        payload.bytes(u64::from_le_bytes(start)..end)
    };
    let message = message().map_err(|error| error.to_string())?;
    if !has_room_for(message.len().saturating_mul(EXPANSION)) {
        return Err(Stop::OutOfMemory.to_string());
    }
    let source = Source::Stored(payload.clone());
    let unpack = |max_depth| blocks::reading(source, || (serial.unpack)(&message, max_depth));
    if encoding & DEEP == 0 {
        return unpack(SHALLOW_DEPTH);
    }
    on_deep_stack(|| unpack(MAX_DEPTH)).map_err(|stop| stop.to_string())?
}

pub(super) fn digest(serial: &Serial, value: &AnyValue, start: fn() -> Digest) -> Step<Digest> {
    match (serial.digest)(value, start(), SHALLOW_DEPTH) {
        Err(stop) if *stop == Stop::TooDeep => {
            on_deep_stack(|| (serial.digest)(value, start(), MAX_DEPTH))?
        }
        outcome => outcome,
    }
}

fn on_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, Stop> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("cachey-codec".to_owned());
        let worker = builder.stack_size(DEEP_STACK).spawn_scoped(scope, work);
        let worker = worker.map_err(|error| Stop::Unserializable(error.to_string()))?;
        Ok(worker
            .join()
            .unwrap_or_else(|panic| panic::resume_unwind(panic)))
    })
}

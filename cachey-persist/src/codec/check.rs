//! No serde format is lossless for every type, so encoding also decodes, and compares the two.

use std::{borrow::Cow, mem, time::Duration};

use foldhash::quality::RandomState;

use super::abridged;
use super::blocks::{self, Source};
use super::checksum::{Checksum, LEAST_ROWS};
use super::erased::{AnyValue, Serial, Unstorable};
use super::pack::{Blocks, Pack, Rows};
use cachey_core::guarded::has_room_for;
use cachey_core::stored::Instant;
use cachey_core::stored::Unserialized;
use cachey_core::walk::Stop;

/// A long `Vec` is checked in parts of about this many bytes, which stay in the processor's cache.
const PART_LEN: usize = 64 << 10;
/// A guess at the bytes that a value takes for each byte of its MessagePack.
pub(super) const EXPANSION: usize = 4;

/// An encoding that is known to give its value back.
pub(super) struct Checked {
    /// Its blocks are not written yet.
    pub(super) pack: Pack<'static>,
    pub(super) decoding_took: Duration,
}

pub(super) fn encode(
    serial: &Serial,
    value: &AnyValue,
    max_depth: usize,
    limit: u64,
) -> Result<Checked, Unstorable> {
    let seed = RandomState::default();
    let pack = |blocks| {
        let pack = Pack::new(blocks, Checksum::new(&seed), limit);
        let mut pack = (serial.pack)(value, pack, max_depth).map_err(|stop| *stop)?;
        pack.bytes.shrink_to_fit();
        Ok::<_, Stop>(pack)
    };
    // First, since only this stops at the limits.
    let mut draft = pack(Blocks::StandIns)?;
    let (size, unserialized) = serial.measure(value);
    if unserialized.strided_arrays > draft.strided_arrays {
        return Err(Unstorable::Drops(
            "the layout of an array: return `array.as_standard_layout().into_owned()`",
        ));
    }
    let check = Check {
        serial,
        value,
        max_depth,
        seed: &seed,
        size,
        unserialized,
    };
    // The notes on the parts would not add up to those on the whole.
    let rows = draft.rows.take().filter(|_| check.unserialized.is_empty());
    let is_abridged = rows.is_some() || draft.has_stand_ins;
    let decoding_took = match check.run(&mut draft, rows) {
        Err(_) if is_abridged => {
            drop(draft);
            draft = pack(Blocks::Copies)?;
            check.run(&mut draft, None)?
        }
        outcome => outcome?,
    };
    Ok(Checked {
        pack: draft,
        decoding_took,
    })
}

struct Check<'a> {
    serial: &'a Serial,
    value: &'a AnyValue,
    max_depth: usize,
    seed: &'a RandomState,
    size: Option<usize>,
    unserialized: Unserialized,
}

impl Check<'_> {
    /// Gives the time that decoding took.
    fn run(&self, pack: &mut Pack<'_>, rows: Option<Rows>) -> Result<Duration, Unstorable> {
        let source = Source::Lent(mem::take(&mut pack.lent));
        let is_abridged = rows.is_some() || pack.has_stand_ins;
        let (mut checksum, mut took) = (Checksum::new(self.seed), Duration::ZERO);
        blocks::reading(source, || {
            for message in parts(&pack.bytes, rows.as_ref()) {
                let measured = self.size.filter(|_| !is_abridged && pack.blocks_len == 0);
                let guess = message.len().saturating_mul(EXPANSION);
                // Twice, since collections grow by doubling.
                if !has_room_for(measured.map_or(guess, |size| size.saturating_mul(2))) {
                    return Err(Stop::OutOfMemory.into());
                }
                let start = Instant::now();
                let decode = || (self.serial.unpack)(&message, self.max_depth);
                let (copy, is_trusted) = match is_abridged {
                    true => abridged::watching(decode),
                    false => (decode(), true),
                };
                took += start.elapsed();
                let copy = copy.map_err(Unstorable::Undeserializable)?;
                checksum = (self.serial.sum)(&*copy, checksum.next_part(), self.max_depth)
                    .map_err(|_| Unstorable::Lossy)?;
                // Serde never says which variant of an untagged enum it is given. At the top, Rust can.
                let variant = self.serial.variant;
                if !is_trusted
                    || variant(&*copy) != variant(self.value)
                    || checksum.outside_rows() != pack.checksum.outside_rows()
                {
                    return Err(Unstorable::Lossy);
                }
                if !self.unserialized.is_empty()
                    && let Some(part) = self.unserialized.lost_in(&self.serial.measure(&*copy).1)
                {
                    return Err(Unstorable::Drops(part));
                }
            }
            (checksum.rows() == pack.checksum.rows())
                .then_some(took)
                .ok_or(Unstorable::Lossy)
        })
    }
}

/// The message, or copies of it that each have only some of its rows.
fn parts<'a>(message: &'a [u8], rows: Option<&'a Rows>) -> impl Iterator<Item = Cow<'a, [u8]>> {
    let whole = rows.is_none().then_some(Cow::Borrowed(message));
    let parts = rows.into_iter().flat_map(move |rows| {
        let (before, after) = (&message[..rows.header], &message[rows.end..]);
        // What is around the rows is decoded for each part, and must not outweigh it.
        let least = PART_LEN.max(before.len() + after.len());
        // The last mark is left out, so that the last part too has enough rows to be recognised.
        let marks = &rows.marks[..rows.marks.len() - 1];
        let mut first = Some(0);
        std::iter::from_fn(move || {
            let from = first?;
            first = (from + 1..marks.len()).find(|&to| marks[to] - marks[from] >= least);
            let (end, count) =
                first.map_or((rows.end, rows.len), |to| (marks[to], to * LEAST_ROWS));
            let mut part = before.to_vec();
            _ = rmp::encode::write_array_len(&mut part, (count - from * LEAST_ROWS) as u32);
            part.extend_from_slice(&message[marks[from]..end]);
            part.extend_from_slice(after);
            Some(Cow::Owned(part))
        })
    });
    whole.into_iter().chain(parts)
}

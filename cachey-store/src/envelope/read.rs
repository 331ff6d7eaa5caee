//! Verifying an envelope and taking it apart.

use std::{
    fs::File,
    io::{self, Read, Seek},
    ops::Range,
};

use super::{
    fields::{FORMAT, Flaw},
    header::{Header, MAX_SECTIONS_LEN},
    prefix::{CHECKSUM_END, LZ4_BLOCKS, MAGIC, PREFIX_LEN, Prefix, UNCOMPRESSED},
};
use crate::payload::{Blocks, Payload, Source, allocate};

/// An envelope's two parts, or what is wrong with it.
type Opened = Result<(Header, Payload), Flaw>;

/// Whether to hash an envelope before it is believed.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Checksum {
    Verify,
    /// These very bytes have been verified before.
    #[cfg(feature = "disk")]
    Trust,
}

/// Opens an envelope that is in memory.
pub fn open(bytes: Vec<u8>) -> Opened {
    let range = 0..bytes.len() as u64;
    read(Source::Memory(bytes.into()), range, Checksum::Verify).unwrap_or(Err(Flaw::Damaged))
}

/// Opens a file that is one envelope. It may be changed afterwards, so nothing is mapped.
///
/// One that is not ours or has the wrong length is refused after its first bytes.
pub fn load(mut file: File) -> io::Result<Opened> {
    let (len, mut start) = (file.metadata()?.len(), Vec::new());
    (&file).take(PREFIX_LEN as u64).read_to_end(&mut start)?;
    match parse(&start, len) {
        Ok(_) | Err(Flaw::LaterFormat(_)) => file.rewind()?,
        Err(flaw) => return Ok(Err(flaw)),
    }
    let bytes = allocate(len, 0, |bytes| file.read_exact(bytes))?;
    read(Source::Memory(bytes), 0..len, Checksum::Verify)
}

fn parse(start: &[u8], len: u64) -> Result<Prefix, Flaw> {
    let prefix = Prefix::parse(start)?;
    let is_whole = prefix.envelope_len() == len && prefix.sections_len <= MAX_SECTIONS_LEN;
    is_whole.then_some(prefix).ok_or(Flaw::Damaged)
}

/// Opens the envelope that fills `range`.
pub(crate) fn read(source: Source, range: Range<u64>, checksum: Checksum) -> io::Result<Opened> {
    let len = range.end - range.start;
    let start = &mut [0; PREFIX_LEN][..len.min(PREFIX_LEN as u64) as usize];
    source.copy_to(range.start, start)?;
    let prefix = parse(start, len);
    if matches!(prefix, Ok(_) | Err(Flaw::LaterFormat(_))) && checksum == Checksum::Verify {
        let found = source.hash(range.start + CHECKSUM_END as u64..range.end)?;
        if found != start[MAGIC.len()..CHECKSUM_END] {
            return Ok(Err(Flaw::Damaged));
        }
    }
    let prefix = match prefix {
        Ok(prefix) => prefix,
        Err(flaw) => return Ok(Err(flaw)),
    };

    let stored = range.end - prefix.stored_len..range.end;
    let blocks = match prefix.compression {
        UNCOMPRESSED if prefix.payload_len == prefix.stored_len => None,
        UNCOMPRESSED => return Ok(Err(Flaw::Damaged)),
        LZ4_BLOCKS => match Blocks::find(&source, stored.clone(), prefix.payload_len)? {
            None => return Ok(Err(Flaw::Damaged)),
            blocks => blocks,
        },
        _ => return Ok(Err(Flaw::LaterFormat(FORMAT))),
    };
    let fill = |sections: &mut [u8]| source.copy_to(range.start + prefix.len(), sections);
    let sections = allocate(prefix.sections_len, 0, fill)?;
    let mut header = Header {
        key: prefix.key,
        version: prefix.version,
        cost: prefix.cost,
        made: prefix.made,
        expires: prefix.expires,
        ..Header::default()
    };
    let outcome = match prefix.format {
        1 => header.read_name(&sections),
        _ => header.read_sections(&sections),
    };
    let payload = Payload {
        encoding: prefix.encoding,
        len: prefix.payload_len,
        is_mapped: prefix.is_mapped,
        source,
        start: stored.start,
        blocks,
    };
    Ok(outcome.map(|()| (header, payload)))
}

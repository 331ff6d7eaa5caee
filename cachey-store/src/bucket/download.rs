//! Fetching an envelope with one request.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::{GetResult, ObjectStoreExt, path::Path};

use super::client::{Client, Direction, Pending, present};
use super::spool::Spool;
use crate::envelope::{self, Checksum, Flaw, Verifier};
use crate::payload::{OpenFile, Source, allocate};
use crate::{Bytes, Error, store::Fetched};

/// A longer object goes to a file.
const LONGEST_IN_MEMORY: u64 = 4 << 20;

enum Piece {
    /// It comes first, if there is such an object.
    Len(u64),
    Bytes(Bytes),
}

pub(super) fn download(
    client: &Client,
    spool: &Spool,
    path: &Path,
) -> Result<Option<Fetched>, Error> {
    let (store, path) = (client.store(), path.clone());
    let pieces = client.follow(Direction::Read, move || {
        let answer = async move { present(store.get(&path).await) };
        let found = stream::once(answer).map_ok(|it| stream::iter(it).flat_map(pieces));
        found.try_flatten()
    })?;
    let Some(Piece::Len(len)) = pieces.next(client.allowance(0))? else {
        return Ok(None);
    };
    let local = |cause| Error::io("cannot keep a result from the bucket", &cause);
    let body = Body {
        client,
        pieces,
        len,
    };
    let source = if len <= LONGEST_IN_MEMORY {
        let mut outcome = Ok(false);
        let bytes = allocate(len, 0, |mut target| {
            outcome = body.copy_to(&mut target, local);
            Ok(())
        });
        let bytes = bytes.map_err(local)?;
        outcome?.then_some(Source::Memory(bytes))
    } else {
        let mut file = spool.file()?;
        let is_sound = body.copy_to(&mut file, local)?;
        is_sound.then(|| Source::File(OpenFile::downloaded(file)))
    };
    let opened = match source {
        Some(source) => envelope::read(source, 0..len, Checksum::Trust).map_err(local)?,
        None => Err(Flaw::Damaged),
    };
    Ok(Some(Fetched(opened)))
}

fn pieces(object: GetResult) -> impl stream::Stream<Item = object_store::Result<Piece>> {
    let len = stream::iter([Ok(Piece::Len(object.meta.size))]);
    len.chain(object.into_stream().map_ok(Piece::Bytes))
}

struct Body<'a> {
    client: &'a Client,
    pieces: Pending<'a, Piece>,
    len: u64,
}

impl Body<'_> {
    /// Says whether it had the promised length, and its checksum holds.
    fn copy_to(
        self,
        out: &mut dyn Write,
        local: impl Fn(io::Error) -> Error,
    ) -> Result<bool, Error> {
        let (mut verifier, mut received) = (Verifier::default(), 0);
        let mut waited = Duration::ZERO;
        loop {
            // It may neither stall nor trickle. A slow disk of ours is not held against it.
            let earned = self.client.allowance(received).saturating_sub(waited);
            let start = Instant::now();
            let piece = self.pieces.next(earned.min(self.client.allowance(0)))?;
            waited += start.elapsed();
            let Some(Piece::Bytes(bytes)) = piece else {
                return Ok(received == self.len && verifier.holds());
            };
            received += bytes.len() as u64;
            if received > self.len {
                return Ok(false);
            }
            verifier.update(&bytes);
            out.write_all(&bytes).map_err(&local)?;
        }
    }
}

//! Feeds BLAKE3 in large, evenly sized updates, which it hashes several times faster.

use super::Fingerprint;

const BATCH: usize = 64 << 10;
const FIRST_CAPACITY: usize = 512;
/// How much of the start outlives the first batch.
const HEAD: usize = 1 << 10;

/// The digest of the bytes pushed so far, however they were divided.
#[derive(Default)]
pub(super) struct Stream {
    pending: Vec<u8>,
    head: Vec<u8>,
    /// Nearly 2 KiB, which most keys never need.
    hasher: Option<Box<blake3::Hasher>>,
    /// A copy of all that was hashed, while that fits in `room`.
    copy: Vec<u8>,
    room: usize,
}

impl Stream {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.pending.is_empty() && self.hasher.is_none()
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        let hashed = self.hasher.as_ref().map_or(0, |hasher| hasher.count());
        hashed as usize + self.pending.len()
    }

    /// All the bytes, while they are fewer than a batch.
    #[inline]
    pub(super) fn unhashed(&self) -> &[u8] {
        &self.pending
    }

    /// Only while the bytes are fewer than a batch.
    #[inline]
    pub(super) fn clear(&mut self) {
        debug_assert!(self.hasher.is_none());
        self.pending.clear();
    }

    /// Lets [`whole`](Self::whole) be this long.
    pub(super) fn allow_whole(&mut self, room: usize) {
        self.room = room;
    }

    /// All the bytes, unless more were hashed than was allowed at the time.
    pub(super) fn whole(&self) -> Option<Box<[u8]>> {
        let is_whole = self.copy.len() + self.pending.len() == self.len();
        is_whole.then(|| [&self.copy[..], &self.pending].concat().into())
    }

    /// The bytes that it still has, with their offsets.
    pub(super) fn into_kept(self) -> [(usize, Vec<u8>); 2] {
        let offset = self.len() - self.pending.len();
        [(0, self.head), (offset, self.pending)]
    }

    /// Takes two pieces so that one allocation can be sized for both.
    #[inline]
    pub(super) fn push(&mut self, first: &[u8], second: &[u8]) {
        if self.pending.capacity() == 0 {
            let expected = first.len() + second.len() + FIRST_CAPACITY;
            self.pending.reserve_exact(expected.min(BATCH));
        }
        self.extend(first);
        self.extend(second);
    }

    #[inline]
    fn extend(&mut self, bytes: &[u8]) {
        match bytes.split_at_checked(BATCH - self.pending.len()) {
            Some((fill, rest)) => self.hash_batches(fill, rest),
            None if bytes.is_empty() => {}
            None => self.pending.extend_from_slice(bytes),
        }
    }

    /// `fill` completes the pending batch.
    #[cold]
    fn hash_batches(&mut self, fill: &[u8], rest: &[u8]) {
        let (batches, tail) = rest.split_at(rest.len() - rest.len() % BATCH);
        self.pending.extend_from_slice(fill);
        if self.hasher.is_none() {
            self.head = self.pending[..HEAD].to_vec();
        }
        let is_whole = self.copy.len() + BATCH == self.len();
        if is_whole && self.len() + batches.len() <= self.room {
            self.copy.extend_from_slice(&self.pending);
            self.copy.extend_from_slice(batches);
        }
        let hasher = self.hasher.get_or_insert_default();
        hasher.update(&self.pending).update(batches);
        self.pending.clear();
        self.pending.extend_from_slice(tail);
    }

    pub(super) fn finish(&mut self, last: &[u8]) -> Fingerprint {
        self.push(last, &[]);
        let hash = match &mut self.hasher {
            Some(hasher) => (**hasher).clone().update(&self.pending).finalize(),
            None => blake3::hash(&self.pending),
        };
        Fingerprint(hash.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_division_gives_the_digest_of_the_whole() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in [0, 1, BATCH - 1, BATCH, BATCH + 1, 2 * BATCH, 5 * BATCH + 7] {
            let mut bytes = vec![0; length];
            random.fill(&mut bytes);
            for piece in [97, BATCH, 3 * BATCH + 1] {
                let mut stream = Stream::default();
                stream.allow_whole(2 * BATCH);
                for chunk in bytes.chunks(piece) {
                    let (first, second) = chunk.split_at(random.usize(..=chunk.len()));
                    stream.push(first, second);
                }
                assert_eq!(&stream.finish(&[]).0, blake3::hash(&bytes).as_bytes());
                assert!(stream.whole().as_deref() == (length < 3 * BATCH).then_some(&bytes));
            }
        }
    }
}

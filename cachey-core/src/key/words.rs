//! A short encoding, kept in whole words.
//!
//! A processor stalls on a load that spans two recent stores, such as a tag byte and the number
//! after it. That doubled the time of a hit, so every store here is one aligned word.
//!
//! Inlining is forced only in release builds: elsewhere it just enlarges the frames of a deep walk.

/// The longest encoding that is kept here. It is part of the format, because it also decides
/// which entries of an unordered collection are replaced by their digests.
const MAX_KEY_BYTES: usize = 104;

const WORD: usize = size_of::<u64>();

#[derive(Clone)]
pub(super) struct Words {
    /// Little-endian. Zero from byte `length` on.
    words: [u64; MAX_KEY_BYTES / WORD],
    length: usize,
}

impl Words {
    #[inline]
    pub(super) fn new() -> Self {
        Self {
            words: [0; _],
            length: 0,
        }
    }

    /// The first three words, and the length of all.
    #[inline]
    pub(super) fn start(&self) -> ([u64; 3], usize) {
        ([self.words[0], self.words[1], self.words[2]], self.length)
    }

    #[inline]
    pub(super) fn starting(start: [u64; 3], length: usize) -> Self {
        let [first, second, third] = start;
        let words = [first, second, third, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
        Self { words, length }
    }

    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.length]
    }

    /// The bytes, then zeros up to a whole word. No tag is zero, so this is as distinct as they are.
    #[inline]
    pub(super) fn padded(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words[..self.length.div_ceil(WORD)])
    }

    /// Returns false, and changes nothing, if the bytes do not fit.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn append(&mut self, bytes: &[u8]) -> bool {
        let start = self.length;
        if start > MAX_KEY_BYTES || bytes.len() > MAX_KEY_BYTES - start {
            return false;
        }
        let (index, used) = (start / WORD, start % WORD);
        if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
            self.merge(index, u64::from_le_bytes(*first) << (8 * used));
            let (middle, tail) = bytes[WORD - used..].as_chunks();
            for (word, chunk) in self.words[index + 1..].iter_mut().zip(middle) {
                *word = u64::from_ne_bytes(*chunk);
            }
            let tail = u64::from_le_bytes(*last) >> 1 >> (63 - 8 * tail.len());
            self.merge(index + 1 + middle.len(), tail);
        } else {
            let bits = (bytes.iter().rev()).fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            self.merge(index, bits << (8 * used));
            if used + bytes.len() > WORD {
                self.merge(index + 1, bits >> (8 * (WORD - used)));
            }
        }
        self.length = start + bytes.len();
        true
    }

    /// Past the last word there are only zeros to merge.
    #[inline]
    fn merge(&mut self, index: usize, bits: u64) {
        if let Some(word) = self.words.get_mut(index) {
            *word |= bits.to_le();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn appending_agrees_with_a_vector() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2_000 {
            let (mut words, mut expected) = (Words::new(), Vec::new());
            for _ in 0..20 {
                let mut piece = vec![0; random.usize(..20)];
                random.fill(&mut piece);
                let fits = expected.len() + piece.len() <= MAX_KEY_BYTES;
                assert_eq!(words.append(&piece), fits);
                expected.extend(piece.iter().filter(|_| fits));
                assert_eq!(words.bytes(), expected);
                let mut padded = expected.clone();
                padded.resize(expected.len().next_multiple_of(WORD), 0);
                assert_eq!(words.padded(), padded);
            }
        }
    }
}

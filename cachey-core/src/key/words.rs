//! A short encoding, kept in whole words.
//!
//! A processor stalls on a load that spans two recent stores, such as a tag byte and the number
//! after it. That doubled the time of a hit, so every store here is one aligned word.
//!
//! Inlining is forced only in release builds: elsewhere it just enlarges the frames of a deep walk.

/// The longest encoding that is kept whole. It is part of the format, because it also decides
/// which entries of an unordered collection are replaced by their digests.
const MAX_KEY_BYTES: usize = 104;

const WORD: usize = size_of::<u64>();

#[derive(Clone)]
pub(super) struct Words {
    /// Little-endian. The word that holds byte `length` is zero from that byte on.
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
        let (mut index, shift) = (start / WORD, start % WORD * 8);
        let mut carry = self.words.get(index).map_or(0, |&word| u64::from_le(word));
        let mut put = |bits: u64| {
            if let Some(word) = self.words.get_mut(index) {
                *word = (carry | bits << shift).to_le();
            }
            carry = bits >> 1 >> (63 - shift);
            index += 1;
        };
        let (chunks, tail) = bytes.as_chunks();
        for chunk in chunks {
            put(u64::from_le_bytes(*chunk));
        }
        put(last_bytes(bytes, tail.len()));
        if shift + tail.len() * 8 >= 64 {
            put(0);
        }
        self.length = start + bytes.len();
        true
    }
}

/// The last `count` bytes, fewer than a word, as a little-endian number.
#[cfg_attr(not(debug_assertions), inline(always))]
fn last_bytes(bytes: &[u8], count: usize) -> u64 {
    match bytes.last_chunk() {
        Some(last) => u64::from_le_bytes(*last) >> 1 >> (63 - count * 8),
        None => bytes
            .iter()
            .rev()
            .fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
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

//! A key of a few numbers, in a form that an optimised hit keeps in registers.

use super::arguments::Ends;
use super::finished::Key;
use super::words::Words;

/// Two 64-bit arguments, with their tags.
const MAX_BYTES: usize = 20;

pub(crate) struct Tiny {
    words: [u64; 3],
    length: usize,
    /// A bit for each length at which an argument ends.
    ends: u32,
}

impl Tiny {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn new(words: &Words, ends: &Ends) -> Option<Self> {
        let (words, length) = words.start();
        if length > MAX_BYTES {
            return None;
        }
        let ends = ends.ends.iter().take(ends.len.into());
        let ends = ends.fold(0, |bits, end| bits | 1 << end);
        Some(Self {
            words,
            length,
            ends,
        })
    }

    /// As [`Words::padded`].
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn padded(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words[..self.length.div_ceil(size_of::<u64>())])
    }

    /// A copy to pass to a call, so that the original needs no address.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn moved(self) -> Self {
        let [first, second, last] = self.words;
        Self {
            words: [first, second, last],
            ..self
        }
    }

    /// For a miss that needs no [`Ends`].
    #[inline]
    pub(crate) fn into_key(self) -> Key {
        Key::plain(Words::starting(self.words, self.length))
    }

    #[inline]
    pub(super) fn unpack(self) -> (Words, Ends) {
        let (mut bits, mut ends) = (self.ends, Ends::default());
        while bits != 0 {
            ends.ends[usize::from(ends.len)] = bits.trailing_zeros();
            ends.len += 1;
            bits &= bits - 1;
        }
        (Words::starting(self.words, self.length), ends)
    }
}

#[cfg(test)]
mod tests {
    use crate::key::KeyWriter;

    #[test]
    fn a_writer_comes_back_from_its_tiny_form_with_the_same_key_and_arguments() {
        let finish = |mut writer: KeyWriter| {
            writer.keep_arguments();
            let key = writer.finish(None);
            (
                key.bytes().to_vec(),
                Vec::from_iter(key.arguments().unwrap().digests()),
            )
        };
        for length in 0..30 {
            let mut writer = KeyWriter::new();
            writer.argument(&7_u8);
            writer.argument(&"x".repeat(length));
            writer.argument(&true);
            let (tiny, bytes) = (writer.tiny(), writer.plain().unwrap().to_vec());
            assert_eq!(tiny.is_some(), length <= 11);
            if let Some(tiny) = tiny {
                assert_eq!(tiny.padded(), bytes);
                assert_eq!(finish(KeyWriter::from_tiny(tiny)), finish(writer));
            }
        }
    }
}

//! Where each argument lies in a key's encoding, kept to say which one changed.

/// Later arguments are not told apart, so that no hit allocates.
pub(super) const MAX_ARGUMENTS: usize = 14;

/// The length of the encoding after each argument.
#[derive(Default)]
pub(super) struct Ends {
    pub(super) ends: [u32; MAX_ARGUMENTS],
    pub(super) len: u8,
}

/// Nothing is hashed until a miss asks.
pub(crate) struct Arguments {
    pub(super) ends: Ends,
    /// A bit for each argument that holds a task.
    pub(super) with_tasks: u16,
    /// The stretches of the encoding that were at hand, with their offsets. Of a very long one,
    /// those are its start and its end.
    pub(super) kept: [(usize, Vec<u8>); 2],
}

impl Arguments {
    /// For each: a short digest if its bytes were kept, and whether it holds a task.
    pub(crate) fn digests(&self) -> impl Iterator<Item = (Option<u32>, bool)> {
        let ends = &self.ends.ends[..self.ends.len.into()];
        let starts = [0].into_iter().chain(ends.iter().copied());
        starts.zip(ends).enumerate().map(|(at, (start, &end))| {
            let bytes = self.kept.iter().find_map(|(offset, bytes)| {
                bytes.get(
                    (start as usize).checked_sub(*offset)?..(end as usize).checked_sub(*offset)?,
                )
            });
            let digest = bytes.filter(|_| end < u32::MAX).map(|bytes| {
                let hash = blake3::hash(bytes);
                u32::from_le_bytes(std::array::from_fn(|index| hash.as_bytes()[index]))
            });
            (digest, self.with_tasks >> at & 1 == 1)
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::key::KeyWriter;

    #[test]
    fn an_argument_has_one_digest_whatever_is_beside_it() {
        let digests = |length| {
            let mut writer = KeyWriter::new();
            writer.argument(&1);
            writer.argument(&vec![0_u8; length]);
            writer.argument("last");
            writer.keep_arguments();
            let key = writer.finish(None);
            let digests = key.arguments().unwrap().digests();
            digests.map(|(digest, _)| digest).collect::<Vec<_>>()
        };
        let [short, long, huge] = [1, 5_000, 1_000_000].map(digests);
        assert!(short.iter().chain(&long).all(Option::is_some) && short[1] != long[1]);
        assert_eq!([short[0], long[1], short[2]], long[..]);
        assert_eq!([short[0], None, short[2]], huge[..]);
    }
}

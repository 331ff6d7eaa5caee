//! The pieces that the lists in an envelope's sections are made of.

pub(crate) fn put_count(bytes: &mut Vec<u8>, count: usize) {
    // A count that does not fit is past every section's limit.
    bytes.extend((count as u32).to_le_bytes());
}

pub(crate) fn put_text(bytes: &mut Vec<u8>, text: impl AsRef<[u8]>) {
    put_count(bytes, text.as_ref().len());
    bytes.extend(text.as_ref());
}

/// Each method gives `None` for bytes that are not what it reads.
pub(crate) struct Input<'a>(pub(crate) &'a [u8]);

impl<'a> Input<'a> {
    pub(crate) fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    pub(crate) fn flag(&mut self) -> Option<bool> {
        let [byte] = self.array()?;
        (byte <= 1).then_some(byte == 1)
    }

    /// A flag, and the bytes if it is set.
    pub(crate) fn optional<const N: usize>(&mut self) -> Option<Option<[u8; N]>> {
        match self.flag()? {
            true => self.array().map(Some),
            false => Some(None),
        }
    }

    pub(crate) fn number(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    pub(crate) fn count(&mut self) -> Option<usize> {
        u32::from_le_bytes(self.array()?).try_into().ok()
    }

    pub(crate) fn text(&mut self) -> Option<&'a [u8]> {
        let len = self.count()?;
        self.0.split_off(..len)
    }

    pub(crate) fn string(&mut self) -> Option<String> {
        str::from_utf8(self.text()?).ok().map(str::to_owned)
    }

    pub(crate) fn list<T>(
        &mut self,
        limit: usize,
        item: fn(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        let count = self.count().filter(|&count| count <= limit)?;
        (0..count).map(|_| item(self)).collect()
    }
}

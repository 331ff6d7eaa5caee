//! What a value holds that serde does not show, such as a `#[serde(skip)]` field.
//!
//! Measuring is the one walk that reaches every field, so it can also take notes on these. A value
//! is stored only if its decoded copy gives the same notes.

use std::collections::BTreeMap;
use std::fmt::{self, Debug, Write};

/// No more of a field is described. That also ends a cycle.
const MAX_DESCRIPTION: usize = 4 << 10;

/// The notes on one value.
#[derive(Debug, Default)]
pub struct Unserialized {
    /// For each kind of part, the sum of its digests, so that a hash table's order does not count.
    /// `None` if one was too large to describe.
    sums: BTreeMap<&'static str, Option<u128>>,
    in_order: blake3::Hasher,
    /// How many `ndarray`s are not in C order.
    pub strided_arrays: usize,
}

impl Unserialized {
    /// `part` names it in a message, with what to do about it.
    pub(super) fn note(&mut self, part: &'static str, state: &dyn Debug) {
        let mut description = Description(String::new());
        let is_whole = write!(description, "{state:?}").is_ok();
        let digest: [u8; 32] = blake3::hash(description.0.as_bytes()).into();
        self.in_order.update(&digest);
        let [term, _]: [u128; 2] = bytemuck::cast(digest);
        let sum = self.sums.entry(part).or_insert(Some(0));
        *sum = sum.filter(|_| is_whole).map(|sum| sum.wrapping_add(term));
    }

    /// Whether serde shows all of the value.
    pub fn is_empty(&self) -> bool {
        self.sums.is_empty()
    }

    /// A part that may not be the same in `copy`.
    pub fn lost_in(&self, copy: &Self) -> Option<&'static str> {
        let is_lost =
            |(part, sum): &(_, &Option<_>)| sum.is_none() || copy.sums.get(part) != Some(sum);
        self.sums
            .iter()
            .map(|(part, sum)| (*part, sum))
            .find(is_lost)
            .map(|(part, _)| part)
    }

    /// Of all the notes, if they describe everything.
    pub fn digest(&self) -> Option<[u8; 32]> {
        let is_whole = self.sums.values().all(Option::is_some);
        is_whole.then(|| self.in_order.finalize().into())
    }
}

struct Description(String);

impl Write for Description {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > MAX_DESCRIPTION {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}

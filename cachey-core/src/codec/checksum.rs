//! Sums up a value with its Rust types, to compare it with its own decoded copy.
//!
//! The seed is fresh each time and the sum is never stored, so a fast hash will do.

use std::{
    any::TypeId,
    hash::{BuildHasher, Hash, Hasher},
    mem,
};

use foldhash::quality::RandomState;

use crate::walk::{Group, Kind, Numbers, Scalar, Sink, Step, Text};

type FastHasher = <RandomState as BuildHasher>::Hasher;

pub(super) struct Checksum<'s> {
    seed: &'s RandomState,
    hasher: FastHasher,
}

/// Each item of a hash table is hashed alone, and the hashes are added up.
pub(super) struct Unordered {
    outer: FastHasher,
    sum: u64,
}

impl<'s> Checksum<'s> {
    pub(super) fn new(seed: &'s RandomState) -> Self {
        let hasher = seed.build_hasher();
        Self { seed, hasher }
    }

    pub(super) fn finish(&self) -> u64 {
        self.hasher.finish()
    }

    fn restart(&mut self) -> FastHasher {
        mem::replace(&mut self.hasher, self.seed.build_hasher())
    }
}

impl<'s> Sink for Checksum<'s> {
    type Open = Option<Box<Unordered>>;

    #[inline]
    fn enter(&mut self, id: TypeId) {
        id.hash(&mut self.hasher);
    }

    #[inline]
    fn scalar(&mut self, scalar: Scalar, bits: u128) -> Step {
        (scalar as u8, bits).hash(&mut self.hasher);
        Ok(())
    }

    #[inline]
    fn text(&mut self, text: Text, bytes: &[u8]) -> Step {
        (text as u8, bytes).hash(&mut self.hasher);
        Ok(())
    }

    fn numbers(&mut self, numbers: Numbers<'_>) -> Step<bool> {
        (numbers.code, numbers.bytes).hash(&mut self.hasher);
        Ok(true)
    }

    #[inline]
    fn open(&mut self, group: &Group) -> Step<Self::Open> {
        (b'(', group.kind as u8, group.name, group.variant).hash(&mut self.hasher);
        Ok(may_reorder(group).then(|| {
            let outer = self.restart();
            Box::new(Unordered { outer, sum: 0 })
        }))
    }

    #[inline]
    fn end_item(&mut self, open: &mut Self::Open) {
        if let Some(unordered) = open {
            unordered.sum = unordered.sum.wrapping_add(self.restart().finish());
        }
    }

    #[inline]
    fn close(&mut self, open: Self::Open, len: usize) -> Step {
        if let Some(unordered) = open {
            self.hasher = unordered.outer;
            self.hasher.write_u64(unordered.sum);
        }
        (b')', len).hash(&mut self.hasher);
        Ok(())
    }
}

/// A hash table's copy has its items in another order. Any other collection must keep its own.
#[inline]
fn may_reorder(group: &Group) -> bool {
    let name = group.rust_type;
    match group.kind {
        Kind::Map | Kind::Sequence if name.starts_with("&alloc::") || name.starts_with("&[") => {
            false
        }
        // `flatten` and `tag` show a `HashMap` with no trace of its type.
        Kind::Map => true,
        Kind::Sequence => ["hash", "Hash", "Dash"].iter().any(|it| name.contains(it)),
        _ => false,
    }
}

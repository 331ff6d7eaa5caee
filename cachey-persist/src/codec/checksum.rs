//! Sums up a value with its Rust types, to compare it with its own decoded copy.
//!
//! The seed is fresh each time and the sum is never stored, so a fast hash will do.

use std::{
    any::TypeId,
    hash::{BuildHasher, Hash, Hasher},
    mem,
};

use foldhash::quality::RandomState;

use cachey_core::walk::{Group, Kind, Numbers, Scalar, Sink, Step, Text};

type FastHasher = <RandomState as BuildHasher>::Hasher;

/// The first `Vec` with this many items, outside any hash table, holds the value's *rows*. They have
/// a sum of their own, so that they can be checked a part at a time.
pub(super) const LEAST_ROWS: usize = 512;

pub(super) struct Checksum {
    seed: RandomState,
    hasher: FastHasher,
    /// That of the rows, or while they are open that of the rest.
    other: FastHasher,
    has_met_rows: bool,
    open_tables: usize,
}

pub(super) enum Open {
    Ordered,
    Rows,
    /// Each item is hashed alone, and the hashes are added up. With the hasher around them.
    Table(Box<(u64, FastHasher)>),
}

impl Checksum {
    pub(super) fn new(seed: &RandomState) -> Self {
        Self {
            seed: seed.clone(),
            hasher: seed.build_hasher(),
            other: seed.build_hasher(),
            has_met_rows: false,
            open_tables: 0,
        }
    }

    /// Goes on with the sum of the rows, and starts the other afresh.
    pub(super) fn next_part(self) -> Self {
        Self {
            other: self.other,
            ..Self::new(&self.seed)
        }
    }

    pub(super) fn rows(&self) -> u64 {
        self.other.finish()
    }

    pub(super) fn outside_rows(&self) -> u64 {
        self.hasher.finish()
    }

    fn restart(&mut self) -> FastHasher {
        mem::replace(&mut self.hasher, self.seed.build_hasher())
    }

    #[inline]
    fn are_rows(&self, group: &Group) -> bool {
        group.len >= Some(LEAST_ROWS)
            && !self.has_met_rows
            && self.open_tables == 0
            && group.kind == Kind::Sequence
            && (group.rust_type.starts_with("&alloc::vec::Vec<")
                || group.rust_type.starts_with("&["))
    }
}

impl Sink for Checksum {
    type Open = Open;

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
        let Numbers {
            code,
            bytes,
            layout,
            ..
        } = numbers;
        (code, layout).hash(&mut self.hasher);
        if numbers.owner.is_some() {
            // The copy shares these bytes.
            bytes.as_ptr_range().hash(&mut self.hasher);
        } else if cfg!(debug_assertions) && bytes.len() > 1024 {
            // Its assembly is as fast in an unoptimised build.
            blake3::hash(bytes).hash(&mut self.hasher);
        } else {
            bytes.hash(&mut self.hasher);
        }
        Ok(true)
    }

    #[cfg(feature = "ndarray")]
    #[inline]
    fn takes_arrays(&self) -> bool {
        true
    }

    #[inline]
    fn open(&mut self, group: &Group) -> Step<Open> {
        (b'(', group.kind as u8, group.name, group.variant).hash(&mut self.hasher);
        Ok(if may_reorder(group) {
            self.open_tables += 1;
            Open::Table(Box::new((0, self.restart())))
        } else if self.are_rows(group) {
            self.has_met_rows = true;
            mem::swap(&mut self.hasher, &mut self.other);
            Open::Rows
        } else {
            Open::Ordered
        })
    }

    #[inline]
    fn end_item(&mut self, open: &mut Open) {
        if let Open::Table(table) = open {
            table.0 = table.0.wrapping_add(self.restart().finish());
        }
    }

    #[inline]
    fn close(&mut self, open: Open, len: usize) -> Step {
        match open {
            Open::Ordered => (b')', len).hash(&mut self.hasher),
            Open::Rows => mem::swap(&mut self.hasher, &mut self.other),
            Open::Table(table) => {
                self.open_tables -= 1;
                self.hasher = table.1;
                (table.0, len).hash(&mut self.hasher);
            }
        }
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

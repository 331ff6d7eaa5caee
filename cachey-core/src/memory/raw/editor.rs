//! The writer's side of the table.

use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use super::group::{self, Group};
use super::node::{Boxed, Header, View};
use super::{Few, Linked, SHARDS, Table, prefetch, shard_of};

/// The right to change a table.
pub(in crate::memory) struct Editor<'a, S, L> {
    pub(super) table: &'a Table<S, L>,
    pub(super) lens: &'a mut [usize; SHARDS],
    pub(super) unlinked: &'a mut Few<Linked>,
    /// The shards that `unlinked` came from.
    pub(super) shards: u128,
}

impl<'a, S, L: Default> Editor<'a, S, L> {
    pub(in crate::memory) fn table(&self) -> &'a Table<S, L> {
        self.table
    }

    #[inline]
    pub(in crate::memory) fn find(
        &self,
        hash: u64,
        wanted: impl Fn(View<'_>) -> bool,
    ) -> Option<View<'_>> {
        // SAFETY: this is the writer, and it is borrowed for as long as the result.
        unsafe { self.table.find(hash, wanted) }
    }

    fn groups(&self, shard: usize) -> &[Group] {
        // SAFETY: this is the writer, and resizing needs `&mut self`.
        unsafe { self.table.shards[shard].groups() }.unwrap_or_default()
    }

    #[inline]
    pub(in crate::memory) fn prefetch(&self, hash: u64) {
        let groups = self.groups(shard_of(hash));
        prefetch(
            (groups
                .as_ptr()
                .wrapping_add(group::home(hash, groups.len())))
            .cast(),
        );
    }

    /// Adds a node whose slot is empty.
    #[inline]
    pub(in crate::memory) fn link(&mut self, node: Boxed) -> Linked {
        let node = Linked(ManuallyDrop::new(node));
        let hash = self.table.hash(node.view().slot());
        let shard = shard_of(hash);
        let groups = self.groups(shard).len();
        self.lens[shard] += 1;
        if self.lens[shard] > group::capacity(groups) {
            self.resize(shard, (groups * 2).max(1));
        }
        group::insert(self.groups(shard), hash, node.view().pointer());
        node
    }

    /// Puts `new` in place of `old`, which has the same slot, so that a reader finds one of them.
    pub(in crate::memory) fn replace(&mut self, old: Linked, new: Boxed) -> Linked {
        assert!(new.view().is_in(old.view().slot()));
        let new = Linked(ManuallyDrop::new(new));
        self.exchange(old, Some(new.view().pointer()));
        new
    }

    /// Removes a node. Returns its hash, and a last look at it.
    #[inline]
    pub(in crate::memory) fn unlink(&mut self, node: Linked) -> (u64, View<'_>) {
        let pointer = node.view().pointer();
        let hash = self.exchange(node, None);
        let shard = shard_of(hash);
        let groups = self.groups(shard).len();
        self.lens[shard] -= 1;
        if self.lens[shard] * 3 < group::capacity(groups / 2) * 2 {
            self.resize(shard, groups / 2);
        }
        // SAFETY: an unlinked node is freed only once the editor is gone.
        (hash, unsafe { View::new(pointer) })
    }

    #[inline]
    fn exchange(&mut self, old: Linked, new: Option<NonNull<Header>>) -> u64 {
        let hash = self.table.hash(old.view().slot());
        let shard = shard_of(hash);
        group::exchange(self.groups(shard), hash, old.view().pointer(), new);
        self.shards |= 1 << shard;
        self.unlinked.push(old);
        hash
    }

    #[cold]
    fn resize(&mut self, shard: usize, groups: usize) {
        let new: Box<[Group]> = (0..groups).map(|_| Group::default()).collect();
        for node in group::nodes(self.groups(shard)) {
            // SAFETY: the node is linked, and this is the writer.
            let hash = self.table.hash(unsafe { View::new(node) }.slot());
            group::insert(&new, hash, node);
        }
        if let Some(old) = self.table.shards[shard].replace(new) {
            self.table.settle(1 << shard, |_| ());
            // SAFETY: it came from `Box::into_raw`, and every search that could see it has ended.
            drop(unsafe { Box::from_raw(old.as_ptr()) });
        }
    }
}

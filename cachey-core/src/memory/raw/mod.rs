//! A hash table that is read without a lock. All of the memory tier's `unsafe` is in this module,
//! behind a safe interface.
//!
//! A reader takes a [hazard](hazards) and marks it with its key's hash, which claims every node and
//! array of that key's shard. Having found its node, it narrows the claim to that node alone, and
//! only then runs user code.
//!
//! A writer unlinks what is to go, passes a fence, and looks at every hazard. The fence and the
//! reader's compare-and-swap are both sequentially consistent, so either the reader cannot find
//! what was unlinked, or the writer sees its claim. The writer waits out a claim on the shard, which
//! lasts for a few instructions. It does not wait for a claim on a node: that node becomes an
//! orphan, which the last reader to leave it frees. So at most one node for each hazard outlives its
//! removal.

#![allow(unsafe_code)]

mod editor;
mod group;
mod hazards;
mod node;

use std::array;
use std::hash::Hasher;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use foldhash::SharedSeed;
use foldhash::quality::FoldHasher;
use smallvec::SmallVec;

pub(super) use self::editor::Editor;
use self::group::Group;
use self::hazards::{Hazard, Hazards};
pub(super) use self::node::{Boxed, View};
use super::facts::Metadata;
use crate::key::{FunctionId, MAX_KEY_BYTES, Slot};
use crate::sync::Mutex;
use crate::sync::atomic::Ordering::{Relaxed, Release, SeqCst};
use crate::sync::atomic::{AtomicBool, AtomicPtr, fence};

/// Shards grow one at a time, which keeps the pause short. A set of them fits a `u128`.
const SHARDS: usize = if cfg!(cachey_shuttle) { 2 } else { 128 };

/// Most changes remove one node or none.
pub(super) type Few<T> = SmallVec<[T; 1]>;

/// Skips the lowest bit, which a hazard overwrites.
#[inline]
fn shard_of(hash: u64) -> usize {
    (hash >> 1) as usize % SHARDS
}

/// Starts to fetch a cache line, where the standard library has a way to.
#[inline]
pub(super) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch accesses nothing, whatever the address, and every x86-64 has it.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Null, or an array of groups with the logarithm of its length in the bits that alignment frees.
#[derive(Default)]
struct Shard(AtomicPtr<Group>);

impl Shard {
    const LENGTH_BITS: usize = align_of::<Group>() - 1;

    #[inline]
    fn unpack(packed: *mut Group) -> Option<NonNull<[Group]>> {
        let start = NonNull::new(packed.map_addr(|address| address & !Self::LENGTH_BITS))?;
        let len = 1 << (packed.addr() & Self::LENGTH_BITS);
        Some(NonNull::slice_from_raw_parts(start, len))
    }

    /// # Safety
    /// While it uses the result, the caller claims this shard, or is the writer and does not resize.
    #[inline]
    unsafe fn groups(&self) -> Option<&[Group]> {
        // SAFETY: only the writer frees an array, after replacing it and waiting out every claim.
        Self::unpack(self.0.load(SeqCst)).map(|groups| unsafe { groups.as_ref() })
    }

    /// Returns the array that was there, which readers may still be searching.
    fn replace(&self, groups: Box<[Group]>) -> Option<NonNull<[Group]>> {
        let length = groups.len().ilog2() as usize;
        let start = Box::into_raw(groups).cast::<Group>();
        Self::unpack(self.0.swap(start.map_addr(|at| at | length), Release))
    }
}

impl Drop for Shard {
    fn drop(&mut self) {
        if let Some(groups) = Self::unpack(*self.0.get_mut()) {
            // SAFETY: it came from `Box::into_raw`, and nobody borrows the table any more.
            drop(unsafe { Box::from_raw(groups.as_ptr()) });
        }
    }
}

/// A node that is in a table. Only unlinking frees it: to drop this is to leak it.
pub(super) struct Linked(ManuallyDrop<Boxed>);

impl Linked {
    #[inline]
    pub(super) fn view(&self) -> View<'_> {
        self.0.view()
    }

    fn address(&self) -> usize {
        self.view().pointer().addr().get()
    }
}

/// On cache lines of its own, away from what readers load.
#[repr(align(128))]
struct Writer<S>(Mutex<([usize; SHARDS], S)>);

/// Nodes by their slot, with a state `S` under the writer's lock and a set of counts `L` in each hazard.
pub(super) struct Table<S, L> {
    seed: u64,
    shared_seed: SharedSeed,
    hazards: Hazards<L>,
    shards: [Shard; SHARDS],
    has_orphans: AtomicBool,
    /// Unlinked nodes that a reader was using when a writer last looked.
    orphans: Mutex<Vec<Linked>>,
    /// The number of nodes in each shard, and the state.
    writer: Writer<S>,
}

impl<S, L: Default> Table<S, L> {
    pub(super) fn new(state: S) -> Self {
        // A model test must take the same steps when it is replayed.
        let [seed, shared_seed] = array::from_fn(|_| match cfg!(cachey_shuttle) {
            true => 0,
            false => std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0),
        });
        Self {
            seed,
            shared_seed: SharedSeed::from_u64(shared_seed),
            hazards: Hazards::new(),
            shards: array::from_fn(|_| Shard::default()),
            has_orphans: AtomicBool::new(false),
            orphans: Mutex::default(),
            writer: Writer(Mutex::new(([0; SHARDS], state))),
        }
    }

    #[inline(always)]
    pub(super) fn hash(&self, slot: Slot<'_>) -> u64 {
        let function = u64::from(slot.function.0).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let mut hasher = FoldHasher::with_seed(self.seed ^ function, &self.shared_seed);
        // Unlike `write`, this stays inline at any length.
        let (pairs, rest) = slot.arguments.as_chunks();
        for pair in pairs {
            hasher.write_u128(u128::from_ne_bytes(*pair));
        }
        if !rest.is_empty() {
            hasher.write(rest);
        }
        hasher.finish()
    }

    /// Calls `read` with the entry in `slot`, if it has this type and is `live`. It may run user code.
    #[inline(always)]
    pub(super) fn read<V: 'static, R>(
        &self,
        slot: Slot<'_>,
        live: impl FnOnce(&Metadata) -> bool,
        read: impl FnOnce(&V, &Metadata, &L) -> R,
    ) -> Option<R> {
        let hash = self.hash(slot);
        let hazard = self.hazards.take(hash);
        // SAFETY: the hazard claims the shard until `hold`, and from then the node until it is left.
        let Some(node) = (unsafe { self.find_slot(hash, slot) }) else {
            hazard.leave();
            return None;
        };
        hazard.hold(node.pointer().addr().get());
        // SAFETY: the node is in this slot.
        let value = unsafe { node.value(slot.arguments.len()) };
        let Some(value) = value.filter(|_| live(node.facts())) else {
            self.pass_over(hazard);
            return None;
        };
        let _leave = Holding {
            table: self,
            hazard,
        };
        Some(read(value, node.facts(), &hazard.counts))
    }

    #[cold]
    #[inline(never)]
    fn pass_over(&self, hazard: &Hazard<L>) {
        drop(Holding {
            table: self,
            hazard,
        });
    }

    /// Like `read`, but it never frees an orphan, so it runs no user code.
    pub(super) fn glance<R>(&self, slot: Slot<'_>, glance: fn(&Metadata) -> R) -> Option<R> {
        let hash = self.hash(slot);
        let hazard = self.hazards.take(hash);
        // SAFETY: the hazard claims the shard until it is left.
        let node = unsafe { self.find_slot(hash, slot) };
        let seen = node.map(|node| glance(node.facts()));
        hazard.leave();
        seen
    }

    /// Only the first guess is inline: a loop would cost every hit some registers.
    ///
    /// # Safety
    /// As for `find`.
    #[inline(always)]
    unsafe fn find_slot(&self, hash: u64, slot: Slot<'_>) -> Option<View<'_>> {
        // SAFETY: as in `find`. There is at least one group, and `home` is below their number.
        unsafe {
            let groups = self.shards[shard_of(hash)].groups()?;
            let home = groups.get_unchecked(group::home(hash, groups.len()));
            match group::guess(home, hash).map(|node| View::new(node)) {
                Some(node) if node.is_in(slot) => Some(node),
                _ => {
                    // A copy, so that the caller's key needs no address and can stay in registers.
                    let mut copy = [0; MAX_KEY_BYTES];
                    let arguments = match copy.get_mut(..slot.arguments.len()) {
                        Some(copy) => {
                            copy.copy_from_slice(slot.arguments);
                            copy
                        }
                        None => slot.arguments,
                    };
                    self.find_further(hash, slot.function, arguments)
                }
            }
        }
    }

    /// # Safety
    /// As for `find`.
    #[cold]
    #[inline(never)]
    unsafe fn find_further(
        &self,
        hash: u64,
        function: FunctionId,
        arguments: &[u8],
    ) -> Option<View<'_>> {
        // SAFETY: as the caller promises.
        unsafe {
            self.find(hash, |node| {
                node.is_in(Slot {
                    function,
                    arguments,
                })
            })
        }
    }

    /// # Safety
    /// The caller claims the hash's shard or is the writer, and keeps the result from being freed.
    #[inline(always)]
    unsafe fn find(&self, hash: u64, wanted: impl Fn(View<'_>) -> bool) -> Option<View<'_>> {
        // SAFETY: as the caller promises.
        let groups = unsafe { self.shards[shard_of(hash)].groups() }?;
        group::find(
            groups,
            hash,
            #[inline(always)]
            |node| {
                // SAFETY: it was linked after the claim began, so a writer that unlinks it will wait.
                let node = unsafe { View::new(node) };
                wanted(node).then_some(node)
            },
        )
    }

    /// Lends a set of counts that no other thread is writing. `write` must not block or panic.
    #[inline]
    pub(super) fn with_counts(&self, write: impl FnOnce(&L)) {
        let hazard = self.hazards.take(0);
        write(&hazard.counts);
        hazard.leave();
    }

    pub(super) fn all_counts(&self) -> impl Iterator<Item = &L> {
        self.hazards.iter().map(|hazard| &hazard.counts)
    }

    pub(super) fn inspect<R>(&self, inspect: impl FnOnce(&S) -> R) -> R {
        inspect(&self.writer.0.lock().1)
    }

    /// Runs `edit` as the only writer. Adds to `freed` the nodes that nobody can reach any more.
    #[inline]
    pub(super) fn edit<R>(
        &self,
        freed: &mut Few<Boxed>,
        edit: impl FnOnce(&mut Editor<'_, S, L>, &mut S) -> R,
    ) -> R {
        let mut unlinked = Few::new();
        let mut writer = self.writer.0.lock();
        let (lens, state) = &mut *writer;
        let mut editor = Editor {
            table: self,
            lens,
            unlinked: &mut unlinked,
            shards: 0,
        };
        let result = edit(&mut editor, state);
        let shards = editor.shards;
        drop(writer);
        if shards != 0 {
            self.retire(&mut unlinked, shards, freed);
        }
        if self.has_orphans.load(Relaxed) {
            self.sweep(freed);
        }
        result
    }

    /// Waits for searches now under way in these shards. Returns the addresses of nodes in use.
    #[inline]
    fn settle(&self, shards: u128, mut in_use: impl FnMut(usize)) {
        fence(SeqCst);
        for hazard in self.hazards.iter() {
            if let Some(address) = hazard.settle(|hash| shards >> shard_of(hash) & 1 == 1) {
                in_use(address);
            }
        }
    }

    #[inline]
    fn retire(&self, unlinked: &mut Few<Linked>, shards: u128, freed: &mut Few<Boxed>) {
        let mut held = Vec::new();
        self.settle(shards, |address| {
            if unlinked.iter().any(|node| node.address() == address) {
                held.push(address);
            }
        });
        while let Some(node) = unlinked.pop() {
            if held.contains(&node.address()) {
                let mut orphans = self.orphans.lock();
                orphans.push(node);
                self.has_orphans.store(true, Relaxed);
            } else {
                freed.push(ManuallyDrop::into_inner(node.0));
            }
        }
    }

    /// Frees the orphans that nobody holds, and tells the holders of the rest to come back here.
    #[cold]
    fn sweep(&self, freed: &mut Few<Boxed>) {
        let mut orphans = self.orphans.lock();
        let unused = |node: &mut Linked| {
            let address = node.address();
            let mut holders = self.hazards.iter().filter(|hazard| hazard.holds(address));
            !holders.any(|hazard| {
                hazard.owes_sweep.store(true, SeqCst);
                hazard.holds(address)
            })
        };
        for node in orphans.extract_if(.., unused) {
            freed.push(ManuallyDrop::into_inner(node.0));
        }
        self.has_orphans.store(!orphans.is_empty(), Relaxed);
    }

    #[cold]
    fn sweep_for(&self, hazard: &Hazard<L>) {
        hazard.owes_sweep.store(false, SeqCst);
        self.sweep(&mut Few::default());
    }
}

/// Leaves a hazard, even if user code panics.
struct Holding<'a, S, L: Default> {
    table: &'a Table<S, L>,
    hazard: &'a Hazard<L>,
}

impl<S, L: Default> Drop for Holding<'_, S, L> {
    #[inline(always)]
    fn drop(&mut self) {
        self.hazard.leave();
        // With no fence here, a request made in this same instant can be missed. The orphan then
        // goes with the hazard's next hit or the table's next edit.
        if self.hazard.owes_sweep.load(Relaxed) {
            self.table.sweep_for(self.hazard);
        }
    }
}

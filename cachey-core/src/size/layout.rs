//! The allocations that the standard containers make but do not report. Tests compare each
//! formula with a counting allocator.

use std::alloc::Layout;

const WORD: usize = size_of::<usize>();

/// The block behind an `Rc` or `Arc`: two counts and the value.
pub(super) fn counted_block<T: ?Sized>(value: &T) -> usize {
    Layout::new::<[usize; 2]>()
        .extend(Layout::for_value(value))
        .map_or(usize::MAX, |(block, _)| block.pad_to_align().size())
}

/// A SwissTable of `T`: a power of two of buckets, at most seven eighths full, each with a control
/// byte, and one more group of control bytes.
pub(super) fn hash_table<T>(capacity: usize) -> usize {
    const GROUP: usize = if cfg!(target_feature = "sse2") { 16 } else { 8 };

    if capacity == 0 {
        return 0;
    }
    let buckets = (capacity + capacity.div_ceil(7)).next_power_of_two().max(4);
    (buckets * size_of::<T>()).next_multiple_of(GROUP) + buckets + GROUP
}

/// An `IndexMap`: a table of positions, and a vector of entries with their hashes.
#[cfg(any(feature = "indexmap", feature = "serde_json"))]
pub(super) fn indexed_table<K, V>(capacity: usize) -> usize {
    hash_table::<usize>(capacity) + capacity * size_of::<(usize, K, V)>()
}

/// The nodes of a B-tree, given its keys in order.
///
/// Nodes are between half and wholly full, depending on how the tree was built, so they are
/// counted rather than estimated. Keys of one node are neighbours in memory, and the key that
/// follows a node's last belongs to a higher level.
pub(super) fn b_tree<'a, K: 'a, V>(keys: impl Iterator<Item = &'a K>) -> usize {
    const KEYS_PER_NODE: usize = 11;
    const MAX_HEIGHT: usize = 32;

    // For each level, where the open node's next key would be.
    let mut expected = [None; MAX_HEIGHT];
    let (mut nodes, mut inner_nodes) = (0, 0);
    for key in keys {
        let address = std::ptr::from_ref(key).addr();
        for (level, next) in expected.iter_mut().enumerate() {
            match *next {
                Some(neighbour) if neighbour != address => {
                    *next = None;
                    continue;
                }
                Some(_) => {}
                None => {
                    nodes += 1;
                    inner_nodes += usize::from(level > 0);
                }
            }
            *next = Some(address + size_of::<K>());
            break;
        }
    }
    let header = WORD + 2 * size_of::<u16>();
    let leaf = (header + KEYS_PER_NODE * (size_of::<K>() + size_of::<V>()))
        .next_multiple_of(align_of::<(usize, K, V)>());
    nodes * leaf + inner_nodes * (KEYS_PER_NODE + 1) * WORD
}

//! The large entries, by size, so that a few of them cannot hide from sampling among many small ones.

use hashbrown::HashTable;

/// Entries whose sizes have the same highest bit.
#[derive(Default)]
struct Class {
    hashes: HashTable<u64>,
    bytes: u64,
    /// The bucket where the last sample ended.
    hand: usize,
}

#[derive(Default)]
pub(crate) struct SizeClasses(Vec<Class>);

/// The table wants the random half of a hash in its low bits.
fn rehash(hash: &u64) -> u64 {
    hash.rotate_left(32)
}

impl SizeClasses {
    /// Smaller entries differ little enough in size to be sampled by count.
    pub(crate) const LEAST_BYTES: u64 = 1024;

    pub(crate) fn add(&mut self, hash: u64, bytes: u64) {
        let index = bytes.ilog2() as usize;
        if index >= self.0.len() {
            self.0.resize_with(index + 1, Class::default);
        }
        let class = &mut self.0[index];
        class.hashes.insert_unique(rehash(&hash), hash, rehash);
        class.bytes += bytes;
    }

    pub(crate) fn remove(&mut self, hash: u64, bytes: u64) {
        let class = &mut self.0[bytes.ilog2() as usize];
        if let Ok(found) = class
            .hashes
            .find_entry(rehash(&hash), |other| *other == hash)
        {
            found.remove();
            class.bytes -= bytes;
        }
        if class.hashes.num_buckets() > 8 * class.hashes.len() + 8 {
            class.hashes.shrink_to_fit(rehash);
        }
    }

    /// Lays the classes' bytes end to end, and takes the next few hashes of the class at `point`.
    pub(crate) fn sample(&mut self, mut point: u64, most: usize, hashes: &mut impl Extend<u64>) {
        for class in &mut self.0 {
            if let Some(beyond) = point.checked_sub(class.bytes) {
                point = beyond;
                continue;
            }
            let buckets = std::iter::repeat_with(|| {
                class.hand = (class.hand + 1) % class.hashes.num_buckets();
                class.hashes.get_bucket(class.hand).copied()
            });
            return hashes.extend(buckets.flatten().take(most.min(class.hashes.len())));
        }
    }
}

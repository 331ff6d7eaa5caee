//! The resident entries, listed by size so that they can be sampled by count or by bytes.

use std::iter;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::usage::Usage;

/// An entry that the policy holds.
pub(crate) trait Resident {
    fn usage(&self) -> &Usage;
    /// Where the policy notes the entry's place in its lists.
    fn row(&self) -> &AtomicU32;
    /// A hint that the usage will soon be read.
    fn prefetch(&self) {}
}

/// 2⁶⁴ over the golden ratio. Steps of this size visit a list evenly, whatever its length and
/// order, and seldom return to a row before they have seen most of the others.
const GOLDEN_STEP: u64 = 0x9e37_79b9_7f4a_7c15;

/// A size class and a row in it.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub(super) struct Place(pub(super) u64);

impl Place {
    #[inline]
    fn new(class: usize, row: usize) -> Self {
        Self((class as u64) << 32 | row as u64)
    }

    #[inline]
    pub(super) fn of(usage: &Usage, row: &AtomicU32) -> Self {
        Self::new(usage.bytes.ilog2() as usize, row.load(Relaxed) as usize)
    }

    #[inline]
    fn class(self) -> usize {
        (self.0 >> 32) as usize
    }

    #[inline]
    fn row(self) -> usize {
        self.0 as u32 as usize
    }
}

/// Entries whose sizes have the same highest bit.
struct Class<T> {
    rows: Vec<T>,
    bytes: u64,
    /// How far through the rows the last sample was, as a fraction of 2⁶⁴.
    hand: u64,
}

pub(super) struct Residents<T> {
    classes: Vec<Class<T>>,
    /// A bit for each class that has rows.
    occupied: u64,
    len: usize,
    bytes: u64,
}

/// `fraction / 2⁶⁴` of `whole`.
#[inline]
fn part_of(whole: u64, fraction: u64) -> u64 {
    ((u128::from(whole) * u128::from(fraction)) >> 64) as u64
}

impl<T: Resident> Residents<T> {
    pub(super) fn new() -> Self {
        Self {
            classes: Vec::new(),
            occupied: 0,
            len: 0,
            bytes: 0,
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    #[inline]
    pub(super) fn get(&self, place: Place) -> Option<&T> {
        self.classes[place.class()].rows.get(place.row())
    }

    #[inline]
    pub(super) fn add(&mut self, entry: T) -> Place {
        let bytes = entry.usage().bytes;
        let index = bytes.ilog2() as usize;
        if index >= self.classes.len() {
            self.classes.resize_with(index + 1, || Class {
                rows: Vec::new(),
                bytes: 0,
                hand: 0,
            });
        }
        let class = &mut self.classes[index];
        let row = class.rows.len();
        entry.row().store(row as u32, Relaxed);
        class.rows.push(entry);
        class.bytes += bytes;
        self.occupied |= 1 << index;
        self.len += 1;
        self.bytes += bytes;
        Place::new(index, row)
    }

    /// Fills the gap with the class's last entry.
    #[inline]
    pub(super) fn take(&mut self, place: Place) -> T {
        let class = &mut self.classes[place.class()];
        let entry = class.rows.swap_remove(place.row());
        if let Some(moved) = class.rows.get(place.row()) {
            moved.row().store(place.row() as u32, Relaxed);
        }
        let left = class.rows.len();
        if left == 0 {
            self.occupied &= !(1 << place.class());
        }
        if class.rows.capacity() > 3 * left + 4 {
            class.rows.shrink_to(left + left / 2);
        }
        class.bytes -= entry.usage().bytes;
        self.bytes -= entry.usage().bytes;
        self.len -= 1;
        entry
    }

    pub(super) fn take_where(&mut self, unwanted: impl Fn(&T) -> bool) -> Vec<T> {
        let mut taken = Vec::new();
        for class in 0..self.classes.len() {
            for row in (0..self.classes[class].rows.len()).rev() {
                let place = Place::new(class, row);
                if self.get(place).is_some_and(&unwanted) {
                    taken.push(self.take(place));
                }
            }
        }
        taken
    }

    fn occupied(&self) -> impl Iterator<Item = usize> {
        let mut left = self.occupied;
        iter::from_fn(move || {
            let class = (left != 0).then(|| left.trailing_zeros() as usize)?;
            left &= left - 1;
            Some(class)
        })
    }

    pub(super) fn places(&self) -> impl Iterator<Item = Place> {
        self.occupied().flat_map(|class| {
            (0..self.classes[class].rows.len()).map(move |row| Place::new(class, row))
        })
    }

    /// The class in which `point` falls when the classes' weights are laid end to end, and how far in.
    #[inline]
    fn locate(&self, mut point: u64, weight: impl Fn(&Class<T>) -> u64) -> (usize, u64) {
        for class in self.occupied() {
            match point.checked_sub(weight(&self.classes[class])) {
                Some(beyond) => point = beyond,
                None => return (class, point),
            }
        }
        unreachable!("the point is below the total weight");
    }

    /// Any entry, each as likely as the next. There must be one.
    #[inline]
    pub(super) fn any(&self, random: u64) -> &T {
        let point = part_of(self.len as u64, random);
        let (class, row) = self.locate(point, |class| class.rows.len() as u64);
        &self.classes[class].rows[row as usize]
    }

    /// Picks a class in proportion to its bytes or its entries, and fills `places` with neighbours
    /// in it, which share a cache line.
    #[inline]
    pub(super) fn sample(&mut self, random: u64, by_bytes: bool, places: &mut [Place]) {
        let (index, _) = if by_bytes {
            self.locate(part_of(self.bytes, random), |class| class.bytes)
        } else {
            self.locate(part_of(self.len as u64, random), |class| {
                class.rows.len() as u64
            })
        };
        let class = &mut self.classes[index];
        class.hand = class.hand.wrapping_add(GOLDEN_STEP);
        let mut row = part_of(class.rows.len() as u64, class.hand) as usize;
        for place in places {
            *place = Place::new(index, row);
            row = if row + 1 < class.rows.len() {
                row + 1
            } else {
                0
            };
        }
    }
}

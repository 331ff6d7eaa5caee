//! Each function's directory of pages: finding a page, and splitting and joining pages.

#![allow(unsafe_code)]

use std::ptr::NonNull;

use super::hazards::Hazards;
use super::locked::Locked;
use super::page::{CELLS, Found, Page, Unfound};
use super::sync::atomic::AtomicPtr;
use super::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use super::sync::{Mutex, pause};
use super::visits::{Published, Visit, Visitor, Visitors};
use crate::key::FunctionId;
use crate::memory::entry::{Handle, Identity, Seeds};
use crate::memory::growing::{GrowingArray, inline};

/// Two halves become one page again when they hold no more than this together.
const MOST_TO_JOIN: usize = CELLS * 8 / 9;
/// Keys whose hashes agree so far are not told apart by a directory this much longer than its pages
/// need. Random hashes never come near, so chosen keys cannot use up memory.
const MOST_SLOTS_PER_PAGE: usize = 64;

/// Its length is a power of two. A page has every slot whose handles it covers.
struct Directory(Box<[AtomicPtr<Page>]>);

impl Directory {
    #[inline]
    fn index(&self, place: Handle) -> usize {
        (((place.0 >> 32) * self.0.len() as u64) >> 32) as usize
    }

    /// The same pages in `len` slots.
    fn resized(&self, len: usize) -> Self {
        let page = |slot: usize| (slot as u64 * self.0.len() as u64 / len as u64) as usize;
        let slot = |slot| AtomicPtr::new(self.0[page(slot)].load(Relaxed));
        Self((0..len).map(slot).collect())
    }

    /// Each page's slots.
    fn pages(&self) -> impl Iterator<Item = &[AtomicPtr<Page>]> {
        (self.0).chunk_by(|one, next| one.load(Relaxed) == next.load(Relaxed))
    }

    fn assign(&self, page: &Locked<'_>) {
        for slot in &self.0[self.index(page.first)..][..self.0.len() >> page.depth()] {
            slot.store(page.address().as_ptr(), Release);
        }
    }
}

pub(in crate::memory) struct Tables<L> {
    directories: GrowingArray<Published<Directory>, { inline(128) }>,
    pub(in crate::memory) seeds: Seeds,
    pub(in crate::memory) visitors: Visitors<L>,
    pub(in crate::memory) hazards: Hazards,
    /// Held to change any directory, and taken before a page. It has each function's count of pages.
    reshaping: Mutex<Vec<usize>>,
}

impl<L: Default> Tables<L> {
    pub(in crate::memory) fn new() -> Self {
        Self {
            directories: GrowingArray::default(),
            seeds: Seeds::new(),
            visitors: Visitors::new(),
            hazards: Hazards::new(),
            reshaping: Mutex::default(),
        }
    }

    /// For a seat that has no visitor yet.
    pub(in crate::memory) fn admit(&self, seat: usize) -> &Visitor<L> {
        self.hazards.admit(seat);
        self.visitors.add(seat)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn address(&self, visit: &Visit<'_>, place: Handle) -> Option<NonNull<Page>> {
        let directory = self.directories.get(place.function().0 as usize)?;
        let directory = directory.get(visit)?;
        // SAFETY: the index is a fraction of the length, and no slot is null.
        unsafe {
            let slot = directory.0.get_unchecked(directory.index(place));
            Some(NonNull::new_unchecked(slot.load(Acquire)))
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn page<'a>(&'a self, visit: &'a Visit, at: Handle) -> Option<&'a Page> {
        // SAFETY: a page that was linked during a visit outlasts it.
        Some(unsafe { self.address(visit, at)?.as_ref() })
    }

    /// A boxed result with this handle, or a number that `is_wanted`. It takes no lock.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn find<'a>(
        &'a self,
        visitor: &'a Visitor<L>,
        place: Handle,
        is_wanted: impl Fn(Identity) -> bool,
    ) -> Result<Found<'a>, Unfound> {
        let visit = visitor.visit(place);
        let page = self.address(&visit, place).ok_or(Unfound::Absent)?;
        // SAFETY: it outlasts the visit, which the outcome keeps.
        let page = unsafe { page.as_ref() };
        let copied = page.find(place, |it| is_wanted(it) || it.is_box_at(place))?;
        Ok(Found::new(page, copied, visit))
    }

    /// Makes a function's first page, if need be.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn lock(&self, visitor: &Visitor<L>, place: Handle) -> Locked<'_> {
        (self.try_lock(visitor, place)).unwrap_or_else(|| self.wait_for(visitor, place, false))
    }

    /// [`lock`](Self::lock), with a vacant cell unless the page may not split.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn open(&self, visitor: &Visitor<L>, place: Handle) -> Locked<'_> {
        let page = self.try_lock(visitor, place).filter(|it| !it.is_full());
        page.unwrap_or_else(|| self.wait_for(visitor, place, true))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn try_lock(&self, visitor: &Visitor<L>, place: Handle) -> Option<Locked<'_>> {
        let visit = visitor.visit(place);
        // SAFETY: it outlasts the visit, and is retired only once it is abandoned.
        let page = unsafe { Locked::try_lock(self.address(&visit, place)?, &self.hazards) };
        page.filter(|it| it.covers(place))
    }

    #[cold]
    fn wait_for(&self, visitor: &Visitor<L>, place: Handle, mut may_split: bool) -> Locked<'_> {
        if self.page(&visitor.visit(place), place).is_none() {
            self.start(place.function());
        }
        let mut turns = 0;
        loop {
            match self.try_lock(visitor, place) {
                Some(page) if may_split && page.is_full() => {
                    drop(page);
                    may_split = self.split(visitor, place);
                }
                Some(page) => return page,
                None => turns = pause(turns),
            }
        }
    }

    fn start(&self, function: FunctionId) {
        let (mut pages, index) = (self.reshaping.lock(), function.0 as usize);
        if pages.len() <= index {
            pages.resize(index + 1, 0);
        }
        if pages[index] == 0 {
            pages[index] = 1;
            let page = Locked::allocate(Handle::new(function, 0), 0, &self.hazards).address();
            self.publish(index, Directory(Box::new([AtomicPtr::new(page.as_ptr())])));
        }
    }

    fn publish(&self, function: usize, directory: Directory) {
        let bytes = size_of_val(&*directory.0);
        (self.directories.reach(function)).replace(Some(directory), &self.visitors, bytes);
    }

    /// Shows each of a function's pages, locked. Cells that others move meanwhile may be shown twice.
    pub(in crate::memory) fn for_each_page<'a>(
        &'a self,
        visitor: &Visitor<L>,
        function: FunctionId,
        mut see: impl FnMut(Locked<'a>),
    ) {
        let mut next = Some(0);
        while let Some(hash) = next {
            let page = self.lock(visitor, Handle::new(function, hash));
            next = (hash | u64::MAX >> page.depth()).checked_add(1);
            see(page);
        }
    }

    /// Locks all the pages of the chosen functions before `thin` removes cells from any.
    pub(in crate::memory) fn sweep(
        &self,
        visitor: &Visitor<L>,
        is_chosen: &dyn Fn(FunctionId) -> bool,
        thin: &mut dyn FnMut(&mut Locked<'_>),
    ) {
        let counts = self.reshaping.lock();
        let functions = (0..).map(FunctionId).zip(counts.iter().copied());
        let chosen = Vec::from_iter(functions.filter(|it| it.1 > 0 && is_chosen(it.0)));
        let mut pages = Vec::with_capacity(chosen.iter().map(|it| it.1).sum());
        for &(function, _) in &chosen {
            self.for_each_page(visitor, function, |page| pages.push(page));
        }
        drop(counts);
        pages.into_iter().for_each(|mut page| thin(&mut page));
        for (function, _) in chosen {
            self.for_each_page(visitor, function, |page| self.shrink(visitor, page));
        }
    }

    /// Moves half of a full page to a new one. False if it may not.
    fn split(&self, visitor: &Visitor<L>, place: Handle) -> bool {
        let (mut pages, index) = (self.reshaping.lock(), place.function().0 as usize);
        let mut low = self.lock(visitor, place);
        let depth = low.depth() + 1;
        if !low.is_full() || depth > 31 || 1 << depth > MOST_SLOTS_PER_PAGE * pages[index] {
            return !low.is_full();
        }
        let bit = 1 << (64 - depth);
        let mut high = Locked::allocate(Handle(low.first.0 | bit), depth, &self.hazards);
        let handle_of = |identity| self.seeds.handle_of(place.function(), identity);
        low.divide(&mut high, |entry| handle_of(entry.identity).0 & bit != 0);
        low.depth.store(depth as u8, Relaxed);
        pages[index] += 1;
        // SAFETY: only the holder of `reshaping` replaces it.
        let directory = unsafe { self.directories.reach(index).peek() }.expect("it has a page");
        let doubled = (directory.0.len() < 1 << depth).then(|| directory.resized(1 << depth));
        doubled.as_ref().unwrap_or(directory).assign(&high);
        doubled.into_iter().for_each(|it| self.publish(index, it));
        true
    }

    /// Unlocks a page that has lost cells, and joins it with its other half if both are sparse.
    #[inline]
    pub(in crate::memory) fn shrink(&self, visitor: &Visitor<L>, page: Locked<'_>) {
        let (place, is_sparse) = (page.first, page.len() <= MOST_TO_JOIN / 2);
        drop(page);
        while is_sparse && self.halves(visitor, place).is_some() && self.join(visitor, place) {}
    }

    /// Two pages that seem fit to be joined, the lower first.
    fn halves(&self, visitor: &Visitor<L>, place: Handle) -> Option<[Handle; 2]> {
        let visit = visitor.visit(place);
        let own = self.page(&visit, place)?;
        let bit = 1_u64.checked_shl(64 - own.depth())?;
        let other = self.page(&visit, Handle(place.0 ^ bit))?;
        (other.depth() == own.depth() && own.len() + other.len() <= MOST_TO_JOIN)
            .then_some([place.0 & !bit, place.0 | bit].map(Handle))
    }

    #[cold]
    fn join(&self, visitor: &Visitor<L>, place: Handle) -> bool {
        let (mut pages, index) = (self.reshaping.lock(), place.function().0 as usize);
        // Depths stand still now, and nobody else holds two pages.
        let halves = (self.halves(visitor, place)).map(|it| it.map(|at| self.lock(visitor, at)));
        let Some([mut low, mut high]) = halves.filter(|it| it[0].len() + it[1].len() <= CELLS)
        else {
            return false;
        };
        high.divide(&mut low, |_| true);
        low.depth.fetch_sub(1, Relaxed);
        pages[index] -= 1;
        // SAFETY: only the holder of `reshaping` replaces it.
        let directory = unsafe { self.directories.reach(index).peek() }.expect("it has pages");
        directory.assign(&low);
        drop(low);
        // Seldom, since this looks at every slot.
        let len = directory.0.len();
        if pages[index].is_power_of_two()
            && len >= 4 * pages[index]
            && let Some(fewest_slots @ 2..) = directory.pages().map(<[_]>::len).min()
        {
            self.publish(index, directory.resized(len / fewest_slots));
        }
        drop(pages);
        // SAFETY: it was a box, and the directory no longer has it.
        unsafe { self.visitors.retire(high.abandon(), size_of::<Page>()) };
        true
    }
}

impl<L> Drop for Tables<L> {
    fn drop(&mut self) {
        // SAFETY: nobody else can use the tables now.
        let directories = (self.directories.iter()).filter_map(|(_, it)| unsafe { it.peek() });
        for slots in directories.flat_map(Directory::pages) {
            // SAFETY: it was a box, and comes up once.
            drop(unsafe { Box::from_raw(slots[0].load(Relaxed)) });
        }
    }
}

//! Each function's directory of pages: finding a page, and splitting and joining pages.

#![allow(unsafe_code)]

use std::ptr::NonNull;

use super::hazards::Hazards;
use super::page::{CELLS, Found, Locked, Page, Span, Unfound};
use super::sync::atomic::AtomicPtr;
use super::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use super::sync::{Mutex, pause};
use super::visits::{Published, Retired, Visit, Visitor, Visitors};
use crate::key::FunctionId;
use crate::memory::entry::{Entry, Handle, Identity, Seeds};
use crate::memory::growing::{GrowingArray, inline};

/// Two halves become one page again when they hold no more than this together.
const MOST_TO_JOIN: usize = CELLS * 8 / 9;
/// Keys whose hashes agree so far are not told apart by a directory this much longer than its pages
/// need. Random hashes never come near, so chosen keys cannot use up memory.
const MOST_SLOTS_PER_PAGE: usize = 64;

/// Its length is a power of two. A page has every slot of its span.
struct Directory(Box<[AtomicPtr<Page>]>);

impl Directory {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn index(&self, hash: u64) -> usize {
        (((hash >> 32) * self.0.len() as u64) >> 32) as usize
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn page(&self, hash: u64) -> NonNull<Page> {
        // SAFETY: the index is a fraction of the length, and no slot is null.
        unsafe { NonNull::new_unchecked(self.0.get_unchecked(self.index(hash)).load(Acquire)) }
    }

    /// The same pages in `len` slots.
    fn resized(&self, len: usize) -> Self {
        let page = |slot: usize| (slot as u64 * self.0.len() as u64 / len as u64) as usize;
        let slot = |slot| AtomicPtr::new(self.0[page(slot)].load(Relaxed));
        Self((0..len).map(slot).collect())
    }

    fn assign(&self, page: &Locked<'_>) {
        let span = page.page().span();
        let first = self.index(u64::from(span.first) << 32);
        for slot in &self.0[first..][..self.0.len() >> span.depth] {
            slot.store(page.address().as_ptr(), Release);
        }
    }

    fn can_halve(&self) -> bool {
        let (pairs, _) = self.0.as_chunks();
        (pairs.iter()).all(|[one, other]| one.load(Relaxed) == other.load(Relaxed))
    }
}

/// Empty them before they are dropped.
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
    #[cold]
    pub(in crate::memory) fn admit(&self, seat: usize) -> &Visitor<L> {
        self.hazards.admit(seat);
        self.visitors.add(seat)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn address(&self, visit: &Visit<'_>, function: FunctionId, hash: u64) -> Option<NonNull<Page>> {
        let directory = self.directories.get(function.0 as usize)?.get(visit)?;
        Some(directory.page(hash))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn page<'a>(
        &'a self,
        visit: &'a Visit<'_>,
        function: FunctionId,
        hash: u64,
    ) -> Option<&'a Page> {
        // SAFETY: a page that was linked during a visit outlasts it.
        Some(unsafe { self.address(visit, function, hash)?.as_ref() })
    }

    /// Takes no lock.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn find<'a>(
        &'a self,
        visit: &'a Visit<'_>,
        function: FunctionId,
        hash: u64,
        is_wanted: impl FnMut(Identity) -> bool,
    ) -> Result<Found<'a>, Unfound> {
        let page = self.page(visit, function, hash).ok_or(Unfound::Absent)?;
        page.find(hash, is_wanted)
    }

    /// Shows up to `count` cells from about this place. They may be torn.
    #[inline]
    pub(in crate::memory) fn sample(
        &self,
        visitor: &Visitor<L>,
        place: Handle,
        count: usize,
        mut see: impl FnMut(Entry),
    ) {
        let visit = visitor.visit(place.0);
        if let Some(page) = self.page(&visit, place.function(), place.0) {
            (page.sample(place.0, count)).for_each(|(_, entry)| see(entry));
        }
    }

    /// `None` if the function has no page.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn lock(
        &self,
        visitor: &Visitor<L>,
        place: Handle,
    ) -> Option<Locked<'_>> {
        let mut turns = 0;
        loop {
            let visit = visitor.visit(place.0);
            let page = self.address(&visit, place.function(), place.0)?;
            // SAFETY: it outlasts the visit, and is retired only once it is abandoned.
            let locked = unsafe { Page::try_lock(page) };
            if let Some(locked) = locked.filter(|it| it.page().span().covers(place.0)) {
                return Some(locked);
            }
            drop(visit);
            pause(&mut turns);
        }
    }

    /// [`lock`](Self::lock), making a first page if need be.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn open(&self, visitor: &Visitor<L>, place: Handle) -> Locked<'_> {
        loop {
            match self.lock(visitor, place) {
                Some(locked) => return locked,
                None => self.start(place.function()),
            }
        }
    }

    #[cold]
    fn start(&self, function: FunctionId) {
        let (mut pages, index) = (self.reshaping.lock(), function.0 as usize);
        let directory = self.directories.reach(index);
        if pages.len() <= index {
            pages.resize(index + 1, 0);
        }
        if pages[index] == 0 {
            pages[index] = 1;
            let page = AtomicPtr::new(Page::allocate(Span::ALL).address().as_ptr());
            // SAFETY: with no pages there is no directory, so nothing is displaced.
            unsafe { directory.swap(Some(Directory(Box::new([page])))) };
        }
    }

    /// Shows each of a function's pages, locked. Cells that others move meanwhile may be shown twice.
    pub(in crate::memory) fn for_each_page<'a>(
        &'a self,
        visitor: &Visitor<L>,
        function: FunctionId,
        mut see: impl FnMut(Locked<'a>, Handle),
    ) {
        let mut next = 0;
        while next < 1 << 32 {
            let place = Handle::new(function, next << 32);
            let Some(page) = self.lock(visitor, place) else {
                return;
            };
            let span = page.page().span();
            next = u64::from(span.first) + span.width();
            see(page, place);
        }
    }

    /// Locks all of a function's pages before `thin` removes cells from any.
    pub(in crate::memory) fn sweep(
        &self,
        visitor: &Visitor<L>,
        function: FunctionId,
        mut thin: impl FnMut(&mut Locked<'_>),
    ) {
        let (reshaping, mut pages) = (self.reshaping.lock(), Vec::new());
        self.for_each_page(visitor, function, |page, place| pages.push((page, place)));
        let thinned = pages.into_iter().map(|(mut page, place)| {
            thin(&mut page);
            place
        });
        let places: Vec<_> = thinned.collect();
        drop(reshaping);
        for place in places {
            if let Some(page) = self.lock(visitor, place) {
                self.shrink(visitor, page, place);
            }
        }
    }

    /// Moves half of a full page to a new one. False if it may not.
    #[cold]
    pub(in crate::memory) fn split(&self, visitor: &Visitor<L>, place: Handle) -> bool {
        let (mut pages, function) = (self.reshaping.lock(), place.function());
        let Some(mut low) = self.lock(visitor, place).filter(Locked::is_full) else {
            return true;
        };
        let (index, Span { first, depth }) = (function.0 as usize, low.page().span());
        let (published, depth) = (self.directories.reach(index), depth + 1);
        if depth > 31 || 1 << depth > MOST_SLOTS_PER_PAGE * pages[index] {
            return false;
        }
        let lower = Span { first, depth };
        let first = first + lower.width() as u32;
        let mut high = Page::allocate(Span { first, depth });
        let stays = |identity| lower.covers(self.seeds.handle_of(function, identity).0);
        low.divide(lower, &mut high, stays);
        pages[index] += 1;

        // SAFETY: only the holder of `reshaping` replaces it.
        let directory = unsafe { published.peek() }.expect("it has a page");
        let len = directory.0.len();
        if len >= 1 << depth {
            directory.assign(&high);
            return true;
        }
        let doubled = directory.resized(2 * len);
        doubled.assign(&high);
        // SAFETY: it is retired below.
        let retired = unsafe { published.swap(Some(doubled)) };
        drop((low, high, pages));
        self.visitors.retire(retired, len * size_of::<usize>());
        true
    }

    /// Unlocks a page that has lost cells, and joins it with its other half if both are sparse.
    #[inline]
    pub(in crate::memory) fn shrink(&self, visitor: &Visitor<L>, page: Locked<'_>, place: Handle) {
        let is_sparse = page.len() <= MOST_TO_JOIN / 2 && page.page().span().depth > 0;
        drop(page);
        while is_sparse && self.halves(visitor, place).is_some() && self.join(visitor, place) {}
    }

    /// A place in each of two pages that seem fit to be joined.
    fn halves(&self, visitor: &Visitor<L>, place: Handle) -> Option<[Handle; 2]> {
        let visit = visitor.visit(place.0);
        let own = self.page(&visit, place.function(), place.0)?;
        let depth = own.span().depth;
        let bit = 1_u64.checked_shl(64 - depth)?;
        let other = self.page(&visit, place.function(), place.0 ^ bit)?;
        (other.span().depth == depth && own.len() + other.len() <= MOST_TO_JOIN)
            .then_some([place.0 & !bit, place.0 | bit].map(Handle))
    }

    #[cold]
    fn join(&self, visitor: &Visitor<L>, place: Handle) -> bool {
        let (mut pages, index) = (self.reshaping.lock(), place.function().0 as usize);
        // Spans stand still now, and nobody else holds two pages.
        let halves = self.halves(visitor, place);
        let Some([Some(mut low), Some(mut high)]) =
            halves.map(|halves| halves.map(|half| self.lock(visitor, half)))
        else {
            return false;
        };
        if low.len() + high.len() > CELLS {
            return false;
        }
        let Span { first, depth } = low.page().span();
        high.divide(high.page().span(), &mut low, |_| false);
        let depth = depth - 1;
        low.set_span(Span { first, depth });
        pages[index] -= 1;

        let published = self.directories.reach(index);
        // SAFETY: only the holder of `reshaping` replaces it.
        let directory = unsafe { published.peek() }.expect("it has pages");
        directory.assign(&low);
        drop(low);
        let len = directory.0.len();
        let halved = (len >= 4 * pages[index] && directory.can_halve())
            .then(|| directory.resized(len / 2))
            // SAFETY: it is retired below.
            .and_then(|halved| unsafe { published.swap(Some(halved)) });
        drop(pages);
        // SAFETY: the directory no longer has it, and it is retired at once.
        let page = unsafe { Retired::new(high.abandon()) };
        (self.visitors).retire(halved.into_iter().chain([page]), size_of::<Page>());
        true
    }

    /// Takes the chosen functions' pages away, all before any gets a new one. Then has `empty`
    /// remove the cells of each.
    pub(in crate::memory) fn detach(
        &self,
        _visitor: &Visitor<L>,
        is_chosen: impl Fn(FunctionId) -> bool,
        mut empty: impl FnMut(FunctionId, &mut Locked<'_>),
    ) {
        let (mut detached, mut retired) = (Vec::new(), Vec::new());
        for (index, pages) in self.reshaping.lock().iter_mut().enumerate() {
            let (function, published) = (FunctionId(index as u32), self.directories.reach(index));
            if *pages > 0 && is_chosen(function) {
                retired.reserve(std::mem::take(pages) + 1);
                // SAFETY: it is retired below, after its last use.
                unsafe {
                    detached.extend(published.peek().map(|directory| (function, directory)));
                    retired.extend(published.swap(None));
                }
            }
        }
        // If `empty` panicked, they would be freed under their visitors.
        let mut retired = std::mem::ManuallyDrop::new(retired);
        for (function, directory) in detached {
            let mut next = 0;
            while next < 1 << 32 {
                let mut turns = 0;
                let mut page = loop {
                    // SAFETY: only this call retires the pages of this directory.
                    match unsafe { Page::try_lock(directory.page(next << 32)) } {
                        Some(page) => break page,
                        None => pause(&mut turns),
                    }
                };
                next += page.page().span().width();
                empty(function, &mut page);
                // SAFETY: its directory is unlinked, and it is retired below.
                retired.push(unsafe { Retired::new(page.abandon()) });
            }
        }
        let bytes = retired.len() * size_of::<Page>();
        (self.visitors).retire(std::mem::take(&mut *retired), bytes);
    }
}

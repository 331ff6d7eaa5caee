//! Changing a page, under its lock.

#![allow(unsafe_code)]

use std::ops::Deref;
use std::ptr::NonNull;

use super::boxed::{Boxed, View};
use super::hazards::Hazards;
use super::page::{At, END, LOCKED, Page, bucket_of};
use super::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use super::sync::atomic::fence;
use crate::memory::entry::{Entry, Handle};
use crate::memory::word::Kind;

/// What a cell's word stands for, owned.
#[derive(Clone)]
pub(in crate::memory) enum Content {
    Number(Kind, u64),
    Boxed(Boxed),
}

impl Content {
    /// # Safety
    /// `entry` is that of a cell which was in use, and which nobody reads or empties again.
    unsafe fn of(entry: &Entry) -> Self {
        match entry.is_boxed() {
            // SAFETY: the cell's share passes to the caller.
            true => Self::Boxed(unsafe { Boxed::from_word(entry.word) }),
            false => Self::Number(entry.identity.kind(), entry.word),
        }
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        self.life.write();
        // SAFETY: a page is dropped once nobody can read it.
        (self.places(0)).for_each(|at| drop(unsafe { Content::of(&self.entry(at)) }));
    }
}

/// A page, and the hazards of its readers.
pub(in crate::memory) struct Locked<'a>(NonNull<Page>, &'a Hazards);

impl Deref for Locked<'_> {
    type Target = Page;

    fn deref(&self) -> &Page {
        // SAFETY: a page is freed only after it has been locked for good.
        unsafe { self.0.as_ref() }
    }
}

impl<'a> Locked<'a> {
    pub(super) fn allocate(first: Handle, depth: u32, hazards: &'a Hazards) -> Self {
        Self(NonNull::from(Box::leak(Page::new(first, depth))), hazards)
    }

    /// # Safety
    /// `page` is alive now, and whoever frees it locks it first.
    pub(super) unsafe fn try_lock(page: NonNull<Page>, hazards: &'a Hazards) -> Option<Self> {
        // SAFETY: as the caller promises.
        let Page { version, life, .. } = unsafe { page.as_ref() };
        life.read();
        let seen = version.load(Relaxed) & !LOCKED;
        (version.compare_exchange(seen, seen | LOCKED, Acquire, Relaxed)).ok()?;
        // A reader that sees any change must see the lock too.
        fence(Release);
        Some(Self(page, hazards))
    }

    pub(super) fn address(&self) -> NonNull<Page> {
        self.0
    }

    fn used_entry(&self, at: At) -> Entry {
        assert!(self.used.load(Relaxed) >> at.0 & 1 == 1);
        self.entry(at)
    }

    pub(in crate::memory) fn view(&self, at: At) -> Option<View<'_>> {
        let entry = self.used_entry(at);
        // SAFETY: the cell owns the box, and keeps it while `self` is borrowed.
        entry.is_boxed().then(|| unsafe { View::new(entry.word) })
    }

    /// The page must not be full. `content` gives the entry its kind and its word.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn push(&mut self, place: Handle, mut entry: Entry, content: Content) {
        let kind;
        (kind, entry.word) = match content {
            Content::Number(Kind::BOXED, _) => unreachable!("no number is of this kind"),
            Content::Number(kind, word) => (kind, word),
            Content::Boxed(boxed) => (Kind::BOXED, boxed.into_word()),
        };
        entry.identity = entry.identity.with_kind(kind);
        self.link(bucket_of(place), &entry);
    }

    fn link(&mut self, bucket: u8, entry: &Entry) {
        let (used, head) = (self.used.load(Relaxed), &self.heads[usize::from(bucket)]);
        let at = used.trailing_ones() as usize;
        self.cells[at].set(entry);
        self.links[at].0.store(head.load(Relaxed), Relaxed);
        self.links[at].1.store(bucket, Relaxed);
        head.store(at as u8, Relaxed);
        self.used.store(used | 1 << at, Relaxed);
    }

    /// Dropping the outcome may drop a value, so hold no lock then.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn remove(&mut self, at: At) -> Content {
        let (entry, (next, bucket)) = (self.used_entry(at), &self.links[at.0]);
        let mut link = &self.heads[usize::from(bucket.load(Relaxed))];
        while usize::from(link.load(Relaxed)) != at.0 {
            link = &self.links[usize::from(link.load(Relaxed))].0;
        }
        link.store(next.load(Relaxed), Relaxed);
        (self.used).store(self.used.load(Relaxed) ^ 1 << at.0, Relaxed);
        // SAFETY: it has just left the page, and those who are reading it become owners.
        let content = unsafe { Content::of(&entry) };
        if let Content::Boxed(boxed) = &content {
            self.1.share(entry.word, boxed.view());
        }
        content
    }

    /// Moves the cells that `leaves` chooses to `other`, and closes the gaps.
    pub(super) fn divide(&mut self, other: &mut Self, leaves: impl Fn(&Entry) -> bool) {
        let places = self.places(0);
        self.used.store(0, Relaxed);
        self.heads.iter().for_each(|head| head.store(END, Relaxed));
        for at in places {
            let (entry, bucket) = (self.entry(at), self.links[at.0].1.load(Relaxed));
            let side = std::hint::select_unpredictable(leaves(&entry), &mut *other, &mut *self);
            side.link(bucket, &entry);
        }
    }

    /// Leaves it locked, so that whoever comes by an old directory starts over.
    pub(super) fn abandon(self) -> NonNull<Page> {
        std::mem::ManuallyDrop::new(self).0
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        self.version.store(self.version.load(Relaxed) + 1, Release);
    }
}

//! One allocation for a value that does not fit a cell: a header, the key, then the value.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::any::TypeId;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::{iter, mem, slice};

use super::sync::atomic::AtomicU32;
use super::sync::atomic::Ordering::{AcqRel, Relaxed};
use crate::guarded::guarded;
use crate::record::Record;

pub(in crate::memory) struct Header {
    pub(in crate::memory) record: Option<Arc<Record>>,
    /// When it is listed to expire.
    pub(in crate::memory) deadline: AtomicU64,
    value_type: fn() -> ValueType,
    key_len: u32,
    /// Its cell, and the calls that are using it.
    owners: AtomicU32,
}

struct ValueType {
    id: TypeId,
    layout: Layout,
    drop: unsafe fn(NonNull<u8>),
}

/// Never inlined, so that each type usually has one copy, whose address then stands for it.
#[inline(never)]
fn value_type<V: 'static>() -> ValueType {
    ValueType {
        id: TypeId::of::<V>(),
        layout: Layout::new::<V>(),
        // SAFETY: `Boxed::drop` passes the place of a `V` that nothing else uses.
        drop: |value| unsafe { value.cast::<V>().drop_in_place() },
    }
}

impl Header {
    /// The whole allocation's, and the value's offset in it.
    fn layout(&self) -> (Layout, usize) {
        let size = size_of::<Self>() + self.key_len as usize;
        (Layout::from_size_align(size, align_of::<Self>()))
            .and_then(|start| start.extend((self.value_type)().layout))
            .expect("a key is short, and a value fits on the stack")
    }
}

/// The last one to be dropped drops the value, and contains a panic there.
pub(in crate::memory) struct Boxed(NonNull<Header>);

// SAFETY: `new` takes only values that are `Send + Sync`, and the header is both.
unsafe impl Send for Boxed where Header: Send + Sync {}
// SAFETY: as for `Send`.
unsafe impl Sync for Boxed {}

impl Boxed {
    #[inline]
    pub(in crate::memory) fn new<V>(key: &[u8], value: V, record: Option<Arc<Record>>) -> Self
    where
        V: Send + Sync + 'static,
    {
        let header = Header {
            record,
            deadline: AtomicU64::new(u64::MAX),
            value_type: value_type::<V>,
            key_len: key.len().try_into().expect("a key is short"),
            owners: AtomicU32::new(1),
        };
        let (layout, offset) = header.layout();
        // SAFETY: the layout is not empty, and the three parts lie apart in it, each aligned.
        unsafe {
            let start = NonNull::new(alloc::alloc(layout).cast::<Header>())
                .unwrap_or_else(|| alloc::handle_alloc_error(layout));
            start.write(header);
            ptr::copy_nonoverlapping(key.as_ptr(), start.add(1).cast().as_ptr(), key.len());
            start.byte_add(offset).cast().write(value);
            Self(start)
        }
    }

    pub(in crate::memory) fn view(&self) -> View<'_> {
        View(self.0, PhantomData)
    }

    pub(super) fn into_word(self) -> u64 {
        mem::ManuallyDrop::new(self).0.expose_provenance().get() as u64
    }

    /// # Safety
    /// `word` came from `into_word`, and the caller takes over that owner's share.
    pub(super) unsafe fn from_word(word: u64) -> Self {
        // SAFETY: as the caller promises.
        Self(unsafe { View::new(word) }.0)
    }
}

impl Clone for Boxed {
    fn clone(&self) -> Self {
        self.view().to_boxed()
    }
}

impl Drop for Boxed {
    fn drop(&mut self) {
        if self.view().header().owners.fetch_sub(1, AcqRel) != 1 {
            return;
        }
        // SAFETY: this was the last owner, and `new` wrote the header and value by this layout.
        unsafe {
            let (start, header) = (self.0.cast::<u8>(), self.0.read());
            let (layout, offset) = header.layout();
            // The panic hook has reported a panic, and the call that displaced the value is not at fault.
            guarded(|| ((header.value_type)().drop)(start.add(offset)));
            alloc::dealloc(start.as_ptr(), layout);
        }
    }
}

/// A borrowed box.
#[derive(Clone, Copy)]
pub(in crate::memory) struct View<'a>(NonNull<Header>, PhantomData<&'a Header>);

impl<'a> View<'a> {
    /// # Safety
    /// `word` came from `Boxed::into_word`, and the box has an owner throughout `'a`.
    #[inline]
    pub(super) unsafe fn new(word: u64) -> Self {
        let header = ptr::with_exposed_provenance_mut(word as usize);
        // SAFETY: it is the address of an allocation.
        Self(unsafe { NonNull::new_unchecked(header) }, PhantomData)
    }

    pub(in crate::memory) fn to_boxed(self) -> Boxed {
        self.header().owners.fetch_add(1, Relaxed);
        Boxed(self.0)
    }

    #[inline]
    pub(in crate::memory) fn header(self) -> &'a Header {
        // SAFETY: the box lives for `'a`, and only its atomics are ever written.
        unsafe { self.0.as_ref() }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn has_key(self, key: &[u8]) -> bool {
        if self.header().key_len as usize != key.len() {
            return false;
        }
        // SAFETY: `new` wrote as many bytes after the header.
        let own: &[u8] = unsafe { slice::from_raw_parts(self.0.add(1).cast().as_ptr(), key.len()) };
        match key.as_chunks::<8>() {
            // By words, as the key was just written: a wider load would wait for those stores.
            (words, []) if words.len() <= 16 => iter::zip(words, own.as_chunks().0)
                .all(|(one, other)| u64::from_ne_bytes(*one) == u64::from_ne_bytes(*other)),
            _ => key == own,
        }
    }

    /// `None` if the value is of another type.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn value<V: 'static>(self) -> Option<&'a V> {
        let header = self.header();
        // Functions at one address return one type id. One type may still have several addresses.
        let is_own = ptr::fn_addr_eq(header.value_type, value_type::<V> as fn() -> ValueType)
            || (header.value_type)().id == TypeId::of::<V>();
        let end_of_key = size_of::<Header>() + header.key_len as usize;
        let offset = end_of_key.next_multiple_of(align_of::<V>());
        // SAFETY: the value is a `V`, so `Boxed::new` wrote it at this offset, and it is `Sync`.
        is_own.then(|| unsafe { self.0.byte_add(offset).cast().as_ref() })
    }
}

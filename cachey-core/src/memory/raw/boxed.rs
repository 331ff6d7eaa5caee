//! One allocation for a result that does not fit the table: a header, the key, then the value.

#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::any::TypeId;
use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::{iter, mem, slice};

use crate::guarded::guarded;
use crate::record::Record;

pub(in crate::memory) struct Header {
    pub(in crate::memory) record: Option<Arc<Record>>,
    /// When it is listed to expire.
    pub(in crate::memory) deadline: AtomicU64,
    value_type: fn() -> ValueType,
    key_len: usize,
}

pub(in crate::memory) struct ValueType {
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

#[inline]
fn value_offset(key_len: usize, align: usize) -> usize {
    (size_of::<Header>() + key_len + align - 1) & !(align - 1)
}

fn layout(key_len: usize, value: Layout) -> Layout {
    let size = value_offset(key_len, value.align()) + value.size();
    Layout::from_size_align(size, align_of::<Header>().max(value.align()))
        .expect("a key is short, and a value fits on the stack")
}

/// A box that no reader can reach. Dropping it drops the value, and contains a panic there.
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
        let (header, place) = Self::allocate(key, value_type::<V>, record);
        // SAFETY: the place was laid out for a `V`.
        unsafe { place.cast().write(value) };
        Self(header)
    }

    /// All but the value, and the place for that.
    fn allocate(
        key: &[u8],
        value_type: fn() -> ValueType,
        record: Option<Arc<Record>>,
    ) -> (NonNull<Header>, NonNull<u8>) {
        let (key_len, value) = (key.len(), value_type().layout);
        let layout = layout(key_len, value);
        let header = Header {
            record,
            deadline: AtomicU64::new(u64::MAX),
            value_type,
            key_len,
        };
        // SAFETY: the layout is not empty, and the three parts lie apart in it, each aligned.
        unsafe {
            let start = NonNull::new(alloc::alloc(layout))
                .unwrap_or_else(|| alloc::handle_alloc_error(layout));
            start.cast().write(header);
            ptr::copy_nonoverlapping(
                key.as_ptr(),
                start.add(size_of::<Header>()).as_ptr(),
                key_len,
            );
            (
                start.cast(),
                start.add(value_offset(key_len, value.align())),
            )
        }
    }

    /// What a box takes besides its value, with the word and the rounding that allocators add.
    pub(in crate::memory) fn overhead(key_len: usize) -> usize {
        size_of::<Header>() + key_len + 12
    }

    pub(in crate::memory) fn view(&self) -> View<'_> {
        View(self.0, PhantomData)
    }

    pub(super) fn address(&self) -> usize {
        self.0.addr().get()
    }

    pub(super) fn into_word(self) -> u64 {
        mem::ManuallyDrop::new(self).0.expose_provenance().get() as u64
    }

    /// # Safety
    /// `word` came from `into_word`, and nothing else owns or views the box.
    pub(super) unsafe fn from_word(word: u64) -> Self {
        // SAFETY: as the caller promises.
        Self(unsafe { View::new(word) }.0)
    }
}

impl Drop for Boxed {
    fn drop(&mut self) {
        // SAFETY: the header was written, and is not used again.
        let header = unsafe { self.0.read() };
        let (start, value) = (self.0.cast::<u8>(), (header.value_type)());
        let offset = value_offset(header.key_len, value.layout.align());
        // The panic hook has reported a panic, and the call that displaced the value is not at fault.
        // SAFETY: `new` wrote a value of this type at this offset.
        guarded(|| unsafe { (value.drop)(start.add(offset)) });
        // SAFETY: `allocate` used this layout.
        unsafe { alloc::dealloc(start.as_ptr(), layout(header.key_len, value.layout)) };
    }
}

/// A borrowed box.
#[derive(Clone, Copy)]
pub(in crate::memory) struct View<'a>(NonNull<Header>, PhantomData<&'a Header>);

impl<'a> View<'a> {
    /// # Safety
    /// `word` came from `Boxed::into_word`, and the box is not freed during `'a`.
    #[inline]
    pub(super) unsafe fn new(word: u64) -> Self {
        let header = ptr::with_exposed_provenance_mut(word as usize);
        // SAFETY: it is the address of an allocation.
        Self(unsafe { NonNull::new_unchecked(header) }, PhantomData)
    }

    #[inline]
    pub(in crate::memory) fn header(self) -> &'a Header {
        // SAFETY: the box lives for `'a`, and only its atomic is ever written.
        unsafe { self.0.as_ref() }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(in crate::memory) fn has_key(self, key: &[u8]) -> bool {
        if self.header().key_len != key.len() {
            return false;
        }
        // SAFETY: `allocate` wrote as many bytes after the header.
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
        if !ptr::fn_addr_eq(header.value_type, value_type::<V> as fn() -> ValueType)
            && (header.value_type)().id != TypeId::of::<V>()
        {
            return None;
        }
        let offset = value_offset(header.key_len, align_of::<V>());
        // SAFETY: the value is a `V`, so `Boxed::new` wrote it at this offset, and it is `Sync`.
        Some(unsafe { self.0.byte_add(offset).cast().as_ref() })
    }
}

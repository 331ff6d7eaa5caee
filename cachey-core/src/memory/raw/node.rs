//! One allocation for each entry: a header, the key, then the value.

use std::alloc::{self, Layout};
use std::any::TypeId;
use std::marker::PhantomData;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU32;
use std::{iter, mem, slice};

use crate::key::{FunctionId, Slot};
use crate::memory::facts::Metadata;

const KEY_OFFSET: usize = size_of::<Header>();

#[repr(C)]
pub(super) struct Header {
    facts: Metadata,
    kind: fn() -> Kind,
    row: AtomicU32,
    /// The function, then a byte for the key's length. With 48 bytes of header, a `u64` key and
    /// value just fit an 80-byte block of the allocator.
    label: u32,
}

/// Fits a `u32` for every slot that a node can have.
#[inline]
fn label(slot: Slot<'_>) -> Option<u64> {
    let len = u8::try_from(slot.arguments.len()).ok()?;
    Some(u64::from(slot.function.0) << 8 | u64::from(len))
}

/// What a node knows of its value's type.
struct Kind {
    type_id: TypeId,
    destroy: unsafe fn(NonNull<Header>),
}

/// Never inlined, so that each type usually has one copy, whose address then stands for it.
#[inline(never)]
fn kind<V: 'static>() -> Kind {
    Kind {
        type_id: TypeId::of::<V>(),
        destroy: destroy::<V>,
    }
}

#[cold]
fn same_type(one: fn() -> Kind, other: fn() -> Kind) -> bool {
    one().type_id == other().type_id
}

#[inline]
fn value_offset<V>(key_len: usize) -> usize {
    (KEY_OFFSET + key_len + align_of::<V>() - 1) & !(align_of::<V>() - 1)
}

#[inline]
fn layout<V>(key_len: usize) -> Layout {
    let align = align_of::<Header>().max(align_of::<V>());
    Layout::from_size_align(value_offset::<V>(key_len) + size_of::<V>(), align)
        .expect("a value that fits on the stack fits in a node")
}

/// # Safety
/// `header` came from `Boxed::new::<V>`, and nothing uses it during or after this call.
unsafe fn destroy<V>(header: NonNull<Header>) {
    // SAFETY: the node is whole until the end of this function.
    let key_len = unsafe { View::new(header) }.key().len();
    // SAFETY: `Boxed::new` wrote a `V` at this offset, and the caller gives up the node.
    let dropped = panic::catch_unwind(AssertUnwindSafe(|| unsafe {
        header.drop_in_place();
        let value = header.byte_add(value_offset::<V>(key_len));
        value.cast::<V>().drop_in_place();
    }));
    // SAFETY: `Boxed::new` allocated it with this layout.
    unsafe { alloc::dealloc(header.as_ptr().cast(), layout::<V>(key_len)) };
    // The panic hook has reported it, and the call that displaced the value is not at fault.
    if let Err(payload) = dropped {
        panic::catch_unwind(AssertUnwindSafe(|| drop(payload))).unwrap_or_else(mem::forget);
    }
}

/// A node that no reader can reach. Dropping it drops the value, and contains a panic there.
pub(in crate::memory) struct Boxed(NonNull<Header>);

// SAFETY: `new` takes only values that are `Send + Sync`, and the header is both.
unsafe impl Send for Boxed {}
// SAFETY: as for `Send`.
unsafe impl Sync for Boxed {}

impl Boxed {
    /// The size of the allocation that `new` makes.
    #[inline]
    pub(in crate::memory) fn size<V>(key_len: usize) -> usize {
        layout::<V>(key_len).size()
    }

    #[inline]
    pub(in crate::memory) fn new<V>(facts: Metadata, slot: Slot<'_>, value: V) -> Self
    where
        V: Send + Sync + 'static,
    {
        let key = slot.arguments;
        let label = (label(slot).and_then(|label| label.try_into().ok()))
            .expect("a long key is digested, and a program has under 2^24 memoized functions");
        let layout = layout::<V>(key.len());
        // SAFETY: the layout holds a header, so its size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc(layout) })
            .unwrap_or_else(|| alloc::handle_alloc_error(layout));
        let header = Header {
            facts,
            kind: kind::<V>,
            row: AtomicU32::new(0),
            label,
        };
        // SAFETY: the three parts lie apart within the new allocation, each aligned for its type.
        unsafe {
            start.cast().write(header);
            ptr::copy_nonoverlapping(key.as_ptr(), start.add(KEY_OFFSET).as_ptr(), key.len());
            start.add(value_offset::<V>(key.len())).cast().write(value);
        }
        Self(start.cast())
    }

    #[inline]
    pub(in crate::memory) fn view(&self) -> View<'_> {
        // SAFETY: the node lives as long as its owner.
        unsafe { View::new(self.0) }
    }
}

impl Drop for Boxed {
    #[inline]
    fn drop(&mut self) {
        let destroy = (self.view().header().kind)().destroy;
        // SAFETY: `destroy` is the one for this node's type, and this is the only owner.
        unsafe { destroy(self.0) }
    }
}

/// A borrowed node.
#[derive(Clone, Copy)]
pub(in crate::memory) struct View<'a>(NonNull<Header>, PhantomData<&'a Header>);

impl<'a> View<'a> {
    /// # Safety
    /// `header` came from a `Boxed` that is not dropped during `'a`.
    #[inline]
    pub(super) unsafe fn new(header: NonNull<Header>) -> Self {
        Self(header, PhantomData)
    }

    #[inline]
    pub(super) fn pointer(self) -> NonNull<Header> {
        self.0
    }

    #[inline]
    fn header(self) -> &'a Header {
        // SAFETY: the node lives for `'a`, and only its atomics are ever written.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    pub(in crate::memory) fn facts(self) -> &'a Metadata {
        &self.header().facts
    }

    #[inline]
    pub(in crate::memory) fn row(self) -> &'a AtomicU32 {
        &self.header().row
    }

    #[inline]
    pub(in crate::memory) fn function(self) -> FunctionId {
        FunctionId(self.header().label >> 8)
    }

    #[inline]
    fn key(self) -> &'a [u8] {
        // SAFETY: this is the length that the label gives.
        unsafe { self.key_of(usize::from(self.header().label as u8)) }
    }

    /// # Safety
    /// The key has this length. A caller's is often a constant, which the label's never is.
    #[inline]
    unsafe fn key_of(self, len: usize) -> &'a [u8] {
        // SAFETY: `Boxed::new` wrote as many bytes here.
        unsafe { slice::from_raw_parts(self.0.cast::<u8>().add(KEY_OFFSET).as_ptr(), len) }
    }

    #[inline]
    pub(in crate::memory) fn slot(self) -> Slot<'a> {
        Slot {
            function: self.function(),
            arguments: self.key(),
        }
    }

    #[inline(always)]
    pub(in crate::memory) fn is_in(self, slot: Slot<'_>) -> bool {
        if label(slot) != Some(self.header().label.into()) {
            return false;
        }
        // By words, as the key was just written: a wider load would wait for those stores to finish.
        let (words, rest) = slot.arguments.as_chunks::<8>();
        // SAFETY: the labels are equal, and so are the lengths.
        let (own_words, own_rest) = unsafe { self.key_of(slot.arguments.len()) }.as_chunks::<8>();
        iter::zip(words, own_words).all(|(a, b)| u64::from_ne_bytes(*a) == u64::from_ne_bytes(*b))
            && (rest.is_empty() || rest == own_rest)
    }

    /// Fetches the header, a short key, and the allocator's word before them.
    #[inline]
    pub(in crate::memory) fn prefetch(self) {
        let start = self.0.as_ptr().cast::<u8>();
        super::prefetch(start.wrapping_sub(8));
        super::prefetch(start.wrapping_add(56));
    }

    /// `None` if the value is of another type.
    ///
    /// # Safety
    /// The key has this length.
    #[inline(always)]
    pub(super) unsafe fn value<V: 'static>(self, key_len: usize) -> Option<&'a V> {
        let (own, wanted): (_, fn() -> Kind) = (self.header().kind, kind::<V>);
        // Functions at one address return one type id. One type may still have several addresses.
        let is_wanted = ptr::fn_addr_eq(own, wanted) || same_type(own, wanted);
        // SAFETY: the value is a `V`, so `Boxed::new` wrote it at this offset, and it is `Sync`.
        is_wanted.then(|| unsafe { self.0.byte_add(value_offset::<V>(key_len)).cast().as_ref() })
    }
}

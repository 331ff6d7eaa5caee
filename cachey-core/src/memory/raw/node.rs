//! One allocation for each entry: a header, the key's length and bytes, then the value.

use std::alloc::{self, Layout};
use std::any::TypeId;
use std::marker::PhantomData;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::{self, NonNull};
use std::{mem, slice};

use crate::memory::facts::Facts;

/// Where the key starts: after the header and one byte of length.
const KEY_OFFSET: usize = size_of::<Header>() + 1;

#[repr(C)]
pub(super) struct Header {
    facts: Facts,
    kind: &'static Kind,
}

/// What a node knows of its value's type.
struct Kind {
    type_id: fn() -> TypeId,
    destroy: unsafe fn(NonNull<Header>),
}

impl Kind {
    #[inline]
    fn of<V: 'static>() -> &'static Self {
        &Self {
            type_id: TypeId::of::<V>,
            destroy: destroy::<V>,
        }
    }

    /// Equal addresses prove equal types, since they hold one `type_id`. The converse is false.
    #[inline]
    fn is<V: 'static>(&self) -> bool {
        ptr::eq(self, Self::of::<V>()) || (self.type_id)() == TypeId::of::<V>()
    }
}

#[inline]
fn value_offset<V>(key_len: usize) -> usize {
    (KEY_OFFSET + key_len).next_multiple_of(align_of::<V>())
}

#[inline]
fn layout<V>(key_len: usize) -> Layout {
    let align = align_of::<Header>().max(align_of::<V>());
    Layout::from_size_align(value_offset::<V>(key_len) + size_of::<V>(), align)
        .expect("a value that fits on the stack fits in a node")
}

/// # Safety
/// `header` came from `Node::new::<V>`, and nothing uses it during or after this call.
unsafe fn destroy<V>(header: NonNull<Header>) {
    // SAFETY: the node is whole until the end of this function.
    let key_len = unsafe { View::new(header) }.key().len();
    // SAFETY: `Node::new` wrote a `V` at this offset, and the caller gives up the node.
    let dropped = panic::catch_unwind(AssertUnwindSafe(|| unsafe {
        let value = header.byte_add(value_offset::<V>(key_len));
        value.cast::<V>().drop_in_place();
    }));
    // SAFETY: `Node::new` allocated it with this layout.
    unsafe { alloc::dealloc(header.as_ptr().cast(), layout::<V>(key_len)) };
    // The panic hook has reported it, and the call that displaced the value is not at fault.
    if let Err(payload) = dropped {
        panic::catch_unwind(AssertUnwindSafe(|| drop(payload))).unwrap_or_else(mem::forget);
    }
}

/// A node that no reader can reach. Dropping it drops the value, and contains a panic there.
pub(in crate::memory) struct Node(NonNull<Header>);

// SAFETY: `new` takes only values that are `Send + Sync`, and the header is both.
unsafe impl Send for Node {}
// SAFETY: as for `Send`.
unsafe impl Sync for Node {}

impl Node {
    /// The size of the allocation that `new` makes.
    #[inline]
    pub(in crate::memory) fn size<V>(key_len: usize) -> usize {
        layout::<V>(key_len).size()
    }

    #[inline]
    pub(in crate::memory) fn new<V>(facts: Facts, key: &[u8], value: V) -> Self
    where
        V: Send + Sync + 'static,
    {
        let key_len = u8::try_from(key.len()).expect("a long key is digested first");
        let layout = layout::<V>(key.len());
        // SAFETY: the layout holds a header, so its size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc(layout) })
            .unwrap_or_else(|| alloc::handle_alloc_error(layout));
        let kind = Kind::of::<V>();
        // SAFETY: the four parts lie apart within the new allocation, each aligned for its type.
        unsafe {
            start.cast().write(Header { facts, kind });
            start.add(KEY_OFFSET - 1).write(key_len);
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

impl Drop for Node {
    #[inline]
    fn drop(&mut self) {
        let destroy = self.view().header().kind.destroy;
        // SAFETY: `destroy` is the one for this node's type, and this is the only owner.
        unsafe { destroy(self.0) }
    }
}

/// A borrowed node.
#[derive(Clone, Copy)]
pub(in crate::memory) struct View<'a>(NonNull<Header>, PhantomData<&'a Header>);

impl<'a> View<'a> {
    /// # Safety
    /// `header` came from a `Node` that is not dropped during `'a`.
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
    pub(in crate::memory) fn facts(self) -> &'a Facts {
        &self.header().facts
    }

    #[inline]
    pub(in crate::memory) fn key(self) -> &'a [u8] {
        // SAFETY: `Node::new` wrote the length, and after it as many bytes.
        unsafe {
            let key = self.0.cast::<u8>().add(KEY_OFFSET);
            slice::from_raw_parts(key.as_ptr(), key.sub(1).read().into())
        }
    }

    /// Fetches the header, a short key, and the allocator's word before them.
    #[inline]
    pub(in crate::memory) fn prefetch(self) {
        let start = self.0.as_ptr().cast::<u8>();
        super::prefetch(start.wrapping_sub(8));
        super::prefetch(start.wrapping_add(56));
        super::prefetch(start.wrapping_add(64));
    }

    /// `None` if the value is of another type.
    #[inline]
    pub(in crate::memory) fn value<V: 'static>(self) -> Option<&'a V> {
        let offset = value_offset::<V>(self.key().len());
        // SAFETY: the value is a `V`, so `Node::new` wrote it at this offset, and it is `Sync`.
        (self.header().kind.is::<V>()).then(|| unsafe { self.0.byte_add(offset).cast().as_ref() })
    }
}

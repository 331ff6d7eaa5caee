//! Whether a check of an abridged value speaks for the whole one.
//!
//! To save memory, the check decodes a stand-in for each large array, and a long `Vec` a part at a
//! time. That is as good as decoding it all only if these reach the value untouched. So every type
//! around them must be built by serde's own code or derived code, with no `from` or
//! `deserialize_with` between. Their names show that; one that is not recognised costs a full check.

use std::cell::Cell;

use cachey_core::walk::Name;

#[derive(Clone, Copy)]
struct Watch {
    is_trusted: bool,
    /// The latest type that was built around an abridged part.
    built: Name,
}

thread_local! {
    static WATCH: Cell<Option<Watch>> = const { Cell::new(None) };
    /// How many abridged parts the thread has decoded.
    static PARTS: Cell<usize> = const { Cell::new(0) };
}

/// Runs `decode`, and says whether its abridged parts were left alone.
pub(super) fn watching<T>(decode: impl FnOnce() -> T) -> (T, bool) {
    struct Restore(Option<Watch>);

    impl Drop for Restore {
        fn drop(&mut self) {
            WATCH.set(self.0);
        }
    }

    let _outer = Restore(WATCH.replace(Some(Watch {
        is_trusted: true,
        built: "",
    })));
    (decode(), WATCH.get().is_some_and(|watch| watch.is_trusted))
}

#[inline]
pub(super) fn is_watching() -> bool {
    WATCH.get().is_some()
}

pub(super) fn count_part() {
    PARTS.set(PARTS.get().wrapping_add(1));
}

/// If this changes while a value is decoded, that holds an abridged part.
#[inline]
pub(super) fn parts() -> usize {
    PARTS.get()
}

pub(super) fn is_derived(visitor: Name) -> bool {
    visitor.contains("::deserialize::__Visitor")
}

/// A visitor has built a `value` around an abridged part.
#[cold]
pub(super) fn built(value: Name, visitor: Name) {
    const PLAIN: [&str; 3] = ["serde_core::de::impls::", "serde::de::impls::", "ndarray::"];
    update(|watch| {
        watch.is_trusted &= is_derived(visitor) || PLAIN.iter().any(|it| visitor.starts_with(it));
        // What an `Option` holds is compared when the `Option` is delivered.
        if !value.starts_with(OPTION) {
            watch.built = value;
        }
    });
}

/// What was built last has been delivered as a `value`.
#[cold]
pub(super) fn delivered(mut value: Name) {
    const WRAPPERS: [&str; 3] = [OPTION, "alloc::boxed::Box<", "alloc::sync::Arc<"];
    while let Some(inner) = WRAPPERS
        .iter()
        .find_map(|it| value.strip_prefix(it)?.strip_suffix('>'))
    {
        value = inner;
    }
    update(|watch| {
        let is_slice = value.starts_with('[') && watch.built.starts_with("alloc::vec::Vec<");
        watch.is_trusted &= value == watch.built || is_slice;
    });
}

const OPTION: &str = "core::option::Option<";

fn update(change: impl FnOnce(&mut Watch)) {
    if let Some(mut watch) = WATCH.get() {
        change(&mut watch);
        WATCH.set(Some(watch));
    }
}

//! Tags: names for the outside data that a result was made from.

use std::panic::Location;

use crate::terms::Subject;

use super::watch::declarers;
use crate::guarded::guarded;
use crate::key::{CacheKey, KeyWriter};
use crate::record::{Label, Uncacheable};

/// Marks the running call's result, and those of its callers, so that
/// [`Cache::invalidate_tag`](crate::Cache::invalidate_tag) with an equal key drops them.
///
/// Call it in a memoized body or in any helper below one. Elsewhere it does nothing. An integer
/// is its value, so `7_u32` and `7_u64` are one tag.
///
/// ```
/// static CACHE: cachey::Cache = cachey::Cache::new(1 << 20);
///
/// #[cachey::memoize(cache = CACHE)]
/// fn greeting(customer: u64) -> String {
///     cachey::tag(&("customer", customer));
///     format!("Hello, {customer}")
/// }
///
/// greeting(7);
/// CACHE.invalidate_tag(&("customer", 7))?;
/// greeting(7); // runs again
/// assert_eq!(CACHE.stats().misses, 2);
/// # Ok::<(), cachey::Error>(())
/// ```
#[track_caller]
pub fn tag(key: &(impl CacheKey + ?Sized)) {
    for reads in declarers() {
        match tag_subject(key) {
            Some(tag) => reads.add_tag(tag, Label::Tag(Location::caller())),
            None => reads.forbid(Uncacheable::Unkeyed),
        }
    }
}

/// `None` for a value that cannot be keyed.
pub(crate) fn tag_subject(tag: &(impl CacheKey + ?Sized)) -> Option<Subject> {
    let mut writer = KeyWriter::new();
    guarded(|| writer.part(tag))?;
    let key = Some(writer.finish(None)).filter(|key| key.is_cacheable())?;
    Some(match key.fingerprint_in_any_width() {
        Some(digest) => Subject::integer_tag(digest.prefix()),
        None => Subject::Tag(key.fingerprint().prefix()),
    })
}

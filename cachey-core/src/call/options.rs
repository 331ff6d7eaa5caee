//! The attribute's options.

use std::time::Duration;

use super::errors::{ErrorSize, SharedError};
use super::shape::Shape;
use crate::cache::ValueCodec;
use crate::guarded::guarded;

/// The options that need no closure, evaluated when a call misses.
#[derive(Clone, Copy)]
pub struct Options {
    /// How long a result is fresh.
    pub ttl: Option<Span>,
    /// How long a result may go unused.
    pub idle: Option<Duration>,
    /// How long an error is kept.
    pub error_ttl: Option<Duration>,
    /// Measures such an error, if its type has a size.
    pub error_size: Option<ErrorSize>,
    /// How long past its `ttl` a result is served while one call recomputes it.
    pub stale_while_revalidate: Duration,
    /// How long past its `ttl` a result stands in for an error.
    pub stale_if_error: Span,
    /// The most results of the function that memory holds.
    pub max_entries: Option<u64>,
    /// Present for `persist`.
    pub codec: Option<ValueCodec>,
}

/// A length of time in an option.
#[derive(Clone, Copy)]
pub enum Span {
    /// The same for every outcome.
    Fixed(Duration),
    /// A closure chooses it from what the body returns.
    Chosen,
}

impl Span {
    #[inline]
    pub(super) fn fixed(self) -> Option<Duration> {
        match self {
            Self::Fixed(duration) => Some(duration),
            Self::Chosen => None,
        }
    }
}

impl Options {
    /// Those of a bare `#[memoize]`.
    pub const NONE: Self = Self {
        ttl: None,
        idle: None,
        error_ttl: None,
        error_size: None,
        stale_while_revalidate: Duration::ZERO,
        stale_if_error: Span::Fixed(Duration::ZERO),
        max_entries: None,
        codec: None,
    };

    /// How long past its `ttl` a result may still be of use.
    pub(super) fn stale(&self) -> Duration {
        let if_error = self.stale_if_error.fixed().unwrap_or(Duration::MAX);
        self.stale_while_revalidate.max(if_error)
    }

    /// The `ttl` of a run with no value to choose one from. The function has said that its answers
    /// go out of date, and this one cannot say when.
    pub(super) fn ttl_without_value(&self) -> Option<Duration> {
        self.ttl.map(|ttl| ttl.fixed().unwrap_or_default())
    }
}

/// What the options make of a body's value.
#[derive(Clone, Copy)]
pub struct Verdict {
    pub(crate) ttl: Option<Duration>,
    /// Its size, unless it is not to be stored.
    pub(crate) bytes: Option<u64>,
}

/// What they make of its error.
#[derive(Default)]
pub struct Failure {
    /// A copy, under `error_ttl`.
    pub(super) shared: Option<SharedError>,
    pub(super) stale_if_error: Duration,
}

/// The options that are closures. A call asks them one question at most, and their panics go no further.
pub trait Hooks<S: Shape>: Sized {
    /// The size of a value that a store had.
    fn measure(self, value: &S::Value) -> u64;

    /// Only a call that `may_store` runs `cache_if` and `size`.
    fn judge(self, options: &Options, may_store: bool, value: &S::Value) -> Verdict;

    /// The `stale_if_error` for this error, if that is chosen.
    fn stale_if_error(self, _failed: &S::Return) -> Duration {
        Duration::ZERO
    }
}

/// `size`, `cache_if` and `ttl`.
#[derive(Clone, Copy)]
pub struct OfValue<Size, CacheIf, Ttl>(pub(crate) Size, pub(crate) CacheIf, pub(crate) Ttl);

impl<S, Size, CacheIf, Ttl> Hooks<S> for OfValue<Size, CacheIf, Ttl>
where
    S: Shape,
    Size: FnOnce(&S::Value) -> usize,
    CacheIf: FnOnce(&S::Value) -> bool,
    Ttl: FnOnce(&S::Value) -> Duration,
{
    fn measure(self, value: &S::Value) -> u64 {
        bytes(self.0, value)
    }

    #[inline]
    fn judge(self, options: &Options, may_store: bool, value: &S::Value) -> Verdict {
        let Self(size, cache_if, choose_ttl) = self;
        let (ttl, may_store) = match options.ttl {
            None => (None, may_store),
            Some(Span::Fixed(ttl)) => (Some(ttl), may_store),
            Some(Span::Chosen) => match guarded(|| choose_ttl(value)) {
                Some(ttl) => (Some(ttl), may_store),
                None => (options.ttl_without_value(), false),
            },
        };
        let is_wanted = may_store && guarded(|| cache_if(value)) == Some(true);
        let bytes = is_wanted.then(|| bytes(size, value));
        Verdict { ttl, bytes }
    }
}

#[inline]
fn bytes<V>(size: impl FnOnce(&V) -> usize, value: &V) -> u64 {
    guarded(|| size(value) as u64).unwrap_or(u64::MAX)
}

/// Other hooks, and a `stale_if_error` that is chosen from the error.
pub struct OfError<H, F>(H, F);

/// Adds `stale_if_error = |error| ..` to `hooks`.
pub fn on_error<S, T, E, H, F>(_shape: S, hooks: H, choose: F) -> OfError<H, F>
where
    S: Shape<Return = Result<T, E>>,
    F: FnOnce(&E) -> Duration,
{
    OfError(hooks, choose)
}

impl<S, T, E, H, F> Hooks<S> for OfError<H, F>
where
    S: Shape<Return = Result<T, E>>,
    H: Hooks<S>,
    F: FnOnce(&E) -> Duration,
{
    fn measure(self, value: &S::Value) -> u64 {
        self.0.measure(value)
    }

    fn judge(self, options: &Options, may_store: bool, value: &S::Value) -> Verdict {
        self.0.judge(options, may_store, value)
    }

    fn stale_if_error(self, failed: &Result<T, E>) -> Duration {
        let chosen = guarded(|| failed.as_ref().err().map(self.1));
        chosen.flatten().unwrap_or_default()
    }
}

/// The default of the `cache_if` option.
#[inline]
pub fn always<V>(_value: &V) -> bool {
    true
}

/// In place of a `ttl` that is chosen from the value.
pub fn no_ttl<V>(_value: &V) -> Duration {
    Duration::MAX
}

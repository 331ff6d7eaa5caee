//! The attribute's options that need no closure.

use std::time::Duration;

use crate::codec::ValueCodec;
use crate::record::Lifetimes;

/// One call's options, evaluated when it misses.
#[derive(Clone, Copy)]
pub struct Options {
    /// How long a result is fresh.
    pub ttl: Option<Duration>,
    /// The `ttl` is chosen from the value, so a run with no value has none.
    pub ttl_needs_value: bool,
    /// How long a result may go unused.
    pub idle: Option<Duration>,
    /// How long an error is kept.
    pub error_ttl: Option<Duration>,
    /// How long past its `ttl` a result is served while one call recomputes it.
    pub stale_while_revalidate: Duration,
    /// How long past its `ttl` a result stands in for an error.
    pub stale_if_error: Duration,
    /// Present for `persist`.
    pub codec: Option<ValueCodec>,
}

impl Options {
    /// Those of a bare `#[memoize]`.
    pub const NONE: Self = Self {
        ttl: None,
        ttl_needs_value: false,
        idle: None,
        error_ttl: None,
        stale_while_revalidate: Duration::ZERO,
        stale_if_error: Duration::ZERO,
        codec: None,
    };

    /// Whether they equal [`NONE`](Self::NONE).
    #[inline]
    pub(crate) fn are_none(&self) -> bool {
        matches!(
            self,
            Self {
                ttl: None,
                ttl_needs_value: false,
                idle: None,
                error_ttl: None,
                stale_while_revalidate: Duration::ZERO,
                stale_if_error: Duration::ZERO,
                codec: None,
            }
        )
    }

    #[inline]
    pub(crate) fn lifetimes(&self) -> Lifetimes {
        Lifetimes {
            ttl: self.ttl,
            idle: self.idle,
            stale: self.stale_while_revalidate.max(self.stale_if_error),
        }
    }
}

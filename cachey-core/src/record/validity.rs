//! The record of a finished result.

use std::fmt;
use std::sync::Arc;

use crate::clock::{Clock, Time};

/// Why a result, and all that derives from it, must not be stored.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Uncacheable {
    FailedStage,
    ChangedFile,
    Unkeyed,
}

impl fmt::Display for Uncacheable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::FailedStage => "a stage failed",
            Self::ChangedFile => "an input file has changed since the task was built",
            Self::Unkeyed => "an argument cannot be keyed, or names a file that cannot be read",
        })
    }
}

/// A result that holds for ever has none.
pub(crate) struct Record {
    pub(crate) expires: Time,
    pub(crate) uncacheable: Option<Uncacheable>,
}

impl Record {
    pub(crate) fn new(expires: Time, uncacheable: Option<Uncacheable>) -> Option<Arc<Self>> {
        let record = Self {
            expires,
            uncacheable,
        };
        (expires != Time::NEVER || record.uncacheable.is_some()).then(|| Arc::new(record))
    }

    #[inline]
    pub(crate) fn is_fresh(&self, clock: &Clock) -> bool {
        clock.is_before(self.expires)
    }

    /// When memory may free the result.
    pub(crate) fn expires(&self) -> Option<Time> {
        Some(self.expires).filter(|time| *time != Time::NEVER)
    }

    /// What it takes from the budget.
    pub(crate) fn bytes(&self) -> u64 {
        (size_of::<Self>() + 4 * size_of::<usize>()) as u64
    }
}

//! A store's log of invalidations: capped, append-only, and read by every process that uses it.

#![cfg_attr(
    not(all(feature = "disk", feature = "redis")),
    allow(dead_code, reason = "each store uses a part")
)]

use super::{Heard, Subject, prefix};
use crate::Error;

/// A place in a log.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Position {
    /// Random, and never zero. A log that is lost and begun again gets another.
    pub log: u64,
    /// Grows with each announcement, though not always by one.
    pub count: u64,
}

/// One item of a log.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Announcement {
    pub(crate) heard: Heard,
    /// The handle that made it, which is not told of it.
    pub(crate) author: u64,
    /// The refresh that made it, whose own results it spares, or zero.
    pub(crate) cause: u64,
}

impl Announcement {
    pub(crate) const LEN: usize = Subject::LEN + 16;
    /// Stands for an item that cannot be read.
    pub(crate) const LOST: Self = Self {
        heard: Heard::Gap,
        author: 0,
        cause: 0,
    };

    /// One that every process hears, for the `cachey` program.
    pub(crate) fn anonymous(subject: Subject) -> Self {
        Self {
            heard: Heard::Subject(subject),
            ..Self::LOST
        }
    }

    pub(crate) fn to_bytes(self) -> [u8; Self::LEN] {
        let subject = match self.heard {
            Heard::Subject(subject) => subject.to_bytes(),
            _ => [0; Subject::LEN],
        };
        let (author, cause) = (self.author.to_le_bytes(), self.cause.to_le_bytes());
        prefix(&[&subject[..], &author, &cause].concat())
    }

    /// Whatever is not understood is a gap.
    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        if bytes.len() != Self::LEN {
            return Self::LOST;
        }
        Self {
            heard: Subject::from_bytes(&prefix(bytes)).map_or(Heard::Gap, Heard::Subject),
            author: u64::from_le_bytes(prefix(&bytes[Subject::LEN..])),
            cause: u64::from_le_bytes(prefix(&bytes[Subject::LEN + 8..])),
        }
    }
}

/// What one read of a log gave.
#[derive(Clone, Debug)]
pub(crate) struct Batch {
    /// The end of the log.
    pub(crate) head: Position,
    /// The log holds every announcement with a higher count. Zero if it has never dropped any.
    pub(crate) start: u64,
    /// The count of its oldest position, in a log that can be rolled back. Only for a whole log.
    pub(crate) first: u64,
    /// `items` is all that came after the position asked for. Otherwise it is the whole log.
    pub(crate) continues: bool,
    /// With their counts, in order.
    pub(crate) items: Vec<(u64, Announcement)>,
    /// Higher counts came after this handle was made. It matters only when no position was asked for.
    pub(crate) opened_at: u64,
}

/// How far a nearer store has copied a farther one's log.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Bookmark {
    /// The farther log's [`Log::source`].
    pub(crate) source: u64,
    /// `None` when it has copied none, or the farther store had none.
    pub(crate) position: Option<Position>,
}

/// What a store implements. Every method blocks.
pub(crate) trait Log: Send + Sync {
    /// Begins a log if there is none. Once this returns, this handle's `read` shows the item.
    fn append(&self, announcement: Announcement) -> Result<(), Error>;

    /// `None` when there is no log. With `begin`, a store that can be written then begins one.
    ///
    /// It is called for every lookup, by many threads at once.
    fn read(&self, after: Option<Position>, begin: bool) -> Result<Option<Batch>, Error>;

    /// Has `wake` called, with no lock held, whenever `read` has something new to say.
    fn listen(&self, _wake: Box<dyn Fn() + Send + Sync>) {}

    /// Tells this log from others that one nearer store may copy, and stays when it is begun again.
    fn source(&self) -> u64 {
        0
    }

    /// Appends items of a farther log, and then remembers `bookmark`.
    fn copy(&self, items: &[Announcement], _bookmark: Bookmark) -> Result<(), Error> {
        items.iter().try_for_each(|&item| self.append(item))
    }

    /// What `copy` last remembered for `source`. `None` while the store itself does not exist, and
    /// so has nothing to invalidate.
    fn bookmark(&self, source: u64) -> Option<Bookmark> {
        Some(Bookmark {
            source,
            position: None,
        })
    }
}

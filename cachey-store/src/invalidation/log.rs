//! What a store implements: a capped log of invalidations, and the marks from where it starts.

use super::{Heard, Mark, Marks, Memo, Subject, prefix, random};
use crate::{Digest, Error};

/// How far a log has been read.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Cursor {
    /// Random, and never zero. A log that is lost and begun again gets another.
    pub(crate) log: u64,
    /// Grows with each announcement, though not always by one.
    pub(crate) count: u64,
    /// The store's own, to notice that the log is no longer the one that was read.
    pub(crate) check: u64,
}

/// One item of a log.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Announcement {
    pub(crate) heard: Heard,
    /// The same in every store that it reaches, so that a cache hears of it once. Zero is none.
    pub(crate) id: u64,
    /// The refresh that made it, whose own results it spares, or zero.
    pub(crate) cause: u64,
    /// For a call, the [code version](Self::version) whose entry was first removed from this store or
    /// replaced there, or zero. The other entries of that version owe nothing to the log. Or else it
    /// is [`OWED_FARTHER`](Self::OWED_FARTHER).
    pub(crate) replaced: u64,
}

impl Announcement {
    pub(crate) const LEN: usize = Subject::LEN + 22;
    /// Release 0.1.1 did not say what it had replaced.
    const SHORT_LEN: usize = Subject::LEN + 16;
    /// In place of a version: a farther store refused it, and whoever reads this owes it there.
    pub(crate) const OWED_FARTHER: u64 = 1;
    /// Stands for an item that cannot be read.
    pub(crate) const LOST: Self = Self {
        heard: Heard::Gap,
        id: 0,
        cause: 0,
        replaced: 0,
    };

    /// One that every cache hears.
    pub(crate) fn anonymous(heard: Heard) -> Self {
        Self {
            heard,
            id: random(),
            ..Self::LOST
        }
    }

    /// Six bytes of a code version, and never zero.
    pub(crate) fn version(version: &Digest) -> u64 {
        u64::from_le_bytes(prefix(version)) >> 16 | 1 << 47
    }

    pub(crate) fn to_bytes(self) -> [u8; Self::LEN] {
        let mut bytes = [0; Subject::LEN];
        match self.heard {
            Heard::Subject(subject) => bytes = subject.to_bytes(),
            Heard::Tags(group) => {
                bytes[0] = 7;
                bytes[1..3].copy_from_slice(&group.to_le_bytes());
            }
            Heard::Everything => bytes[0] = 8,
            Heard::Gap => {}
        }
        let numbers = [self.id, self.cause, self.replaced].map(u64::to_le_bytes);
        prefix(&[&bytes[..], numbers.as_flattened()].concat())
    }

    /// Whatever is not understood is a gap.
    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        if ![Self::LEN, Self::SHORT_LEN].contains(&bytes.len()) {
            return Self::LOST;
        }
        let mut numbers = [[0; 8]; 3];
        let rest = &bytes[Subject::LEN..];
        numbers.as_flattened_mut()[..rest.len()].copy_from_slice(rest);
        let [id, cause, replaced] = numbers.map(u64::from_le_bytes);
        let heard = match bytes[0] {
            7 => Heard::Tags(u16::from_le_bytes(prefix(&bytes[1..]))),
            8 => Heard::Everything,
            _ => Subject::from_bytes(&prefix(bytes)).map_or(Heard::Gap, Heard::Subject),
        };
        Self {
            heard,
            id,
            cause,
            replaced,
        }
    }
}

/// What one read of a log gave.
#[derive(Clone, Debug)]
pub(crate) struct Batch {
    /// The end of the log.
    pub(crate) head: Cursor,
    /// `None` when the rest is all that came after the cursor asked for. Otherwise it is the whole log.
    pub(crate) base: Option<Base>,
    /// In order.
    pub(crate) items: Vec<(Mark, Announcement)>,
    pub(crate) memos: Vec<Memo>,
}

impl Batch {
    /// Says that nothing came after `head`.
    pub(crate) fn idle(head: Cursor) -> Self {
        Self {
            head,
            base: None,
            items: Vec::new(),
            memos: Vec::new(),
        }
    }
}

/// Where a log starts.
#[derive(Clone, Debug, Default)]
pub(crate) struct Base {
    /// All that is left of what came before.
    pub(crate) marks: Marks,
    /// The log holds every announcement with a higher count.
    pub(crate) start: u64,
    /// Higher counts came after this handle was made. It matters only in the first reading.
    pub(crate) opened_at: u64,
    /// The first reading came so long after that, that another log may have come and gone.
    pub(crate) is_late: bool,
}

/// Every method blocks.
pub(crate) trait Log: Send + Sync {
    /// Begins a log if there is none. Once this returns, this handle's `read` shows the items.
    fn append(&self, items: &[Announcement]) -> Result<(), Error>;

    /// `None` when there is no log. If `fresh`, it does not answer from what it heard a moment ago,
    /// and a store that can be written begins a log.
    ///
    /// It is called for every lookup, by many threads at once.
    fn read(&self, after: Option<Cursor>, fresh: bool) -> Result<Option<Batch>, Error>;

    /// Has `wake` called, with no lock held, whenever `read` has something new to say.
    fn listen(&self, _wake: Box<dyn Fn() + Send + Sync>) {}

    /// A nearer store had news, so a reading from before now must not be given again.
    fn doubt(&self) {}

    /// Tells this log from others that one folder may copy, and stays when it is begun again.
    fn source(&self) -> u64 {
        0
    }

    /// Whether `append` fails by the user's choice, so that nobody is to make up for it.
    fn is_read_only(&self) -> bool {
        false
    }

    /// False while an `append` that nobody asked for would only fail, or hold up a lookup.
    fn may_take_debts(&self) -> bool {
        !self.is_read_only()
    }

    /// Whether a mark that is gone may be a lost invalidation, which is then made again.
    fn may_go_back(&self) -> bool {
        true
    }

    /// The most announcements worth keeping in memory. This many take about 3 MB.
    fn capacity(&self) -> usize {
        16_384
    }

    /// For a folder: appends items of a farther log, and then the memos. False if the folder has yet
    /// to be made, and so has nothing to invalidate.
    fn copy(&self, _items: &[Announcement], _memos: &[Memo]) -> Result<bool, Error> {
        Ok(false)
    }
}

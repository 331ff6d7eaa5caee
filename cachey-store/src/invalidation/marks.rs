//! What a store remembers of invalidations for good: the last one in each of a bounded set of slots.

use std::collections::BTreeMap;

use super::{Announcement, Heard, NameHash, Subject, prefix};
use crate::encoding::{Input, put_count};

/// Tells one invalidation in one store from every other.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Mark {
    /// Its place in the log. A store that is restored may use a count again.
    pub count: u64,
    /// Does not repeat with the count.
    pub id: u64,
}

impl Mark {
    /// That of a slot which has never moved.
    pub(crate) const NONE: Self = Self { count: 0, id: 0 };

    pub(crate) fn to_bytes(self) -> [u8; 16] {
        bytemuck::cast([self.count.to_le_bytes(), self.id.to_le_bytes()])
    }

    pub(crate) fn from_bytes(bytes: [u8; 16]) -> Self {
        let [count, id] = bytemuck::cast::<_, [[u8; 8]; 2]>(bytes).map(u64::from_le_bytes);
        Self { count, id }
    }
}

/// What a mark is the last of.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) enum Slot {
    /// No invalidation. Its id is the log's, and its count is not zero while the log is in doubt.
    Origin,
    Gap,
    Everything,
    Function(NameHash),
    /// Invalidations of single calls.
    Calls(NameHash),
    /// No invalidation. Its id is what the last of `Calls` [replaced](Announcement::replaced).
    Version(NameHash),
    /// The last of `Calls` that replaced something else.
    EarlierCalls(NameHash),
    Tags(u16),
    AnyTag,
    /// Release 0.1.1 stored these tags under other digests, so any of them may mean one of its own.
    IntegerTags,
    /// Any announcement.
    Latest,
    /// Only among what a folder has seen: how far release 0.1.1 had copied a server's log.
    Bookmark,
}

impl Slot {
    pub(crate) const LEN: usize = 9;

    /// The narrowest that every announcement of `heard` moves.
    pub(super) fn of(heard: Heard) -> Self {
        match heard {
            Heard::Subject(Subject::Function(name)) => Self::Function(name),
            Heard::Subject(Subject::Call(name, _) | Subject::AnyCall(name)) => Self::Calls(name),
            Heard::Subject(Subject::Unknown(_)) | Heard::Everything => Self::Everything,
            Heard::Subject(tag) => tag.tag_group().map_or(Self::AnyTag, Self::Tags),
            Heard::Tags(group) => Self::Tags(group),
            Heard::Gap => Self::Gap,
        }
    }

    /// What covers all that moves it. `None` if it only follows from other slots.
    pub(super) fn cover(self) -> Option<Heard> {
        match self {
            Self::Gap => Some(Heard::Gap),
            Self::Everything => Some(Heard::Everything),
            Self::Function(name) | Self::Calls(name) => {
                Some(Heard::Subject(Subject::Function(name)))
            }
            Self::Tags(group) => Some(Heard::Tags(group)),
            _ => None,
        }
    }

    pub(crate) fn to_bytes(self) -> [u8; Self::LEN] {
        let (kind, rest) = match self {
            Self::Origin => (1, [0; 8]),
            Self::Gap => (2, [0; 8]),
            Self::Everything => (3, [0; 8]),
            Self::Function(name) => (4, name.0),
            Self::Calls(name) => (5, name.0),
            Self::Version(name) => (6, name.0),
            Self::EarlierCalls(name) => (7, name.0),
            Self::Tags(group) => (8, u64::from(group).to_le_bytes()),
            Self::AnyTag => (9, [0; 8]),
            Self::IntegerTags => (10, [0; 8]),
            Self::Latest => (11, [0; 8]),
            Self::Bookmark => (12, [0; 8]),
        };
        let mut bytes = [kind; Self::LEN];
        bytes[1..].copy_from_slice(&rest);
        bytes
    }

    pub(crate) fn from_bytes(bytes: [u8; Self::LEN]) -> Option<Self> {
        let name = NameHash(prefix(&bytes[1..]));
        Some(match bytes[0] {
            1 => Self::Origin,
            2 => Self::Gap,
            3 => Self::Everything,
            4 => Self::Function(name),
            5 => Self::Calls(name),
            6 => Self::Version(name),
            7 => Self::EarlierCalls(name),
            8 => Self::Tags(u16::from_le_bytes(prefix(&name.0))),
            9 => Self::AnyTag,
            10 => Self::IntegerTags,
            11 => Self::Latest,
            12 => Self::Bookmark,
            _ => return None,
        })
    }
}

/// A store's marks at one moment.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub(crate) struct Marks(BTreeMap<Slot, Mark>);

impl Marks {
    pub(crate) fn get(&self, slot: Slot) -> Mark {
        self.0.get(&slot).copied().unwrap_or_default()
    }

    pub(crate) fn set(&mut self, slot: Slot, mark: Mark) {
        if mark == Mark::NONE {
            self.0.remove(&slot);
        } else {
            self.0.insert(slot, mark);
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Slot, Mark)> {
        self.0.iter().map(|(&slot, &mark)| (slot, mark))
    }

    /// The slots in which the two differ.
    pub(super) fn differences(&self, other: &Self) -> impl Iterator<Item = Slot> {
        let changed = self.iter().filter(|&(slot, mark)| other.get(slot) != mark);
        let gone = other.iter().filter(|(slot, _)| !self.0.contains_key(slot));
        changed.chain(gone).map(|(slot, _)| slot)
    }

    /// Moves the slots that `item` belongs to.
    pub(crate) fn apply(&mut self, mark: Mark, item: &Announcement) {
        let slot = Slot::of(item.heard);
        match slot {
            Slot::Calls(name) if self.get(Slot::Version(name)).id != item.replaced => {
                let id = item.replaced;
                self.set(Slot::EarlierCalls(name), self.get(slot));
                self.set(Slot::Version(name), Mark { count: 0, id });
            }
            Slot::Tags(_) => {
                self.set(Slot::AnyTag, mark);
                if !matches!(item.heard, Heard::Subject(tag) if !tag.is_integer_tag()) {
                    self.set(Slot::IntegerTags, mark);
                }
            }
            _ => {}
        }
        self.set(slot, mark);
        self.set(Slot::Latest, mark);
    }

    /// The last invalidation of a call that may have left its entry of this version in the store.
    pub(super) fn unreplaced(&self, function: NameHash, version: u64) -> Mark {
        match self.get(Slot::Version(function)).id == version {
            true => self.get(Slot::EarlierCalls(function)),
            false => self.get(Slot::Calls(function)),
        }
    }

    /// What a result that rests on `subject` records.
    pub(super) fn of(&self, subject: Subject) -> Mark {
        let Subject::Unknown(own) = subject else {
            return self.get(Slot::of(Heard::Subject(subject)));
        };
        let counts =
            |slot: Slot| slot.cover().is_some() && slot != Slot::Gap && slot != Slot::Calls(own);
        let marks = self.iter().filter(|&(slot, _)| counts(slot));
        marks.fold(Mark::NONE, |sum, (_, mark)| Mark {
            count: sum.count.max(mark.count),
            id: sum.id.wrapping_add(mark.id),
        })
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        put_count(&mut bytes, self.0.len());
        for (slot, mark) in self.iter() {
            bytes.extend(slot.to_bytes());
            bytes.extend(mark.to_bytes());
        }
        bytes
    }

    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        let mut input = Input(bytes);
        Self::read(&mut input).filter(|_| input.0.is_empty())
    }

    pub(crate) fn read(input: &mut Input<'_>) -> Option<Self> {
        let slots = input.list(usize::MAX, |input| {
            let slot = Slot::from_bytes(input.array()?)?;
            Some((slot, Mark::from_bytes(input.array()?)))
        })?;
        Some(Self(slots.into_iter().collect()))
    }
}

//! One record of the folder's log of invalidations. `docs/internals/invalidation-log.md` has the layout.

use std::time::{Duration, SystemTime};

use crate::invalidation::{Announcement, Mark, Memo, Slot, prefix};

/// It divides a page, so that no record is ever seen half written.
pub(super) const RECORD_LEN: u64 = 64;
const NUMBER: usize = 48;
const CHECK: usize = 56;

#[derive(Clone, Copy, Debug)]
pub(super) enum LogRecord {
    /// The first of every segment, with the log's identity.
    Begin {
        log: u64,
    },
    /// The time tells a process what came before it began, and makes the record unlike any other.
    Announced {
        item: Announcement,
        time: SystemTime,
    },
    /// An invalidated function that release 0.1.1 kept from an earlier segment, with its count there.
    Carried {
        item: Announcement,
        count: u64,
    },
    Memo(Memo),
}

impl LogRecord {
    pub(super) fn join(records: &[Self]) -> Vec<u8> {
        records.iter().flat_map(|it| it.to_bytes()).collect()
    }

    fn to_bytes(self) -> [u8; RECORD_LEN as usize] {
        let (kind, body, number) = match self {
            Self::Begin { log } => (1, Vec::new(), log),
            Self::Announced { item, time } => {
                let since = time.duration_since(SystemTime::UNIX_EPOCH);
                let nanoseconds = since.map_or(0, |since| since.as_nanos() as u64);
                (2, item.to_bytes().into(), nanoseconds)
            }
            Self::Carried { item, count } => (3, item.to_bytes().into(), count),
            Self::Memo(Memo::Seen(source, slot, mark)) => {
                (5, [&slot.to_bytes()[..], &mark.to_bytes()].concat(), source)
            }
            Self::Memo(Memo::Owed(source, item)) => (6, item.to_bytes().into(), source),
            Self::Memo(Memo::Paid(source, item)) => (7, item.to_bytes().into(), source),
        };
        let mut bytes = [0; RECORD_LEN as usize];
        bytes[0] = kind;
        bytes[1..=body.len()].copy_from_slice(&body);
        bytes[NUMBER..CHECK].copy_from_slice(&number.to_le_bytes());
        let check = check(&bytes);
        bytes[CHECK..].copy_from_slice(&check);
        bytes
    }

    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        if bytes.len() != RECORD_LEN as usize || bytes[CHECK..] != check(bytes) {
            return None;
        }
        let number_at = |offset: usize| u64::from_le_bytes(prefix(&bytes[offset..]));
        let item = || Announcement::from_bytes(&bytes[1..=Announcement::LEN]);
        let number = number_at(NUMBER);
        Some(match bytes[0] {
            1 => Self::Begin { log: number },
            2 => Self::Announced {
                item: item(),
                time: SystemTime::UNIX_EPOCH.checked_add(Duration::from_nanos(number))?,
            },
            3 => Self::Carried {
                item: item(),
                count: number,
            },
            4 => {
                let (id, count) = (number_at(1), number_at(9));
                Self::Memo(Memo::Seen(number, Slot::Bookmark, Mark { count, id }))
            }
            5 => {
                let mark = Mark::from_bytes(prefix(&bytes[1 + Slot::LEN..]));
                let slot = Slot::from_bytes(prefix(&bytes[1..]))?;
                Self::Memo(Memo::Seen(number, slot, mark))
            }
            6 => Self::Memo(Memo::Owed(number, item())),
            7 => Self::Memo(Memo::Paid(number, item())),
            _ => return None,
        })
    }

    /// Tells the record in `bytes` from any other that has had its place.
    pub(super) fn id(bytes: &[u8]) -> u64 {
        u64::from_le_bytes(prefix(&bytes[CHECK..]))
    }
}

fn check(record: &[u8]) -> [u8; 8] {
    prefix(blake3::hash(&record[..CHECK]).as_bytes())
}

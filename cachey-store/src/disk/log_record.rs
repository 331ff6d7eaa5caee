//! One record of the folder's log of invalidations. `docs/format.md` has the layout.

use std::time::{Duration, SystemTime};

use crate::{
    Position,
    invalidation::{Announcement, Bookmark, prefix},
};

/// It divides a page, so that no record is ever seen half written.
pub(super) const RECORD_LEN: u64 = 64;
const NUMBER: usize = 48;
const CHECK: usize = 56;

#[derive(Clone, Copy, Debug)]
pub(super) enum Record {
    /// The first of every segment, with the log's identity.
    Begin {
        log: u64,
    },
    /// The time only tells a process what came before it began. Counts put things in order.
    Announced {
        item: Announcement,
        time: SystemTime,
    },
    /// An announcement of an earlier segment, with its count there.
    Carried {
        item: Announcement,
        count: u64,
    },
    Bookmark(Bookmark),
}

impl Record {
    pub(super) fn join(records: &[Self]) -> Vec<u8> {
        records
            .iter()
            .map(|record| record.to_bytes())
            .collect::<Vec<_>>()
            .concat()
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
            Self::Bookmark(Bookmark { source, position }) => {
                let (log, count) = position.map_or((0, 0), |it| (it.log, it.count));
                (4, [log, count].map(u64::to_le_bytes).concat(), source)
            }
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
            4 => Self::Bookmark(Bookmark {
                source: number,
                position: Some(Position {
                    log: number_at(1),
                    count: number_at(9),
                })
                .filter(|position| position.log != 0),
            }),
            _ => return None,
        })
    }
}

fn check(record: &[u8]) -> [u8; 8] {
    prefix(blake3::hash(&record[..CHECK]).as_bytes())
}

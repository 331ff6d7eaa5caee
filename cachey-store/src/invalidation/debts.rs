//! The invalidations that a store has yet to be told of. Nothing that they cover is read from it.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::{Announcement, Dependencies, Heard, Outdated, Slot, Subject};
use crate::Address;

/// Past this many, a debt stands for its whole slot. Every refresh adds one to a store that is read-only.
const MAX_EXACT: usize = 10_000;
/// How long a store that has refused them is left alone.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Debts {
    owed: HashMap<Heard, Debt>,
    /// The slots of those that are owed, each with their number.
    slots: HashMap<Slot, usize>,
    pub(super) delivery: Delivery,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Delivery {
    #[default]
    Due,
    UnderWay,
    FailedAt(Instant),
}

#[derive(Clone, Copy)]
struct Debt {
    item: Announcement,
    /// The store once had it, so anyone's repeat of it will do.
    was_lost: bool,
}

impl Debts {
    pub(super) fn is_empty(&self) -> bool {
        self.owed.is_empty()
    }

    fn as_owed(&self, mut item: Announcement) -> Announcement {
        // Its entry is still in that store.
        item.replaced = 0;
        if self.owed.len() >= MAX_EXACT && !self.owed.contains_key(&item.heard) {
            item.heard = Slot::of(item.heard).cover().unwrap_or(item.heard);
            item.cause = 0;
        }
        item
    }

    /// Adds another process's, and gives it as that process owes it. Either it or a debt for the same
    /// thing may have been paid before the other arose, so those two become one with a new id.
    pub(super) fn share(&mut self, item: Announcement, id: impl FnOnce() -> u64) -> Announcement {
        let item = self.as_owed(item);
        let mut owed = item;
        if (self.owed.get(&item.heard)).is_some_and(|it| it.item.id != item.id) {
            (owed.id, owed.cause) = (id(), 0);
        }
        self.add(owed, false);
        item
    }

    /// Gives it as it is now owed.
    pub(super) fn add(&mut self, item: Announcement, was_lost: bool) -> Announcement {
        let item = self.as_owed(item);
        let was_lost = was_lost && self.owed.get(&item.heard).is_none_or(|it| it.was_lost);
        let debt = Debt { item, was_lost };
        if self.owed.insert(item.heard, debt).is_none() {
            *self.slots.entry(Slot::of(item.heard)).or_default() += 1;
        }
        item
    }

    /// Takes note that the store has `item`. Gives the debt that this pays.
    pub(super) fn pay(&mut self, item: &Announcement) -> Option<Announcement> {
        let is_paid = |debt: &&Debt| debt.was_lost || debt.item.id == item.id;
        let paid = self.owed.get(&item.heard).filter(is_paid)?.item;
        self.owed.remove(&item.heard);
        *self.slots.get_mut(&Slot::of(item.heard))? -= 1;
        Some(paid)
    }

    /// All of them, for one caller at a time. Only one that `insists` gets them soon after a failure.
    pub(super) fn take_turn(&mut self, insists: bool) -> Option<Vec<Announcement>> {
        let is_due = match self.delivery {
            Delivery::Due => true,
            Delivery::UnderWay => false,
            Delivery::FailedAt(time) => insists || time.elapsed() > RETRY_PAUSE,
        };
        (is_due && !self.is_empty()).then(|| {
            self.delivery = Delivery::UnderWay;
            self.all()
        })
    }

    pub(super) fn all(&self) -> Vec<Announcement> {
        self.owed.values().map(|debt| debt.item).collect()
    }

    pub(super) fn covers_call(&self, address: &Address) -> bool {
        !self.is_empty() && Subject::own(address).iter().any(|&it| self.covers(it))
    }

    pub(super) fn judge(&self, address: &Address, entry: &Dependencies) -> Result<(), Outdated> {
        let has = |heard| self.owed.contains_key(&heard);
        if self.is_empty() {
            Ok(())
        } else if self.covers_call(address) {
            Err(Outdated::Itself)
        } else if has(Heard::Everything) || (entry.is_volatile && has(Heard::Gap)) {
            Err(Outdated::Gap)
        } else {
            let covered = entry.subjects.iter().find(|it| self.covers(it.subject));
            covered.map_or(Ok(()), |it| {
                Err(Outdated::Dependency(it.subject, it.label.clone()))
            })
        }
    }

    fn covers(&self, subject: Subject) -> bool {
        let has = |heard| self.owed.contains_key(&heard);
        let mut slots = self.slots.iter().filter(|it| *it.1 > 0).map(|it| *it.0);
        match subject {
            Subject::AnyCall(name) => slots.any(|slot| slot == Slot::Calls(name)),
            Subject::AnyTag => slots.any(|slot| matches!(slot, Slot::Tags(_))),
            Subject::Unknown(own) => slots.any(|it| it != Slot::Calls(own) && it != Slot::Gap),
            _ => {
                has(Heard::Subject(subject))
                    || (subject.tag_group()).is_some_and(|group| has(Heard::Tags(group)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Code, NameHash};

    #[test]
    fn paying_another_processs_debt_does_not_pay_ones_own() {
        let mut debts = Debts::default();
        let item = |id| Announcement {
            id,
            ..Announcement::anonymous(Heard::Subject(Subject::Tag([1; 16])))
        };
        debts.add(item(1), false);
        debts.share(item(2), || 3);
        assert!(debts.pay(&item(2)).or(debts.pay(&item(1))).is_none());
        assert!(debts.pay(&item(3)).is_some() && debts.is_empty());
    }

    #[test]
    fn endless_failures_take_bounded_memory_and_none_is_forgotten() {
        let (mut debts, numbers) = (Debts::default(), 0..3 * MAX_EXACT as u128);
        let address = |number: u128| Address {
            function: "f",
            code: Code::default(),
            version: [0; 32],
            arguments: bytemuck::cast([number; 2]),
            key: [0; 32],
        };
        let tag = |number: u128| Subject::Tag(number.to_le_bytes());
        for number in numbers.clone() {
            for subject in [Subject::call(&address(number)), tag(number)] {
                debts.add(Announcement::anonymous(Heard::Subject(subject)), false);
            }
        }
        assert!(debts.owed.len() <= MAX_EXACT + 1 + usize::from(Subject::TAG_GROUPS));
        assert!(
            (numbers.clone()).all(|it| debts.covers_call(&address(it)) && debts.covers(tag(it)))
        );
        assert!(!debts.covers(Subject::AnyCall(NameHash::of("g"))));
        for item in debts.take_turn(false).unwrap() {
            debts.pay(&item);
        }
        assert!(debts.is_empty() && !debts.covers(Subject::AnyTag));
    }
}

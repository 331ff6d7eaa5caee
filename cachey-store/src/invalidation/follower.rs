//! Keeping up with one store's log, and with what it is owed.

use std::{collections::HashSet, sync::Arc, time::Instant};

use super::{
    Announcement, Base, Batch, Cursor, Heard, Log, Mark, Marks, Memo, Memos, Slot,
    debts::{Debts, Delivery},
    index::Index,
    logs::Logs,
};
use crate::{Error, Tier, store::Store, sync::Mutex};

/// `copied` and `sending` are locked before the others, which are never locked together.
pub(super) struct Follower {
    pub(super) store: Arc<dyn Store>,
    pub(super) index: Mutex<Index>,
    pub(super) debts: Mutex<Debts>,
    /// Held while debts are appended, so that a run which begins meanwhile has the marks from after.
    sending: Mutex<()>,
    /// For a store behind a folder. Held while copying.
    copied: Mutex<Option<Copied>>,
}

/// How far a log has been copied into the folder's.
#[derive(Default)]
struct Copied {
    marks: Arc<Marks>,
    /// Ahead of `marks` after a failure. What lies between is owed to the folder.
    tried: Option<Arc<Marks>>,
    /// The folder's log that has memos of `marks`.
    folder: Mark,
}

impl Follower {
    pub(super) fn new(store: Arc<dyn Store>) -> Self {
        Self {
            store,
            index: Mutex::default(),
            debts: Mutex::default(),
            sending: Mutex::default(),
            copied: Mutex::default(),
        }
    }

    pub(super) fn marks(&self) -> Arc<Marks> {
        Arc::clone(&self.index.lock().marks)
    }

    pub(super) fn is_folder(&self) -> bool {
        self.store.tier() == Tier::Disk
    }

    fn head(&self) -> Option<Cursor> {
        self.index.lock().head
    }
}

impl Logs {
    /// Reads what is new in one log and tells the subscriber. It then delivers what the store is
    /// owed, and copies the news into the folder.
    pub(super) fn catch_up(&self, level: usize, fresh: bool) -> Result<(), Error> {
        let Some(log) = self.log(level) else {
            return Ok(());
        };
        if level > 0 {
            self.recall();
        }
        let outcome = self.read(level, log, fresh);
        if outcome.is_ok() {
            self.deliver(level, log, fresh);
        }
        if level > 0 {
            self.copy_to_folder(level, log.source());
        }
        outcome
    }

    /// Reads what the folder knows of the farther stores. That comes before their first reading,
    /// since marks that the folder got later would seem to be missing from it.
    pub(super) fn recall(&self) {
        self.recalled.get_or_init(|| {
            if self.followers.len() > 1 && self.folder().is_some() {
                let _ = self.catch_up(0, false);
            }
            for follower in self.followers.iter().skip(1) {
                follower.copied.lock().get_or_insert_default();
            }
        });
    }

    /// The index moves only once the subscriber knows, so that no run begins with marks that memory
    /// has yet to hear of. With no lock held meanwhile, two threads may tell it the same thing.
    fn read(&self, level: usize, log: &dyn Log, fresh: bool) -> Result<(), Error> {
        let follower = &self.followers[level];
        loop {
            let asked = follower.head();
            let is_taken = match log.read(asked, fresh)? {
                None if asked.is_none() => true,
                Some(batch) if batch.base.is_none() => self.go_on(level, log, asked, &batch),
                batch => self.start_afresh(level, log, asked, batch.as_ref()),
            };
            if is_taken {
                return Ok(());
            }
        }
    }

    /// Takes in what came after `asked`. False if another thread has left that log meanwhile.
    fn go_on(&self, level: usize, log: &dyn Log, asked: Option<Cursor>, batch: &Batch) -> bool {
        if Some(batch.head) == asked {
            return true;
        }
        let follower = &self.followers[level];
        let unread = |index: &Index| {
            let head = index.head.filter(|head| head.log == batch.head.log)?;
            let read = batch.items.partition_point(|it| it.0.count <= head.count);
            let is_on_the_way = Some(head) == asked
                || head.count >= batch.head.count
                || (read > 0 && index.items.back() == batch.items.get(read - 1));
            is_on_the_way.then(|| &batch.items[read..])
        };
        let Some(items) = unread(&follower.index.lock()) else {
            return false;
        };
        self.tell(level, items.iter().map(|it| it.1));
        self.take_memos(&batch.memos);
        self.take_over_debts(level, items.iter());
        let mut index = follower.index.lock();
        let Some(items) = unread(&index) else {
            return false;
        };
        if index.head == asked || (index.head).is_some_and(|it| it.count < batch.head.count) {
            index.extend(batch.head, items, log.capacity());
        }
        drop(index);
        self.note_paid(level, items.iter().map(|it| it.1));
        true
    }

    /// Takes in a whole log, or its absence. False if another thread has moved the index meanwhile.
    fn start_afresh(
        &self,
        level: usize,
        log: &dyn Log,
        asked: Option<Cursor>,
        batch: Option<&Batch>,
    ) -> bool {
        let follower = &self.followers[level];
        let known = match &*follower.index.lock() {
            index if index.head == asked => Arc::clone(&index.marks),
            _ => return false,
        };
        let mut index = Index::default();
        let whole = batch.and_then(|batch| Some((batch, batch.base.as_ref()?)));
        if let Some((batch, base)) = whole {
            index = Index::starting(batch.head.log, base);
            index.extend(batch.head, &batch.items, log.capacity());
        }
        let first = whole.filter(|_| asked.is_none());
        let news = first.map_or_else(|| index.news(&known), |it| first_news(&index, it.1));
        let losses = match first {
            _ if !log.may_go_back() => Vec::new(),
            Some(_) => self.first_losses(level, &index),
            None => index.losses(&known),
        };
        self.take_over_debts(level, index.items.iter());
        self.tell(level, news.into_iter());
        let was_restored = follower.is_folder() && !losses.is_empty();
        self.owe(level, &self.identify(losses), true);
        if was_restored {
            self.memorize_again();
        }
        if let Some(batch) = batch.filter(|_| follower.is_folder()) {
            self.take_all_memos(&Memos::of(&batch.memos), &index);
        }
        let mut current = follower.index.lock();
        let is_unmoved = current.head == asked;
        if is_unmoved {
            *current = index;
        }
        drop(current);
        let owed = follower.debts.lock().all();
        self.note_paid_if_read(level, owed);
        is_unmoved
    }

    /// Owes the farther stores what a shared log says that they refused, so that none of their entries
    /// is served or copied past it. A later announcement of the same thing stands for an earlier one.
    fn take_over_debts<'a>(
        &self,
        level: usize,
        items: impl DoubleEndedIterator<Item = &'a (Mark, Announcement)>,
    ) {
        if level + 1 == self.followers.len() || self.followers[level].is_folder() {
            return;
        }
        let mut later = HashSet::new();
        let latest = (items.rev().map(|it| it.1)).filter(|item| later.insert(item.heard));
        let refused = Vec::from_iter(latest.filter(|it| it.replaced == Announcement::OWED_FARTHER));
        for (level, follower) in self.followers.iter().enumerate().skip(level + 1) {
            let is_delivered = |item: &Announcement| follower.index.lock().has(item.id);
            let share = |item| follower.debts.lock().share(item, || self.next_id());
            let owed = refused.iter().copied().filter(|item| !is_delivered(item));
            let owed = Vec::from_iter(owed.map(share));
            self.memorize(level, &owed, Memo::Owed);
            // Another thread may have read it there meanwhile.
            self.note_paid_if_read(level, owed);
        }
    }

    /// What the folder knew of a store, and its first reading lacks.
    fn first_losses(&self, level: usize, index: &Index) -> Vec<Announcement> {
        let Some(copied) = &mut *self.followers[level].copied.lock() else {
            return Vec::new();
        };
        let [origin, bookmark] = [Slot::Origin, Slot::Bookmark].map(|it| copied.marks.get(it));
        if origin == Mark::NONE && bookmark != Mark::NONE {
            (copied.marks, copied.folder) = (Arc::new(index.marks_at(bookmark)), Mark::NONE);
        }
        index.losses(&copied.marks)
    }

    fn tell(&self, level: usize, items: impl Iterator<Item = Announcement>) {
        let items: Vec<_> = items.collect();
        // An announcement goes to the farther stores first, so they have it by now.
        for (at, farther) in self.followers.iter().enumerate().skip(level + 1) {
            if items.iter().any(|item| !farther.index.lock().has(item.id)) {
                self.doubt(at);
            }
        }
        let Some(subscriber) = self.subscriber.get() else {
            return;
        };
        for item in items {
            let was_heard = (self.followers.iter().enumerate())
                .any(|(at, other)| at != level && other.index.lock().has(item.id));
            if !was_heard && !self.is_own(item.id) {
                subscriber(item.heard);
            }
        }
    }

    /// The stores behind the folder, with their sources.
    fn farther(&self) -> impl Iterator<Item = (usize, &Follower, u64)> {
        let farther = self.followers.iter().enumerate().skip(1);
        farther.filter_map(|(level, it)| Some((level, it, it.store.log()?.source())))
    }

    /// Shares the debts of the other processes on the folder.
    fn take_memos(&self, memos: &[Memo]) {
        for (level, follower, source) in self.farther() {
            for memo in memos {
                match *memo {
                    Memo::Owed(to, item) if to == source && !self.is_own(item.id) => {
                        follower.debts.lock().share(item, || self.next_id());
                    }
                    // The bar stays until the index has the mark that takes its place.
                    Memo::Paid(to, item) if to == source => {
                        let is_known = follower.index.lock().has(item.id);
                        match is_known {
                            true => _ = follower.debts.lock().pay(&item),
                            false => self.doubt(level),
                        }
                    }
                    _ => {}
                }
            }
        }
    }

    fn take_all_memos(&self, memos: &Memos, folder: &Index) {
        for (_, follower, source) in self.farther() {
            let owed = memos.owed(source).map(|item| Memo::Owed(source, item));
            self.take_memos(&owed.collect::<Vec<_>>());
            if self.recalled.get().is_none() {
                follower.copied.lock().get_or_insert_with(|| Copied {
                    marks: Arc::new(memos.seen(source)),
                    tried: None,
                    folder: folder.marks.get(Slot::Origin),
                });
            }
        }
    }

    /// For a folder that has gone back to an older state.
    fn memorize_again(&self) {
        for (level, follower) in self.followers.iter().enumerate().skip(1) {
            if let Some(copied) = &mut *follower.copied.lock() {
                (copied.tried, copied.folder) = (None, Mark::NONE);
            }
            let owed = follower.debts.lock().all();
            self.memorize_own(level, &owed);
        }
    }

    /// Bars what `items` cover in a store, until this process or a later one has delivered them.
    pub(super) fn owe(&self, level: usize, items: &[Announcement], were_lost: bool) {
        let mut debts = self.followers[level].debts.lock();
        let owed = items.iter().map(|&item| debts.add(item, were_lost));
        let owed = Vec::from_iter(owed);
        drop(debts);
        self.memorize_own(level, &owed);
    }

    /// What a machine invalidates in a store that it only reads is not for another process to deliver.
    fn memorize_own(&self, level: usize, owed: &[Announcement]) {
        if self.log(level).is_some_and(|log| !log.is_read_only()) {
            self.memorize(level, owed, Memo::Owed);
        }
    }

    fn note_paid_if_read(&self, level: usize, mut owed: Vec<Announcement>) {
        owed.retain(|item| self.followers[level].index.lock().has(item.id));
        self.note_paid(level, owed.into_iter());
    }

    fn note_paid(&self, level: usize, items: impl Iterator<Item = Announcement>) {
        let mut debts = self.followers[level].debts.lock();
        let paid = Vec::from_iter(items.filter_map(|item| debts.pay(&item)));
        drop(debts);
        self.memorize(level, &paid, Memo::Paid);
    }

    fn memorize(&self, level: usize, items: &[Announcement], memo: fn(u64, Announcement) -> Memo) {
        if let Some((log, folder)) = self.log(level).zip(self.folder())
            && level > 0
            && !items.is_empty()
        {
            let memos: Vec<_> = items.iter().map(|&it| memo(log.source(), it)).collect();
            // Without the memo a debt lasts as long as this process, or is paid twice.
            let _ = folder.copy(&[], &memos);
        }
    }

    fn deliver(&self, level: usize, log: &dyn Log, fresh: bool) {
        let follower = &self.followers[level];
        if follower.debts.lock().is_empty() || !log.may_take_debts() || follower.head().is_none() {
            return;
        }
        let sending = follower.sending.lock();
        let Some(owed) = follower.debts.lock().take_turn(fresh) else {
            drop(sending);
            if fresh {
                let _ = self.read(level, log, fresh);
            }
            return;
        };
        let index = follower.index.lock();
        let due: Vec<_> = (owed.iter().copied().filter(|it| !index.has(it.id))).collect();
        drop(index);
        let is_sent = due.is_empty() || log.append(&due).is_ok();
        drop(sending);
        // The bar may be lifted only once the index has the marks that take its place.
        let mut next = Delivery::FailedAt(Instant::now());
        if is_sent && self.read(level, log, false).is_ok() {
            self.note_paid(level, owed.into_iter());
            next = Delivery::Due;
        }
        follower.debts.lock().delivery = next;
        if is_sent && !due.is_empty() && !follower.is_folder() {
            self.repeat_between_shared(&due);
        }
    }

    /// While one shared store lacked these, machines that knew nothing of the debt may have filled
    /// another from it.
    fn repeat_between_shared(&self, late: &[Announcement]) {
        let levels = (0..self.followers.len()).filter(|&it| !self.followers[it].is_folder());
        let shared: Vec<_> = levels.filter_map(|it| Some((it, self.log(it)?))).collect();
        if shared.len() < 2 {
            return;
        }
        let repeat = |item: &Announcement| Announcement {
            cause: item.cause,
            ..Announcement::anonymous(item.heard)
        };
        let mut items: Vec<_> = late.iter().map(repeat).collect();
        for (level, log) in shared.into_iter().rev() {
            if log.append(&items).is_err() {
                self.owe(level, &items, false);
                (items.iter_mut()).for_each(|it| it.replaced = Announcement::OWED_FARTHER);
            }
        }
    }

    /// Each process copies for itself from where the folder stood when it began. If it trusted what
    /// another had copied since, it could fill the folder with an entry whose invalidation it had yet
    /// to hear of, under marks that are past the copy.
    fn copy_to_folder(&self, level: usize, source: u64) {
        let (follower, Some(folder)) = (&self.followers[level], self.folder()) else {
            return;
        };
        let Some(copied) = &mut *follower.copied.lock() else {
            return;
        };
        let index = follower.index.lock();
        let marks = Arc::clone(&index.marks);
        if index.head.is_none() || (copied.tried.as_ref()).is_some_and(|it| Arc::ptr_eq(it, &marks))
        {
            return;
        }
        let mut items = index.news(&copied.marks);
        drop(index);
        let nearest = self.followers[0].index.lock();
        let origin = nearest.marks.get(Slot::Origin);
        items.retain(|item| !(self.is_own(item.id) && nearest.has(item.id)));
        drop(nearest);
        // Another machine replaced nothing in this folder.
        (items.iter_mut().filter(|it| !self.is_own(it.id))).for_each(|it| it.replaced = 0);
        let items = self.identify(items);

        let mut slots: Vec<_> = marks.differences(&copied.marks).collect();
        if origin != copied.folder {
            slots.extend(marks.iter().map(|(slot, _)| slot));
        }
        slots.retain(|&slot| slot == Slot::Origin || slot.cover().is_some());
        let seen = slots
            .iter()
            .map(|&it| Memo::Seen(source, it, marks.get(it)));
        match folder.copy(&items, &seen.collect::<Vec<_>>()) {
            Ok(true) => (copied.marks, copied.folder) = (Arc::clone(&marks), origin),
            Ok(false) => return,
            Err(_) => self.owe(0, &items, false),
        }
        copied.tried = Some(marks);
    }

    /// Gives an id to each that has none.
    fn identify(&self, mut items: Vec<Announcement>) -> Vec<Announcement> {
        (items.iter_mut().filter(|it| it.id == 0)).for_each(|it| it.id = self.next_id());
        items
    }
}

/// What came after the cache was built, and so may bear on its memory.
fn first_news(index: &Index, base: &Base) -> Vec<Announcement> {
    let mut news = index.news_after(base.opened_at);
    if base.is_late && base.opened_at < base.start {
        news.push(Announcement::anonymous(Heard::Gap));
    }
    news
}

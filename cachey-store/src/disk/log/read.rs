//! Reading the log, while others may be moving it on.

use std::{fs::File, io};

use super::{
    ATTEMPTS, DiskLog, keeps_changing,
    record::LogRecord,
    segment::{Segment, Summary},
};
use crate::invalidation::{Announcement, Base, Batch, Cursor, Mark, Marks, Slot};

/// The segments of one log, oldest first, and what came before them if that is known.
pub(super) struct Chain {
    pub(super) segments: Vec<Segment>,
    summary: Option<Summary>,
}

impl DiskLog {
    /// From the latest segment back to one with a summary, or as far as there are any.
    pub(super) fn chain(&self) -> io::Result<Chain> {
        'listing: for _ in 0..ATTEMPTS {
            let (mut segments, mut summary) = (Vec::<Segment>::new(), None);
            for number in self.numbers()? {
                let Some(segment) = Segment::open(&self.dir, number, File::options().read(true))?
                else {
                    continue 'listing;
                };
                match segments.first() {
                    // It is about to be begun.
                    None if segment.metadata.len() == 0 => continue,
                    None if segment.log.is_some() => {}
                    Some(next) if (next.number, next.log) == (number + 1, segment.log) => {}
                    _ => break,
                }
                summary = segment.summary()?;
                segments.insert(0, segment);
                if summary.is_some() {
                    break;
                }
            }
            // A summary is deleted after its segment, and appears before the one before it is.
            if let Some(first) = segments.first()
                && summary.is_none()
                && first.number > 0
                && (first.summary()?.is_some() || first.look().is_none())
            {
                continue;
            }
            return Ok(Chain { segments, summary });
        }
        Err(keeps_changing())
    }

    pub(super) fn read_after(&self, after: Option<Cursor>) -> io::Result<Option<Batch>> {
        if let Some(batch) = after.map(|it| self.read_tail(it)).transpose()?.flatten() {
            return Ok(Some(batch));
        }
        let mut chain = self.chain()?;
        let continued = after.map(|after| go_on(&chain.segments, after));
        let batch = match continued.transpose()?.flatten() {
            None => self.read_whole(&mut chain)?,
            batch => batch,
        };
        let last = chain.segments.pop().filter(Segment::is_open);
        *self.tail.lock() = last.zip(batch.as_ref().map(|batch| batch.head));
        Ok(batch)
    }

    /// The answer while the segment that was read last is still open. If nothing is new, it takes one `stat`.
    fn read_tail(&self, after: Cursor) -> io::Result<Option<Batch>> {
        let mut tail = self.tail.lock();
        let Some((segment, head)) = tail.as_mut().filter(|tail| tail.1 == after) else {
            return Ok(None);
        };
        let (Some(now), before) = (segment.look(), &segment.metadata) else {
            return Ok(None);
        };
        if (now.len(), now.modified().ok()) == (before.len(), before.modified().ok()) {
            return Ok(Some(Batch::idle(after)));
        }
        segment.metadata = now;
        let batch = go_on(std::slice::from_ref(segment), after);
        match batch {
            Ok(Some(batch)) if segment.is_open() => {
                *head = batch.head;
                Ok(Some(batch))
            }
            outcome => {
                *tail = None;
                outcome.map(|_| None)
            }
        }
    }

    pub(super) fn read_whole(&self, chain: &mut Chain) -> io::Result<Option<Batch>> {
        let Some(first @ &Segment { log: Some(log), .. }) = chain.segments.first() else {
            return Ok(None);
        };
        let (count, is_summed_up) = (first.count(0), chain.summary.is_some());
        let mut batch = Batch::idle(Cursor {
            log,
            count,
            check: 0,
        });
        let mut marks = Marks::default();
        match chain.summary.take() {
            Some(summary) => (marks, batch.memos) = (summary.marks, summary.memos),
            // Release 0.1.1 kept no summary, and a gap is what it made of the rest.
            None => marks.set(Slot::Gap, Mark { count, id: 0 }),
        }
        // With news and no history in sight, `opened_at` is zero, since some news may have been dropped.
        let (mut history, mut has_news) = (0, false);
        for segment in &chain.segments {
            for (mark, record) in segment.records(0)? {
                match record {
                    Some(LogRecord::Announced { time, .. }) => {
                        has_news |= time >= self.opened;
                        history = if has_news { history } else { mark.count };
                    }
                    Some(LogRecord::Carried { item, count: at })
                        if !is_summed_up && at <= count =>
                    {
                        marks.apply(Mark { count: at, id: 0 }, &item);
                    }
                    _ => {}
                }
                add(&mut batch, mark, record);
            }
        }
        batch.base = Some(Base {
            marks,
            start: count,
            opened_at: if has_news { history } else { batch.head.count },
            is_late: false,
        });
        Ok(Some(batch))
    }
}

/// What follows `after`, if the very record at that place is still there.
fn go_on(segments: &[Segment], after: Cursor) -> io::Result<Option<Batch>> {
    let mut records = Vec::new();
    for segment in segments.iter().filter(|it| it.log == Some(after.log)) {
        records.extend(segment.records(after.count.saturating_sub(1))?);
    }
    let mut records = records.into_iter();
    let Cursor { count, check, .. } = after;
    if (records.next()).is_none_or(|(mark, _)| mark != Mark { count, id: check }) {
        return Ok(None);
    }
    let mut batch = Batch::idle(after);
    records.for_each(|(mark, record)| add(&mut batch, mark, record));
    Ok(Some(batch))
}

fn add(batch: &mut Batch, mark: Mark, record: Option<LogRecord>) {
    (batch.head.count, batch.head.check) = (mark.count, mark.id);
    match record {
        Some(LogRecord::Announced { item, .. }) => batch.items.push((mark, item)),
        Some(LogRecord::Memo(memo)) => batch.memos.push(memo),
        Some(LogRecord::Begin { .. } | LogRecord::Carried { .. }) => {}
        None => batch.items.push((mark, Announcement::LOST)),
    }
}

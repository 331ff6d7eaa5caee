//! Lists of lookups and of results, in a few round trips to each node.

use std::any::Any;

use super::client::{IfDown, Request};
use super::keys::KeyKind;
use super::store::{RedisStore, RunReservation, as_bool, as_bytes, call, held_by};
use crate::store::{Ask, Found, Offer, Published, Want};
use crate::{Access, Address, Error};

/// Results are sent once this many bytes of them have gathered.
const PIPELINE_BYTES: usize = 4 << 20;

/// An answer that is yet to be asked for is `Ok(None)`.
type Answer = Result<Option<Found>, Error>;

impl RedisStore {
    fn send_all<'a>(
        &self,
        command: &str,
        kind: KeyKind,
        addresses: impl Iterator<Item = &'a Address>,
    ) -> Vec<Result<redis::Value, Error>> {
        let keys: Vec<_> = addresses
            .map(|it| self.keyspace.key(kind, call(it)))
            .collect();
        let requests: Vec<_> = keys
            .iter()
            .map(|it| Request::on(it.as_bytes(), command))
            .collect();
        self.client.pipeline(&requests, IfDown::Skip)
    }

    pub(super) fn exist(&self, addresses: &[&Address]) -> Vec<Result<bool, Error>> {
        let replies = self.send_all("EXISTS", KeyKind::Entry, addresses.iter().copied());
        replies
            .into_iter()
            .map(|it| as_bool(&self.client, it?))
            .collect()
    }

    pub(super) fn answer(&self, asks: &[Ask<'_>]) -> Vec<Result<Found, Error>> {
        let mut answers: Vec<Answer> = asks.iter().map(|_| Ok(None)).collect();
        let entry = |bytes: Vec<u8>| Found::Entry(bytes.into());
        let reads = |ask: &Ask<'_>| ask.want != Want::Reservation;
        self.get_open(asks, &mut answers, KeyKind::Entry, reads, entry);
        if self.is_read_only() {
            // It cannot hold a lease, but can wait for one.
            let waits = |ask: &Ask<'_>| ask.want != Want::Entry && ask.access == Access::Share;
            self.get_open(asks, &mut answers, KeyKind::Lease, waits, |it| held_by(&it));
            // The lease may be gone because its holder has just published.
            self.get_open(
                asks,
                &mut answers,
                KeyKind::Entry,
                |it| reads(it) && waits(it),
                entry,
            );
        } else {
            self.claim_open(asks, &mut answers);
        }
        let absent = |found: Option<Found>| found.unwrap_or(Found::Absent(None));
        answers.into_iter().map(|it| it.map(absent)).collect()
    }

    /// Reads one kind of key for the chosen asks that have no answer yet.
    fn get_open(
        &self,
        asks: &[Ask<'_>],
        answers: &mut [Answer],
        kind: KeyKind,
        is_chosen: impl Fn(&Ask<'_>) -> bool,
        found: impl Fn(Vec<u8>) -> Found,
    ) {
        let open = open(asks, answers, is_chosen);
        let replies = self.send_all("GET", kind, open.iter().map(|(ask, _)| ask.address));
        for ((_, answer), reply) in open.into_iter().zip(replies) {
            *answer = reply.and_then(|it| Ok(as_bytes(&self.client, it)?.map(&found)));
        }
    }

    fn claim_open(&self, asks: &[Ask<'_>], answers: &mut [Answer]) {
        let open = open(asks, answers, |ask| ask.want != Want::Entry);
        let runs: Vec<_> = open
            .iter()
            .map(|(ask, _)| self.new_run(ask.address))
            .collect();
        let claims = (open.iter().zip(&runs))
            .map(|((ask, _), run)| run.claim(ask.access, ask.want == Want::Either));
        let replies = self
            .client
            .pipeline(&claims.collect::<Vec<_>>(), IfDown::Skip);
        for (((ask, answer), run), reply) in open.into_iter().zip(runs).zip(replies) {
            *answer = reply.and_then(|reply| self.take_claim(ask, run, reply).map(Some));
        }
    }

    pub(super) fn send_results(&self, offers: Vec<Offer<'_>>) -> Vec<Result<Published, Error>> {
        let (mut outcomes, mut gathered, mut len) = (Vec::new(), Vec::new(), 0);
        let count = offers.len();
        for (at, Offer { reservation, entry }) in offers.into_iter().enumerate() {
            let reservation = (reservation as Box<dyn Any>).downcast::<RunReservation>();
            let reservation = reservation.expect("a store is offered its own reservations");
            let bytes = entry.to_vec();
            len += bytes.as_ref().map_or(0, Vec::len);
            gathered.push((reservation, entry.header.expires, bytes));
            if len < PIPELINE_BYTES && at + 1 < count {
                continue;
            }
            let requests = gathered.iter().filter_map(|(reservation, expires, bytes)| {
                Some(reservation.run.publish(bytes.as_ref().ok()?, *expires))
            });
            let mut replies = (self
                .client
                .pipeline(&requests.collect::<Vec<_>>(), IfDown::Skip))
            .into_iter();
            outcomes.extend(gathered.drain(..).map(|(reservation, _, bytes)| {
                bytes.map_err(|cause| Error::io("cannot encode a result", &cause))?;
                reservation.end(replies.next().expect("each request has a reply")?)
            }));
            len = 0;
        }
        outcomes
    }
}

fn open<'a, 'b>(
    asks: &'a [Ask<'b>],
    answers: &'a mut [Answer],
    is_chosen: impl Fn(&Ask<'_>) -> bool,
) -> Vec<(&'a Ask<'b>, &'a mut Answer)> {
    let all = asks.iter().zip(answers);
    all.filter(|(ask, answer)| matches!(answer, Ok(None)) && is_chosen(ask))
        .collect()
}

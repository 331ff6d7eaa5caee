//! Asking the stores for results.

use cachey_core::stored::{Client, Loaded, Lookup, Purpose, Request, Usable};
use cachey_store::{self as store, Access, Address, Digest, Header, Payload, Refusal, Tier};

use crate::codec::{AnyValue, Format};
use crate::polling::Polling;
use crate::publication::Lease;
use crate::tiers::Tiers;
use crate::{earlier, facts};

/// What `CACHEY_VERIFY` has decided about one call.
#[derive(Clone, Copy)]
enum Verifying {
    Never,
    Undecided,
    /// The call refuses every store's copy, and its own result should have this digest.
    Expects(Digest),
}

/// What a call keeps between its requests.
struct Waiting {
    /// Present once another process was found to be computing its key.
    polling: Option<Polling>,
    verifying: Verifying,
    /// Why an entry was of no use.
    reason: Option<String>,
}

impl Waiting {
    fn new(request: &Request<'_>) -> Self {
        Self {
            polling: None,
            verifying: match request.may_run {
                true => Verifying::Undecided,
                false => Verifying::Never,
            },
            reason: None,
        }
    }

    fn of(request: &mut Request<'_>) -> Self {
        let earlier = request
            .waiting
            .take()
            .and_then(|token| token.downcast().ok());
        earlier.map_or_else(|| Self::new(request), |it| *it)
    }

    fn expected(&self) -> Option<Digest> {
        match self.verifying {
            Verifying::Expects(digest) => Some(digest),
            Verifying::Never | Verifying::Undecided => None,
        }
    }
}

/// One request, while the stores offer it their entries.
struct Search<'a> {
    client: Client<'a>,
    format: &'static Format,
    request: &'a Request<'a>,
    waiting: Waiting,
    /// The last that was accepted, with the length of its encoding.
    found: Option<(Usable, Box<AnyValue>, u64)>,
}

impl Search<'_> {
    fn accept(&mut self, header: &Header, payload: &Payload) -> Result<(), Refusal> {
        let judged = self.request.judge(self.client, facts::of(header));
        let usable = judged.map_err(|reason| {
            self.waiting.reason = reason.or(self.waiting.reason.take());
            Refusal::Outdated
        })?;
        let value = self.format.decode(payload).map_err(Refusal::Damaged)?;
        if header.expires.is_none() && self.is_chosen_for_verifying(&*value) {
            return Err(Refusal::Outdated);
        }
        self.found = Some((usable, value, payload.len));
        Ok(())
    }

    fn is_chosen_for_verifying(&mut self, stored: &AnyValue) -> bool {
        if matches!(self.waiting.verifying, Verifying::Undecided)
            && self.client.wants_verifying()
            && let Some(digest) = self.format.digest(stored)
        {
            self.waiting.verifying = Verifying::Expects(digest);
        }
        self.waiting.expected().is_some()
    }

    fn loaded(self, tier: Tier) -> Option<Loaded> {
        let (usable, value, len) = self.found?;
        Some(usable.with(value, tier, len))
    }

    fn access(&self) -> Access {
        let polling = self.waiting.polling.as_ref();
        match self.request.access {
            Access::Share if polling.is_some_and(|it| it.next_pause().is_none()) => Access::Alone,
            access => access,
        }
    }

    fn conclude_survey(self, tier: Option<Tier>) -> Lookup {
        match tier {
            Some(tier) => self.loaded(tier).map_or(Lookup::NOTHING, Lookup::Found),
            // A result that `CACHEY_VERIFY` has chosen stays chosen for the next request.
            None => Lookup::Absent {
                lease: self.waiting.expected().map(|_| Box::new(self.waiting) as _),
                reason: None,
            },
        }
    }

    fn conclude(mut self, answer: store::Lookup, access: Access) -> Lookup {
        match answer {
            store::Lookup::Hit(tier) => self.loaded(tier).map_or(Lookup::NOTHING, Lookup::Found),
            store::Lookup::Miss(claim) => {
                let expected = self.waiting.expected();
                let chosen = expected.map(|_| "CACHEY_VERIFY chose it".to_owned());
                let outdated = claim.outdated().map(ToString::to_string);
                Lookup::Absent {
                    reason: chosen.or(outdated).or(self.waiting.reason),
                    lease: Some(Box::new(Lease::new(claim, access, expected))),
                }
            }
            store::Lookup::Busy(holder) => {
                let start = || Polling::start(self.client.max_wait(), self.client.typical_run());
                let polling = self.waiting.polling.get_or_insert_with(start);
                polling.note_holder(holder);
                Lookup::Busy {
                    pause: polling.next_pause().unwrap_or_default(),
                    waiting: Box::new(self.waiting),
                }
            }
        }
    }
}

pub(crate) fn look(
    tiers: &Tiers,
    client: Client<'_>,
    format: &'static Format,
    mut requests: Vec<Request<'_>>,
    purpose: Purpose,
) -> Vec<Lookup> {
    let waits: Vec<_> = requests.iter_mut().map(Waiting::of).collect();
    let start = |(request, waiting)| Search {
        client,
        format,
        request,
        waiting,
        found: None,
    };
    let mut searches: Vec<_> = requests.iter().zip(waits).map(start).collect();
    let wanted = searches
        .iter()
        .map(|it| Some((it.request.address(client)?, it.access())));
    let answers = wanted.collect::<Option<Vec<_>>>().and_then(|wanted| {
        tiers.noting(client, |stores, notes| {
            let accept = &mut |at: usize, header: &Header, it| searches[at].accept(header, &it);
            match purpose {
                Purpose::Compute => {
                    let mut answers = stores.look_all(&wanted, accept, notes);
                    // No earlier release had batches.
                    if let [request] = &requests[..] {
                        let accept = &mut |header: &Header, payload| accept(0, header, payload);
                        let (answer, earlier) =
                            (answers.remove(0), || request.earlier_address(client));
                        answers.push(earlier::fall_back(stores, answer, earlier, accept, notes));
                    }
                    let answers = searches.into_iter().zip(answers).zip(&wanted);
                    answers
                        .map(|((search, answer), it)| search.conclude(answer, it.1))
                        .collect()
                }
                Purpose::Survey => {
                    let tiers = stores.survey(&wanted, accept, notes);
                    let answers = searches.into_iter().zip(tiers);
                    answers
                        .map(|(search, tier)| search.conclude_survey(tier))
                        .collect()
                }
            }
        })
    });
    answers.unwrap_or_else(|| requests.iter().map(|_| Lookup::NOTHING).collect())
}

pub(crate) fn peek(
    tiers: &Tiers,
    client: Client<'_>,
    format: &'static Format,
    request: &Request<'_>,
    address: &Address,
) -> Option<Loaded> {
    let mut search = Search {
        client,
        format,
        request,
        waiting: Waiting::new(request),
        found: None,
    };
    let tier = tiers.noting(client, |stores, notes| {
        let accept = &mut |header: &Header, payload| search.accept(header, &payload);
        stores.peek(address, accept, notes)
    })??;
    search.loaded(tier)
}

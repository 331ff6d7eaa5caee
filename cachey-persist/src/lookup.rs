//! Asking the stores for results.

use cachey_core::stored::{Client, Loaded, Lookup, Request, Usable};
use cachey_store::{self as store, Access, Address, Digest, Header, Payload, Refusal, Tier};

use crate::codec::{AnyValue, Format};
use crate::polling::Polling;
use crate::publication::Lease;
use crate::tiers::Tiers;
use crate::{earlier, facts};

/// What the caller does about a result that no store has.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Purpose {
    /// It computes it now, and so needs the lease.
    Compute,
    /// It asks again later.
    Survey,
}

/// What `CACHEY_VERIFY` has decided about one call.
#[derive(Clone, Copy)]
enum Verifying {
    Never,
    Undecided,
    /// The call refuses every store's copy, and its own result should have this digest.
    Expects(Digest),
}

/// What a call keeps between its requests, while another process computes its key.
struct Waiting {
    polling: Option<Polling>,
    verifying: Verifying,
    reason: Option<String>,
}

/// One request, while the stores offer it their entries.
struct Search<'a> {
    client: Client<'a>,
    format: &'static Format,
    request: &'a Request<'a>,
    verifying: Verifying,
    /// Why an entry was of no use.
    reason: Option<String>,
    /// The last that was accepted, with the length of its encoding.
    found: Option<(Usable, Box<AnyValue>, u64)>,
}

impl Search<'_> {
    fn accept(&mut self, header: &Header, payload: &Payload) -> Result<(), Refusal> {
        let judged = self.request.judge(self.client, facts::of(header));
        let usable = judged.map_err(|reason| {
            self.reason = reason.or(self.reason.take());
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
        if matches!(self.verifying, Verifying::Undecided)
            && self.client.wants_verifying()
            && let Some(digest) = self.format.digest(stored)
        {
            self.verifying = Verifying::Expects(digest);
        }
        matches!(self.verifying, Verifying::Expects(_))
    }

    fn loaded(self, tier: Tier) -> Option<Loaded> {
        let (usable, value, len) = self.found?;
        Some(usable.with(value, tier, len))
    }

    /// A result that `CACHEY_VERIFY` has chosen stays chosen for the next request.
    fn postpone(self) -> Lookup {
        let waiting = Waiting {
            polling: None,
            verifying: self.verifying,
            reason: None,
        };
        let is_chosen = matches!(self.verifying, Verifying::Expects(_));
        Lookup::Absent {
            lease: is_chosen.then(|| Box::new(waiting) as _),
            reason: self.reason,
        }
    }

    fn conclude(self, answer: store::Lookup, access: Access, polling: Option<Polling>) -> Lookup {
        match answer {
            store::Lookup::Hit(tier) => self.loaded(tier).map_or(Lookup::NOTHING, Lookup::Found),
            store::Lookup::Miss(claim) => {
                let expected = match self.verifying {
                    Verifying::Expects(digest) => Some(digest),
                    Verifying::Never | Verifying::Undecided => None,
                };
                let chosen = expected.map(|_| "CACHEY_VERIFY chose it".to_owned());
                let outdated = claim.outdated().map(ToString::to_string);
                Lookup::Absent {
                    reason: chosen.or(outdated).or(self.reason),
                    lease: Some(Box::new(Lease::new(claim, access, expected))),
                }
            }
            store::Lookup::Busy(holder) => {
                let start = || Polling::start(self.client.max_wait(), self.client.typical_run());
                let mut polling = polling.unwrap_or_else(start);
                polling.note_holder(holder);
                Lookup::Busy {
                    pause: polling.next_pause().unwrap_or_default(),
                    waiting: Box::new(Waiting {
                        polling: Some(polling),
                        verifying: self.verifying,
                        reason: self.reason,
                    }),
                }
            }
        }
    }
}

pub(crate) fn look(
    tiers: &Tiers,
    client: Client<'_>,
    format: &'static Format,
    requests: Vec<Request<'_>>,
    purpose: Purpose,
) -> Vec<Lookup> {
    let look = |mut request: Request<'_>| {
        let waiting = request.waiting.take();
        let waiting = waiting.and_then(|token| token.downcast::<Waiting>().ok());
        let first = match request.may_run {
            true => Verifying::Undecided,
            false => Verifying::Never,
        };
        let (polling, verifying, reason) = waiting.map_or((None, first, None), |it| {
            (it.polling, it.verifying, it.reason)
        });
        let has_waited_enough = polling.as_ref().is_some_and(|it| it.next_pause().is_none());
        let access = match request.access {
            Access::Share if has_waited_enough => Access::Alone,
            access => access,
        };
        let address = request.address(client)?;
        (purpose == Purpose::Compute || tiers.stores.contains(&address)).then_some(())?;
        let mut search = Search {
            client,
            format,
            request: &request,
            verifying,
            reason,
            found: None,
        };
        let answer = tiers.noting(client, |stores, notes| {
            let accept = &mut |header: &Header, payload| search.accept(header, &payload);
            let answer = stores.look(&address, access, accept, notes);
            let earlier = || request.earlier_address(client);
            earlier::fall_back(stores, answer, earlier, accept, notes)
        })?;
        Some(match (purpose, answer) {
            (Purpose::Survey, store::Lookup::Miss(_) | store::Lookup::Busy(_)) => search.postpone(),
            (_, answer) => search.conclude(answer, access, polling),
        })
    };
    let answers = requests.into_iter().map(look);
    answers.map(|it| it.unwrap_or(Lookup::NOTHING)).collect()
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
        verifying: Verifying::Never,
        reason: None,
        found: None,
    };
    let tier = tiers.noting(client, |stores, notes| {
        let accept = &mut |header: &Header, payload| search.accept(header, &payload);
        stores.peek(address, accept, notes)
    })??;
    search.loaded(tier)
}

//! Giving results to the stores.

use std::time::Duration;

use cachey_core::stored::{Client, Publication, Published};
use cachey_store::{Access, Claim, Declined, Digest, Encoded, Note};

use crate::codec::{AnyValue, Format};
use crate::facts;
use crate::polling::Held;
use crate::tiers::Tiers;

/// The right to publish one result.
pub(crate) struct Lease {
    claim: Claim,
    /// Whether a stored result must go, however cheap the new one was.
    replaces: bool,
    /// The digest of the stored result, if `CACHEY_VERIFY` chose it.
    expected: Option<Digest>,
    held: Held,
}

impl Lease {
    pub(crate) fn new(claim: Claim, access: Access, expected: Option<Digest>) -> Self {
        Self {
            claim,
            replaces: access == Access::Overwrite || expected.is_some(),
            expected,
            held: Held::new(),
        }
    }
}

pub(crate) fn publish<'a>(
    tiers: &Tiers,
    client: Client<'_>,
    format: &'static Format,
    results: Vec<Publication<'a>>,
) -> Vec<Published> {
    let mut outcomes: Vec<_> = results.iter().map(|_| Published::WITHHELD).collect();
    // No earlier release had batches.
    let earlier = match &results[..] {
        [only]
            if only
                .lease
                .downcast_ref()
                .is_some_and(|it: &Lease| it.replaces) =>
        {
            only.earlier_address(client)
        }
        _ => None,
    };
    let prepare = |(at, result): (usize, Publication<'a>)| {
        let lease = result.lease.downcast_ref::<Lease>()?;
        if result.cost < client.min_cost() && !lease.replaces {
            return None;
        }
        if (lease.expected).is_some_and(|it| format.digest(result.value) != Some(it)) {
            client.report_difference();
        }
        let (facts, outline) = result.describe(client);
        let Publication { value, cost, .. } = result;
        let Lease { claim, held, .. } = *result.lease.downcast().ok()?;
        let mut header = claim.header(cost);
        facts::write(facts, &mut header);
        header.outline = Some(outline);
        Some(((claim, header), (at, value, cost, held)))
    };
    let (claims, values): (Vec<_>, Vec<_>) =
        results.into_iter().enumerate().filter_map(prepare).unzip();
    tiers.noting(client, |stores, notes| {
        earlier.inspect(|earlier| stores.discard(earlier, notes));
        let encode = &mut |at: usize, limit| {
            let (_, value, cost, _) = values[at];
            encode(client, format, value, cost, limit)
        };
        let fates = stores.publish_all(claims, encode, notes);
        let fault = notes.iter().find_map(|note| match note {
            Note::Fault(_, fault) => Some(fault),
            _ => None,
        });
        for (&(at, ..), fate) in values.iter().zip(fates) {
            let fault = fault.cloned();
            outcomes[at] = Published { fate, fault };
        }
    });
    outcomes
}

fn encode<'a>(
    client: Client<'_>,
    format: &'static Format,
    value: &'a AnyValue,
    cost: Duration,
    limit: u64,
) -> Result<Encoded<'a>, Declined> {
    format.encode(value, cost, limit).map_err(|why| {
        let mut reason = why.to_string();
        if let Some(advice) = why.advice() {
            reason = format!("{}. {advice}", reason.replace(char::is_control, " "));
            client.report_unstorable_type(&reason);
        }
        match why.is_for_size() {
            true => Declined::TooLarge(reason),
            false => Declined::Unfit(reason),
        }
    })
}

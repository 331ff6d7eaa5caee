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
    _held: Held,
}

impl Lease {
    pub(crate) fn new(claim: Claim, access: Access, expected: Option<Digest>) -> Self {
        Self {
            claim,
            replaces: access == Access::Overwrite || expected.is_some(),
            expected,
            _held: Held::new(),
        }
    }
}

pub(crate) fn publish(
    tiers: &Tiers,
    client: Client<'_>,
    format: &'static Format,
    results: Vec<Publication<'_>>,
) -> Vec<Published> {
    let publish = |result: Publication<'_>| {
        let lease = result.lease.downcast_ref::<Lease>()?;
        if result.cost < client.min_cost() && !lease.replaces {
            return None;
        }
        if (lease.expected).is_some_and(|it| format.digest(result.value) != Some(it)) {
            client.report_difference();
        }
        let (facts, outline) = result.describe(client);
        let earlier = lease.replaces.then(|| result.earlier_address(client));
        let Publication { value, cost, .. } = result;
        let lease = result.lease.downcast::<Lease>().ok()?;
        let mut header = lease.claim.header(cost);
        facts::write(facts, &mut header);
        header.outline = Some(outline);
        tiers.noting(client, |stores, notes| {
            if let Some(earlier) = earlier.flatten() {
                stores.discard(&earlier, notes);
            }
            let encode = &mut |limit| encode(client, format, value, cost, limit);
            let is_current = stores.publish(lease.claim, header, encode, notes);
            let fault = notes.iter().find_map(|note| match note {
                Note::Fault(_, fault) => Some(fault.clone()),
                _ => None,
            });
            Published { is_current, fault }
        })
    };
    let outcomes = results.into_iter().map(publish);
    outcomes
        .map(|it| it.unwrap_or(Published::WITHHELD))
        .collect()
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

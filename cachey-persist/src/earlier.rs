//! Labelled results that an earlier release stored, under the version that it gave the label.

use cachey_store::{
    Accept, Address, Header, Lookup, NameHash, Note, Payload, Stores, Subject, SubjectDependency,
};

use crate::facts;

/// Turns a miss into a hit if there is a result at `earlier`, and copies that to the address that
/// missed. Unlike the earlier one, that address outlasts harmless edits.
pub(crate) fn fall_back(
    stores: &Stores,
    answer: Lookup,
    earlier: impl FnOnce() -> Option<Address>,
    accept: Accept<'_>,
    notes: &mut Vec<Note>,
) -> Lookup {
    let Lookup::Miss(claim) = answer else {
        return answer;
    };
    let mut found = None;
    let keep = &mut |header: &Header, payload: Payload| {
        accept(header, payload.clone())?;
        found = Some((header.clone(), payload));
        Ok(())
    };
    let tier = earlier().and_then(|address| stores.peek(&address, keep, notes));
    let Some((tier, (old, payload))) = tier.zip(found) else {
        return Lookup::Miss(claim);
    };
    let (mut header, mut facts) = (claim.header(old.cost), facts::of(&old));
    // Format 1 has no time of making, and does not say what a result rests on.
    if old.made.is_none() && facts.subjects.is_empty() {
        facts.subjects.push(SubjectDependency {
            subject: Subject::Unknown(NameHash::of(&old.name)),
            label: old.name,
            is_foreign: false,
        });
    }
    facts::write(facts, &mut header);
    header.outline = old.outline;
    stores.publish(claim, header, &mut |_| Ok(payload.encoded()), notes);
    Lookup::Hit(tier)
}

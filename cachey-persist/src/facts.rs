//! Between what a cache knows of a result and the header of its envelope.

use cachey_store::{Facts, Header};

pub(crate) fn of(header: &Header) -> Facts {
    let dependencies = &header.dependencies;
    Facts {
        cost: header.cost,
        made: header.made,
        fresh_until: header.fresh_until,
        expires: header.expires,
        files: dependencies.files.clone(),
        variables: dependencies.variables.clone(),
        subjects: dependencies.subjects.clone(),
        is_volatile: dependencies.is_volatile,
        origin: dependencies.origin,
        cause: dependencies.cause,
    }
}

pub(crate) fn write(facts: Facts, header: &mut Header) {
    header.cost = facts.cost;
    header.made = facts.made;
    header.fresh_until = facts.fresh_until;
    header.expires = facts.expires;
    let dependencies = &mut header.dependencies;
    dependencies.files = facts.files;
    dependencies.variables = facts.variables;
    dependencies.subjects = facts.subjects;
    dependencies.is_volatile = facts.is_volatile;
    dependencies.origin = facts.origin;
    dependencies.cause = facts.cause;
}

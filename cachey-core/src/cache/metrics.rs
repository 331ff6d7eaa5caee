//! The `metrics` feature: the counts of `Stats`, through that crate's recorder.

use cachey_store::Tier;

use crate::guarded::guarded;

pub(super) fn increment(name: &'static str, function: &'static str) {
    guarded(|| metrics::counter!(name, "function" => function).increment(1));
}

pub(super) fn increment_in(name: &'static str, function: &'static str, tier: Tier) {
    let tier = match tier {
        Tier::Memory => "memory",
        Tier::Disk => "disk",
        _ => "redis",
    };
    guarded(|| metrics::counter!(name, "function" => function, "tier" => tier).increment(1));
}

//! The `metrics` feature: the counts of `Stats`, through that crate's recorder.

use std::sync::OnceLock;

use crate::terms::Tier;
use metrics::{Key, Label, Level, Metadata};

use crate::guarded::guarded;

/// One function's labels, made once so that a hit allocates nothing.
struct Labels {
    function: &'static str,
    /// In the order of `Tier`.
    by_tier: [[Label; 2]; 4],
    next: OnceLock<Box<Labels>>,
}

fn labels(function: &'static str) -> &'static [[Label; 2]; 4] {
    static LISTS: [OnceLock<Box<Labels>>; 251] = [const { OnceLock::new() }; _];
    let label = Label::from_static_parts;
    let new = || Labels {
        function,
        by_tier: ["memory", "disk", "redis", "bucket"]
            .map(|tier| [label("function", function), label("tier", tier)]),
        next: OnceLock::new(),
    };
    let mut place = &LISTS[function.as_ptr().addr() % LISTS.len()];
    loop {
        let labels = place.get_or_init(|| Box::new(new()));
        if std::ptr::eq(labels.function, function) {
            return &labels.by_tier;
        }
        place = &labels.next;
    }
}

fn add_one(name: &'static str, labels: &'static [Label]) {
    static METADATA: Metadata = Metadata::new(module_path!(), Level::INFO, Some(module_path!()));
    let key = Key::from_static_parts(name, labels);
    let register = |recorder: &dyn metrics::Recorder| recorder.register_counter(&key, &METADATA);
    guarded(|| metrics::with_recorder(register).increment(1));
}

pub(super) fn increment(name: &'static str, function: &'static str) {
    add_one(name, &labels(function)[0][..1]);
}

pub(super) fn increment_in(name: &'static str, function: &'static str, tier: Tier) {
    add_one(name, &labels(function)[tier as usize]);
}

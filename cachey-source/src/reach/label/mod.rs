//! The version of a function that has a label.
//!
//! It covers only what keeps a stored result from being misread: the label, how the arguments become
//! a key, and what the stored bytes mean. It is part of the stored format, and so has no compiler,
//! setting or release of cachey in it.

mod key_code;
mod names;
mod signature;
mod stored;

use self::key_code::KeyCode;
use self::signature::Signature;
use self::stored::StoredTypes;
use super::function::Function;
use super::graph::Graph;
use super::layout::push;
use super::summary::{Component, Summary, Widening};

impl Graph {
    pub(super) fn labelled(&self, function: &Function) -> Summary {
        let program = &self.program;
        let mut components = Vec::new();
        let mut stored = StoredTypes::new(self);
        let mut keys = KeyCode::new(self);
        for (&site, &id) in function.sites.iter().zip(&function.received) {
            let signature = Signature::of(program, id);
            let mut label = Vec::new();
            for text in [
                &*signature.label(),
                &program.label(id),
                &program.label(site),
            ] {
                push(&mut label, text);
            }
            components.push(Component::new("the label", label));
            stored.add_result(&signature, site);
            keys.add_arguments(&signature);
        }
        let (key_components, serialized) = keys.finish();
        components.extend(key_components);
        serialized
            .into_iter()
            .for_each(|span| stored.add_key_part(span));
        stored.finish(components)
    }

    /// Earlier releases had no batches.
    pub(super) fn is_batched(&self, function: &Function) -> bool {
        Signature::of(&self.program, function.received[0]).has("batch")
    }

    /// What counts as well once the type parameters are filled with other than standard types.
    pub(super) fn labelled_for_any_types(&self, function: &Function) -> Summary {
        let mut keys = KeyCode::new(self);
        let mut widening = Widening::default();
        for &id in &function.received {
            let signature = Signature::of(&self.program, id);
            if signature.stores_a_type_parameter() {
                widening = self.supplied(function, "the type that it stores");
            }
            if signature.keys_a_type_parameter() {
                keys.add_every_impl();
            }
        }
        let (components, _) = keys.finish();
        Summary::new(components.iter().collect(), widening)
    }
}

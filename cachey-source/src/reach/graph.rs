//! The items in sight, and what has been worked out about each so far.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use super::implicit::ImplicitEdges;
use super::mentions::Mentions;
use super::outside::Bodies;
use super::references::{MacroCallSite, MacroReferences, References};
use super::runtime::RuntimeUse;
use super::summary::Summary;
use super::traits::TraitsInScope;
use super::vocabulary::TemplateWords;
use crate::build::Build;
use crate::program::{ItemId, Program, Rules};

/// Everything but the program and the conditions is filled in on first use.
pub(super) struct Graph {
    pub(super) program: Program,
    pub(super) implicit: ImplicitEdges,
    /// By item.
    pub(super) references: Vec<OnceCell<References>>,
    pub(super) runtime_uses: Vec<OnceCell<RuntimeUse>>,
    /// By scope.
    pub(super) traits: Vec<OnceCell<TraitsInScope>>,
    /// By crate.
    pub(super) template_words: Vec<OnceCell<TemplateWords>>,
    pub(super) macro_references: RefCell<HashMap<MacroCallSite, Arc<MacroReferences>>>,
    /// By macro definition, and by whether its documentation and its spacing count.
    pub(super) observed_hashes: RefCell<HashMap<(ItemId, bool, bool), blake3::Hash>>,
    /// By static: how many ways it has to change.
    pub(super) mutability: RefCell<HashMap<ItemId, usize>>,
    pub(super) mentions: OnceCell<Mentions>,
    pub(super) bodies: Bodies,
    pub(super) whole: OnceCell<Summary>,
    /// How often each digest has been handed out.
    pub(super) issued: HashMap<blake3::Hash, u64>,
}

impl Graph {
    pub(super) fn new(build: Build, rules: Rules) -> Self {
        fn cells<T>(count: usize) -> Vec<OnceCell<T>> {
            std::iter::repeat_with(OnceCell::new).take(count).collect()
        }
        let program = Program::load(build, rules);
        Self {
            implicit: ImplicitEdges::new(&program),
            references: cells(program.items.len()),
            runtime_uses: cells(program.items.len()),
            traits: cells(program.scopes.len()),
            template_words: cells(program.crates.len()),
            macro_references: RefCell::default(),
            observed_hashes: RefCell::default(),
            mutability: RefCell::default(),
            mentions: OnceCell::new(),
            bodies: Bodies::default(),
            whole: OnceCell::new(),
            issued: HashMap::new(),
            program,
        }
    }

    pub(super) fn runtime_use(&self, id: ItemId) -> &RuntimeUse {
        self.runtime_uses[id].get_or_init(|| RuntimeUse::of(&self.program, id))
    }

    pub(super) fn mentions(&self) -> &Mentions {
        self.mentions.get_or_init(|| Mentions::new(&self.program))
    }
}

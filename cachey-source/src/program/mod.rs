//! The items of a crate and of its path dependencies, and what their names refer to.

mod attributes;
pub(crate) mod cfg;
mod context;
mod crates;
mod files;
pub(crate) mod grammar;
mod imports;
mod invocations;
mod item;
mod krate;
pub(crate) mod macro_summary;
mod model;
mod resolve;
mod rules;
mod split;

pub(crate) use attributes::{Attributes, counted_options, is_inert, is_unversioned};
pub(crate) use crates::is_rust;
pub(crate) use item::{Expansion, Glob, Item, ItemKind, Scope, Target, Visibility};
pub(crate) use krate::{Crate, CrateId, File, FileId, ItemId, LOCAL_CRATE, ScopeId};
pub(crate) use model::Program;
pub(crate) use resolve::{LexicalScope, Resolution, ResolveOptions};
pub(crate) use rules::Rules;

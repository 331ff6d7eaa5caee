//! Everything that a function can reach, and its digest.

mod analyser;
mod attributes;
mod behaviour;
mod bindings;
mod canonical;
mod components;
mod definitions;
mod first_release;
mod foreign;
mod function;
mod graph;
mod hash;
mod implicit;
mod inputs;
mod label;
mod layout;
mod macros;
mod mentions;
mod methods;
mod objects;
mod openness;
mod outside;
mod parameters;
mod procedural;
mod references;
mod runtime;
mod scan;
mod state;
mod summary;
mod templates;
mod traits;
mod traversal;
mod types;
mod vocabulary;

pub use analyser::Analyser;

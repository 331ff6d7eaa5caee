//! The analysis on small crates, without a compiler. `tests/rebuilds` in the root package runs it
//! inside real builds.

mod arguments;
mod behaviour;
mod closures;
mod impls;
mod inputs;
mod labels;
mod layout;
mod limits;
mod macros;
mod names;
mod reads;
mod released;
mod sketch;
mod state;
mod unversioned;
mod widening;

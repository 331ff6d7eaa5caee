//! The terms in which the runtime and the stores speak. This is all that a store knows of the core.

mod address;
mod dependency;
mod error;
mod facts;
mod lookup;
mod outline;
mod subject;
mod tier;

pub use address::{Address, Code, Digest, DigestStore};
pub use dependency::{FileDependency, SubjectDependency, VariableDependency};
pub use error::Error;
pub use facts::Facts;
pub use lookup::{Access, Fate, Note, Refusal};
pub use outline::{ArgumentOutline, Difference, Outline, StageOutline};
pub use subject::{Heard, NameHash, Outdated, Subject};
pub use tier::Tier;

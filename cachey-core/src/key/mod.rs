//! What identifies a result: the function, its code and its arguments.

mod any_width;
mod arguments;
mod cache_key;
mod code;
mod derived;
mod files;
mod fingerprint;
mod finished;
mod impls;
mod number;
#[cfg(feature = "serde")]
mod serialized;
mod slot;
mod stream;
mod tag;
mod tiny;
mod type_name;
mod words;
mod writer;

pub use cache_key::CacheKey;
pub use code::{Code, Handover, Versioned};
#[cfg(feature = "serde")]
pub use derived::write_serialized;
pub use derived::{write_field, write_parameter};
pub use files::InputFile;
#[cfg(feature = "serde")]
pub(crate) use files::split_serialized;
pub(crate) use files::{DigestStore, Found, Glob, Snapshot, Watch, Watched, glob_picks};
pub use fingerprint::Fingerprint;
pub(crate) use finished::{Key, TaskArgument, TaskId};
#[cfg(feature = "serde")]
pub use serialized::Serde;
pub(crate) use slot::{FunctionId, Slot};
pub(crate) use tiny::Tiny;
pub use type_name::Definition;
pub(crate) use writer::Cells;
pub use writer::KeyWriter;

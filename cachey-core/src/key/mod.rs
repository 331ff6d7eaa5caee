//! What identifies a result: the function, its code and its arguments.

mod cache_key;
mod code;
mod files;
mod fingerprint;
mod finished;
mod impls;
mod number;
mod slot;
mod stream;
mod tag;
mod type_name;
mod writer;

pub use cache_key::CacheKey;
pub use code::Code;
pub(crate) use files::DigestStore;
pub use files::InputFile;
pub use fingerprint::Fingerprint;
pub(crate) use finished::{Dependency, Key};
pub(crate) use slot::{FunctionId, Slot};
pub use type_name::Definition;
pub use writer::KeyWriter;
pub(crate) use writer::MAX_KEY_BYTES;

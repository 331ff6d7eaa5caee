//! What identifies a result: the function, its code and its arguments.

mod code;
mod fingerprint;
mod slot;

pub use code::Code;
pub use fingerprint::Fingerprint;
pub(crate) use slot::{FunctionId, Slot};

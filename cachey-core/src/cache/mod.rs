//! The cache: joins memory, runs in progress and the stored tiers.

mod client;
mod event;
mod explain;
mod function;
mod handle;
mod invalidate;
#[cfg(feature = "metrics")]
mod metrics;
mod reports;
mod sandbox;
pub mod settings;
mod shared;
mod stats;
mod stored;
mod stores;
mod table;
mod units;
mod workers;

pub use client::{Client, Hearer, Usable};
pub use event::Event;
pub use function::Function;
pub(crate) use function::{Adopted, Definition};
pub use handle::Cache;
pub use reports::TierStats;
pub use sandbox::Sandbox;
pub(crate) use shared::{Count, Shared};
pub use stats::{FunctionStats, Stats};
pub use stored::offer_stores;
pub use stores::{
    Loaded, Lookup, Publication, Published, Purpose, Request, Stores, Token, ValueCodec,
};
pub(crate) use workers::STALL;

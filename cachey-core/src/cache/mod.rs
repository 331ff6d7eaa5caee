//! The cache: joins memory, runs in progress and the stored tiers.

mod builder;
mod event;
mod explain;
mod function;
mod handle;
mod invalidate;
#[cfg(feature = "metrics")]
mod metrics;
mod sandbox;
mod settings;
mod shared;
mod stats;
mod stored;
mod stored_tiers;
mod table;
mod workers;

pub use builder::Builder;
pub use event::Event;
pub(crate) use function::Definition;
pub use function::Function;
pub use handle::{Cache, GLOBAL};
pub use sandbox::Sandbox;
pub(crate) use shared::{Count, Shared};
pub use stats::{FunctionStats, Stats};
pub use stored_tiers::TierStats;

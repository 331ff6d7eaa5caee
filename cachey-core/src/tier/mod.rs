//! Tiers that outlive the process.

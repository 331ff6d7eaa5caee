//! Memoization that keeps what saves the most time per byte.

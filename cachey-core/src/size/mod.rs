//! How many bytes a value holds.

//! Finds and hashes the code that a function can reach.

//! Scores and the choice of victims. No lock, clock or I/O.

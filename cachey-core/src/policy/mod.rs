//! Scores, and the structures that help to choose victims. It reads no clock and does no I/O.

mod ghosts;
mod learned;
mod recency;
mod scorer;
mod shortlist;
mod sizes;

pub(crate) use self::ghosts::{Departure, Ghosts};
pub(crate) use self::learned::{Learner, Uses};
pub(crate) use self::recency::Stamp;
pub(crate) use self::scorer::{Now, Policy, Ranking, Usage};
pub(crate) use self::shortlist::{Candidate, SURVEY, Shortlist};
pub(crate) use self::sizes::SizeClasses;

//! One module for each command. Each does all of its work before anything is printed.

#[cfg(feature = "bucket")]
pub mod bucket;
pub mod clear;
pub mod ls;
pub mod prune;
pub mod verify;
pub mod why;

use crate::Exit;

/// What a command has to say.
pub struct Report {
    pub output: String,
    pub exit: Exit,
}

impl Report {
    fn done(output: String) -> Self {
        Self {
            output,
            exit: Exit::Done,
        }
    }
}

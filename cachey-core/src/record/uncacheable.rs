//! Why a result, and all that derives from it, must not be stored.

use std::ffi::OsStr;
use std::fmt;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use super::dependencies::MAX_FILES;
use super::edge::Label;

#[derive(Clone, Debug)]
pub(crate) enum Uncacheable {
    FailedStage,
    Unkeyed,
    ChangedCell,
    UncheckedCell,
    ChangedFile(Arc<Path>),
    UnreadableFile(Arc<Path>, ErrorKind),
    TooManyFiles,
    ChangedVariable(Arc<OsStr>),
    Invalidated(Label),
}

impl fmt::Display for Uncacheable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FailedStage => f.write_str("a stage failed"),
            Self::Unkeyed => {
                f.write_str("an argument cannot be keyed, or names a file that cannot be read")
            }
            Self::ChangedCell => f.write_str("it changed a `Cell` or `RefCell` in its key"),
            Self::UncheckedCell => f.write_str(
                "it could change a `Cell` or `RefCell` in its key unseen: pass that argument by reference",
            ),
            Self::ChangedFile(path) => write!(
                f,
                "an input file has changed since it was named: something wrote to {path:?}"
            ),
            Self::UnreadableFile(path, kind) => {
                write!(f, "the input file {path:?} cannot be read: {kind}")
            }
            Self::TooManyFiles => write!(
                f,
                "it rests on more than {MAX_FILES} input files: name their folder instead"
            ),
            Self::ChangedVariable(name) => write!(f, "the variable {name:?} changed while it ran"),
            Self::Invalidated(label) => write!(f, "{label} was invalidated while it ran"),
        }
    }
}

//! The calls of other crates that open a file or read the environment.

use crate::analysis::Access;
use crate::harmless::lists;

/// Crates whose openers take any `AsRef` of a path or a name, so that the argument can be wrapped.
pub(super) const GENERIC_CRATES: &str = "csv image std tokio";

/// The methods of `Path` that look at the file system.
pub(super) const PROBES: &str = "canonicalize exists is_dir is_file is_symlink metadata read_dir read_link symlink_metadata try_exists";
/// Those that few other types have.
pub(super) const PROBES_OF_PATHS_ALONE: &str = "exists read_dir try_exists";
/// Those that other types have with a receiver other than `&self`.
pub(super) const PROBES_WITH_COMMON_NAMES: &str = "canonicalize metadata";

#[derive(Clone, Copy)]
pub(super) enum Opener {
    /// What it does with each argument.
    Of(&'static [Access]),
    /// It reads this variable.
    Variable(&'static str),
    /// It reads something that has no name to track, as the end of a sentence.
    Untrackable(&'static str),
}

const READ: Opener = Opener::Of(&[Access::Read]);
const WRITE: Opener = Opener::Of(&[Access::Write]);

/// What the function `owner::name` of another crate opens.
pub(super) fn opener(owner: &str, name: &str) -> Option<Opener> {
    let owner = if lists("async_fs fs_err", owner) {
        "fs"
    } else {
        owner
    };
    Some(match (owner, name) {
        ("fs", "read" | "read_to_string") | ("File" | "ImageReader" | "image", "open") => READ,
        ("fs" | "Path", _) if lists(PROBES, name) => READ,
        ("fs", "write" | "remove_file") | ("File", "create" | "create_new") => WRITE,
        ("fs", "copy") => Opener::Of(&[Access::Read, Access::Write]),
        ("fs", "rename") => Opener::Of(&[Access::Write, Access::Write]),
        ("Writer", "from_path") => WRITE,
        ("Reader", "from_path") => READ,
        ("env", "var" | "var_os") | ("dotenv" | "dotenvy", "var") => {
            Opener::Of(&[Access::Variable])
        }
        ("env", "home_dir") => Opener::Variable(if cfg!(windows) { "USERPROFILE" } else { "HOME" }),
        ("env", "args" | "args_os") => Opener::Untrackable("reads the program's arguments"),
        ("env", "vars" | "vars_os") => Opener::Untrackable("reads the whole environment"),
        ("env", "current_dir") => Opener::Untrackable("reads the working folder's name"),
        ("io", "stdin") => Opener::Untrackable("reads standard input"),
        ("WalkDir", "new") | ("glob", "glob" | "glob_with") => {
            Opener::Untrackable("lists a folder")
        }
        _ => return None,
    })
}

/// What the last call of a builder does with its path, given whether each word is in the builder.
pub(super) fn built_access(method: &str, has: impl Fn(&str) -> bool) -> Option<Access> {
    match method {
        "from_path" if has("ReaderBuilder") => Some(Access::Read),
        "from_path" if has("WriterBuilder") => Some(Access::Write),
        "open" if has("OpenOptions") || has("File") && has("options") => {
            let starts_empty = has("truncate") || has("create_new");
            match (has("read") && !starts_empty, has("append")) {
                (true, _) => Some(Access::Read),
                // A file that only grows is a log.
                (false, true) => None,
                (false, false) if has("write") => Some(Access::Write),
                // The options were set elsewhere.
                (false, false) => Some(Access::Read),
            }
        }
        _ => None,
    }
}

//! Where the splitter is, in the code and on disk.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::krate::{FileId, ItemId, ScopeId};

#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Contents {
    Items,
    Members,
    Statements,
    /// A macro's arguments: whatever looks like an item is taken to be one.
    Anything,
}

/// Where a run of tokens is.
#[derive(Clone)]
pub(super) struct Context {
    pub(super) file: FileId,
    pub(super) scope: ScopeId,
    pub(super) holds: Contents,
    pub(super) parent: Option<ItemId>,
    /// The items whose bodies it is in, outermost first.
    pub(super) within: Vec<ItemId>,
    /// It is in a macro's arguments, so it need not be Rust.
    pub(super) in_macro: bool,
    pub(super) folder: Arc<Folder>,
}

/// Where the files of a module's children are.
pub(super) struct Folder {
    /// What `#[path]` is relative to.
    pub(super) base: PathBuf,
    /// Where a child without `#[path]` is.
    pub(super) children: PathBuf,
    pub(super) depth: usize,
}

impl Folder {
    /// For a crate root, a `mod.rs`, and a file named by `#[path]` or `include!`.
    pub(super) fn beside(file: &Path, depth: usize) -> Self {
        Self::at(file.parent().unwrap_or(file).to_owned(), depth)
    }

    pub(super) fn at(base: PathBuf, depth: usize) -> Self {
        Self {
            children: base.clone(),
            base,
            depth,
        }
    }

    /// The files that may hold a child without `#[path]`, each with the folder of its own children.
    pub(super) fn candidates(&self, name: &str) -> Vec<(PathBuf, Folder)> {
        let name = name.trim_start_matches("r#");
        let (own, depth) = (self.children.join(name), self.depth + 1);
        let flat = Folder {
            base: self.children.clone(),
            children: own.clone(),
            depth,
        };
        vec![
            (self.children.join(format!("{name}.rs")), flat),
            (own.join("mod.rs"), Folder::at(own, depth)),
        ]
    }
}

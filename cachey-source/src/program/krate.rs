//! A crate in sight, and its files.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use crate::build::{LibraryId, Manifest};
use crate::syntax::{Source, Sym};

pub(crate) type CrateId = usize;
pub(crate) type FileId = usize;
/// Items are numbered in the order in which the compiler meets them.
pub(crate) type ItemId = usize;
pub(crate) type ScopeId = usize;

/// The crate being compiled.
pub(crate) const LOCAL_CRATE: CrateId = 0;

#[derive(Default)]
pub(crate) struct Crate {
    pub(crate) name: String,
    pub(crate) root: ScopeId,
    pub(crate) library: Option<LibraryId>,
    pub(crate) package_folder: PathBuf,
    pub(crate) manifest: Manifest,
    /// Each `--cfg` that it was compiled with, if they are known.
    pub(crate) cfg: Option<Vec<String>>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) externs: Vec<(Sym, LibraryId)>,
    /// `macro_rules!` definitions, and invocations that make them, wherever they are in the crate.
    pub(crate) macros: HashMap<Sym, Vec<ItemId>>,
    pub(crate) extern_crates: Vec<ItemId>,
    /// Files that were or may have been compiled, although no visible code names them.
    pub(crate) unseen: Vec<PathBuf>,
    /// Why these sources may not be what was compiled.
    pub(crate) unreliable: Option<String>,
    pub(crate) started: Option<SystemTime>,
    /// The files that were compiled, if they are known.
    pub(super) inputs: Option<BTreeSet<PathBuf>>,
    pub(super) seen: BTreeSet<PathBuf>,
}

pub(crate) struct File {
    pub(crate) source: Arc<Source>,
    /// As the compiler names it.
    pub(crate) path: PathBuf,
    pub(crate) canonical: PathBuf,
    pub(crate) krate: CrateId,
}

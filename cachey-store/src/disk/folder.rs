//! Where each file lives, and how files are made and listed.
//!
//! Names are made of digests alone, so no user's text reaches a path. A file whose name does not
//! parse is not ours, and is never listed.

use std::{
    fs::{self, DirBuilder, OpenOptions},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
    str::FromStr,
    sync::{Arc, OnceLock},
};

pub(super) use super::id::{EntryId, FunctionId, Id, VersionId};
use super::{
    id::{EntryName, unique_id},
    namespace::NamespaceId,
    trust,
};
use crate::{Address, Error};

/// Holds everything of ours. A later layout takes another name, and the two never meet.
const ROOT: &str = "cachey-v1";
/// The file that holds a namespace's name.
const NAME: &str = "name";
/// Tells backup programs to skip the folder: <https://bford.info/cachedir/>.
const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n\
                   # Results stored by cachey. Deleting this folder is safe.\n";

/// Our part of a cache folder, as one namespace sees it.
#[derive(Clone, Debug)]
pub(super) struct Folder {
    root: PathBuf,
    /// The root's permissions, which all within it inherit.
    #[cfg(unix)]
    mode: u32,
    namespace: NamespaceId,
    namespace_name: Arc<str>,
    /// Set once the root has been found open to strangers.
    objection: Arc<OnceLock<String>>,
}

impl Folder {
    /// Creates nothing.
    pub(super) fn within(dir: &Path) -> Self {
        let root = dir.join(ROOT);
        let found = fs::metadata(&root).ok();
        let objection = found.as_ref().and_then(|it| trust::objection(&root, it));
        Self {
            #[cfg(unix)]
            mode: found.map_or(0o700, |root| {
                std::os::unix::fs::MetadataExt::mode(&root) & 0o777 | 0o700
            }),
            root,
            namespace: NamespaceId::DEFAULT,
            namespace_name: Arc::default(),
            objection: Arc::new(objection.map_or_else(OnceLock::new, OnceLock::from)),
        }
    }

    pub(super) fn in_namespace(&self, namespace: NamespaceId, name: &str) -> Self {
        Self {
            namespace,
            namespace_name: name.into(),
            ..self.clone()
        }
    }

    pub(super) fn namespace(&self) -> NamespaceId {
        self.namespace
    }

    /// The name of a namespace that has used the folder, unless it is the default one.
    pub(super) fn namespace_name(&self, namespace: NamespaceId) -> Option<String> {
        let name = || fs::read_to_string(self.dir_of(namespace).join(NAME)).ok();
        (namespace != NamespaceId::DEFAULT)
            .then(|| name().unwrap_or_else(|| format!("unnamed-{}", namespace.0)))
    }

    /// Holds what belongs to one namespace, other than its results.
    pub(super) fn dir_of(&self, namespace: NamespaceId) -> PathBuf {
        match namespace {
            NamespaceId::DEFAULT => self.root.clone(),
            NamespaceId(id) => self.root.join("namespaces").join(id.to_string()),
        }
    }

    pub(super) fn own_dir(&self) -> PathBuf {
        self.dir_of(self.namespace)
    }

    pub(super) fn id_of(&self, address: &Address) -> EntryId {
        EntryId {
            function: self.namespace.function(address.function),
            name: EntryName {
                version: Id::of(address.version),
                arguments: Id::of(address.arguments),
            },
        }
    }

    /// Fails if a program must neither read nor write here. It makes no system call.
    pub(super) fn check_trust(&self) -> Result<(), Error> {
        self.objection.get().map_or(Ok(()), |objection| {
            let cause = io::Error::new(ErrorKind::PermissionDenied, objection.clone());
            Err(Error::io("the cache folder is not used", &cause))
        })
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    /// Whether a cache has ever been opened here.
    pub(super) fn exists(&self) -> bool {
        self.tag().is_file()
    }

    pub(super) fn create(&self) -> io::Result<()> {
        // A stranger may have made it since it was last looked at.
        self.create_dir(&self.root)?;
        if let Some(objection) = trust::objection(&self.root, &fs::metadata(&self.root)?) {
            self.objection.get_or_init(|| objection);
        }
        self.check_trust()?;
        self.create_dir(&self.running())?;
        if self.namespace != NamespaceId::DEFAULT {
            self.create_dir(&self.own_dir())?;
            self.write_once(&self.own_dir().join(NAME), &self.namespace_name)?;
        }
        self.write_once(&self.tag(), TAG)
    }

    fn write_once(&self, path: &Path, text: &str) -> io::Result<()> {
        match self.options().create_new(true).open(path) {
            Ok(mut file) => file.write_all(text.as_bytes()),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub(super) fn tag(&self) -> PathBuf {
        self.root.join("CACHEDIR.TAG")
    }

    /// Holds a folder of entries for each function.
    pub(super) fn results(&self) -> PathBuf {
        self.root.join("results")
    }

    pub(super) fn results_of(&self, function: FunctionId) -> PathBuf {
        self.results().join(function.to_string())
    }

    pub(super) fn entries_of(&self, function: FunctionId) -> io::Result<Vec<EntryId>> {
        let names = list(&self.results_of(function))?.into_iter();
        Ok(names.map(|name| EntryId { function, name }).collect())
    }

    pub(super) fn entry(&self, id: EntryId) -> PathBuf {
        self.results_of(id.function).join(id.name.to_string())
    }

    /// Whether there was such an entry.
    pub(super) fn remove_entry(&self, id: EntryId) -> io::Result<bool> {
        let path = self.entry(id);
        match remove(&path) {
            Err(refusal) if self.set_aside(&path, &refusal) => Ok(true),
            outcome => outcome,
        }
    }

    /// Windows refuses to delete or replace a file that is mapped, but lets it be renamed. It
    /// becomes a temporary file with no author, which a later sweep deletes.
    pub(super) fn set_aside(&self, path: &Path, refusal: &io::Error) -> bool {
        const USER_MAPPED_FILE: i32 = 1224;
        let is_in_use = refusal.kind() == ErrorKind::PermissionDenied
            || (cfg!(windows) && refusal.raw_os_error() == Some(USER_MAPPED_FILE));
        let serial = unique_id();
        let aside = self
            .running()
            .join(format!("upkeep.{}.{serial}.tmp", Id([0; 8])));
        is_in_use && path.is_file() && fs::rename(path, aside).is_ok()
    }

    /// Holds a folder of code versions for each function.
    pub(super) fn versions(&self) -> PathBuf {
        self.root.join("versions")
    }

    pub(super) fn versions_of(&self, function: FunctionId) -> PathBuf {
        self.versions().join(function.to_string())
    }

    pub(super) fn version(&self, function: FunctionId, version: VersionId) -> PathBuf {
        self.versions_of(function).join(version.to_string())
    }

    /// Holds the owner files, locks and temporary files of running processes.
    pub(super) fn running(&self) -> PathBuf {
        self.root.join("running")
    }

    pub(super) fn create_dir(&self, path: &Path) -> io::Result<()> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, self.mode);
        builder.recursive(true).create(path)
    }

    /// For reading and writing a file of ours.
    pub(super) fn options(&self) -> OpenOptions {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, self.mode & 0o666);
        options.read(true).write(true);
        options
    }
}

/// The names in `dir` that parse as a `T`. A missing folder has none.
pub(super) fn list<T: FromStr>(dir: &Path) -> io::Result<Vec<T>> {
    let mut names = Vec::new();
    for child in present(fs::read_dir(dir))?.into_iter().flatten() {
        let name = present(child)?.map(|child| child.file_name());
        names.extend(name.and_then(|name| name.to_str()?.parse().ok()));
    }
    Ok(names)
}

/// Whether there was a file to remove.
pub(super) fn remove(path: &Path) -> io::Result<bool> {
    Ok(present(fs::remove_file(path))?.is_some())
}

/// Any file can vanish at any time, so that is an answer and not an error.
pub(super) fn present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

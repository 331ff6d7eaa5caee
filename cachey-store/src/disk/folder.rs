//! Where each file lives, and how files are made and listed.
//!
//! Names are made of digests alone, so no user's text reaches a path. A file whose name does not
//! parse is not ours, and is never listed.

use std::{
    fmt,
    fs::{self, DirBuilder, OpenOptions},
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
    str::FromStr,
};

use crate::{Address, Digest};

/// Holds everything of ours. A later layout takes another name, and the two never meet.
const ROOT: &str = "cachey-v1";
/// Tells backup programs to skip the folder: <https://bford.info/cachedir/>.
const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n\
                   # Results stored by cachey. Deleting this folder is safe.\n";

/// `N` bytes that stand in a file name, in lower-case hex.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(super) struct Id<const N: usize>(pub(super) [u8; N]);

pub(super) type FunctionId = Id<8>;
pub(super) type VersionId = Id<8>;

impl<const N: usize> Id<N> {
    pub(super) fn of(digest: Digest) -> Self {
        Self(std::array::from_fn(|index| digest[index]))
    }

    pub(super) fn of_name(name: &str) -> Self {
        Self::of(blake3::hash(name.as_bytes()).into())
    }
}

impl<const N: usize> fmt::Display for Id<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = (self.0.iter()).fold(0, |number, &byte| number << 8 | u128::from(byte));
        write!(f, "{number:00$x}", 2 * N)
    }
}

impl<const N: usize> FromStr for Id<N> {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
        if text.len() != 2 * N || !text.bytes().all(is_digit) {
            return Err(());
        }
        let number = u128::from_str_radix(text, 16).map_err(drop)?;
        Ok(Self(std::array::from_fn(|index| {
            number.to_be_bytes()[16 - N + index]
        })))
    }
}

/// An entry's file name within its function's folder.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(super) struct EntryName {
    pub(super) version: VersionId,
    arguments: Id<16>,
}

impl fmt::Display for EntryName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.version, self.arguments)
    }
}

impl FromStr for EntryName {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (version, arguments) = text.split_once('-').ok_or(())?;
        Ok(Self {
            version: version.parse()?,
            arguments: arguments.parse()?,
        })
    }
}

/// Names one entry in the whole folder.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub struct EntryId {
    pub(super) function: FunctionId,
    pub(super) name: EntryName,
}

impl EntryId {
    /// The same call under another version of its code.
    pub(super) fn with_version(mut self, version: VersionId) -> Self {
        self.name.version = version;
        self
    }

    pub(super) fn to_bytes(self) -> [u8; 32] {
        let [version, function] = [self.name.version.0, self.function.0];
        bytemuck::cast([bytemuck::cast([function, version]), self.name.arguments.0])
    }

    pub(super) fn from_bytes(bytes: [u8; 32]) -> Self {
        let [ids, arguments]: [[u8; 16]; 2] = bytemuck::cast(bytes);
        let [function, version] = bytemuck::cast::<_, [[u8; 8]; 2]>(ids).map(Id);
        let arguments = Id(arguments);
        let name = EntryName { version, arguments };
        Self { function, name }
    }
}

impl From<&Address> for EntryId {
    fn from(address: &Address) -> Self {
        Self {
            function: Id::of_name(address.function),
            name: EntryName {
                version: Id::of(address.version),
                arguments: Id::of(address.arguments),
            },
        }
    }
}

impl fmt::Display for EntryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.function, self.name)
    }
}

impl FromStr for EntryId {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (function, name) = text.split_once('-').ok_or(())?;
        Ok(Self {
            function: function.parse()?,
            name: name.parse()?,
        })
    }
}

/// Our part of a cache folder.
#[derive(Clone, Debug)]
pub(super) struct Folder {
    root: PathBuf,
    /// The root's permissions, which all within it inherit.
    #[cfg(unix)]
    mode: u32,
}

impl Folder {
    /// Creates nothing.
    pub(super) fn within(dir: &Path) -> Self {
        let root = dir.join(ROOT);
        Self {
            #[cfg(unix)]
            mode: fs::metadata(&root).map_or(0o700, |root| {
                std::os::unix::fs::MetadataExt::mode(&root) & 0o777 | 0o700
            }),
            root,
        }
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    /// Whether a cache has ever been opened here.
    pub(super) fn exists(&self) -> bool {
        self.tag().is_file()
    }

    pub(super) fn create(&self) -> io::Result<()> {
        self.create_dir(&self.running())?;
        match self.options().create_new(true).open(self.tag()) {
            Ok(mut tag) => tag.write_all(TAG.as_bytes()),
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

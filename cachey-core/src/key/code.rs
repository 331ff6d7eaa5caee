//! What the macro learned, at compile time, about the code that a function reaches.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::Path;
use std::sync::LazyLock;

use super::Fingerprint;

/// One version of a function's code.
#[derive(Debug)]
pub struct Code {
    /// Covers everything that the analysis saw.
    pub digest: [u8; 32],
    /// One line per reached item, sorted by name: a short hex hash, a space and the name. Then one
    /// for each thing that the code reads outside its key, with a tab before each word.
    pub items: &'static str,
    /// Why the analysis took in more than the function reaches, if it did.
    pub widened: Option<&'static str>,
    /// The analysis could not see all of the code, so the running program counts as well.
    pub needs_executable: bool,
    /// The bare names of the memoized functions that it can call, sorted; `None` if it can call any.
    /// Its own is among them only if it is recursive.
    pub calls: Option<&'static [&'static str]>,
    /// False only if it surely hands no work to another thread or task.
    pub may_spawn: bool,
    /// The work that it hands over may make an `InputFile` or set a tag.
    pub declares_elsewhere: bool,
    /// It says what it rests on, with an `InputFile`, a `key`, a `ttl`, a tag or a label. A read that
    /// cannot be tracked is then taken to be covered.
    pub declares_reads: bool,
    /// A label stands for the code.
    pub is_labelled: bool,
    /// The digest under which releases 0.1.0 and 0.1.1 stored the results of a labelled function.
    pub earlier: Option<[u8; 32]>,
    /// A narrower version, for a generic function whose type arguments are all standard types.
    pub for_std_types: Option<&'static Code>,
}

/// What a function that has no [`Code`] may do on other threads, if it uses any.
#[derive(Debug)]
pub struct Handover {
    /// As in [`Code`].
    pub calls: Option<&'static [&'static str]>,
    /// It may make an `InputFile` or set a tag there.
    pub declares: bool,
}

/// A type that the macro declares to carry one function's [`Code`].
pub trait Versioned {
    /// It changes with every edit that the function reaches.
    const CODE: &'static Code;
}

/// The digest of the running program, or a value unique to this process if it cannot be known.
static PROGRAM: LazyLock<Fingerprint> =
    LazyLock::new(|| program().unwrap_or_else(Fingerprint::unique));

impl Code {
    /// The code of one instantiation, given its `type_name` and whether its type arguments name
    /// only standard types. A trait object or a function pointer still carries anyone's code.
    pub(crate) fn for_instance(&self, name: &str, has_std_types: bool) -> &Self {
        let carries_code = name.contains("dyn ") || name.contains("fn(");
        let narrow = self
            .for_std_types
            .filter(|_| has_std_types && !carries_code);
        narrow.unwrap_or(self)
    }

    pub(crate) fn version(&self) -> Fingerprint {
        if !self.needs_executable {
            return Fingerprint(self.digest);
        }
        Fingerprint(blake3::hash([self.digest, PROGRAM.0].as_flattened()).into())
    }
}

/// Digests the executable, the library that holds this code if there is one, and the libraries that
/// were built beside the executable.
///
/// A path may lead to a newer build than the one that is running. Only Linux says when it does, so
/// elsewhere `/proc` is missing and nothing is shared between processes.
fn program() -> Option<Fingerprint> {
    const EXECUTABLE: &str = "/proc/self/exe";
    let executable = fs::read_link(EXECUTABLE).ok()?;
    let libraries = || {
        let maps = fs::read_to_string("/proc/self/maps").ok()?;
        libraries_in(&maps, &executable, program as *const () as usize)
    };
    let before = libraries()?;
    let mut hasher = blake3::Hasher::new();
    // This link opens the running file even once another has taken its name.
    for path in [EXECUTABLE]
        .into_iter()
        .chain(before.iter().map(String::as_str))
    {
        let mut content = blake3::Hasher::new();
        content.update_reader(File::open(path).ok()?).ok()?;
        hasher.update(content.finalize().as_bytes());
    }
    (libraries()? == before).then(|| Fingerprint(hasher.finalize().into()))
}

/// The mapped libraries that hold `address` or are in the executable's folder; `None` if one of them
/// has been replaced.
fn libraries_in(maps: &str, executable: &Path, address: usize) -> Option<BTreeSet<String>> {
    let mut libraries = BTreeSet::new();
    for line in maps.lines() {
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let is_code = fields.next()?.contains('x');
        let path = fields.nth(3).unwrap_or_default().trim_start();
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        let is_ours = range.contains(&address) || Path::new(path).starts_with(executable.parent()?);
        if is_code && is_ours && Path::new(path) != executable {
            if path.ends_with(" (deleted)") {
                return None;
            }
            libraries.insert(path.to_owned());
        }
    }
    Some(libraries)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NARROW: Code = Code {
        digest: [1; 32],
        items: "",
        widened: None,
        needs_executable: false,
        calls: None,
        may_spawn: true,
        declares_elsewhere: false,
        declares_reads: false,
        is_labelled: false,
        earlier: None,
        for_std_types: None,
    };
    const WIDE: Code = Code {
        needs_executable: true,
        for_std_types: Some(&NARROW),
        ..NARROW
    };

    #[test]
    fn only_plain_standard_types_get_the_narrow_version() {
        let is_narrow =
            |name, has_std_types| !WIDE.for_instance(name, has_std_types).needs_executable;
        assert!(is_narrow("app::load<&str>", true));
        assert!(!is_narrow("app::load<app::Table>", false));
        assert!(!is_narrow("app::load<&dyn core::fmt::Display>", true));
        assert!(!is_narrow("app::load<fn(u8) -> u8>", true));
    }

    #[test]
    fn the_running_program_changes_a_version_that_needs_it() {
        assert_ne!(WIDE.version(), NARROW.version());
        assert_eq!(WIDE.version(), WIDE.version());
        assert_eq!(program().is_some(), cfg!(target_os = "linux"));
    }

    #[test]
    fn a_library_counts_if_it_holds_the_code_or_was_built_with_the_program() {
        let maps = "1000-2000 r-xp 00000000 08:01 11   /app/bin/run\n\
                    2000-3000 r-xp 00000000 08:01 12   /app/bin/deps/libown.so\n\
                    3000-4000 r-xp 00000000 08:01 13   /my plugins/libplugin.so\n\
                    4000-5000 r-xp 00000000 08:01 14   /usr/lib/libc.so.6 (deleted)\n\
                    5000-6000 r--p 00000000 08:01 15   /app/bin/data.csv\n\
                    6000-7000 rw-p 00000000 00:00 0 \n";
        let at =
            |address| libraries_in(maps, Path::new("/app/bin/run"), address).map(Vec::from_iter);
        assert_eq!(at(0x1800).unwrap(), ["/app/bin/deps/libown.so"]);
        assert_eq!(
            at(0x3800).unwrap(),
            ["/app/bin/deps/libown.so", "/my plugins/libplugin.so"]
        );
        assert_eq!(at(0x4800), None);
    }
}

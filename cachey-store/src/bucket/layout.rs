//! The names of our objects, as `docs/buckets.md` specifies them.

use std::{fmt::Write, time::SystemTime};

use object_store::path::Path;

use super::Bucket;
use crate::{Digest, NameHash, envelope::timestamp};

/// With the hash that follows it, this fits a file system's limit on a name.
const LONGEST_LABEL: usize = 200;

/// The objects of one namespace.
#[derive(Clone)]
pub(super) struct Layout {
    results: Path,
    marks: Path,
}

/// What the name of a result's object says.
#[derive(Debug, Eq, PartialEq)]
pub(super) struct Named {
    /// It ends in `…` and the hash if it was too long.
    pub(super) function: String,
    pub(super) hash: NameHash,
    pub(super) key: Digest,
}

impl Layout {
    pub(super) fn new(bucket: &Bucket) -> Self {
        let root = bucket.provider.prefix.clone().join("cachey-v1");
        let folder = |kind| root.clone().join(kind).join(segment(&bucket.namespace));
        Self {
            results: folder("results"),
            marks: folder("marks"),
        }
    }

    /// The folder of one function's results, or of all.
    pub(super) fn results(&self, function: Option<&str>) -> Path {
        (function.map(segment).into_iter()).fold(self.results.clone(), Path::join)
    }

    pub(super) fn result(&self, function: &str, key: &Digest) -> Path {
        self.results(Some(function)).join(hex(key))
    }

    /// The folder of the histories of invalidations.
    pub(super) fn marks(&self) -> Path {
        self.marks.clone()
    }

    /// Older names sort first. No result depends on the clock: it only settles a tie.
    pub(super) fn new_history(&self, random: u64) -> Path {
        let now = timestamp(SystemTime::now());
        self.marks().join(format!("{now:016x}{random:016x}"))
    }

    pub(super) fn is_history(path: &Path) -> bool {
        (path.filename()).is_some_and(|it| it.len() == 32 && u128::from_str_radix(it, 16).is_ok())
    }

    /// `None` if we would not have written it.
    pub(super) fn parse(&self, path: &Path) -> Option<Named> {
        let parts: Vec<_> = path.prefix_match(&self.results)?.collect();
        let [folder, key] = &parts[..] else {
            return None;
        };
        let key = blake3::Hash::from_hex(key.as_ref()).ok()?.into();
        let (label, digits) = folder.as_ref().rsplit_once('-')?;
        let hash = NameHash(u64::from_str_radix(digits, 16).ok()?.to_be_bytes());
        let function = match unescape(label) {
            Some(name) if NameHash::of(&name) == hash => name,
            Some(start) if label.len() >= LONGEST_LABEL => format!("{start}…{digits}"),
            _ => return None,
        };
        Some(Named {
            function,
            hash,
            key,
        })
    }
}

/// Any text as one part of a path, in characters that no provider or file system treats specially.
/// The hash tells apart names that are long or differ only in case, and keeps `..` from being one.
fn segment(name: &str) -> String {
    let (mut label, mut rest) = (String::new(), name);
    while label.len() < LONGEST_LABEL
        && let Some(next) = rest.chars().next()
    {
        if let Some(after) = rest.strip_prefix("::") {
            label.push('.');
            rest = after;
            continue;
        }
        let text;
        (text, rest) = rest.split_at(next.len_utf8());
        if next.is_ascii_alphanumeric() || "_-".contains(next) {
            label.push(next);
        } else {
            (text.bytes()).for_each(|byte| _ = write!(label, "={byte:02x}"));
        }
    }
    format!("{label}-{}", hex(&NameHash::of(name).0))
}

fn unescape(label: &str) -> Option<String> {
    let label = label.replace('.', "::");
    let mut pieces = label.split('=');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (digits, plain) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend(plain.bytes());
    }
    String::from_utf8(bytes).ok()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use object_store::memory::InMemory;

    use super::*;

    fn layout(namespace: &str) -> Layout {
        Layout::new(&Bucket::new(Arc::new(InMemory::new())).namespace(namespace))
    }

    #[test]
    fn any_name_stays_one_part_of_the_path_and_is_read_back() {
        let names = [
            "app::load",
            "<app::Table<u8> as app::Load>::load",
            "",
            ".",
            "..",
            "::::",
            ":::",
            "../../x",
            "a/b",
            "%2e%2E%2f",
            "=2e",
            "größe\n\0",
        ];
        for name in names {
            let layout = layout(name);
            let path = layout.result(name, &[7; 32]);
            assert_eq!(path.parts().count(), 5, "{path}");
            let is_plain = |it: char| it.is_ascii_alphanumeric() || "/_-.=".contains(it);
            assert!(path.as_ref().chars().all(is_plain), "{path}");
            let named = layout.parse(&path).unwrap();
            assert_eq!((&*named.function, named.key), (name, [7; 32]));
        }
    }

    #[test]
    fn long_names_fit_a_file_system_and_stay_apart() {
        let layout = layout("default");
        let [one, other] = ["one", "other"].map(|end| "𝄞".repeat(300) + end);
        let paths = [&one, &other].map(|name| layout.result(name, &[0; 32]));
        assert!(paths[0].parts().all(|part| part.as_ref().len() <= 255));
        let [first, second] = paths.map(|path| layout.parse(&path).unwrap());
        assert_ne!(first.function, second.function);
        assert_eq!(first.hash, NameHash::of(&one));
    }

    #[test]
    fn objects_that_others_named_are_not_ours() {
        let layout = layout("default");
        let key = hex(&[0; 32]);
        for path in [
            layout.results(None).join("notes.txt"),
            layout.results(Some("app::load")).join("notes.txt"),
            layout.results(None).join("app.load-00").join(&*key),
            self::layout("other").result("app::load", &[0; 32]),
        ] {
            assert_eq!(layout.parse(&path), None, "{path}");
        }
    }
}

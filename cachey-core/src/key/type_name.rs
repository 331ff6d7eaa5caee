//! Stands for a type's name in 16 bytes, worked out once per process.

use std::any::{TypeId, type_name};
use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::tag::Tag;
use super::{Fingerprint, KeyWriter};

type NameDigest = [u8; 16];

/// Describes one type that derives `CacheKey`. The derive keeps it in a static.
#[derive(Debug)]
pub struct Definition {
    module: &'static str,
    name: &'static str,
    /// The names of the variants and keyed fields.
    shape: &'static str,
    line_and_column: (u32, u32),
    digest: OnceLock<NameDigest>,
}

impl Definition {
    /// Takes `module_path!()` and the derive's own position.
    #[must_use]
    pub const fn new(
        module: &'static str,
        name: &'static str,
        shape: &'static str,
        line_and_column: (u32, u32),
    ) -> Self {
        Self {
            module,
            name,
            shape,
            line_and_column,
            digest: OnceLock::new(),
        }
    }

    /// Starts the key of a `T`, the type described. A struct is its own variant 0.
    #[inline]
    pub fn begin<T: ?Sized>(&self, variant: usize, key: &mut KeyWriter) {
        let digest = self.digest.get_or_init(|| self.work_out(type_name::<T>()));
        key.tag(Tag::Derived);
        key.raw(digest);
        key.count(variant);
    }

    fn work_out(&self, full_name: &str) -> NameDigest {
        let path = format!("{}::{}", self.module, self.name).replace("r#", "");
        let full_name = full_name.replace("r#", "");
        let is_in_module = full_name.split('<').next() == Some(&path);
        // Blocks have no names, so only its position tells a local type from a namesake.
        let position = (!is_in_module).then_some(self.line_and_column);
        claim(Fingerprint::of(&(path, self.shape, position)))
    }
}

/// Writes which type `T` is, where no value of it does.
#[inline]
pub(super) fn write_type<T: ?Sized>(key: &mut KeyWriter) {
    key.tag(Tag::Phantom);
    key.raw(digest_of(typeid::of::<T>(), type_name::<T>()));
}

/// A generic function cannot have a static per type, so types share a table that only grows and
/// is read without a lock.
fn digest_of(id: TypeId, name: &'static str) -> &'static NameDigest {
    struct Link {
        id: TypeId,
        digest: NameDigest,
        next: Chain,
    }
    type Chain = OnceLock<Box<Link>>;
    static CHAINS: [Chain; 64] = [const { Chain::new() }; 64];

    let hash = foldhash::fast::FixedState::default().hash_one(id);
    let mut chain = &CHAINS[hash as usize % CHAINS.len()];
    loop {
        let link = chain.get_or_init(|| {
            // Closures and async blocks are all called `{{closure}}`.
            let anonymous = name.contains('{');
            let wanted = if anonymous {
                Fingerprint::unique()
            } else {
                Fingerprint::of(name)
            };
            Box::new(Link {
                id,
                digest: claim(wanted),
                next: Chain::new(),
            })
        });
        if link.id == id {
            return &link.digest;
        }
        chain = &link.next;
    }
}

/// Gives the digest to the first type that asks for it. A namesake gets one that nobody shares.
fn claim(wanted: Fingerprint) -> NameDigest {
    static CLAIMED: Mutex<BTreeSet<NameDigest>> = Mutex::new(BTreeSet::new());

    let shorten = |digest: Fingerprint| std::array::from_fn(|index| digest.0[index]);
    let is_first = CLAIMED
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .insert(shorten(wanted));
    shorten(if is_first {
        wanted
    } else {
        Fingerprint::unique()
    })
}

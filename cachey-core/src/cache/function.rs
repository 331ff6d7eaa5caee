//! The memoized functions that this process has met.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, PoisonError, RwLock};
use std::time::Duration;

use super::settings;
use crate::clock::nanos;
use crate::key::{Code, Fingerprint, FunctionId, Handover, Key, Slot};
use crate::terms::{Address, NameHash, Outline, Subject};

/// Runs shorter than this cannot lengthen a wait, so they are not worth a shared write.
const NOTABLE_RUN: Duration = Duration::from_millis(100);

/// By id. Nothing is locked while it is held.
static FUNCTIONS: RwLock<Vec<&'static Function>> = RwLock::new(Vec::new());

/// What a function's definition says about it.
pub(crate) struct Definition {
    /// As in statistics: its path, without generic arguments.
    pub(crate) name: String,
    /// The names of the parts of its key.
    pub(crate) arguments: &'static [&'static str],
    /// Tells it from every other function and instantiation, in any process.
    pub(crate) identity: Fingerprint,
    /// Changes with its code.
    pub(crate) version: Fingerprint,
    /// The analysis behind `version`, if the function is `persist` or `lazy`.
    pub(crate) code: Option<&'static Code>,
    pub(crate) handover: Option<&'static Handover>,
    pub(crate) persist: bool,
    pub(crate) has_entry: bool,
    /// Whether an argument chooses its cache.
    pub(crate) is_given_its_cache: bool,
    pub(crate) may_guard_cycles: bool,
}

/// The functions whose calls on other threads count for a run.
pub(crate) enum Adopted {
    Named(&'static [&'static str]),
    Any,
}

const MANUAL: &str = "(manual)";

/// One instantiation of one memoized function.
pub struct Function {
    pub(crate) id: FunctionId,
    pub(crate) name_hash: NameHash,
    /// Whether it has been seen to call itself, with no edge to say so.
    recurses: AtomicBool,
    definition: Definition,
    typical_nanos: AtomicU64,
}

impl Function {
    pub(crate) fn register(definition: Definition) -> &'static Self {
        let mut functions = FUNCTIONS.write().unwrap_or_else(PoisonError::into_inner);
        let id = u32::try_from(functions.len()).expect("a program has under 2^32 functions");
        let function = Box::leak(Box::new(Self {
            id: FunctionId(id),
            name_hash: NameHash::of(&definition.name),
            recurses: AtomicBool::new(false),
            definition,
            typical_nanos: AtomicU64::new(0),
        }));
        functions.push(function);
        function
    }

    /// Owns the entries made through `Cache`'s own methods, so that none can collide with a memoized
    /// function's.
    pub(crate) fn manual() -> &'static Self {
        static FUNCTION: LazyLock<&'static Function> = LazyLock::new(|| {
            Function::register(Definition {
                name: MANUAL.to_owned(),
                arguments: &[],
                identity: Fingerprint([0; 32]),
                version: Fingerprint([0; 32]),
                code: None,
                handover: None,
                persist: false,
                has_entry: true,
                is_given_its_cache: true,
                may_guard_cycles: false,
            })
        });
        &FUNCTION
    }

    pub(crate) fn is_manual(&self) -> bool {
        self.name() == MANUAL
    }

    pub(crate) fn by_id(id: FunctionId) -> &'static Self {
        FUNCTIONS.read().unwrap_or_else(PoisonError::into_inner)[id.0 as usize]
    }

    pub(crate) fn all(chosen: impl Fn(&Self) -> bool) -> Vec<&'static Self> {
        let functions = FUNCTIONS.read().unwrap_or_else(PoisonError::into_inner);
        functions
            .iter()
            .copied()
            .filter(|function| chosen(function))
            .collect()
    }

    pub(crate) fn name(&self) -> &str {
        &self.definition.name
    }

    pub(crate) fn is_persisted(&self) -> bool {
        self.definition.persist
    }

    /// Whether it is `persist` or `lazy`, so that the plain paths that it reads count.
    pub(crate) fn follows_paths(&self) -> bool {
        self.definition.code.is_some()
    }

    /// Whether it answers for the reads that cannot be tracked.
    pub(crate) fn declares_reads(&self) -> bool {
        self.definition.code.is_none_or(|code| code.declares_reads)
    }

    /// Whether its misses are logged, or stored with what explains a later one.
    #[inline]
    pub(crate) fn is_explained(&self) -> bool {
        self.is_persisted() || *settings::LOG
    }

    pub(crate) fn outline(&self, key: &Key) -> Outline {
        key.outline(self.definition.arguments)
    }

    pub(crate) fn version(&self) -> Fingerprint {
        self.definition.version
    }

    /// Without its path.
    pub(crate) fn bare_name(&self) -> &str {
        self.name().rsplit("::").next().unwrap_or_default()
    }

    #[inline]
    pub(crate) fn has_entry(&self) -> bool {
        self.definition.has_entry
    }

    /// Whether its key leaves out an argument that could record where a search has been.
    pub(crate) fn may_guard_cycles(&self) -> bool {
        self.definition.may_guard_cycles
    }

    pub(crate) fn is_given_its_cache(&self) -> bool {
        self.definition.is_given_its_cache
    }

    /// Whether a result notes its calls of this same function, as it must if one of them can be
    /// replaced behind this process's back, or by its `entry`.
    #[inline]
    pub(crate) fn keeps_own_edges(&self) -> bool {
        self.is_persisted() || (self.has_entry() && !self.is_manual())
    }

    #[inline]
    pub(crate) fn note_recursion(&self) {
        if !self.recurses() && !self.is_manual() {
            self.recurses.store(true, Relaxed);
        }
    }

    #[inline]
    pub(crate) fn recurses(&self) -> bool {
        self.recurses.load(Relaxed)
    }

    /// Whether its body may hand work to another thread, as far as is known.
    #[inline]
    pub(crate) fn may_spawn(&self) -> bool {
        self.definition.code.is_none_or(|code| code.may_spawn)
    }

    #[inline]
    pub(crate) fn adopts(&self) -> Adopted {
        let calls = match (self.definition.code, self.definition.handover) {
            (Some(code), _) if code.may_spawn => code.calls,
            (None, Some(handover)) => handover.calls,
            _ => return Adopted::Named(&[]),
        };
        calls.map_or(Adopted::Any, Adopted::Named)
    }

    /// Whether the `InputFile`s and tags of threads that are in no call count for its runs.
    #[inline]
    pub(crate) fn declares_elsewhere(&self) -> bool {
        (self.definition.code).is_some_and(|code| code.declares_elsewhere)
            || (self.definition.handover).is_some_and(|it| it.declares)
    }

    /// What invalidating one call announces, under any version of the code.
    pub(crate) fn subject(&self, key: &Key) -> Subject {
        Subject::Call(
            self.name_hash,
            chain(self.definition.identity, key.fingerprint()).prefix(),
        )
    }

    /// Where a call's result lives in memory.
    #[inline]
    pub(crate) fn slot<'a>(&self, arguments: &'a [u8]) -> Slot<'a> {
        Slot {
            function: self.id,
            arguments,
        }
    }

    /// Where a call's result lives in the stored tiers, if the function is `persist`.
    pub(crate) fn address(&'static self, key: &Key) -> Option<Address> {
        self.is_persisted()
            .then(|| self.address_of(key.fingerprint()))?
    }

    /// The same, given the fingerprint of a key.
    pub(crate) fn address_of(&'static self, key: Fingerprint) -> Option<Address> {
        self.address_under(self.version(), key)
    }

    /// Where releases 0.1.0 and 0.1.1 stored a call's result, if the function has a label.
    pub(crate) fn earlier_address(&'static self, key: &Key) -> Option<Address> {
        let version = self.earlier_version().filter(|_| self.is_persisted())?;
        self.address_under(version, key.earlier_fingerprint()?)
    }

    pub(crate) fn earlier_version(&self) -> Option<Fingerprint> {
        self.definition.code?.earlier.map(Fingerprint)
    }

    pub(crate) fn address_under(
        &'static self,
        version: Fingerprint,
        key: Fingerprint,
    ) -> Option<Address> {
        let (code, arguments) = (self.definition.code?, chain(self.definition.identity, key));
        Some(Address {
            function: self.name(),
            code: crate::terms::Code {
                items: code.items,
                widened: code.widened,
                needs_executable: code.needs_executable,
            },
            version: version.0,
            arguments: arguments.0,
            key: chain(version, arguments).0,
        })
    }

    /// The fingerprint of a call, which is also its key in the stored tiers.
    pub(crate) fn fingerprint(&self, key: &Key) -> Fingerprint {
        self.fingerprint_under(self.version(), key.fingerprint())
    }

    pub(crate) fn fingerprint_under(&self, version: Fingerprint, key: Fingerprint) -> Fingerprint {
        chain(version, chain(self.definition.identity, key))
    }

    /// Zero until a notable run has been seen.
    pub(crate) fn typical_run(&self) -> Duration {
        Duration::from_nanos(self.typical_nanos.load(Relaxed))
    }

    /// Takes in a run that waited for nothing. Racing updates may lose one, which is harmless.
    #[inline]
    pub(crate) fn note_run(&self, cost: u64) {
        if cost < nanos(NOTABLE_RUN) && self.typical_nanos.load(Relaxed) < nanos(NOTABLE_RUN) {
            return;
        }
        let (typical, cost) = (self.typical_run(), Duration::from_nanos(cost));
        let next = if typical.is_zero() {
            cost
        } else {
            typical / 4 * 3 + cost / 4
        };
        self.typical_nanos.store(nanos(next), Relaxed);
    }
}

fn chain(outer: Fingerprint, inner: Fingerprint) -> Fingerprint {
    Fingerprint(blake3::keyed_hash(&outer.0, &inner.0).into())
}

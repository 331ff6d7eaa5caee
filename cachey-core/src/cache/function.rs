//! The memoized functions that this process has met.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{PoisonError, RwLock};
use std::time::Duration;

use crate::key::{Code, Fingerprint, FunctionId, Key, Slot};
use cachey_store::Address;

/// Runs shorter than this cannot lengthen a wait, so they are not worth a shared write.
const NOTABLE_RUN: Duration = Duration::from_millis(100);

/// By id. Nothing is locked while it is held.
static FUNCTIONS: RwLock<Vec<&'static Function>> = RwLock::new(Vec::new());

/// What a function's definition says about it.
pub(crate) struct Definition {
    /// As in statistics: its path, without generic arguments.
    pub(crate) name: String,
    /// Tells it from every other function and instantiation, in any process.
    pub(crate) identity: Fingerprint,
    /// Changes with its code.
    pub(crate) version: Fingerprint,
    /// The analysis behind `version`, if the function is `persist`.
    pub(crate) persisted: Option<&'static Code>,
}

/// One instantiation of one memoized function.
pub struct Function {
    pub(crate) id: FunctionId,
    definition: Definition,
    typical_nanos: AtomicU64,
}

impl Function {
    pub(crate) fn register(definition: Definition) -> &'static Self {
        let mut functions = FUNCTIONS.write().unwrap_or_else(PoisonError::into_inner);
        let id = u32::try_from(functions.len()).expect("a program has under 2^32 functions");
        let function = Box::leak(Box::new(Self {
            id: FunctionId(id),
            definition,
            typical_nanos: AtomicU64::new(0),
        }));
        functions.push(function);
        function
    }

    pub(crate) fn by_id(id: FunctionId) -> &'static Self {
        FUNCTIONS.read().unwrap_or_else(PoisonError::into_inner)[id.0 as usize]
    }

    pub(crate) fn named(name: &str) -> Vec<&'static Self> {
        let functions = FUNCTIONS.read().unwrap_or_else(PoisonError::into_inner);
        functions
            .iter()
            .copied()
            .filter(|function| function.name() == name)
            .collect()
    }

    pub(crate) fn name(&self) -> &str {
        &self.definition.name
    }

    pub(crate) fn is_persisted(&self) -> bool {
        self.definition.persisted.is_some()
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
        let Definition {
            identity,
            version,
            persisted,
            ..
        } = self.definition;
        let code = persisted?;
        let arguments = chain(identity, key.fingerprint());
        Some(Address {
            function: self.name(),
            code: cachey_store::Code {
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
        chain(
            self.definition.version,
            chain(self.definition.identity, key.fingerprint()),
        )
    }

    /// Zero until a notable run has been seen.
    pub(crate) fn typical_run(&self) -> Duration {
        Duration::from_nanos(self.typical_nanos.load(Relaxed))
    }

    /// Takes in a run that waited for nothing. Racing updates may lose one, which is harmless.
    pub(crate) fn note_run(&self, cost: Duration) {
        let typical = self.typical_run();
        if typical.max(cost) < NOTABLE_RUN {
            return;
        }
        let next = if typical.is_zero() {
            cost
        } else {
            typical / 4 * 3 + cost / 4
        };
        self.typical_nanos
            .store(u64::try_from(next.as_nanos()).unwrap_or(u64::MAX), Relaxed);
    }
}

fn chain(outer: Fingerprint, inner: Fingerprint) -> Fingerprint {
    Fingerprint(blake3::keyed_hash(&outer.0, &inner.0).into())
}

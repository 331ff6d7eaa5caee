//! From a place in the source to the function that runs there.

use std::any::TypeId;
use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;
use std::path::Path;
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};

use foldhash::fast::FixedState;

use super::name::{Name, has_ambiguous_type};
use crate::cache::{Definition, Function};
use crate::closure::without_closures;
use crate::key::{Code, Fingerprint, Handover};

/// Functions that have an `entry`, by pair and identity, so that both sides find the same one.
static PAIRED: LazyLock<Mutex<HashMap<(u128, Fingerprint), &'static Function>>> =
    LazyLock::new(Mutex::default);

const FAN_OUT: usize = 32;

/// What the macro knows of a function.
pub struct Source {
    /// The function's own name.
    pub name: &'static str,
    /// The names of the parts of its key.
    pub arguments: &'static [&'static str],
    /// The `type_name` of a type declared inside it.
    pub inner_type: fn() -> &'static str,
    /// The hash of its tokens.
    pub body: [u8; 32],
    /// What it reaches, if its results or fingerprints outlive the process.
    pub code: Option<fn() -> &'static Code>,
    /// Whether it uses the stored tiers.
    pub persist: bool,
    /// Gives the global cache its stores, if the function or its `entry` may need them.
    pub connect: Option<fn()>,
    /// Whether an argument chooses its cache.
    pub is_given_its_cache: bool,
    /// Whether its key leaves out an argument that could record where a search has been.
    pub may_guard_cycles: bool,
    /// Whether it skips an argument that could be a mock, and whether it was compiled for a test.
    pub may_be_mocked: (bool, bool),
}

/// How a function and its `entry`, which cannot name each other, agree on an instantiation.
#[derive(Clone, Copy)]
pub struct Pair {
    token: u128,
    types: TypeId,
    covers_parent: bool,
}

impl Pair {
    /// `token` is unique to one attribute. `types` names every generic type that the macro can
    /// see; it `covers_parent` if that includes `Self`.
    #[inline]
    pub fn new<T>(token: u128, _types: T, covers_parent: bool) -> Self {
        Self {
            token,
            types: typeid::of::<T>(),
            covers_parent,
        }
    }
}

/// A static inside a memoized function, and so shared by all its instantiations.
pub struct Site {
    source: Source,
    handover: Option<&'static Handover>,
    first: OnceLock<Instance>,
}

/// One instantiation at a site.
pub struct Instance {
    closure: TypeId,
    pub(crate) function: &'static Function,
    /// An `entry` that cannot tell which instantiation it stands for is not.
    pub(crate) is_exact: bool,
    /// Later instantiations, in a trie by the hashes of their closures' types.
    later: OnceLock<Box<[OnceLock<&'static Instance>; FAN_OUT]>>,
}

impl Site {
    /// No instantiation is known until it is first called.
    #[must_use]
    pub const fn new(source: Source) -> Self {
        Self {
            source,
            handover: None,
            first: OnceLock::new(),
        }
    }

    /// For a function in memory whose body uses other threads.
    #[must_use]
    pub const fn handing_over(mut self, handover: &'static Handover) -> Self {
        self.handover = Some(handover);
        self
    }

    /// The type of a closure declared in a function differs with `Self` and every generic argument.
    /// By value, even an absent `pair` would take room at each level of an unoptimised recursion.
    #[inline]
    pub fn instance<C: FnOnce() + 'static>(
        &'static self,
        _closure: C,
        pair: Option<&Pair>,
    ) -> &'static Instance {
        match self.first.get() {
            Some(instance) if instance.closure == TypeId::of::<C>() => instance,
            _ => self.find_later(TypeId::of::<C>, std::any::type_name::<C>(), pair),
        }
    }

    /// For a function whose `arguments`, given by their types' names, each hold a `Closure<F>`. Their
    /// keys stand for `F`, so all instantiations with the same `others` are one function.
    pub fn instance_with_closures<C: FnOnce() + 'static>(
        &'static self,
        _closure: C,
        pair: Option<&Pair>,
        arguments: &[&str],
        others: Pair,
    ) -> &'static Instance {
        let (closure, name) = (TypeId::of::<C>(), std::any::type_name::<C>());
        self.find(closure, &|| match without_closures(name, arguments) {
            Some(name) => self.instantiate(closure, &name, Some(others), pair.is_some()),
            None => self.instantiate(closure, name, pair.copied(), pair.is_some()),
        })
    }

    /// Given the type's id itself, every call would write that to the stack.
    #[cold]
    fn find_later(
        &'static self,
        closure: fn() -> TypeId,
        closure_name: &str,
        pair: Option<&Pair>,
    ) -> &'static Instance {
        let closure = closure();
        self.find(closure, &|| {
            self.instantiate(closure, closure_name, pair.copied(), pair.is_some())
        })
    }

    #[inline]
    fn find(
        &'static self,
        closure: TypeId,
        instantiate: &dyn Fn() -> Instance,
    ) -> &'static Instance {
        let mut instance = self.first.get_or_init(instantiate);
        let mut digits = FixedState::default().hash_one(closure) as usize;
        while instance.closure != closure {
            let later = instance.later.get_or_init(Box::default);
            instance = later[digits % FAN_OUT].get_or_init(|| Box::leak(Box::new(instantiate())));
            digits /= FAN_OUT;
        }
        instance
    }

    #[cold]
    fn instantiate(
        &'static self,
        closure: TypeId,
        closure_name: &str,
        pair: Option<Pair>,
        has_entry: bool,
    ) -> Instance {
        let source = &self.source;
        source.connect.inspect(|connect| connect());
        let name = Name::around_closure(closure_name);
        let vague_parent =
            has_ambiguous_type(name.parent, Name::around_type((source.inner_type)()).parent);
        let usable_pair = pair.filter(|pair| pair.covers_parent || !vague_parent);

        let mut identity = blake3::Hasher::new();
        identity.update(format!("{}::{}{}", name.parent, source.name, name.generics).as_bytes());
        let is_vague = vague_parent || has_ambiguous_type(name.generics, "");
        let for_any_types = source.code.map(|code| code());
        let code = for_any_types.map(|code| code.for_instance(closure_name, !is_vague));
        // Where names fall short, the compiler's own identity takes over. It is the same in every
        // run of one build, and at worst causes a miss after the next.
        let exact = match usable_pair {
            Some(pair) => format!("\0{:?}{}", pair.types, pair.token),
            None => format!("\0{:?}", closure),
        };
        let goes_by_name = match for_any_types.zip(code) {
            None => !is_vague,
            Some((_, code)) if code.needs_executable => false,
            // The analysis found no type parameter that can change a result.
            Some((whole, _)) if !is_vague || whole.for_std_types.is_none() => true,
            // A label outlasts the compiler's identity, which changes with any dependency.
            Some((_, code)) => {
                code.is_labelled
                    && ![name.parent, name.generics]
                        .iter()
                        .any(|it| it.contains('{'))
                    && claim_name([identity.finalize().into(), code.digest], &exact)
            }
        };
        if !goes_by_name {
            identity.update(exact.as_bytes());
        }
        let (has_skipped, is_test) = source.may_be_mocked;
        if has_skipped && source.persist && (is_test || is_test_program()) {
            identity.update(b"\0test");
        }
        let identity = Fingerprint(identity.finalize().into());

        let definition = Definition {
            name: name.display(source.name),
            arguments: source.arguments,
            identity,
            version: code.map_or(Fingerprint(source.body), Code::version),
            code,
            handover: self.handover,
            persist: source.persist,
            has_entry,
            is_given_its_cache: source.is_given_its_cache,
            may_guard_cycles: source.may_guard_cycles,
        };
        let function = match usable_pair {
            Some(pair) => *PAIRED
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .entry((pair.token, identity))
                .or_insert_with(|| Function::register(definition)),
            None => Function::register(definition),
        };
        Instance {
            closure,
            function,
            is_exact: usable_pair.is_some() == pair.is_some(),
            later: OnceLock::new(),
        }
    }
}

/// Gives a name to the first instantiation that asks for it, and not to one of a namesake type.
fn claim_name(name: [[u8; 32]; 2], instantiation: &str) -> bool {
    static OWNERS: Mutex<BTreeMap<[[u8; 32]; 2], String>> = Mutex::new(BTreeMap::new());
    let mut owners = OWNERS.lock().unwrap_or_else(PoisonError::into_inner);
    owners
        .entry(name)
        .or_insert_with(|| instantiation.to_owned())
        == instantiation
}

/// A library is not compiled for its integration tests or its doctests, so only the name of the
/// program shows one.
fn is_test_program() -> bool {
    std::env::current_exe().is_ok_and(|program| names_a_test(&program))
}

/// Cargo runs tests and benchmarks under names that end in a hash, in any layout of its build
/// folder, and takes the hash off any other program. Rustdoc calls each doctest `rust_out`.
fn names_a_test(program: &Path) -> bool {
    let name = program.file_stem().unwrap_or_default().to_string_lossy();
    let is_hash = |end: &str| end.len() == 16 && end.bytes().all(|it| it.is_ascii_hexdigit());
    name == "rust_out"
        || name.rsplit_once('-').is_some_and(|(_, end)| is_hash(end))
        || program.parent().is_some_and(|it| it.ends_with("deps"))
}

#[cfg(test)]
mod tests {
    use super::*;

    static SITE: Site = Site::new(Source {
        name: "generic",
        inner_type: || "generic::Marker",
        body: [0; 32],
        code: None,
        persist: false,
        connect: None,
        is_given_its_cache: false,
        may_guard_cycles: false,
        may_be_mocked: (false, false),
        arguments: &[],
    });

    fn instance<const HIGH: u8, const LOW: u8>() -> &'static Instance {
        SITE.instance(|| (), None)
    }

    fn depth(instance: &Instance) -> usize {
        let later = instance
            .later
            .get()
            .into_iter()
            .flat_map(|later| later.iter());
        1 + later
            .filter_map(|next| Some(depth(next.get()?)))
            .max()
            .unwrap_or(0)
    }

    #[test]
    fn a_test_is_told_from_a_program_in_either_layout() {
        for (program, is_test) in [
            ("target/debug/deps/it-0123456789abcdef", true),
            (
                "target/debug/build/app/0123456789abcdef/out/it-0123456789abcdef",
                true,
            ),
            ("out/it-0123456789abcdef.exe", true),
            ("/tmp/rustdoctestAb12Cd/rust_out", true),
            ("target/debug/my-app", false),
            ("target/release/examples/tour", false),
        ] {
            assert_eq!(names_a_test(Path::new(program)), is_test, "{program}");
        }
    }

    #[test]
    fn each_of_256_instantiations_is_found_in_a_few_steps() {
        macro_rules! grid {
            ($($digit:literal)*) => { grid!([$($digit)*] [$($digit)*]) };
            ([$($high:literal)*] $lows:tt) => { [$(grid!($high, $lows)),*].concat() };
            ($high:literal, [$($low:literal)*]) => { [$(instance::<$high, $low>().function.id),*] };
        }
        let all = || grid!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
        assert!(all().is_sorted_by(|one, next| one < next) && all() == all());
        assert!(depth(SITE.first.get().unwrap()) <= 7);
    }
}

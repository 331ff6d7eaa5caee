//! Traits take part in a call by being in scope, without being named.

use std::collections::HashMap;

use crate::build::{LibraryId, Origin};
use crate::external::Export;
use crate::program::{ItemId, ItemKind, LOCAL_CRATE, Program, ScopeId, Target};
use crate::syntax::{Class, Sym, symbol as s};

/// The methods of the standard traits that are outside the prelude, the operators apart.
const STD_TRAITS: &[(&str, &str)] = &[
    ("Any", "type_id"),
    (
        "Binary Debug Display LowerExp LowerHex Octal Pointer UpperExp UpperHex",
        "fmt",
    ),
    (
        "BufRead",
        "consume fill_buf lines read_line read_until skip_until split",
    ),
    ("BuildHasher", "build_hasher hash_one"),
    ("Error", "cause description source"),
    ("FromIterator", "from_iter"),
    ("FromStr", "from_str"),
    ("Future", "poll"),
    ("Hash", "hash hash_slice"),
    (
        "Hasher",
        "finish write write_u8 write_u16 write_u32 write_u64 write_u128 write_usize",
    ),
    (
        "Hasher",
        "write_i8 write_i16 write_i32 write_i64 write_i128 write_isize",
    ),
    ("Product Sum", "product sum"),
    ("RangeBounds", "contains end_bound start_bound"),
    (
        "Read",
        "by_ref bytes chain read read_exact read_to_end read_to_string read_vectored take",
    ),
    ("Seek", "rewind seek seek_relative stream_position"),
    ("TryFrom TryInto", "try_from try_into"),
    (
        "Write",
        "by_ref flush write write_all write_char write_fmt write_str write_vectored",
    ),
];

/// Standard traits whose one method is their name in snake case, give or take `_assign` or `_mut`.
const STD_OPERATORS: &str =
    "Add BitAnd BitOr BitXor Borrow Deref Div Index Mul Neg Not Rem Shl Shr Sub";

/// The traits of one scope, each as the items that put it there.
#[derive(Default)]
pub(super) struct TraitsInScope {
    /// Globs over what cannot be read, which may even replace names of the prelude.
    pub(super) always: Vec<ItemId>,
    /// What may be a trait whose methods are not known.
    pub(super) for_any_call: Vec<ItemId>,
    pub(super) by_member: HashMap<Sym, Vec<ItemId>>,
}

impl TraitsInScope {
    pub(super) fn of(program: &Program, id: ScopeId) -> Self {
        let scope = &program.scopes[id];
        let mut traits = TraitsInScope::default();
        for &item in &scope.items {
            traits.consider(program, item, &[]);
        }
        for glob in &scope.globs {
            match glob.target {
                Target::Module(module) => {
                    let items = program.scopes[module].items.iter();
                    for &item in items.filter(|&&item| glob.sees_private || program.is_shared(item))
                    {
                        traits.consider(program, item, &glob.via);
                    }
                }
                Target::Item(item) if program.items[item].kind == ItemKind::Type => {}
                // A macro made the module or the import, which may lead to any trait.
                Target::Item(_) => {
                    traits.always.extend(&glob.via);
                    let is_exported = |&item: &ItemId| {
                        program.is_shared(item)
                            && (scope.krate == LOCAL_CRATE || program.crate_id(item) != LOCAL_CRATE)
                    };
                    for item in (0..program.written).filter(is_exported) {
                        traits.consider(program, item, &[]);
                    }
                }
                Target::Library(_) | Target::Std(_) => traits.always.extend(&glob.via),
            }
        }
        traits
    }

    fn consider(&mut self, program: &Program, id: ItemId, via: &[ItemId]) {
        let item = &program.items[id];
        let own = [Target::Item(id)];
        let targets = match item.kind {
            ItemKind::Import if item.name != s::STAR => &item.targets[..],
            ItemKind::Trait | ItemKind::Invocation => &own,
            _ => return,
        };
        let imported = item
            .path
            .last()
            .copied()
            .filter(|_| item.kind == ItemKind::Import);
        for &target in targets {
            let Some(members) = members(program, target, imported) else {
                self.for_any_call.extend(via.iter().chain([&id]));
                continue;
            };
            for member in members {
                self.by_member
                    .entry(member)
                    .or_default()
                    .extend(via.iter().chain([&id]));
            }
        }
    }
}

/// The methods that having `target` in scope may add; `None` if they are not known.
fn members(program: &Program, target: Target, imported: Option<Sym>) -> Option<Vec<Sym>> {
    let may_be_trait = imported.is_some_and(|name| program.symbols.is(name, Class::CAPITAL));
    let id = match target {
        Target::Item(id) => id,
        Target::Std(name) => return std_members(program, program.symbols.text(name)),
        Target::Library(library) if may_be_trait => {
            let name = program.symbols.text(imported?);
            return library_members(program, library, name);
        }
        Target::Library(_) | Target::Module(_) => return Some(Vec::new()),
    };
    let item = &program.items[id];
    match &item.expansion {
        Some(made) if made.summary.has_use || made.is_foreign && may_be_trait => None,
        Some(made) if made.summary.has_trait => {
            let given = program.source(item).names(item.tokens.clone());
            Some(given.chain(made.summary.names.iter().copied()).collect())
        }
        _ if item.kind == ItemKind::Trait && !item.attributes.opaque => {
            let members = item.members.iter().map(|&member| &program.items[member]);
            let names = members
                .flat_map(|member| [Some(member.name), member.attributes.entry])
                .flatten();
            names
                .map(|name| (name != s::NONE).then_some(name))
                .collect()
        }
        _ if item.attributes.opaque
            && (item.kind == ItemKind::Trait || may_be_trait && imported != Some(item.name)) =>
        {
            None
        }
        _ => Some(Vec::new()),
    }
}

fn library_members(program: &Program, id: LibraryId, name: &str) -> Option<Vec<Sym>> {
    let library = &program.libraries.all[id];
    // Nearly every module with a memoized function imports from these two libraries.
    let methods: &[&str] = match (&library.origin, &*library.name, name) {
        _ if library.is_macro => &[],
        (Origin::Cachey, _, "CacheKey") => &["write_key"],
        (Origin::Cachey, _, "CacheSize") => &["cache_size", "heap_size"],
        (Origin::Cachey, _, "Codec") => &["read", "write"],
        (Origin::Cachey, ..) => &[],
        (_, "serde", "Serialize") => &["serialize"],
        (_, "serde", "Deserialize") => &["deserialize"],
        _ => {
            let declarations = program.external.declarations(&program.libraries, id, name);
            let mut methods = Vec::new();
            for declaration in &declarations {
                match declaration {
                    Export::Trait(names) => {
                        methods.extend(names.iter().filter_map(|name| program.symbols.find(name)))
                    }
                    Export::Plain | Export::Callback | Export::Alias(_) => {}
                    Export::Unknown => return None,
                }
            }
            return (!declarations.is_empty()).then_some(methods);
        }
    };
    Some(
        methods
            .iter()
            .filter_map(|method| program.symbols.find(method))
            .collect(),
    )
}

fn std_members(program: &Program, name: &str) -> Option<Vec<Sym>> {
    const RARE: &str = "AsFd AsRawFd FromRawFd GlobalAlloc IntoFuture IntoRawFd IsTerminal Termination ToSocketAddrs Wake";
    let lists = |list: &str, name| list.split(' ').any(|listed| listed == name);
    if name.ends_with("Ext") || lists(RARE, name) {
        return None;
    }
    let find = |word: &str| program.symbols.find(word);
    let operator = name.trim_end_matches("Assign").trim_end_matches("Mut");
    if lists(STD_OPERATORS, operator) {
        let method = operator.to_lowercase();
        let endings = ["", "_assign", "_mut"].into_iter();
        return Some(
            endings
                .filter_map(|ending| find(&format!("{method}{ending}")))
                .collect(),
        );
    }
    let rows = STD_TRAITS.iter().filter(|(traits, _)| lists(traits, name));
    Some(
        rows.flat_map(|(_, methods)| methods.split(' '))
            .filter_map(find)
            .collect(),
    )
}

//! Interned words and punctuation, and what is known about the words of the standard library.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use crate::harmless;

/// A word or a punctuation mark. One-byte punctuation is its own byte.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct Sym(pub(crate) u32);

/// Literals, lifetimes, operators that nothing looks for, and positions outside a file.
pub(crate) const NONE: Sym = Sym(0);
pub(crate) const PATH_SEPARATOR: Sym = Sym(1);
pub(crate) const ARROW: Sym = Sym(2);
pub(crate) const FAT_ARROW: Sym = Sym(3);
pub(crate) const BARS: Sym = Sym(4);

macro_rules! marks {
    ($($name:ident = $byte:literal,)*) => {
        $(pub(crate) const $name: Sym = Sym($byte as u32);)*
    };
}

marks! {
    AMPERSAND = b'&', BANG = b'!', BAR = b'|', COLON = b':', COMMA = b',', DOLLAR = b'$',
    DOT = b'.', EQUALS = b'=', GREATER = b'>', HASH = b'#', LESS = b'<', SEMICOLON = b';',
    STAR = b'*', TILDE = b'~', PAREN = b'(', BRACKET = b'[', BRACE = b'{', PAREN_END = b')',
    BRACKET_END = b']', BRACE_END = b'}', PLUS = b'+', QUESTION = b'?',
}

const FIRST_WORD: u32 = 128;

macro_rules! words {
    ($($name:ident = $text:literal,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Position { $($name),* }
        $(pub(crate) const $name: Sym = Sym(FIRST_WORD + Position::$name as u32);)*
        const WORDS: &[&str] = &[$($text),*];
    };
}

words! {
    AS = "as", ASYNC = "async", AUTO = "auto", CALLER = "caller", CFG = "cfg",
    CFG_ATTR = "cfg_attr", COLUMN = "column", CONCAT = "concat", CONST = "const", CRATE = "crate",
    DEFAULT = "default", DERIVE = "derive", DOC = "doc", DYN = "dyn", ENUM = "enum", ENV = "env",
    EXTERN = "extern", FILE = "file", FN = "fn", FOR = "for", IMPL = "impl", INCLUDE = "include",
    INCLUDE_BYTES = "include_bytes", INCLUDE_STR = "include_str", LET = "let", LINE = "line",
    MACRO_RULES = "macro_rules", MACRO_USE = "macro_use", MEMOIZE = "memoize", MOD = "mod",
    MUT = "mut", OPTION_ENV = "option_env", PATH = "path", PUB = "pub", REF = "ref", SAFE = "safe",
    SELF = "self", SELF_TYPE = "Self", STATIC = "static", STRINGIFY = "stringify",
    STRUCT = "struct", SUPER = "super", TRAIT = "trait", TY = "ty", TYPE = "type",
    UNION = "union", UNSAFE = "unsafe", USE = "use", WHERE = "where",
    BREAK = "break", CONTINUE = "continue", RETURN = "return", TT = "tt",
    UNVERSIONED = "unversioned", WHILE = "while",
}

/// A set of facts about a word.
#[derive(Clone, Copy)]
pub(crate) struct Class(u16);

impl Class {
    pub(crate) const KEYWORD: Class = Class(1);
    /// A primitive type, or a name in the standard prelude.
    pub(crate) const PRELUDE: Class = Class(1 << 1);
    pub(crate) const STD_CRATE: Class = Class(1 << 2);
    /// A standard macro that defines nothing and takes ordinary code.
    pub(crate) const STD_MACRO: Class = Class(1 << 3);
    /// A macro that defines just the items written inside it, if any, and reads no file.
    pub(crate) const WRAPPER_MACRO: Class = Class(1 << 4);
    /// An attribute that cannot change what code computes.
    pub(crate) const INERT: Class = Class(1 << 5);
    /// An attribute that neither defines names nor reads documentation or files.
    pub(crate) const PLAIN_ATTRIBUTE: Class = Class(1 << 6);
    /// A derive of which the same holds.
    pub(crate) const PLAIN_DERIVE: Class = Class(1 << 7);
    /// Does not start with a lower-case letter, so it may name a type or a trait.
    pub(crate) const CAPITAL: Class = Class(1 << 8);
    /// A plain attribute that is a macro, and so may be written as a path.
    pub(crate) const PLAIN_MACRO: Class = Class(1 << 9);
    /// A type of the prelude that macros are given all the time.
    pub(crate) const EVERYDAY_TYPE: Class = Class(1 << 10);
    /// An attribute that changes nothing unless a macro reads it.
    pub(crate) const DESCRIPTION: Class = Class(1 << 11);
    /// A word that tells of something that code does when it runs.
    pub(crate) const RUNTIME: Class = Class(1 << 12);
    /// Of those, one that may hand work to another thread or task.
    pub(crate) const HANDS_OVER: Class = Class(1 << 13);
}

const CLASSES: &[(Class, &str)] = &[
    (
        Class::KEYWORD,
        "_ as async await break const continue crate dyn else enum extern false fn for if impl in \
         let loop match mod move mut pub ref return self Self static struct super trait true type \
         unsafe use where while",
    ),
    (
        Class::PRELUDE,
        "bool char str f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize AsMut AsRef \
         AsyncFn AsyncFnMut AsyncFnOnce Box Clone Copy Debug Default DoubleEndedIterator Drop Eq \
         Err ExactSizeIterator Extend Fn FnMut FnOnce From FromIterator Future Hash Into \
         IntoFuture IntoIterator Iterator None Ok Option Ord PartialEq PartialOrd Result Send \
         Sized Some String Sync ToOwned ToString TryFrom TryInto Unpin Vec align_of align_of_val \
         drop size_of size_of_val",
    ),
    (
        Class::EVERYDAY_TYPE,
        "bool char str f32 f64 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize Option Result \
         String Vec",
    ),
    (
        Class::RUNTIME,
        "Closure File ImageReader InputFile OnceCell OnceLock OpenOptions Path PathBuf WalkDir \
         async_fs dotenv dotenvy env exists from_path fs fs_err glob image is_dir is_file is_symlink \
         memoize now now_local now_utc read_dir stdin tag try_exists",
    ),
    (
        Class(Class::RUNTIME.0 | Class::HANDS_OVER.0),
        "Condvar Mutex RwLock Sender SyncSender Task Waker await background lazy mpsc send spawn \
         spawn_scoped spawn_unchecked thread try_send",
    ),
    (Class::STD_CRATE, "alloc core proc_macro std"),
    (
        Class::STD_MACRO,
        "assert assert_eq assert_ne cfg column compile_error concat dbg debug_assert \
         debug_assert_eq debug_assert_ne env eprint eprintln file format format_args include \
         include_bytes include_str line matches module_path option_env panic print println \
         stringify todo try unimplemented unreachable vec write writeln",
    ),
    (Class::WRAPPER_MACRO, harmless::WRAPPER_MACROS),
    (Class::INERT, harmless::LINT_ATTRIBUTES),
    (Class::INERT, harmless::DESCRIPTIONS),
    (Class::DESCRIPTION, harmless::DESCRIPTIONS),
    (Class::PLAIN_ATTRIBUTE, harmless::PLAIN_ATTRIBUTES),
    (Class::PLAIN_MACRO, harmless::PLAIN_ATTRIBUTE_MACROS),
    (Class::PLAIN_DERIVE, harmless::PLAIN_DERIVES),
];

/// FNV-1a. Words are short, and the default hasher is slow without optimisation.
struct WordHasher(u64);

impl Default for WordHasher {
    fn default() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }
}

impl Hasher for WordHasher {
    fn write(&mut self, bytes: &[u8]) {
        let mut at = 0;
        while at < bytes.len() {
            self.0 = (self.0 ^ bytes[at] as u64).wrapping_mul(0x0100_0000_01b3);
            at += 1;
        }
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// Every word seen so far.
pub(crate) struct Symbols {
    ids: HashMap<Box<str>, Sym, BuildHasherDefault<WordHasher>>,
    words: Vec<(Box<str>, Class)>,
}

impl Symbols {
    pub(crate) fn new() -> Self {
        let mut symbols = Self {
            ids: HashMap::default(),
            words: vec![(Box::default(), Class(0)); FIRST_WORD as usize],
        };
        for word in WORDS {
            symbols.intern(word);
        }
        for (class, words) in CLASSES {
            for word in words.split(' ') {
                let sym = symbols.intern(word);
                symbols.words[sym.0 as usize].1.0 |= class.0;
            }
        }
        symbols
    }

    pub(crate) fn intern(&mut self, word: &str) -> Sym {
        if let Some(&sym) = self.ids.get(word) {
            return sym;
        }
        let sym = Sym(self.words.len() as u32);
        let lower = word.trim_start_matches('_').starts_with(char::is_lowercase);
        let class = if lower { Class(0) } else { Class::CAPITAL };
        self.words.push((word.into(), class));
        self.ids.insert(word.into(), sym);
        sym
    }

    /// The symbol of a word that occurs in some source as an identifier.
    pub(crate) fn find(&self, word: &str) -> Option<Sym> {
        self.ids.get(word).copied()
    }

    pub(crate) fn len(&self) -> usize {
        self.words.len()
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (Sym, &str)> {
        (0..)
            .map(Sym)
            .zip(self.words.iter().map(|(word, _)| &**word))
    }

    pub(crate) fn text(&self, sym: Sym) -> &str {
        &self.words[sym.0 as usize].0
    }

    /// Whether an attribute is well known. `typetag::serde` is not `serde`.
    pub(crate) fn is_plain_attribute(&self, path: &[Sym]) -> bool {
        match *path {
            [name] => self.is(name, Class::PLAIN_ATTRIBUTE),
            [.., name] => self.is(name, Class::PLAIN_MACRO),
            [] => false,
        }
    }

    pub(crate) fn is(&self, sym: Sym, class: Class) -> bool {
        self.words[sym.0 as usize].1.0 & class.0 != 0
    }
}

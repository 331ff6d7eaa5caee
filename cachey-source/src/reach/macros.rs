//! What macro calls and attributes refer to.

use std::ops::Range;

use super::Analyser;
use super::scan::{Mode, Scan, Text};
use crate::build::{LibraryId, Origin};
use crate::program::{CrateId, Found, ItemId, ItemKind, Lookup, Target};
use crate::syntax::{Class, Kind, Source, Sym, symbol as s};

const MACROS: Lookup = Lookup {
    macros: true,
    import: false,
    made_root: false,
    made_rest: true,
};

/// What a library's macro may call on its arguments, where an inherent method would win.
const COMMON_METHODS: &str = "as_ref as_str borrow clone default fmt from into into_iter iter len to_owned to_string write_fmt";

/// What the output of a procedural macro in a path dependency may be made of.
#[derive(Default)]
pub(super) struct Vocabulary {
    /// The words in its templates and strings.
    words: Vec<String>,
    /// The words in its format strings, which may be parts of names.
    fragments: Vec<String>,
    builds_names: bool,
}

impl Analyser {
    fn vocabulary(&self, krate: CrateId) -> &Vocabulary {
        self.vocabularies[krate].get_or_init(|| {
            let program = &self.program;
            let mut vocabulary = Vocabulary::default();
            for source in program
                .files
                .iter()
                .filter(|file| file.krate == krate)
                .map(|file| &file.source)
            {
                let mut template = 0..0;
                for at in source.all() {
                    let spelling = source.spelling(at);
                    if source.calls_macro(at + 1)
                        && at >= template.end
                        && !program.symbols.is(source.sym(at), Class::STD_MACRO)
                    {
                        template = source.inside(at + 2);
                    }
                    vocabulary.builds_names |= spelling == "format_ident"
                        || spelling == "Ident" && source.spelling(at + 2).starts_with("new")
                        || source.is(at, Kind::Text)
                            && words(spelling).count() > 0
                            && joins_words(source.quoted(at));
                    if source.is(at, Kind::Text) {
                        let quoted = source.quoted(at);
                        vocabulary.words.extend(words(quoted).map(str::to_owned));
                        let joined = quoted.split_whitespace().filter(|part| joins_words(part));
                        vocabulary.fragments.extend(
                            joined
                                .flat_map(words)
                                .filter(|word| word.len() > 2)
                                .map(str::to_owned),
                        );
                    } else if source.is(at, Kind::Name)
                        && template.contains(&at)
                        && source.sym(at - 1) != s::HASH
                    {
                        vocabulary.words.push(spelling.to_owned());
                    }
                }
            }
            vocabulary.words.sort_unstable();
            vocabulary.words.dedup();
            vocabulary
        })
    }
}

/// Whether a format string puts an argument right beside other text, as `get_{}` does.
fn joins_words(text: &str) -> bool {
    text.as_bytes().windows(2).any(|pair| match *pair {
        [word, b'{'] | [b'}', word] => word == b'_' || word.is_ascii_alphanumeric(),
        _ => false,
    })
}

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| letter != '_' && !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
}

impl<'a> Scan<'a> {
    /// Reads a call whose arguments open at `open`.
    pub(super) fn macro_call(&mut self, text: Text<'a>, path: &[Sym], open: usize) {
        let program = self.program;
        let source = text.source;
        let name = path[path.len() - 1];
        let arguments = source.inside(open);
        let is_std = program.symbols.is(name, Class::STD_MACRO);
        let found = program.resolve(&self.from, path, MACROS);
        let is_local = self.add_definitions(&found);
        let is_foreign = found
            .targets
            .iter()
            .any(|target| matches!(target, Target::Library(_)))
            || !is_local && !is_std;
        let local: Vec<ItemId> = found
            .items()
            .filter(|&item| program.items[item].kind == ItemKind::Macro)
            .collect();
        if is_std || is_foreign || local.len() > 1 {
            self.contested.extend(local);
        }
        self.visible.spacing |= is_std && is_local;
        self.add_procedural(&found, false);
        self.add(found);

        if is_foreign && !is_std {
            self.foreign_call(text, name, open);
        } else if is_local {
            self.tokens(text, arguments.clone(), Mode::LocalMacro);
        }
        if is_std && !self.std_macro(text, name, open) {
            self.tokens(text, arguments, Mode::StdMacro);
        }
    }

    fn foreign_call(&mut self, text: Text<'a>, name: Sym, open: usize) {
        let (program, source) = (self.program, text.source);
        let arguments = source.inside(open);
        let item = &program.items[self.id];
        let spelling = program.symbols.text(name);
        if spelling == "cfg_select" {
            self.every_cfg();
        }
        if program.symbols.is(name, Class::WRAPPER_MACRO) {
            return self.tokens(text, arguments, Mode::LocalMacro);
        }
        let makes_items =
            item.kind == ItemKind::Invocation && program.scopes[item.scope].block.is_none();
        self.visible.docs |= makes_items;
        self.add_members(COMMON_METHODS);
        let takes_folders = makes_items
            || ["dir", "embed", "include", "migrat"]
                .iter()
                .any(|part| spelling.contains(part));
        for at in arguments.clone() {
            if source.is(at, Kind::Text) {
                self.possible_file(source, at, takes_folders);
            } else if pastes(source, at) {
                self.paste(source, source.inside(at));
            }
        }
        self.tokens(text, arguments, Mode::ForeignMacro);
    }

    /// `[<get_ $field>]` may be any name that has its literal parts in it.
    fn paste(&mut self, source: &Source, parts: Range<usize>) {
        let is_literal = |&at: &usize| {
            source.is(at, Kind::Name) && !matches!(source.sym(at - 1), s::DOLLAR | s::COLON)
        };
        match parts
            .filter(is_literal)
            .map(|at| source.spelling(at))
            .max_by_key(|part| part.len())
        {
            Some(part) => self.add_names_containing(&[part.trim_matches('_').to_owned()]),
            None => {
                let label = self.program.label(self.id);
                self.found
                    .widening
                    .whole_crate(format!("`{label}` pastes names together"));
            }
        }
    }

    fn add_names_containing(&mut self, fragments: &[String]) {
        let fragments: Vec<String> = fragments
            .iter()
            .map(|fragment| fragment.to_lowercase())
            .collect();
        for (name, word) in self.program.symbols.all().filter(|_| !fragments.is_empty()) {
            let word = word.to_lowercase();
            if fragments.iter().any(|fragment| word.contains(fragment)) {
                self.add_anywhere(name);
            }
        }
    }

    pub(super) fn add_members(&mut self, names: &str) {
        self.found.members.extend(
            names
                .split(' ')
                .filter_map(|name| self.program.symbols.find(name)),
        );
    }

    fn add_anywhere(&mut self, name: Sym) {
        let mut found = Found::default();
        self.program
            .look_anywhere(self.program.crate_id(self.id), name, &mut found);
        self.found.members.push(name);
        self.add_definitions(&found);
        self.add(found);
    }

    /// Queues the `macro_rules!` definitions found, and returns whether there are any.
    pub(super) fn add_definitions(&mut self, found: &Found) -> bool {
        let mut any = false;
        for id in found.items() {
            let item = &self.program.items[id];
            let makers = item
                .expansion
                .as_ref()
                .filter(|made| made.outline.has_macro);
            if item.kind == ItemKind::Macro || makers.is_some() {
                any = true;
                for &definition in makers
                    .into_iter()
                    .flat_map(|made| &made.definitions)
                    .chain([&id])
                {
                    if !self.definitions.contains(&definition) {
                        self.definitions.push(definition);
                    }
                }
            }
        }
        any
    }

    /// Reads each queued definition as if it were written in this item, where its names resolve.
    pub(super) fn read_definitions(&mut self) {
        let program = self.program;
        let (mut read, mut given) = (0, 0);
        let mut splices = false;
        while let Some(&id) = self.definitions.get(read) {
            read += 1;
            let item = &program.items[id];
            let source = program.source(item);
            let body = source.inside(item.body);
            let outline = program.outline(id);
            self.found.items.push(id);
            self.from.defined_in = program.crate_id(id);
            self.from.maybe_nested |= outline.has_module;
            self.visible.docs |= body
                .clone()
                .any(|at| source.sym(at) == s::DOC && source.sym(at + 1) == s::EQUALS);
            self.tokens(
                Text {
                    file: item.file,
                    source,
                    is_definition: true,
                },
                body.clone(),
                Mode::Code,
            );

            // After a `use`, or a path that is partly given, a word may be any item of that name.
            let imports =
                source.contains(body.clone(), s::USE) || source.contains(body.clone(), s::EXTERN);
            splices |= outline.splices;
            for at in
                body.filter(|&at| source.is(at, Kind::Name) && source.sym(at - 1) != s::DOLLAR)
            {
                if imports || outline.splices && source.sym(at - 1) == s::PATH_SEPARATOR {
                    self.add_anywhere(source.sym(at));
                }
            }
            while splices && given < self.given.len() {
                self.add_anywhere(self.given[given]);
                given += 1;
            }
        }
        self.from.defined_in = program.crate_id(self.id);
    }

    /// A procedural macro that can be edited is not run, so its output may hold any of its words.
    fn add_procedural(&mut self, found: &Found, is_derive: bool) {
        let program = self.program;
        let editable = |target: &Target| match *target {
            Target::Library(id) if program.libraries.all[id].is_macro => {
                (program.libraries.all[id].origin == Origin::Editable).then_some(id)
            }
            _ => None,
        };
        for id in found
            .targets
            .iter()
            .filter_map(editable)
            .collect::<Vec<LibraryId>>()
        {
            let library = &program.libraries.all[id];
            let vocabulary = self.analyser.vocabulary(program.crate_of[&id]);
            if library.has_hidden_sources || vocabulary.builds_names && !is_derive {
                self.found.widening.whole_crate(format!(
                    "the macros of `{}` may name anything",
                    library.name
                ));
            }
            self.visible.docs = true;
            self.add_names_containing(&vocabulary.fragments);
            for word in &vocabulary.words {
                match word.as_str() {
                    "line" | "column" => self.visible.positions = true,
                    "file" => self.visible.path = true,
                    "stringify" => self.visible.spacing = true,
                    "cfg" => self.every_cfg(),
                    _ if word.starts_with("CARGO_MANIFEST") || word == "OUT_DIR" => {}
                    _ if program.build.env.contains_key(word) && word.len() > 1 => {
                        self.variable(word)
                    }
                    _ => {}
                }
                if let Some(name) = program.symbols.find(word) {
                    self.add_anywhere(name);
                }
            }
        }
    }

    /// Reads what is between an attribute's brackets.
    pub(super) fn attribute(&mut self, text: Text<'a>, range: Range<usize>) {
        let (program, source) = (self.program, text.source);
        let start = range.start + usize::from(source.sym(range.start) == s::PATH_SEPARATOR);
        if !source.starts_path(start) {
            return self.tokens(text, range, Mode::LocalMacro);
        }
        let (path, end) = source.path(start);
        let name = path[path.len() - 1];
        let parts = source.parts(source.inside(end));
        match name {
            _ if program.symbols.is(path[0], Class::REMARK)
                && !(name == s::DOC && self.visible.docs) => {}
            s::CFG => self.predicate(source, source.inside(end)),
            s::CFG_ATTR => {
                for (index, part) in parts.into_iter().enumerate() {
                    if index == 0 {
                        self.predicate(source, part);
                    } else {
                        self.attribute(text, part);
                    }
                }
            }
            s::DERIVE => {
                for part in parts {
                    let start =
                        part.start + usize::from(source.sym(part.start) == s::PATH_SEPARATOR);
                    self.attribute_macro(&source.path(start).0, true);
                    if text.is_definition {
                        self.tokens(text, part, Mode::Attribute);
                    }
                }
            }
            s::MEMOIZE => {
                // Which cache holds a result has no bearing on the result.
                for option in parts
                    .into_iter()
                    .filter(|option| source.spelling(option.start) != "cache")
                {
                    self.tokens(text, option.start + 1..option.end, Mode::Code);
                }
            }
            s::PATH
                if source.sym(end) == s::EQUALS
                    && program.items[self.id].kind == ItemKind::Module => {}
            _ => {
                self.attribute_macro(&path, false);
                if !program.symbols.is(name, Class::PLAIN_ATTRIBUTE) {
                    for at in range.clone().filter(|&at| source.is(at, Kind::Text)) {
                        let key = source.spelling(at.wrapping_sub(2));
                        if !key.starts_with("default") {
                            self.possible_file(
                                source,
                                at,
                                ["dir", "folder", "path"]
                                    .iter()
                                    .any(|part| key.contains(part)),
                            );
                        }
                    }
                }
                self.tokens(text, end..range.end, Mode::Attribute);
            }
        }
    }

    fn attribute_macro(&mut self, path: &[Sym], is_derive: bool) {
        let mut found = self.program.resolve(
            &self.from,
            path,
            Lookup {
                made_rest: false,
                ..MACROS
            },
        );
        // Only a library or an import can supply one; a function of the same name is no candidate.
        found
            .targets
            .retain(|target| matches!(target, Target::Library(_)));
        if !found.targets.is_empty() {
            self.add_procedural(&found, is_derive);
            self.add(found);
        }
    }

    /// Reads a string in which a macro or an attribute may find names.
    pub(super) fn string(&mut self, text: Text<'a>, at: usize, mode: Mode) {
        if mode == Mode::Code && !text.is_definition {
            return;
        }
        let quoted = text.source.quoted(at);
        for placeholder in quoted.split('{').skip(1) {
            self.paths_in(placeholder.split('}').next().unwrap_or(placeholder), false);
        }
        let is_key = text.source.sym_before(at) == s::EQUALS;
        let key = if is_key {
            text.source.spelling(at.wrapping_sub(2))
        } else {
            ""
        };
        if mode == Mode::Attribute
            && !matches!(key, "alias" | "content" | "rename" | "tag")
            && !is_prose(quoted)
        {
            self.paths_in(quoted, true);
        }
    }

    fn paths_in(&mut self, code: &str, takes_modules: bool) {
        let program = self.program;
        let code = code.replace("::", "\0");
        for path in
            code.split(|letter: char| !matches!(letter, '_' | '\0') && !letter.is_alphanumeric())
        {
            let segments = path.split('\0').filter(|segment| !segment.is_empty());
            let path: Vec<Sym> = segments
                .map(|segment| program.symbols.find(segment).unwrap_or(s::NONE))
                .collect();
            let Some(&root) = path.first().filter(|&&root| root != s::NONE) else {
                continue;
            };
            if takes_modules || path.len() > 1 || code.contains('.') {
                self.found.members.extend(&path);
            }
            let made_root = takes_modules || program.symbols.is(root, Class::CAPITAL);
            let lookup = Lookup {
                macros: false,
                import: takes_modules,
                made_root,
                made_rest: true,
            };
            let found = program.resolve(&self.from, &path, lookup);
            if takes_modules {
                self.add_modules(&found);
            }
            self.add(found);
        }
    }
}

/// Two words with only a space between them, the way code has them only after a keyword.
fn is_prose(text: &str) -> bool {
    let parts: Vec<&str> = text.split_whitespace().collect();
    let is_keyword = |part: &str| {
        words(part).any(|word| {
            matches!(
                word,
                "as" | "const"
                    | "dyn"
                    | "else"
                    | "for"
                    | "if"
                    | "impl"
                    | "in"
                    | "let"
                    | "match"
                    | "move"
                    | "mut"
                    | "where"
            )
        })
    };
    !text.contains(['(', '<', '&'])
        && parts.windows(2).any(|pair| {
            pair[0].ends_with(char::is_alphabetic)
                && pair[1].starts_with(char::is_alphabetic)
                && !is_keyword(pair[0])
                && !is_keyword(pair[1])
        })
}

/// Whether `[<..>]`, as the `paste` crate writes it, opens at `at`.
fn pastes(source: &Source, at: usize) -> bool {
    source.sym(at) == s::BRACKET
        && source.sym(at + 1) == s::LESS
        && source.sym(source.after(at) - 2) == s::GREATER
}

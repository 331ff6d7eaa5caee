//! What a procedural macro in a path dependency may expand to.

use super::Analyser;
use super::scan::Scan;
use crate::build::{LibraryId, Origin};
use crate::program::{CrateId, Found, Target};
use crate::syntax::{Class, Kind, symbol as s};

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

impl Scan<'_> {
    /// A procedural macro that can be edited is not run, so its output may hold any of its words.
    pub(super) fn add_procedural(&mut self, found: &Found, is_derive: bool) {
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
}

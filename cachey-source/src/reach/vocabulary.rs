//! The words of a procedural macro in a path dependency.

use crate::program::{CrateId, Program};
use crate::syntax::{Class, Kind, symbol as s};

/// What the output of a procedural macro in a path dependency may be made of.
#[derive(Default)]
pub(super) struct TemplateWords {
    /// The words in its templates and strings.
    pub(super) words: Vec<String>,
    /// The words in its format strings, which may be parts of names.
    pub(super) fragments: Vec<String>,
    pub(super) builds_names: bool,
}

impl TemplateWords {
    pub(super) fn of(program: &Program, krate: CrateId) -> Self {
        let mut vocabulary = TemplateWords::default();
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
                    || source.is(at, Kind::Str)
                        && words(spelling).count() > 0
                        && joins_words(source.quoted(at));
                if source.is(at, Kind::Str) {
                    let quoted = source.quoted(at);
                    vocabulary.words.extend(words(quoted).map(str::to_owned));
                    let joined = quoted.split_whitespace().filter(|part| joins_words(part));
                    vocabulary.fragments.extend(
                        joined
                            .flat_map(words)
                            .filter(|word| word.len() > 2)
                            .map(str::to_owned),
                    );
                } else if source.is(at, Kind::Ident)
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

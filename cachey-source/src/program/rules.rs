//! Where the analysis of release 0.1.0 differs from today's.

/// Chosen once for a whole graph. Only a rule that changes which items the signature of a labelled
/// function reaches, or how they are written, belongs here.
#[derive(Clone, Copy)]
pub(crate) struct Rules {
    /// Tokens are written in one form for every layout, and needless braces make no block.
    pub(crate) ignores_formatting: bool,
    /// A library's sources say what its macros and names are.
    pub(crate) reads_libraries: bool,
    /// Documentation counts, and may name items, wherever an unknown macro may read it.
    pub(crate) reads_documentation: bool,
    /// An attribute may put any of its words to any use.
    pub(crate) reads_attribute_words: bool,
    /// A macro may make names and impls that are not written in its call.
    pub(crate) expects_made_items: bool,
    /// A path such as `Vec::new`, and a standard format string, mean just what they say.
    pub(crate) takes_names_exactly: bool,
}

impl Rules {
    pub(crate) const CURRENT: Self = Self::all(true);
    pub(crate) const FIRST_RELEASE: Self = Self::all(false);

    const fn all(apply: bool) -> Self {
        Self {
            ignores_formatting: apply,
            reads_libraries: apply,
            reads_documentation: apply,
            reads_attribute_words: apply,
            expects_made_items: apply,
            takes_names_exactly: apply,
        }
    }
}

//! Makes a body tell the runtime of the files and variables that it opens.

use std::collections::HashMap;

use cachey_source::{Access, Mark, Named, Outside, Slot};
use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use syn::Path;

use super::arguments::Argument;
use super::expand::{ends, local};
use super::fragments::parenthesize;

/// The same block if it opens nothing.
pub(super) fn observed(
    body: &Group,
    outside: &Outside,
    arguments: &[Argument],
    krate: &Path,
) -> Group {
    let mut first = TokenStream::new();
    let own = quote!(#krate::__private::THIS_THREAD);
    for (access, named) in &outside.at_start {
        let method = method(*access);
        first.extend(match named {
            Named::Text(text) => quote!(#own.#method(#text);),
            Named::Parameter(name) => {
                let all = arguments
                    .iter()
                    .flat_map(|argument| argument.names.iter().map(move |name| (argument, name)));
                let note = |(argument, name): (&Argument, &Ident)| {
                    let conditions = &argument.conditions;
                    quote!(#(#conditions)* #own.#method(&#name);)
                };
                all.filter(|(_, other)| *other == name).map(note).collect()
            }
        });
    }
    first.extend(
        (outside.untracked.iter())
            .map(|advice| quote!(#krate::__private::untracked_read(#advice);)),
    );
    if outside.marks.iter().any(|mark| mark.is_deferred) {
        let (may_be_stolen, entered) = (outside.may_be_stolen, local("_entered"));
        first.extend(quote! {
            static __CACHEY_OBSERVER: #krate::__private::Observer = #krate::__private::Observer::new(#may_be_stolen);
            let #entered = __CACHEY_OBSERVER.enter();
        });
    }
    if outside.marks.iter().any(|mark| mark.slot == Slot::Receiver) {
        first.extend(quote!(use #krate::__private::{MayBePath as _, NoPath as _};));
    }
    if first.is_empty() && outside.marks.is_empty() {
        return body.clone();
    }
    let mut marker = Marker {
        marks: &outside.marks,
        own,
        counts: HashMap::new(),
        due: Vec::new(),
    };
    let statements = marker
        .marked(body.stream())
        .unwrap_or_else(|| body.stream());
    first.extend(parenthesize(statements));
    regrouped(body, first)
}

fn method(access: Access) -> Ident {
    local(match access {
        Access::Read => "reads",
        Access::Write => "writes",
        Access::Variable => "reads_variable",
    })
}

fn regrouped(group: &Group, tokens: TokenStream) -> Group {
    let mut new = Group::new(group.delimiter(), tokens);
    new.set_span(group.span());
    new
}

fn is_sign(token: &TokenTree, sign: char) -> bool {
    matches!(token, TokenTree::Punct(other) if other.as_char() == sign)
}

struct Marker<'a> {
    marks: &'a [Mark],
    own: TokenStream,
    /// How often each word has been met.
    counts: HashMap<String, usize>,
    /// Those of the last word. Its arguments may follow outside the invisible group that it came in.
    due: Vec<&'a Mark>,
}

impl<'a> Marker<'a> {
    /// `None` if no mark is in `tokens`, which then stay the compiler's own.
    fn marked(&mut self, tokens: TokenStream) -> Option<TokenStream> {
        let (mut out, mut has_mark) = (Vec::<TokenTree>::new(), false);
        for token in tokens {
            match token {
                TokenTree::Ident(word) if !out.last().is_some_and(|last| is_sign(last, '\'')) => {
                    self.due = self.marks_at(&word);
                    if let Some(mark) = self.due.pop_if(|mark| mark.slot == Slot::Receiver) {
                        has_mark = true;
                        let (observer, span) = (
                            self.observer(mark),
                            Span::mixed_site().located_at(word.span()),
                        );
                        out.extend(quote_spanned!(span=> __cachey_receiver().probed(&#observer).));
                    }
                    out.push(word.into());
                }
                TokenTree::Group(group) => {
                    let due = std::mem::take(&mut self.due);
                    let mut inside = self.marked(group.stream());
                    for mark in due {
                        inside = Some(self.wrapped(inside.unwrap_or_else(|| group.stream()), mark));
                    }
                    has_mark |= inside.is_some();
                    out.push(
                        inside
                            .map_or_else(|| group.clone(), |inside| regrouped(&group, inside))
                            .into(),
                    );
                }
                other => out.push(other),
            }
        }
        has_mark.then(|| out.into_iter().collect())
    }

    fn marks_at(&mut self, word: &Ident) -> Vec<&'a Mark> {
        let word = word.to_string();
        let count = self.counts.entry(word.clone()).or_default();
        let occurrence = std::mem::replace(count, *count + 1);
        let is_here = |mark: &&Mark| mark.word == word && mark.occurrence == occurrence;
        self.marks.iter().filter(is_here).collect()
    }

    fn observer(&self, mark: &Mark) -> TokenStream {
        if mark.is_deferred {
            quote!(__CACHEY_OBSERVER)
        } else {
            self.own.clone()
        }
    }

    /// Passes one of a call's arguments through a method that returns it.
    fn wrapped(&self, arguments: TokenStream, mark: &Mark) -> TokenStream {
        let Slot::Argument(index) = mark.slot else {
            return arguments;
        };
        let tokens: Vec<TokenTree> = arguments.into_iter().collect();
        let mut parts: Vec<TokenStream> = (tokens.split(|token| is_sign(token, ',')))
            .map(|part| part.iter().cloned().collect())
            .collect();
        if let Some(part) = parts.get_mut(index) {
            let (observer, method) = (self.observer(mark), method(mark.access));
            *part = quote_spanned!(ends(&*part).0=> #observer.#method(#part));
        }
        quote!(#(#parts),*)
    }
}

//! How each argument is named, so that it can be keyed.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident};
use syn::ext::IdentExt;
use syn::visit::Visit;
use syn::{
    Attribute, FnArg, Ident, Pat, PatIdent, PatType, Receiver, ReceiverKind, Signature, Type,
    parse_quote,
};

use super::options::{Options, same_name};

pub(super) struct Argument {
    /// What the options may call it: one name, or those that its pattern binds.
    pub(super) names: Vec<Ident>,
    pub(super) binding: Binding,
    pub(super) ty: Type,
    /// Its `#[cfg]` attributes, which every mention of it needs too.
    pub(super) conditions: Vec<Attribute>,
    /// Its `#[allow]` attributes, which its pattern takes along.
    pub(super) allowances: Vec<Attribute>,
    /// The tokens to point an error at.
    pub(super) tokens: TokenStream,
}

pub(super) enum Binding {
    /// The signature stays, and each of `names` is keyed. For a pattern, this is used when the
    /// options speak of its parts.
    AsWritten,
    /// The signature binds all of it to `name`, which is keyed and then matched against `pattern`.
    Renamed { name: Ident, pattern: Box<Pat> },
}

impl Argument {
    /// The variables that the rewritten signature binds.
    pub(super) fn variables(&self) -> &[Ident] {
        match &self.binding {
            Binding::AsWritten => &self.names,
            Binding::Renamed { name, .. } => std::slice::from_ref(name),
        }
    }

    /// Whether `code` has one of its names as a word, which may be in a format string.
    pub(super) fn may_be_used_in(&self, code: &str) -> bool {
        let mut words = code.split(|sign: char| !sign.is_alphanumeric() && sign != '_');
        words.any(|word| self.names.iter().any(|name| name.unraw() == word))
    }

    /// Those of its variables that go into the key as they are.
    pub(super) fn keyed<'a>(&'a self, options: &'a Options) -> impl Iterator<Item = &'a Ident> {
        let is_left_out = |name| options.skips(name) || options.replaces(name);
        self.variables()
            .iter()
            .filter(move |name| match self.binding {
                Binding::AsWritten => !is_left_out(name),
                Binding::Renamed { .. } => !self.names.iter().any(is_left_out),
            })
    }
}

pub(super) fn arguments(signature: &Signature, options: &Options) -> Vec<Argument> {
    let argument = |(index, input): (usize, &FnArg)| match input {
        FnArg::Receiver(receiver) => self_argument(receiver),
        FnArg::Typed(typed) => typed_argument(index, typed, options),
    };
    signature.inputs.iter().enumerate().map(argument).collect()
}

fn self_argument(receiver: &Receiver) -> Argument {
    Argument {
        names: vec![Ident::new("self", receiver.self_token.span)],
        binding: Binding::AsWritten,
        ty: match &receiver.kind {
            ReceiverKind::Typed(_, ty) => (**ty).clone(),
            ReceiverKind::Reference(and, lifetime, mutability) => {
                parse_quote!(#and #lifetime #mutability Self)
            }
            _ => parse_quote!(Self),
        },
        conditions: Vec::new(),
        allowances: Vec::new(),
        tokens: receiver.to_token_stream(),
    }
}

fn typed_argument(index: usize, typed: &PatType, options: &Options) -> Argument {
    let mut names = Bound::default();
    names.visit_pat(&typed.pat);
    let names = names.0;
    let renamed = |name| Binding::Renamed {
        name,
        pattern: typed.pat.clone(),
    };
    let binding = match &*typed.pat {
        // Clippy objects to a use of `_name`, unless a macro owns the name.
        Pat::Ident(PatIdent {
            ident,
            subpat: None,
            ..
        }) if ident.to_string().starts_with('_') && !mentions(options.expressions(), ident) => {
            renamed(format_ident!(
                "{ident}",
                span = Span::mixed_site().located_at(ident.span())
            ))
        }
        // A `ref` binding borrows from the caller's frame, which a `lazy` stage outlives.
        Pat::Ident(PatIdent {
            subpat: None,
            by_ref,
            ..
        }) if by_ref.is_none() || !options.lazy => Binding::AsWritten,
        _ if names
            .iter()
            .any(|name| mentions(options.tokens.clone(), name)) =>
        {
            Binding::AsWritten
        }
        _ => renamed(format_ident!("argument{index}", span = Span::mixed_site())),
    };
    Argument {
        names,
        binding,
        ty: (*typed.ty).clone(),
        conditions: named(&typed.attrs, "cfg"),
        allowances: named(&typed.attrs, "allow"),
        tokens: typed.ty.to_token_stream(),
    }
}

pub(super) fn named(attributes: &[Attribute], name: &str) -> Vec<Attribute> {
    attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident(name))
        .cloned()
        .collect()
}

pub(super) fn mentions(tokens: TokenStream, name: &Ident) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => same_name(&ident, name),
        TokenTree::Group(group) => mentions(group.stream(), name),
        _ => false,
    })
}

#[derive(Default)]
struct Bound(Vec<Ident>);

impl Visit<'_> for Bound {
    fn visit_pat_ident(&mut self, pattern: &PatIdent) {
        self.0.push(pattern.ident.clone());
        syn::visit::visit_pat_ident(self, pattern);
    }
}

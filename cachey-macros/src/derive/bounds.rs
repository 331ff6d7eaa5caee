//! Works out which generic types a derived impl has to bound.
//!
//! Bounding each field's whole type would be exact, but the compiler cannot prove such a bound
//! for a recursive type, and an alias can hide the recursion. So the bounds go on the type
//! parameters, and their associated types, that the fields hold.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{GenericArgument, Generics, Ident, PathArguments, Type, TypePath};

/// Whether the trait looks at the target of a pointer that does not own it.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Borrowed {
    Followed,
    Ignored,
}

/// The generic types within `fields` that need the trait, each once.
pub(super) fn held_types<'a>(
    generics: &Generics,
    fields: impl Iterator<Item = &'a Type>,
    borrowed: Borrowed,
) -> Vec<TokenStream> {
    let mut finder = Finder {
        generics,
        borrowed,
        found: Vec::new(),
    };
    fields.for_each(|field| finder.visit_type(field));
    finder.found
}

/// Whether a type parameter appears anywhere in `tokens`.
pub(super) fn is_generic(generics: &Generics, tokens: &impl ToTokens) -> bool {
    tokens
        .to_token_stream()
        .into_iter()
        .any(|token| match token {
            TokenTree::Ident(name) => is_parameter(generics, &name),
            TokenTree::Group(group) => is_generic(generics, &group.stream()),
            _ => false,
        })
}

fn is_parameter(generics: &Generics, name: &Ident) -> bool {
    generics
        .type_params()
        .any(|parameter| parameter.ident == *name)
}

struct Finder<'a> {
    generics: &'a Generics,
    borrowed: Borrowed,
    found: Vec<TokenStream>,
}

impl Finder<'_> {
    fn bound(&mut self, ty: &impl ToTokens) {
        let tokens = ty.to_token_stream();
        let text = tokens.to_string();
        if is_generic(self.generics, ty) && self.found.iter().all(|known| known.to_string() != text)
        {
            self.found.push(tokens);
        }
    }

    fn visit_named(&mut self, ty: &TypePath) {
        let segments = &ty.path.segments;
        let (Some(first), Some(last)) = (segments.first(), segments.last()) else {
            return;
        };
        if ty.qself.is_some() || is_parameter(self.generics, &first.ident) {
            return self.bound(ty);
        }
        let PathArguments::AngleBracketed(arguments) = &last.arguments else {
            return;
        };
        let held = match (last.ident.to_string().as_str(), self.borrowed) {
            ("PhantomData", _) | ("Weak", Borrowed::Ignored) => 0,
            // These ask more of their argument than the trait.
            ("Cell", _) | ("Cow", Borrowed::Ignored) => return self.bound(ty),
            // The rest is the hasher.
            ("HashSet" | "IndexSet", _) => 1,
            ("HashMap" | "IndexMap", _) => 2,
            _ => usize::MAX,
        };
        let types = arguments.args.iter().filter_map(|argument| match argument {
            GenericArgument::Type(ty) => Some(ty),
            _ => None,
        });
        types.take(held).for_each(|ty| self.visit_type(ty));
    }
}

impl Visit<'_> for Finder<'_> {
    fn visit_type(&mut self, ty: &Type) {
        match ty {
            Type::Path(named) => self.visit_named(named),
            Type::Reference(_) if self.borrowed == Borrowed::Ignored => {}
            Type::Array(array) => self.visit_type(&array.elem),
            Type::FnPtr(_) | Type::Ptr(_) | Type::TraitObject(_) => {}
            Type::Macro(_) => self.bound(ty),
            _ => visit::visit_type(self, ty),
        }
    }
}

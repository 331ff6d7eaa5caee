//! Arguments that hold a `Closure<F>`. Their keys stand for `F`, so it makes no instantiation of its own.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit::{self, Visit};
use syn::{GenericArgument, Ident, PathArguments, PathSegment, Type};

use super::arguments::{Argument, mentions};
use super::expand::Expansion;
use super::types;

/// The `F` in an argument's one `Closure<F>`.
pub(super) struct Keyed<'a> {
    pub(super) argument: &'a Argument,
    /// `None` for an `impl Fn`.
    pub(super) parameter: Option<&'a Ident>,
}

impl<'a> Expansion<'a> {
    /// One argument for each `F` of which every value is keyed, and which the result cannot hold.
    pub(super) fn keyed_closures(&self) -> Vec<Keyed<'a>> {
        let generics = &self.function.signature.generics;
        let all = Vec::from_iter(self.arguments.iter().filter_map(|&argument| {
            let is_keyed = argument.conditions.is_empty()
                && argument.variables().len() == 1
                && argument.keyed(self.options).next().is_some();
            let parameter = match only_closure(&argument.ty).filter(|_| is_keyed)? {
                Type::ImplTrait(_) => None,
                Type::Path(path) => Some(path.path.get_ident()?),
                _ => return None,
            };
            Some(Keyed {
                argument,
                parameter,
            })
        }));
        let is_sole = |(index, keyed): &(usize, &Keyed<'a>)| {
            let Some(name) = keyed.parameter else {
                return true;
            };
            let is_in = |ty: &Type| mentions(ty.to_token_stream(), name);
            let holders = || all.iter().filter(|other| other.parameter == Some(name));
            generics
                .type_params()
                .any(|declared| declared.ident == *name)
                && !is_in(&self.returned)
                && self.arguments.iter().filter(|it| is_in(&it.ty)).count() == holders().count()
                && !all[..*index]
                    .iter()
                    .any(|other| other.parameter == Some(name))
        };
        let kept = all
            .iter()
            .enumerate()
            .filter(is_sole)
            .map(|(_, keyed)| Keyed { ..*keyed });
        kept.filter(|_| !types::has_impl_trait(&self.returned))
            .collect()
    }
}

impl Keyed<'_> {
    pub(super) fn type_name(&self) -> TokenStream {
        let variable = &self.argument.variables()[0];
        quote!(::core::any::type_name_of_val(&#variable))
    }
}

/// What is in the brackets of a `Closure` that is alone in `ty`, behind references and in collections.
fn only_closure(ty: &Type) -> Option<&Type> {
    struct Search<'a> {
        found: Vec<&'a Type>,
        has_others: bool,
    }
    impl<'a> Visit<'a> for Search<'a> {
        fn visit_path_segment(&mut self, segment: &'a PathSegment) {
            if let PathArguments::AngleBracketed(brackets) = &segment.arguments {
                self.has_others |= brackets.args.len() > 1;
                if let (Some(GenericArgument::Type(inner)), true) =
                    (brackets.args.first(), segment.ident == "Closure")
                {
                    return self.found.push(types::bare(inner));
                }
            }
            visit::visit_path_segment(self, segment);
        }

        fn visit_type(&mut self, ty: &'a Type) {
            match ty {
                Type::Tuple(_) | Type::ImplTrait(_) | Type::TraitObject(_) | Type::FnPtr(_) => {
                    self.has_others = true
                }
                _ => visit::visit_type(self, ty),
            }
        }
    }
    let mut search = Search {
        found: Vec::new(),
        has_others: false,
    };
    search.visit_type(ty);
    match search.found[..] {
        [only] if !search.has_others => Some(only),
        _ => None,
    }
}

//! The versions of a closure's code.

use proc_macro2::TokenStream;
use quote::quote;
use syn::Ident;

use crate::memoize::code;

/// An expression of type `&'static ClosureSite`.
pub(super) fn site(krate: &TokenStream, tokens: &TokenStream, captures: &[Ident]) -> TokenStream {
    let (arguments, inputs) = (arguments(krate, tokens, captures), code::inputs());
    quote! {{
        #inputs
        static SITE: #krate::__private::ClosureSite = #krate::__private::ClosureSite::new(#arguments);
        &SITE
    }}
}

#[cfg(feature = "source")]
fn arguments(krate: &TokenStream, tokens: &TokenStream, captures: &[Ident]) -> TokenStream {
    use cachey_source::{Access, Named, Request, Version};

    let first = tokens.clone().into_iter().next();
    let analysis = cachey_source::analyse_closure(&Request {
        options: quote!(#(#captures)*).to_string(),
        item: tokens.to_string(),
        positions: Vec::from_iter(first.and_then(|token| code::position(token.span().unwrap()))),
    });
    let expression = |types: &[String], mut version: Version| {
        let (mut files, mut variables) = (Vec::new(), Vec::new());
        for (access, named) in &version.behaviour.outside.at_start {
            match (access, named) {
                (Access::Variable, Named::Text(name)) => variables.push(name),
                (_, Named::Text(path)) => files.push(path),
                (_, Named::Parameter(_)) => {}
            }
        }
        // Only a function's misses are explained item by item.
        version.items.clear();
        let untracked = code::optional(version.behaviour.outside.untracked.as_ref());
        let code = code::expression(&version, None, krate);
        quote! {
            #krate::__private::ClosureCode {
                types: &[#(#types),*],
                code: #code,
                files: &[#(#files),*],
                variables: &[#(#variables),*],
                untracked: #untracked,
            }
        }
    };
    let own = expression(&[], analysis.version);
    let by_type =
        (analysis.by_type.into_iter()).map(|(types, version)| expression(&types, version));
    let (for_any_types, is_generic) =
        (expression(&[], analysis.for_any_types), analysis.is_generic);
    quote!(&const { #own }, &const { [#(#by_type),*] }, &const { #for_any_types }, #is_generic)
}

#[cfg(not(feature = "source"))]
fn arguments(krate: &TokenStream, tokens: &TokenStream, _: &[Ident]) -> TokenStream {
    let code = code::unanalysed([tokens.clone()], krate);
    let own = quote! {
        #krate::__private::ClosureCode {
            types: &[],
            code: #code,
            files: &[],
            variables: &[],
            untracked: ::core::option::Option::None,
        }
    };
    quote!(&const { #own }, &[], &const { #own }, true)
}

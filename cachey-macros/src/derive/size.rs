//! `#[derive(CacheSize)]`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::{DeriveInput, ExprPath, Ident};

use super::bounds::{Borrowed, held_types, is_generic};
use super::input::{Container, Field, FieldOption};

enum SizeOption {
    Skip,
    Serde,
    With(Box<ExprPath>),
}

impl FieldOption for SizeOption {
    const ATTRIBUTE: &str = "cache_size";
    const CHOICES: &str = "`skip`, `serde` or `with = PATH`";

    fn parse(meta: &ParseNestedMeta<'_>) -> Option<syn::Result<Self>> {
        if meta.path.is_ident("with") {
            let path = meta.value().and_then(|value| value.parse());
            let advice =
                |_| meta.error("write `with = PATH`, the path of a function, without quotes");
            Some(path.map(Self::With).map_err(advice))
        } else if meta.path.is_ident("serde") {
            Some(Ok(Self::Serde))
        } else {
            meta.path.is_ident("skip").then_some(Ok(Self::Skip))
        }
    }
}

pub(crate) fn derive(input: &DeriveInput) -> TokenStream {
    let container = Container::<SizeOption>::parse(input);
    let krate = &container.krate;
    let seen = Ident::new("__seen", Span::mixed_site());
    let errors = container.compile_errors();
    let (bounds, body) = match errors {
        // The impl is still there, so that each use of the type does not add an error.
        Some(_) => (Vec::new(), quote!(0)),
        None => {
            let plain = container.fields().filter(|field| field.option.is_none());
            let held = held_types(
                &input.generics,
                plain.map(|field| field.ty),
                Borrowed::Ignored,
            );
            let serialized = container
                .fields()
                .filter(|field| matches!(field.option, Some(SizeOption::Serde)))
                .map(|field| field.ty)
                .filter(|ty| is_generic(&input.generics, ty))
                .map(|ty| quote!(#ty: #krate::__private::Serialize));
            (
                held.iter()
                    .map(|ty| quote!(#ty: #krate::CacheSize))
                    .chain(serialized)
                    .collect(),
                body(&container, &seen),
            )
        }
    };
    let method = quote! {
        fn heap_size(&self, #seen: &mut #krate::Seen) -> ::core::primitive::usize { #body }
    };
    let implementation = container.implement(&quote!(#krate::CacheSize), &bounds, &method);
    quote!(#errors #implementation)
}

fn body(container: &Container<'_, SizeOption>, seen: &Ident) -> TokenStream {
    let krate = &container.krate;
    container.match_self(
        |field| field.is_unserialized || !matches!(field.option, Some(SizeOption::Skip)),
        |index, fields| {
            // Serde reads back the first variant that fits, so only a later one can be lost.
            let variant = (index > 0 && container.variants[index].is_untagged).then(|| {
                let name = container.input.ident.unraw();
                let part = format!("a variant of `{name}`, which `#[serde(untagged)]` reads as an earlier one: give the enum a tag");
                quote!({
                    use #krate::__private::skipped::ByDebug as _;
                    (&&&#krate::__private::skipped::Skipped(&#index)).note(#part, #seen);
                })
            });
            let unserialized = fields.iter().filter(|(field, _)| field.is_unserialized);
            let notes = unserialized.map(|(field, value)| {
                let (name, member) = (container.input.ident.unraw(), field.member.to_token_stream());
                let part = format!("the field `{name}.{member}`, which has `#[serde(skip)]`: remove that, or leave the field at its default");
                quote!({
                    use #krate::__private::skipped::{ByDebug as _, BySize as _, Opaque as _};
                    (&&&#krate::__private::skipped::Skipped(#value)).note(#part, #seen);
                })
            });
            let sizes = fields
                .iter()
                .map(|(Field { ty, option, .. }, value)| match option {
                    Some(SizeOption::Skip) => quote!(0),
                    Some(SizeOption::Serde) => quote!(#krate::__private::serde_heap_size(#value, #seen)),
                    Some(SizeOption::With(path)) => {
                        quote!(#krate::__private::Measure::measure(#path, #value, #seen))
                    }
                    None => quote!(<#ty as #krate::CacheSize>::heap_size(#value, #seen)),
                });
            quote!(#variant #(#notes)* 0_usize #(.saturating_add(#sizes))*)
        },
    )
}

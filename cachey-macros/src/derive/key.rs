//! `#[derive(CacheKey)]`.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::{DeriveInput, Ident, Member};

use super::bounds::{Borrowed, held_types, is_generic};
use super::input::{Container, Field, FieldOption};

#[derive(Clone, Copy, Eq, PartialEq)]
enum KeyOption {
    Skip,
    Serde,
}

impl FieldOption for KeyOption {
    const ATTRIBUTE: &str = "cache_key";
    const CHOICES: &str = "`skip` or `serde`";

    fn parse(meta: &ParseNestedMeta<'_>) -> Option<syn::Result<Self>> {
        let options = [("skip", Self::Skip), ("serde", Self::Serde)];
        options
            .into_iter()
            .find(|(name, _)| meta.path.is_ident(name))
            .map(|(_, option)| Ok(option))
    }
}

pub(crate) fn derive(input: &DeriveInput) -> TokenStream {
    let container = Container::<KeyOption>::parse(input);
    let krate = &container.krate;
    let key = Ident::new("__key", Span::mixed_site());
    let errors = container.compile_errors();
    let (bounds, body) = match errors {
        // The impl is still there, so that each use of the type does not add an error.
        Some(_) => (Vec::new(), quote!(#key.uncacheable();)),
        None => {
            let plain = container.fields().filter(|field| field.option.is_none());
            let held = held_types(
                &input.generics,
                plain.map(|field| field.ty),
                Borrowed::Followed,
            );
            (bounds(&container, &held), body(&container, &held, &key))
        }
    };
    let method = quote!(fn write_key(&self, #key: &mut #krate::KeyWriter) { #body });
    let implementation = container.implement(&quote!(#krate::CacheKey), &bounds, &method);
    quote!(#errors #implementation)
}

fn bounds(container: &Container<'_, KeyOption>, held: &[TokenStream]) -> Vec<TokenStream> {
    let krate = &container.krate;
    let serialized = container
        .fields()
        .filter(|field| field.option == Some(KeyOption::Serde))
        .map(|field| field.ty)
        .filter(|ty| is_generic(&container.input.generics, ty))
        .map(|ty| quote!(#ty: #krate::__private::Serialize));
    held.iter()
        .map(|ty| quote!(#ty: #krate::CacheKey))
        .chain(serialized)
        .collect()
}

fn body(container: &Container<'_, KeyOption>, held: &[TokenStream], key: &Ident) -> TokenStream {
    if container.variants.is_empty() {
        return quote!(match *self {});
    }
    let krate = &container.krate;
    let private = quote!(#krate::__private);
    let (name, shape) = (container.input.ident.unraw().to_string(), shape(container));
    let fields = container.match_self(is_keyed, |variant, fields| {
        let writes = fields
            .iter()
            .map(|(Field { ty, option, .. }, value)| match option {
                Some(_) => quote!(#private::write_serialized::<#ty>(#value, #key);),
                None => quote!(#private::write_field::<#ty>(#value, #key);),
            });
        quote!(__DEFINITION.begin::<Self>(#variant, #key); #(#writes)*)
    });

    let generics = &container.input.generics;
    let constants = generics.const_params().map(|parameter| &parameter.ident);
    let markers = generics
        .type_params()
        .map(|parameter| &parameter.ident)
        .filter(|parameter| held.iter().all(|ty| **parameter != ty.to_string()));
    quote! {
        static __DEFINITION: #private::Definition = #private::Definition::new(
            ::core::module_path!(),
            #name,
            #shape,
            (::core::line!(), ::core::column!()),
        );
        #fields
        #(#private::write_parameter::<#markers>(#key);)*
        #(#private::write_field(&#constants, #key);)*
    }
}

fn is_keyed(field: &Field<'_, KeyOption>) -> bool {
    field.option != Some(KeyOption::Skip)
}

/// The variants and keyed fields by name, such as `Circle(radius)Pair(0,1)`.
fn shape(container: &Container<'_, KeyOption>) -> String {
    let describe = |field: &Field<'_, KeyOption>| match &field.member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(position) => position.index.to_string(),
    };
    let variants = container.variants.iter().map(|variant| {
        let name = variant
            .name
            .map(|name| name.unraw().to_string())
            .unwrap_or_default();
        let fields: Vec<_> = variant
            .fields
            .iter()
            .filter(|field| is_keyed(field))
            .map(describe)
            .collect();
        format!("{name}({})", fields.join(","))
    });
    variants.collect()
}

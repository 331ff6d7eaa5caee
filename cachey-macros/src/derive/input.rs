//! Reads a struct or enum and its helper attributes, for either derive.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::meta::ParseNestedMeta;
use syn::{Attribute, Data, DeriveInput, Error, Fields, Ident, Member, Path, Type, parse_quote};

/// How a field is treated, where that is not by the derived trait.
pub(super) trait FieldOption: Sized {
    /// The name of the helper attribute.
    const ATTRIBUTE: &str;
    /// Lists the options for a message.
    const CHOICES: &str;

    /// `None` for an unknown option.
    fn parse(meta: &ParseNestedMeta<'_>) -> Option<syn::Result<Self>>;
}

pub(super) struct Container<'a, O> {
    pub(super) input: &'a DeriveInput,
    pub(super) krate: Path,
    /// A struct has one, with no name.
    pub(super) variants: Vec<Variant<'a, O>>,
    is_packed: bool,
    errors: Vec<Error>,
}

pub(super) struct Variant<'a, O> {
    pub(super) name: Option<&'a Ident>,
    /// Whether `Serialize` writes it without its name.
    pub(super) is_untagged: bool,
    pub(super) fields: Vec<Field<'a, O>>,
}

pub(super) struct Field<'a, O> {
    pub(super) member: Member,
    pub(super) ty: &'a Type,
    pub(super) option: Option<O>,
    /// Whether `Serialize` leaves it out.
    pub(super) is_unserialized: bool,
}

impl<'a, O: FieldOption> Container<'a, O> {
    pub(super) fn parse(input: &'a DeriveInput) -> Self {
        let mut container = Self {
            input,
            krate: parse_quote!(::cachey),
            variants: Vec::new(),
            is_packed: input.attrs.iter().any(is_repr_packed),
            errors: Vec::new(),
        };
        container.read_crate_path();
        match &input.data {
            Data::Struct(data) => container.read_variant(None, false, &data.fields),
            Data::Enum(data) => {
                for variant in &data.variants {
                    container.each_option(&variant.attrs, |meta| {
                        Err(meta
                            .error(format!("`{}` goes on a field, not a variant", O::ATTRIBUTE)))
                    });
                    let is_untagged = input.attrs.iter().chain(&variant.attrs).any(is_untagged);
                    container.read_variant(Some(&variant.ident), is_untagged, &variant.fields);
                }
            }
            Data::Union(data) => container.errors.push(Error::new_spanned(
                data.union_token,
                "a union does not know which field it holds: write the impl by hand",
            )),
        }
        container
    }

    fn read_crate_path(&mut self) {
        let mut krate = None;
        self.each_option(&self.input.attrs, |meta| {
            if !meta.path.is_ident("crate") {
                let choices = O::CHOICES;
                return Err(meta.error(format!(
                    "a type takes `crate = PATH`; a field takes {choices}"
                )));
            }
            match krate.replace(meta.value()?.call(Path::parse_mod_style)?) {
                Some(_) => Err(meta.error("`crate` is given twice")),
                None => Ok(()),
            }
        });
        if let Some(krate) = krate {
            self.krate = krate;
        }
    }

    fn read_variant(&mut self, name: Option<&'a Ident>, is_untagged: bool, fields: &'a Fields) {
        let fields = fields
            .iter()
            .zip(fields.members())
            .map(|(field, member)| Field {
                member,
                ty: &field.ty,
                option: self.read_option(&field.attrs),
                is_unserialized: !self.is_packed && field.attrs.iter().any(is_serde_skip),
            })
            .collect();
        self.variants.push(Variant {
            name,
            is_untagged,
            fields,
        });
    }

    fn read_option(&mut self, attributes: &[Attribute]) -> Option<O> {
        let mut option = None;
        self.each_option(attributes, |meta| {
            let parsed = O::parse(&meta)
                .unwrap_or_else(|| Err(meta.error(format!("a field takes {}", O::CHOICES))))?;
            match option.replace(parsed) {
                Some(_) => Err(meta.error(format!("a field takes one `{}` option", O::ATTRIBUTE))),
                None => Ok(()),
            }
        });
        option
    }

    fn each_option(
        &mut self,
        attributes: &[Attribute],
        mut read: impl FnMut(ParseNestedMeta<'_>) -> syn::Result<()>,
    ) {
        let ours = attributes
            .iter()
            .filter(|attribute| attribute.path().is_ident(O::ATTRIBUTE));
        self.errors
            .extend(ours.filter_map(|attribute| attribute.parse_nested_meta(&mut read).err()));
    }

    /// What was wrong with the input, if anything.
    pub(super) fn compile_errors(&self) -> Option<TokenStream> {
        (!self.errors.is_empty()).then(|| self.errors.iter().map(Error::to_compile_error).collect())
    }

    pub(super) fn fields(&self) -> impl Iterator<Item = &Field<'a, O>> {
        self.variants.iter().flat_map(|variant| &variant.fields)
    }

    /// A `match` on `self`. `arm` gets the variant's index, and each field that passes `is_used`
    /// with an expression that borrows it.
    pub(super) fn match_self(
        &self,
        is_used: impl Fn(&Field<'a, O>) -> bool,
        arm: impl Fn(usize, Vec<(&Field<'a, O>, TokenStream)>) -> TokenStream,
    ) -> TokenStream {
        // A field of a packed struct cannot be borrowed in place, so it is copied.
        let (mode, borrow) = if self.is_packed {
            (None, Some(quote!(&)))
        } else {
            (Some(quote!(ref)), None)
        };
        let arms = self.variants.iter().enumerate().map(|(index, variant)| {
            let name = variant.name.map(generated).into_iter();
            let (mut patterns, mut fields) = (Vec::new(), Vec::new());
            for field in variant.fields.iter().filter(|field| is_used(field)) {
                let binding = format_ident!("__field{}", fields.len(), span = Span::mixed_site());
                let member = match &field.member {
                    Member::Named(name) => Member::Named(generated(name)),
                    Member::Unnamed(position) => Member::from(position.index as usize),
                };
                patterns.push(quote!(#member: #mode #binding));
                fields.push((field, quote!(#borrow #binding)));
            }
            let body = arm(index, fields);
            quote!(Self #(::#name)* { #(#patterns,)* .. } => { #body })
        });
        quote!(match *self { #(#arms)* })
    }

    /// `impl Trait for Type`, with `bounds` added to the type's own.
    pub(super) fn implement(
        &self,
        name: &TokenStream,
        bounds: &[TokenStream],
        method: &TokenStream,
    ) -> TokenStream {
        let (parameters, arguments, clause) = self.input.generics.split_for_impl();
        let own_bounds = clause.into_iter().flat_map(|clause| &clause.predicates);
        let ty = generated(&self.input.ident);
        quote! {
            #[automatically_derived]
            impl #parameters #name for #ty #arguments where #(#own_bounds,)* #(#bounds,)* {
                #[inline]
                #method
            }
        }
    }
}

/// The user's name marked as generated, so that lints such as `deprecated` leave it alone.
fn generated(name: &Ident) -> Ident {
    let mut name = name.clone();
    name.set_span(Span::call_site().located_at(name.span()));
    name
}

fn is_repr_packed(attribute: &Attribute) -> bool {
    lists(attribute, "repr", &["packed"])
}

fn is_serde_skip(attribute: &Attribute) -> bool {
    lists(attribute, "serde", &["skip", "skip_serializing"])
}

fn is_untagged(attribute: &Attribute) -> bool {
    lists(attribute, "serde", &["untagged"])
}

/// Whether it is `#[name(..)]` with one of `words` inside.
fn lists(attribute: &Attribute, name: &str, words: &[&str]) -> bool {
    let is_wanted = |token| matches!(token, proc_macro2::TokenTree::Ident(it) if words.iter().any(|word| it == word));
    attribute.path().is_ident(name)
        && attribute
            .meta
            .require_list()
            .is_ok_and(|list| list.tokens.clone().into_iter().any(is_wanted))
}

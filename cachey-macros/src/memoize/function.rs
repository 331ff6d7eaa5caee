//! The annotated function. Its body stays tokens, so a half-typed one passes through.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::quote;
use syn::parse::{ParseStream, Parser};
use syn::token::Brace;
use syn::{Attribute, Error, ReturnType, Signature, Type, Visibility, parse_quote_spanned};

use super::fragments::parenthesize;

pub(super) struct Function {
    pub(super) attributes: Vec<Attribute>,
    pub(super) visibility: Visibility,
    pub(super) signature: Signature,
    pub(super) inner_attributes: Vec<Attribute>,
    /// The compiler's own block where possible, which keeps its edition and its macro fragments.
    pub(super) body: Group,
    /// All of it, as received.
    pub(super) tokens: TokenStream,
    /// Its `fn() -> &'static Code`, once `code::prepare` has found that it needs one.
    pub(super) code: Option<TokenStream>,
}

impl Function {
    pub(super) fn parse(tokens: TokenStream) -> syn::Result<Self> {
        let mut head: Vec<TokenTree> = tokens.clone().into_iter().collect();
        let block = head.last().and_then(as_block);
        head.truncate(head.len() - usize::from(block.is_some()));
        let parser = |input: ParseStream<'_>| {
            let attributes = input.call(Attribute::parse_outer)?;
            let visibility = input.parse()?;
            let signature: Signature = input
                .parse()
                .map_err(|_| Error::new(Span::call_site(), "`#[memoize]` goes on a function"))?;
            let Some(block) = block else {
                return Err(input.error(
                    "`#[memoize]` needs a body: put it on each implementation of this function",
                ));
            };
            let (inner_attributes, body) = without_inner_attributes(block)?;
            Ok(Self {
                attributes,
                visibility,
                signature,
                inner_attributes,
                body,
                tokens,
                code: None,
            })
        };
        parser.parse2(parenthesize(head.into_iter().collect()))
    }

    /// With another signature and body, but its own attributes and braces.
    pub(super) fn rewritten(&self, signature: &Signature, statements: &TokenStream) -> TokenStream {
        let Self {
            attributes,
            visibility,
            inner_attributes,
            ..
        } = self;
        let mut tokens = quote!(#(#attributes)* #visibility #signature);
        Brace(self.body.span()).surround(&mut tokens, |inside| {
            inside.extend(quote!(#(#inner_attributes)* #statements));
        });
        tokens
    }

    pub(super) fn return_type(&self) -> Type {
        match &self.signature.output {
            ReturnType::Type(_, declared) => (**declared).clone(),
            ReturnType::Default => {
                let span = Span::mixed_site().located_at(self.signature.ident.span());
                parse_quote_spanned!(span=> ())
            }
        }
    }
}

fn as_block(token: &TokenTree) -> Option<Group> {
    match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => Some(group.clone()),
        // A `$body:block` of `macro_rules!`.
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
            as_block(&group.stream().into_iter().last()?)
        }
        _ => None,
    }
}

fn without_inner_attributes(block: Group) -> syn::Result<(Vec<Attribute>, Group)> {
    let split = |input: ParseStream<'_>| {
        Ok((
            input.call(Attribute::parse_inner)?,
            input.parse::<TokenStream>()?,
        ))
    };
    let (attributes, statements) = split.parse2(block.stream())?;
    if attributes.is_empty() {
        return Ok((attributes, block));
    }
    let mut rebuilt = Group::new(Delimiter::Brace, parenthesize(statements));
    rebuilt.set_span(block.span());
    Ok((attributes, rebuilt))
}

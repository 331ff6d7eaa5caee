//! The annotated function. Its body stays tokens, so a half-typed one passes through.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::parse::{ParseStream, Parser};
use syn::token::Brace;
use syn::{Attribute, Error, ReturnType, Signature, Type, Visibility, braced, parse_quote_spanned};

pub(super) struct Function {
    pub(super) attributes: Vec<Attribute>,
    pub(super) visibility: Visibility,
    pub(super) signature: Signature,
    pub(super) braces: Brace,
    pub(super) inner_attributes: Vec<Attribute>,
    pub(super) statements: TokenStream,
    /// All of it, as received.
    pub(super) tokens: TokenStream,
}

impl Function {
    pub(super) fn parse(tokens: TokenStream) -> syn::Result<Self> {
        let parser = |input: ParseStream<'_>| {
            let attributes = input.call(Attribute::parse_outer)?;
            let visibility = input.parse()?;
            let signature: Signature = input
                .parse()
                .map_err(|_| Error::new(Span::call_site(), "`#[memoize]` goes on a function"))?;
            if !input.peek(Brace) {
                return Err(input.error(
                    "`#[memoize]` needs a body: put it on each implementation of this function",
                ));
            }
            let body;
            Ok(Self {
                attributes,
                visibility,
                signature,
                braces: braced!(body in input),
                inner_attributes: body.call(Attribute::parse_inner)?,
                statements: body.parse()?,
                tokens: tokens.clone(),
            })
        };
        parser.parse2(tokens.clone())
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
        self.braces.surround(&mut tokens, |inside| {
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

//! The `background` option: a body that owns copies of its arguments.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Ident, Signature, Type, parse_quote};

use super::arguments::{Argument, mentions};
use super::expand::{Expansion, ends, local};
use super::fragments::parenthesize;
use super::types;

impl Expansion<'_> {
    /// Statements that move what `run` gives into a closure which borrows nothing.
    pub(super) fn in_background(
        &self,
        miss: &Ident,
        run: impl Fn(&Self) -> TokenStream,
    ) -> TokenStream {
        // A borrowed argument that nothing below uses, such as the cache, need not be copied.
        let hooks = [
            self.options.size.as_ref(),
            self.options.cache_if.as_ref(),
            self.options.ttl_closure(),
            self.options.stale_if_error_closure(),
        ];
        let body = &self.function.body;
        let text = quote!(#body #(#hooks)*).to_string();
        let mut inner = self.clone();
        inner
            .arguments
            .retain(|argument| referent(argument).is_none() || argument.may_be_used_in(&text));

        let (mut copies, mut borrows, this) =
            (TokenStream::new(), TokenStream::new(), local("this"));
        let mut has_self = false;
        for (at, argument) in inner.arguments.iter().enumerate() {
            let (Some(referent), [name]) = (referent(argument), argument.variables()) else {
                continue;
            };
            let (owned, conditions) = (
                format_ident!("owned{at}", span = this.span()),
                &argument.conditions,
            );
            has_self |= name == "self";
            let variable = if name == "self" { &this } else { name };
            copies.extend(quote_spanned!(ends(&argument.tokens).0=> #(#conditions)* let #owned = <#referent as ::std::borrow::ToOwned>::to_owned(#name);));
            borrows.extend(quote!(#(#conditions)* let #variable = ::std::borrow::Borrow::<#referent>::borrow(&#owned);));
        }
        let (uses, run) = (inner.uses(), run(&inner));
        let mut rest = quote!(#uses #run);
        if has_self {
            rest = rename_self(parenthesize(rest), &this);
        }
        let rest = quote!({ #borrows #rest });
        let call = match self.function.signature.asyncness {
            Some(_) => quote!(background_async(move |mut #miss| async move #rest).await),
            None => quote!(background(move |mut #miss| #rest)),
        };
        quote!(#copies #miss.#call)
    }

    /// An async `background` function that may call itself, as one that returns a `Send` future. The
    /// compiler cannot work that out for an `async fn` whose own body needs it.
    pub(super) fn with_sendable_future(&self, statements: &TokenStream) -> Option<TokenStream> {
        self.options
            .background
            .as_ref()
            .and(self.function.signature.asyncness)?;
        let boxes = |word| mentions(self.function.body.stream(), &format_ident!("{word}"));
        ["pin", "boxed"].into_iter().any(boxes).then(|| {
            // In this crate's edition, the future may borrow every argument.
            let (returned, uses) = (&self.returned, self.uses());
            let future = quote_spanned! {Span::mixed_site()=>
                impl ::core::future::Future<Output = #returned> + ::core::marker::Send
            };
            let signature = Signature {
                asyncness: None,
                output: parse_quote!(-> #future),
                ..self.signature()
            };
            let block = quote_spanned!(Span::mixed_site()=> async move { #uses #statements });
            let function = self.function.rewritten(&signature, &block);
            quote!(#[allow(refining_impl_trait, clippy::manual_async_fn)] #function)
        })
    }
}

/// The `T` of an argument that is a `&T` for less than `'static`.
fn referent(argument: &Argument) -> Option<Type> {
    let Type::Reference(reference) = types::bare(&argument.ty) else {
        return None;
    };
    let is_static = reference
        .lifetime
        .as_ref()
        .is_some_and(|lifetime| lifetime.ident == "static");
    (!is_static).then(|| types::inferable(&reference.elem))
}

/// Leaves `self::` alone, and functions inside the body, which have a `self` of their own.
pub(super) fn rename_self(tokens: TokenStream, name: &Ident) -> TokenStream {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let is_sign = |at: usize, sign| matches!(tokens.get(at), Some(TokenTree::Punct(other)) if other.as_char() == sign);
    let mut is_in_function = false;
    let rename = |(at, token): (usize, &TokenTree)| match token {
        _ if is_in_function => {
            is_in_function = !is_sign(at, ';')
                && !matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
            token.to_token_stream()
        }
        TokenTree::Ident(word)
            if word == "self" && !(is_sign(at + 1, ':') && is_sign(at + 2, ':')) =>
        {
            name.to_token_stream()
        }
        TokenTree::Group(group) => {
            let mut renamed = Group::new(group.delimiter(), rename_self(group.stream(), name));
            renamed.set_span(group.span());
            renamed.into_token_stream()
        }
        _ => {
            is_in_function = matches!((token, tokens.get(at + 1)), (TokenTree::Ident(word), Some(TokenTree::Ident(_))) if word == "fn" || word == "use");
            token.to_token_stream()
        }
    };
    tokens.iter().enumerate().map(rename).collect()
}

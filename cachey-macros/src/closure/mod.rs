//! `closure!`, which gives a closure a key.

mod code;
mod variables;

use proc_macro2::{Group, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, ExprClosure, Ident, Index, Pat, Token, bracketed, parse_quote, token};

use self::variables::{Usage, Variables, stand_in};
use crate::memoize::{local, parenthesize};

const FORM: &str = "expected a closure, as in `closure!(move |row: &Row| row.len() > least)`";

struct Input {
    listed: Option<Vec<Ident>>,
    closure: ExprClosure,
}

/// `input` is the path of `cachey` in parentheses, and then the user's tokens.
pub(crate) fn closure(input: TokenStream) -> TokenStream {
    let split = |input: ParseStream| Ok((input.parse::<Group>()?, input.parse::<TokenStream>()?));
    let expanded = split.parse2(input).and_then(|(krate, tokens)| {
        let input = Input::parse.parse2(parenthesize(tokens.clone()))?;
        let captures = input.captures()?;
        Ok(expand(&krate.stream(), &tokens, input.closure, &captures))
    });
    expanded.unwrap_or_else(|error| {
        let errors = error.into_compile_error();
        quote!({ #errors })
    })
}

impl Input {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut listed = None;
        if input.peek(token::Bracket) {
            let names;
            bracketed!(names in input);
            let names = Punctuated::<_, Token![,]>::parse_terminated_with(&names, Ident::parse_any)
                .map_err(|error| {
                    Error::new(error.span(), "list the captures by name, as in `[a, b]`")
                })?;
            listed = Some(names.into_iter().collect());
        }
        if input.is_empty() {
            return Err(input.error(FORM));
        }
        let mut expression = input.parse()?;
        input.parse::<Option<Token![,]>>()?;
        loop {
            expression = match expression {
                Expr::Closure(closure) => return Ok(Self { listed, closure }),
                Expr::Paren(inner) => *inner.expr,
                Expr::Group(inner) => *inner.expr,
                other => return Err(Error::new_spanned(other, FORM)),
            };
        }
    }

    /// In the order of the list, or of their first use.
    fn captures(&self) -> syn::Result<Vec<Ident>> {
        let uses = Variables::of(&mut self.closure.clone(), &[]);
        let found = uses.iter().filter(|(_, usage)| *usage != Usage::Function);
        let mut captures = Vec::new();
        for name in (self.listed.clone()).unwrap_or_else(|| found.map(|it| it.0.clone()).collect())
        {
            if !captures.contains(&name) {
                captures.push(name);
            }
        }
        let untyped = self
            .closure
            .inputs
            .iter()
            .filter(|it| !matches!(it, Pat::Type(_)));
        let untyped = untyped.map(|pattern| {
            let message = format!(
                "write this parameter's type, as in `|{}: TYPE|`",
                quote!(#pattern)
            );
            Error::new_spanned(pattern, message)
        });
        let is_changed =
            |(name, usage): &&(Ident, Usage)| *usage == Usage::Change && captures.contains(name);
        let changed = uses.iter().filter(is_changed).map(|(name, _)| {
            let message = format!(
                "the closure changes `{name}`, and a hit would skip that: return the new value instead"
            );
            Error::new(name.span(), message)
        });
        let errors = untyped.chain(changed).reduce(|mut all, next| {
            all.combine(next);
            all
        });
        errors.map_or(Ok(captures), Err)
    }
}

/// The closure is made to own one value with all its captures, and to use each through a reference.
fn expand(
    krate: &TokenStream,
    tokens: &TokenStream,
    mut closure: ExprClosure,
    captures: &[Ident],
) -> TokenStream {
    let site = code::site(krate, tokens, captures);
    let [held, key, made, place] = ["captures", "key", "made", "site"].map(local);
    let reference = quote!(&);
    let (taken, lent) = match closure.capture.replace(Token![move](Span::mixed_site())) {
        Some(_) => (None, Some(&reference)),
        None => (Some(&reference), None),
    };
    let uses = Variables::of(&mut closure, captures);
    let (mut writes, mut bindings) = (TokenStream::new(), TokenStream::new());
    for (index, name) in captures.iter().enumerate() {
        let (span, mut index) = (name.span(), Index::from(index));
        index.span = span;
        let value = quote_spanned!(span=> &#held.#index);
        writes.extend(quote!(#krate::__private::key_capture(#key, #value);));
        // A listed name may be used in a macro that is not understood, or be hidden by a parameter.
        let is_used = uses.iter().any(|(used, _)| used == name);
        if is_used || !variables::binds(&closure.inputs, name) {
            let name = stand_in(name);
            bindings
                .extend(quote!(#[allow(unused_variables)] let #name = #lent #held.get().#index;));
        }
    }
    let body = match &*closure.body {
        Expr::Block(plain) if plain.label.is_none() && plain.attrs.is_empty() => {
            let statements = &plain.block.stmts;
            quote!(#(#statements)*)
        }
        other => quote!(#other),
    };
    closure.body = parse_quote!({ let _ = #held.get(); #bindings #body });
    let values = captures.iter().map(|name| quote!(#taken #name));
    quote! {{
        let #made = #krate::__private::list_every_capture_in_brackets_before_the_closure(
            (#(#values,)*),
            |#held, #key| { let _ = (#held, &#key); #writes },
            |#held| #closure,
        );
        let #place = #site;
        // SAFETY: the closure is `move`, and names its captures whole.
        unsafe { #made.finish(#place) }
    }}
}

//! Keeps the precedence of a `macro_rules!` fragment.
//!
//! The compiler passes `$e:expr` in an invisible group, and ignores that group once a procedural
//! macro has rebuilt the tokens around it: `n * $e` would become `n * 1 + 2`.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use syn::Expr;

/// Puts real parentheses around every fragment that an operator could otherwise split.
pub(crate) fn parenthesize(tokens: TokenStream) -> TokenStream {
    let protect = |token| match token {
        TokenTree::Group(group) if is_splittable(&group) => {
            let mut parentheses = Group::new(Delimiter::Parenthesis, parenthesize(group.stream()));
            parentheses.set_span(Span::mixed_site().located_at(group.span()));
            parentheses.into()
        }
        TokenTree::Group(group) if has_fragment(group.stream()) => {
            let mut rebuilt = Group::new(group.delimiter(), parenthesize(group.stream()));
            rebuilt.set_span(group.span());
            rebuilt.into()
        }
        other => other,
    };
    tokens.into_iter().map(protect).collect()
}

fn has_fragment(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => {
            group.delimiter() == Delimiter::None || has_fragment(group.stream())
        }
        _ => false,
    })
}

fn is_splittable(group: &Group) -> bool {
    group.delimiter() == Delimiter::None
        && syn::parse2(group.stream()).is_ok_and(|expression| match expression {
            Expr::Binary(_) | Expr::Cast(_) | Expr::Closure(_) | Expr::Range(_) => true,
            Expr::RawAddr(_) | Expr::Reference(_) | Expr::Unary(_) => true,
            // A negative number can arrive as one token.
            Expr::Lit(_) => group.stream().to_string().starts_with('-'),
            _ => false,
        })
}

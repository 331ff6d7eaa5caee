//! `#[unversioned]`. The analysis finds it in the sources, so it only has to be checked here.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::quote;
use syn::Error;

const KINDS: [&str; 9] = [
    "enum", "fn", "impl", "mod", "static", "struct", "trait", "type", "union",
];

pub(crate) fn unversioned(options: TokenStream, item: TokenStream) -> TokenStream {
    let error = check(&options, &item).err().map(Error::into_compile_error);
    quote!(#error #item)
}

fn check(options: &TokenStream, item: &TokenStream) -> syn::Result<()> {
    if !options.is_empty() {
        return Err(Error::new_spanned(
            options,
            "`unversioned` takes no options",
        ));
    }
    if has_kind(item.clone()) {
        return Ok(());
    }
    let message = "`unversioned` goes on a function, static, type, trait, impl or inline module";
    Err(Error::new_spanned(item, message))
}

/// The keyword comes before any punctuation but an attribute's `#`.
fn has_kind(item: TokenStream) -> bool {
    let is_head =
        |token: &TokenTree| !matches!(token, TokenTree::Punct(mark) if mark.as_char() != '#');
    item.into_iter()
        .take_while(is_head)
        .any(|token| match token {
            TokenTree::Ident(word) => KINDS.iter().any(|kind| word == kind),
            TokenTree::Group(group) => {
                group.delimiter() == Delimiter::None && has_kind(group.stream())
            }
            _ => false,
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_and_other_kinds_of_item_are_refused() {
        let accepts = |options: &str, item: &str| {
            check(&options.parse().unwrap(), &item.parse().unwrap()).is_ok()
        };
        assert!(accepts("", "#[inline] pub(crate) const unsafe fn log() {}"));
        assert!(accepts("", "impl<T> Log for T {}"));
        assert!(!accepts("", "const HOOK: fn() = log;"));
        assert!(!accepts("", "use a::b;"));
        assert!(!accepts("always", "fn log() {}"));
    }
}

//! `#[memoize]`: parse, validate, expand.

mod arguments;
mod background;
mod batch;
mod closures;
pub(crate) mod code;
mod eager;
mod errors;
mod expand;
mod fragments;
mod function;
mod handover;
mod hash;
mod lazy;
mod options;
mod other_crates;
#[cfg(feature = "source")]
mod reads;
mod scoped;
mod types;
mod validate;

use proc_macro2::TokenStream;

pub(crate) use self::expand::{generated_at, local};
pub(crate) use self::fragments::parenthesize;
use quote::quote;

use function::Function;
use options::Options;

pub(crate) fn memoize(options: TokenStream, item: TokenStream) -> TokenStream {
    try_memoize(&options, &item).unwrap_or_else(|error| {
        // The function stays, so that its callers and the editor see only this error.
        let error = error.into_compile_error();
        let item = lazy::stand_in(&options, &item).unwrap_or(item);
        quote!(#error #item)
    })
}

fn try_memoize(options: &TokenStream, item: &TokenStream) -> syn::Result<TokenStream> {
    let mut function = Function::parse(item.clone())?;
    let options = Options::parse(options.clone())?;
    let arguments = arguments::arguments(&function.signature, &options);
    validate::validate(&function, &options, &arguments)?;
    code::prepare(&mut function, &options, &arguments);
    let expansion = expand::Expansion::new(&function, &options, &arguments);
    Ok(if options.scoped {
        expansion.scoped()
    } else if let Some(batch) = &options.batch {
        expansion.batch(batch)
    } else if options.lazy {
        expansion.lazy()
    } else {
        expansion.eager()
    })
}

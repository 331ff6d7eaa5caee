//! Tells the runtime what the body of a function in memory has other threads read for it.

use proc_macro2::TokenStream;

use super::function::Function;
use super::options::Options;

/// A method call to follow the function's `Site`, or nothing.
#[cfg(feature = "source")]
pub(super) fn handover(function: &Function, options: &Options) -> TokenStream {
    use quote::quote;

    let found = cachey_source::handover(|| super::code::request(function, options));
    let Some(cachey_source::Handover { calls, declares }) = found else {
        return TokenStream::new();
    };
    let calls = match calls {
        Some(names) => quote!(::core::option::Option::Some(&[#(#names),*])),
        None => quote!(::core::option::Option::None),
    };
    let krate = options.krate();
    quote!(.handing_over(&#krate::__private::Handover { calls: #calls, declares: #declares }))
}

/// Without a stored tier the analysis is not built.
#[cfg(not(feature = "source"))]
pub(super) fn handover(_: &Function, _: &Options) -> TokenStream {
    TokenStream::new()
}

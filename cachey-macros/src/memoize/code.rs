//! The version of the code that a stored result depends on.

use proc_macro2::{Literal, TokenStream};
use quote::quote;
use syn::{LitStr, Path, Signature};

use super::hash::hash_tokens;

pub(super) struct CodeRequest<'a> {
    pub(super) krate: &'a Path,
    /// All of the attribute's arguments.
    pub(super) options: &'a TokenStream,
    /// The whole function, as received.
    pub(super) item: &'a TokenStream,
    pub(super) signature: &'a Signature,
    pub(super) version: Option<&'a LitStr>,
}

/// A constant expression of type `Code`.
pub(super) fn code(request: &CodeRequest<'_>) -> TokenStream {
    let CodeRequest {
        krate,
        options,
        item,
        signature,
        version,
    } = *request;
    let digest = Literal::byte_string(&hash_tokens([quote!(#options #item #signature #version)]));
    quote! {
        #krate::__private::Code {
            digest: *#digest,
            items: "",
            widened: ::core::option::Option::Some("the sources were not analysed"),
            needs_executable: true,
        }
    }
}

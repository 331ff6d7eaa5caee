//! The version of the code that a stored result depends on.

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote};

use super::arguments::Argument;
use super::function::Function;
use super::options::Options;

/// The fields of a `Code`.
struct Fields<'a> {
    digest: [u8; 32],
    items: &'a str,
    widened: Option<&'a str>,
    needs_executable: bool,
    calls: Option<&'a [String]>,
    may_spawn: bool,
    declares_reads: bool,
    declares_elsewhere: bool,
    is_labelled: bool,
    earlier: Option<[u8; 32]>,
    for_std_types: Option<TokenStream>,
}

/// Gives a function its `code`, if its results or fingerprints outlive the process, and makes its
/// body note what it opens.
pub(super) fn prepare(function: &mut Function, options: &Options, arguments: &[Argument]) {
    // A stage may feed a persisted one.
    if !options.persist && !options.lazy {
        return;
    }
    let (krate, version) = (options.krate(), version(function, options, arguments));
    let inputs = inputs();
    function.code = Some(quote! {
        {
            #inputs
            enum __CacheyCode {}
            impl #krate::__private::Versioned for __CacheyCode {
                const CODE: &'static #krate::__private::Code = &#version;
            }
            #krate::__private::code_of::<__CacheyCode>
        }
    });
}

/// Items that have the compiler read the files which versions rest on and which it would not.
pub(crate) fn inputs() -> TokenStream {
    #[cfg(feature = "source")]
    let inputs = cachey_source::unlisted_inputs();
    #[cfg(not(feature = "source"))]
    let inputs = Vec::<std::path::PathBuf>::new();
    let inputs = inputs.iter().filter_map(|file| file.to_str());
    quote!(#(const _: &[u8] = ::core::include_bytes!(#inputs);)*)
}

/// A constant expression of type `Code`.
#[cfg(feature = "source")]
fn version(function: &mut Function, options: &Options, arguments: &[Argument]) -> TokenStream {
    let krate = options.krate();
    let analysis = cachey_source::analyse(&request(function, options));
    let outside = &analysis.version.behaviour.outside;
    function.body = super::reads::observed(&function.body, outside, arguments, &krate);
    let narrow = analysis.for_std_types.as_ref();
    let narrow = narrow.map(|version| expression(version, None, &krate));
    expression(&analysis.version, narrow, &krate)
}

#[cfg(feature = "source")]
pub(crate) fn expression(
    version: &cachey_source::Version,
    for_std_types: Option<TokenStream>,
    krate: &impl ToTokens,
) -> TokenStream {
    let behaviour = &version.behaviour;
    // A stored line with a space is an item, so these have none.
    let outside = behaviour.outside.unnoticed.lines();
    let outside = outside.map(|line| format!("\t{}\n", line.replace(' ', "\t")));
    let items = version.items.clone() + &outside.collect::<String>();
    let fields = Fields {
        digest: version.digest,
        items: &items,
        widened: version.widened.as_deref(),
        needs_executable: version.needs_executable,
        calls: behaviour.calls.as_deref(),
        may_spawn: behaviour.may_spawn,
        declares_reads: behaviour.outside.is_declared,
        declares_elsewhere: behaviour.outside.declares_elsewhere,
        is_labelled: version.label.is_some(),
        earlier: version.label.and_then(|label| label.earlier_digest),
        for_std_types,
    };
    fields.expression(krate)
}

/// A constant expression of type `Code`. Without a stored tier the analysis is not built.
#[cfg(not(feature = "source"))]
fn version(function: &mut Function, options: &Options, _: &[Argument]) -> TokenStream {
    unanalysed(
        [options.versioned(), function.tokens.clone()],
        &options.krate(),
    )
}

#[cfg(not(feature = "source"))]
pub(crate) fn unanalysed(
    tokens: impl IntoIterator<Item = TokenStream>,
    krate: &impl ToTokens,
) -> TokenStream {
    let fields = Fields {
        digest: super::hash::hash_tokens(tokens),
        items: "",
        widened: Some("cachey was built without a stored tier"),
        needs_executable: true,
        calls: None,
        may_spawn: true,
        declares_reads: true,
        declares_elsewhere: false,
        is_labelled: false,
        earlier: None,
        for_std_types: None,
    };
    fields.expression(krate)
}

#[cfg(feature = "source")]
pub(super) fn request(function: &Function, options: &Options) -> cachey_source::Request {
    let mut positions = Vec::new();
    // Outside the compiler, as in this crate's tests, tokens have no positions.
    if proc_macro::is_available() {
        positions.extend(position(proc_macro::Span::call_site()));
        add_lines(function.tokens.clone().into(), &mut positions);
    }
    cachey_source::Request {
        options: options.versioned().to_string(),
        item: function.tokens.to_string(),
        positions,
    }
}

#[cfg(feature = "source")]
pub(crate) fn position(span: proc_macro::Span) -> Option<cachey_source::Position> {
    Some(cachey_source::Position {
        file: span.local_file()?,
        line: span.line(),
        column: span.column(),
    })
}

/// Adds a position wherever the tokens move to another line. In a function that macros made, these
/// lead to the calls that supplied its parts.
#[cfg(feature = "source")]
fn add_lines(tokens: proc_macro::TokenStream, positions: &mut Vec<cachey_source::Position>) {
    for token in tokens {
        positions.extend(position(token.span()).filter(|next| {
            let last = positions.last();
            last.is_none_or(|last| last.line != next.line || last.file != next.file)
        }));
        if let proc_macro::TokenTree::Group(group) = token {
            add_lines(group.stream(), positions);
        }
    }
}

pub(crate) fn optional(value: Option<impl ToTokens>) -> TokenStream {
    match value {
        Some(value) => quote!(::core::option::Option::Some(#value)),
        None => quote!(::core::option::Option::None),
    }
}

impl Fields<'_> {
    fn expression(self, krate: &impl ToTokens) -> TokenStream {
        let Self {
            items,
            needs_executable,
            may_spawn,
            declares_reads,
            declares_elsewhere,
            is_labelled,
            ..
        } = self;
        let digest = Literal::byte_string(&self.digest);
        let widened = optional(self.widened);
        let calls = optional(self.calls.map(|names| quote!(&[#(#names),*])));
        let earlier = self.earlier.map(|digest| Literal::byte_string(&digest));
        let earlier = optional(earlier.map(|digest| quote!(*#digest)));
        let for_std_types = optional(self.for_std_types.map(|code| quote!(&const { #code })));
        quote! {
            #krate::__private::Code {
                digest: *#digest,
                items: #items,
                widened: #widened,
                needs_executable: #needs_executable,
                calls: #calls,
                may_spawn: #may_spawn,
                declares_reads: #declares_reads,
                declares_elsewhere: #declares_elsewhere,
                is_labelled: #is_labelled,
                earlier: #earlier,
                for_std_types: #for_std_types,
            }
        }
    }
}

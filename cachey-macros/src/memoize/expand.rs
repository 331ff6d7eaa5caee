//! The pieces that a rewritten function is made of.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use proc_macro2::{Literal, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{FnArg, Ident, Pat, Path, Signature, Type, parse_quote};

use super::arguments::{Argument, Binding, mentions};
use super::closures::Keyed;
use super::code::optional;
use super::function::Function;
use super::hash::hash_tokens;
use super::options::Options;
use super::types;

#[derive(Clone)]
pub(super) struct Expansion<'a> {
    pub(super) function: &'a Function,
    pub(super) options: &'a Options,
    pub(super) arguments: Vec<&'a Argument>,
    pub(super) krate: Path,
    pub(super) returned: Type,
}

/// Generated, for lints and hygiene, but shown at the user's tokens.
pub(crate) fn generated_at(span: Span) -> Span {
    Span::mixed_site().located_at(span)
}

pub(crate) fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// The spans of the first and last token, which together underline all of them.
pub(super) fn ends(tokens: impl ToTokens) -> (Span, Span) {
    let mut spans = tokens
        .into_token_stream()
        .into_iter()
        .map(|token| token.span());
    let first = spans.next().unwrap_or_else(Span::call_site);
    (
        generated_at(first),
        generated_at(spans.last().unwrap_or(first)),
    )
}

impl<'a> Expansion<'a> {
    pub(super) fn new(
        function: &'a Function,
        options: &'a Options,
        arguments: &'a [Argument],
    ) -> Self {
        Self {
            function,
            options,
            arguments: arguments.iter().collect(),
            krate: options.krate(),
            returned: function.return_type(),
        }
    }

    /// A path into the hidden support module, shown at `span`.
    pub(super) fn private(&self, span: Span) -> TokenStream {
        let krate = self.krate.to_token_stream().into_iter().map(|mut token| {
            token.set_span(token.span().located_at(span));
            token
        });
        quote_spanned!(span=> #(#krate)*::__private)
    }

    /// Mentions every argument whole. Captures drop in order of mention, and arguments last first.
    pub(super) fn uses(&self) -> TokenStream {
        let uses = self.arguments.iter().rev().flat_map(|argument| {
            let conditions = &argument.conditions;
            argument
                .variables()
                .iter()
                .map(move |name| quote!(#(#conditions)* let _ = &#name;))
        });
        uses.collect()
    }

    pub(super) fn signature(&self) -> Signature {
        let mut signature = self.function.signature.clone();
        for (input, argument) in signature.inputs.iter_mut().zip(&self.arguments) {
            if let (FnArg::Typed(typed), Binding::Renamed { name, .. }) = (input, &argument.binding)
            {
                *typed.pat = parse_quote!(#name);
            }
        }
        signature
    }

    pub(super) fn rebindings(&self) -> TokenStream {
        let rebind = |argument: &Argument| match &argument.binding {
            Binding::Renamed { name, pattern } => {
                let attributes = argument.conditions.iter().chain(&argument.allowances);
                match **pattern {
                    // In a tuple, since Clippy takes a plain `let _name = ..` for a mistake.
                    Pat::Ident(_) => quote!(#(#attributes)* let (#pattern,) = (#name,);),
                    _ => quote!(#(#attributes)* let #pattern = #name;),
                }
            }
            Binding::AsWritten => TokenStream::new(),
        };
        self.arguments.iter().copied().map(rebind).collect()
    }

    /// A closure with the declared return type, so that `return` and `?` reach the cache.
    /// `first` is a statement to begin with, if any.
    pub(super) fn body(&self, first: &TokenStream) -> TokenStream {
        let span = generated_at(self.function.body.span());
        if self.function.signature.asyncness.is_some() {
            let block = self.owning_block(first);
            return quote_spanned!(span=> move || async move #block);
        }
        let (returned, block) = (types::inferable(&self.returned), &self.function.body);
        match first.is_empty() {
            true => quote_spanned!(span=> || -> #returned #block),
            false => {
                let block = self.typed_block();
                quote_spanned!(span=> || -> #returned { #first #block })
            }
        }
    }

    /// The body, for a `move` closure. It takes each argument whole, or it would change a copy of a
    /// field, and would not keep a guard that it never mentions.
    pub(super) fn owning_block(&self, first: &TokenStream) -> TokenStream {
        let (uses, rebindings, block) = (self.uses(), self.rebindings(), self.typed_block());
        quote_spanned!(generated_at(self.function.body.span())=> { #uses #first #rebindings #block })
    }

    /// An async block cannot declare its type, but a `return` that is never taken can.
    fn typed_block(&self) -> TokenStream {
        let (returned, never) = (types::inferable(&self.returned), local("never"));
        let block = &self.function.body;
        quote_spanned! {generated_at(block.span())=>
            if let ::core::option::Option::Some(#never) = ::core::option::Option::None::<#returned> {
                return #never;
            } else #block
        }
    }

    pub(super) fn shape(&self) -> TokenStream {
        let (first, last) = ends(&self.returned);
        let private = self.private(first);
        let returned = types::inferable(&self.returned);
        match types::bare(&returned) {
            Type::Infer(_) => quote_spanned!(first=> #private::Whole::SHAPE),
            _ => {
                let call = quote_spanned!(last=> .shape());
                let shape = quote_spanned!(first=> #private::Returns::<#returned>::PROBE #call);
                match &self.options.error_ttl {
                    Some(_) => quote_spanned!(first=> #private::with_errors(#shape)),
                    None => shape,
                }
            }
        }
    }

    pub(super) fn cache(&self) -> TokenStream {
        let krate = &self.krate;
        match &self.options.cache {
            Some(cache) => quote_spanned!(generated_at(cache.span())=> &(#cache)),
            None => quote!(&#krate::GLOBAL),
        }
    }

    /// Calls a function of the support module, underlining the return type if its bounds fail.
    fn of_shape(&self, name: &str) -> TokenStream {
        let (span, _) = ends(&self.returned);
        let (private, name, shape) = (self.private(span), Ident::new(name, span), self.shape());
        quote_spanned!(span=> #private::#name(#shape))
    }

    pub(super) fn size(&self) -> TokenStream {
        if self.options.size.is_none() && self.options.max_entries.is_some() {
            let value = self.of_shape("value_of");
            return quote!(#value.size());
        }
        self.options
            .size
            .as_ref()
            .map_or_else(|| self.of_shape("measure"), ToTokens::to_token_stream)
    }

    pub(super) fn codec(&self) -> TokenStream {
        if !self.options.persist {
            return quote!(::core::option::Option::None);
        }
        match (&self.options.codec, &self.options.size) {
            (Some(codec), _) => {
                let (span, _) = ends(codec);
                let (private, shape) = (self.private(span), self.shape());
                quote_spanned!(span=> #private::custom_codec::<#codec, _>(#shape))
            }
            (None, Some(_)) => self.of_shape("codec"),
            (None, None) if self.options.max_entries.is_some() => {
                let codecs = self.of_shape("codec_of");
                quote!(#codecs.codec())
            }
            (None, None) => self.of_shape("measured_codec"),
        }
    }

    pub(super) fn key(&self) -> TokenStream {
        let writer = local("writer");
        let part = |value: TokenStream, shown_at: &TokenStream| {
            let (first, last) = ends(shown_at);
            let private = self.private(first);
            let mut reference = quote_spanned!(first=> &);
            reference.extend(quote_spanned!(last=> (#value)));
            quote_spanned!(first=> #private::key_part(#writer, #reference);)
        };
        let mut parts = TokenStream::new();
        for argument in &self.arguments {
            for name in argument.keyed(self.options) {
                let mut name = name.clone();
                name.set_span(name.span().located_at(ends(&argument.tokens).1));
                let (conditions, part) = (
                    &argument.conditions,
                    part(name.into_token_stream(), &argument.tokens),
                );
                parts.extend(quote!(#(#conditions)* #part));
            }
        }
        for (_, value) in &self.options.key {
            let value = value.to_token_stream();
            parts.extend(part(value.clone(), &value));
        }
        let paths = self.collect_paths();
        quote!(|#writer| { let _ = &#writer; #paths #parts })
    }

    /// The first statement of a key whose plain paths count as files.
    pub(super) fn collect_paths(&self) -> Option<TokenStream> {
        let writer = local("writer");
        (self.options.persist || self.options.lazy).then(|| quote!(#writer.__collect_paths();))
    }

    /// The name of each part of the key, with a comma.
    fn key_names(&self) -> TokenStream {
        let mut names = TokenStream::new();
        for argument in &self.arguments {
            for variable in argument.keyed(self.options) {
                let written = match argument.binding {
                    Binding::AsWritten => std::slice::from_ref(variable),
                    Binding::Renamed { .. } => &argument.names,
                };
                let written: Vec<_> = written.iter().map(|it| it.unraw().to_string()).collect();
                let (conditions, name) = (&argument.conditions, written.join(", "));
                names.extend(quote!(#(#conditions)* #name,));
            }
        }
        let options = self
            .options
            .key
            .iter()
            .map(|(name, _)| name.unraw().to_string());
        quote!(#names #(#options,)*)
    }

    /// In a block of its own, since its items would shadow the user's of the same name.
    pub(super) fn instance(&self) -> TokenStream {
        let Self {
            function,
            options,
            krate,
            ..
        } = self;
        let name = function.signature.ident.unraw().to_string();
        let hash = hash_tokens([
            options.versioned(),
            function.signature.to_token_stream(),
            function.body.stream(),
        ]);
        let body = Literal::byte_string(&hash);
        let persist = options.persist;
        let connect = match persist || options.entry.is_some() {
            true => quote!(::core::option::Option::Some(#krate::__private::connect)),
            false => quote!(::core::option::Option::None),
        };
        let code = optional(function.code.as_ref());
        let (instance, parts) = (self.instantiation(&hash), self.key_names());
        let handover =
            (function.code.is_none()).then(|| super::handover::handover(function, options));
        let is_cache = |name| mentions(options.cache.to_token_stream(), name);
        let is_given_its_cache = self.arguments.iter().flat_map(|it| &it.names).any(is_cache);
        let is_left_out = |name| !is_cache(name) && (options.skips(name) || options.replaces(name));
        let may_guard_cycles = (self.arguments.iter())
            .any(|it| it.names.iter().any(is_left_out) && types::may_hold_state(&it.ty));
        let has_skipped = !options.skip.iter().all(is_cache);
        quote! {
            {
                enum __CacheyMarker {}
                static __CACHEY_SITE: #krate::__private::Site = #krate::__private::Site::new(#krate::__private::Source {
                    name: #name,
                    arguments: &[#parts],
                    inner_type: ::core::any::type_name::<__CacheyMarker>,
                    body: *#body,
                    code: #code,
                    persist: #persist,
                    connect: #connect,
                    is_given_its_cache: #is_given_its_cache,
                    may_guard_cycles: #may_guard_cycles,
                    may_be_mocked: (#has_skipped, ::core::cfg!(test)),
                })#handover;
                &__CACHEY_SITE
            }
            .#instance
        }
    }

    /// The call of the site's method that finds it.
    fn instantiation(&self, body: &[u8; 32]) -> TokenStream {
        static EXPANSIONS: AtomicU64 = AtomicU64::new(0);
        let (entry, closures) = (self.options.entry.as_ref(), self.keyed_closures());
        if entry.is_none() && closures.is_empty() {
            return quote!(instance(|| (), ::core::option::Option::None));
        }
        // One macro can write the same function twice, and a program can hold two versions of a crate.
        let origin = (
            EXPANSIONS.fetch_add(1, Relaxed),
            std::env::var_os("CARGO_PKG_VERSION"),
            entry
                .unwrap_or(&self.function.signature.ident)
                .span()
                .unwrap()
                .file(),
        );
        let token = blake3::keyed_hash(body, format!("{origin:?}").as_bytes());
        let token = Literal::u128_suffixed(u128::from_le_bytes(std::array::from_fn(|at| {
            token.as_bytes()[at]
        })));
        let pair = entry.map(|_| self.pair(&token, &[]));
        let pair = optional(pair.map(|pair| quote!(&#pair)));
        if closures.is_empty() {
            return quote!(instance(|| (), #pair));
        }
        let (names, others) = (
            closures.iter().map(Keyed::type_name),
            self.pair(&token, &closures),
        );
        quote!(instance_with_closures(|| (), #pair, &[#(#names),*], #others))
    }

    fn pair(&self, token: &Literal, left_out: &[Keyed<'_>]) -> TokenStream {
        let krate = &self.krate;
        let signature = &self.function.signature;
        let own_type = Ident::new("Self", Span::call_site());
        let covers_parent = signature.receiver().is_some() || self.names_own_type(&own_type);
        let parameters = signature
            .generics
            .type_params()
            .map(|parameter| &parameter.ident)
            .filter(|&name| !left_out.iter().any(|it| it.parameter == Some(name)));
        let visible = covers_parent
            .then_some(&own_type)
            .into_iter()
            .chain(parameters);
        let opaque = self
            .arguments
            .iter()
            .filter(|argument| types::has_impl_trait(&argument.ty))
            .filter(|&&argument| {
                !left_out
                    .iter()
                    .any(|it| std::ptr::eq(it.argument, argument))
            });
        let opaque = opaque.flat_map(|argument| argument.variables());
        quote! {
            #krate::__private::Pair::new(
                #token,
                (#(::core::marker::PhantomData::<#visible>,)* #(#krate::__private::type_of(&#opaque),)*),
                #covers_parent,
            )
        }
    }

    /// The body does not count: its `Self` may belong to an `impl` inside it.
    fn names_own_type(&self, own_type: &Ident) -> bool {
        mentions(self.function.signature.to_token_stream(), own_type)
            || mentions(self.options.tokens.clone(), own_type)
    }
}

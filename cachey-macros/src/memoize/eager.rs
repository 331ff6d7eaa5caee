//! A function that is not `lazy`, and its `entry`.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::visit_mut::VisitMut;
use syn::{Expr, Ident, PatIdent, Receiver, Signature, Type, parse_quote};

use super::arguments::{Argument, mentions, named};
use super::expand::{Expansion, ends, local};
use super::types;

impl Expansion<'_> {
    /// The function and its entry, which must carry the same code version and pair.
    pub(super) fn eager(&self) -> TokenStream {
        let instance = self.instance();
        let entry = self
            .options
            .entry
            .as_ref()
            .map(|name| self.entry(name, &instance));
        let wrapper = self.wrapper(&instance);
        quote!(#wrapper #entry)
    }

    fn wrapper(&self, instance: &TokenStream) -> TokenStream {
        let (span, _) = ends(&self.returned);
        let private = self.private(span);
        // At one span, the compiler reports a bound that several steps need only once.
        let [miss, hit] = ["miss", "hit"].map(|name| Ident::new(name, span));
        let (shape, cache, mut key) = (self.shape(), self.cache(), self.key());
        if !self.options.key.is_empty() {
            key = quote!(#private::once(#key));
        }
        let fields = self.fields(true);
        let configure = (!fields.is_empty()).then(|| {
            let settings = self.settings(true);
            quote!(#miss.configure(#settings);)
        });
        let lasts = (self.options.cache.as_ref().filter(|it| names_static(it)))
            .map(|_| quote!(#miss.lasts(#cache);));
        let rest = match self.options.background {
            Some(_) => self.in_background(&miss, |inner| inner.run(&miss)),
            None => self.run(&miss),
        };
        let statements = quote_spanned! {span=>
            let mut #miss = match #private::begin(#shape, #cache, #instance, #key) {
                #private::Begun::Hit(#hit) => return #hit,
                #private::Begun::Miss(#miss) => #miss,
            };
            #lasts
            #configure
            #rest
        };
        match self.with_sendable_future(&statements) {
            Some(function) => function,
            None => self.function.rewritten(&self.signature(), &statements),
        }
    }

    /// Statements that get the result, by running the body if need be. A sync wrapper calls the body
    /// itself, so that a recursion has no other frame between its levels.
    fn run(&self, miss: &Ident) -> TokenStream {
        let (guard, keep_guard) = self.cell_guard(miss).unwrap_or_default();
        let ((span, _), body, hooks) = (ends(&self.returned), self.body(&keep_guard), self.hooks());
        let (private, held) = (self.private(span), local("hooks"));
        let mut hooks = quote_spanned!(span=> #miss.hooks(#hooks));
        if let Some(choose) = self.options.stale_if_error_closure() {
            let shape = self.shape();
            hooks = quote_spanned!(span=> #private::on_error(#shape, #hooks, #choose));
        }
        if self.function.signature.asyncness.is_some() {
            return quote_spanned! {span=>
                #guard
                let #held = #hooks;
                #miss.run_async(#body, #held).await
            };
        }
        let rebindings = self.rebindings();
        quote_spanned! {span=>
            #guard
            #rebindings
            match #miss.find(#hooks) {
                ::core::option::Option::Some(#held) => #miss.finish(#private::body(#body)(), #held),
                ::core::option::Option::None => #miss.answer(),
            }
        }
    }

    /// Statements that make a guard over the key's cells, and one that moves it into the body.
    fn cell_guard(&self, miss: &Ident) -> Option<(TokenStream, TokenStream)> {
        let (guard, copies) = (local("guard"), self.copies_with_cells()?);
        let make = quote! {
            let #guard = if #miss.has_cells() { #miss.guard_cells(#copies) } else { ::core::option::Option::None };
        };
        let held = local("_held");
        Some((make, quote!(let (#held,) = (#guard,);)))
    }

    /// An expression that copies those keyed arguments which hold a cell, if any can.
    pub(super) fn copies_with_cells(&self) -> Option<TokenStream> {
        let krate = &self.krate;
        let may_have_cells =
            |it: &&&Argument| it.conditions.is_empty() && !types::is_plain_data(&it.ty);
        let mut copies = None;
        for argument in self.arguments.iter().filter(may_have_cells) {
            let is_reference = matches!(types::bare(&argument.ty), Type::Reference(_));
            for name in argument.keyed(self.options) {
                let rest = copies.unwrap_or_else(|| quote!(()));
                let copy =
                    quote!(#krate::__private::Argument(&#name).copy_with_cells(#is_reference));
                copies = Some(quote!((#copy, #rest)));
            }
        }
        copies
    }

    /// The options that look at the value: `size`, `cache_if` and `ttl`.
    pub(super) fn hooks(&self) -> TokenStream {
        let (private, size) = (self.private(ends(&self.returned).0), self.size());
        let cache_if = self
            .options
            .cache_if
            .as_ref()
            .map_or_else(|| quote!(#private::always), ToTokens::to_token_stream);
        let ttl = self
            .options
            .ttl_closure()
            .map_or_else(|| quote!(#private::no_ttl), ToTokens::to_token_stream);
        quote!(#size, #cache_if, #ttl)
    }

    /// An expression of type `&Options`.
    pub(super) fn settings(&self, with_expressions: bool) -> TokenStream {
        let (krate, fields) = (&self.krate, self.fields(with_expressions));
        match fields.is_empty() {
            true => quote!(&#krate::__private::Options::NONE),
            false => {
                quote!(&#krate::__private::Options { #(#fields,)* ..#krate::__private::Options::NONE })
            }
        }
    }

    /// The fields in which they differ from those of a bare `#[memoize]`.
    fn fields(&self, with_expressions: bool) -> Vec<TokenStream> {
        let (krate, options) = (&self.krate, self.options);
        let (some, span) = (
            quote!(::core::option::Option::Some),
            quote!(#krate::__private::Span),
        );
        let fixed_ttl = options
            .ttl
            .iter()
            .filter(|_| options.ttl_closure().is_none());
        let durations = fixed_ttl.map(|ttl| ("ttl", ttl)).chain(options.durations());
        let field = |(name, value): (&str, &Expr)| {
            let (field, variable) = (format_ident!("{name}"), local(name));
            let wrapped = match name {
                "ttl" => quote!(#some(#span::Fixed(#variable))),
                "stale_if_error" => quote!(#span::Fixed(#variable)),
                "stale_while_revalidate" => quote!(#variable),
                _ => quote!(#some(#variable)),
            };
            quote!(#field: { let #variable: ::core::time::Duration = #value; #wrapped })
        };
        let mut fields: Vec<_> = durations.filter(|_| with_expressions).map(field).collect();
        if let Some(count) = options.max_entries.as_ref().filter(|_| with_expressions) {
            fields.push(quote!(max_entries: #krate::__private::max_entries(#count)));
        }
        fields.extend(
            options
                .ttl_closure()
                .map(|_| quote!(ttl: #some(#span::Chosen))),
        );
        let chosen = options.stale_if_error_closure();
        fields.extend(chosen.map(|_| quote!(stale_if_error: #span::Chosen)));
        if options.error_ttl.is_some() {
            let shape = self.shape();
            fields.push(quote!(error_size: #krate::__private::error_of(#shape).erased_size()));
        }
        let codec = self.codec();
        fields.extend(options.persist.then(|| quote!(codec: #codec)));
        fields
    }

    fn entry(&self, name: &Ident, instance: &TokenStream) -> TokenStream {
        let Self {
            krate, returned, ..
        } = self;
        let visibility = &self.function.visibility;
        let mut signature = self.signature();
        DropMut.visit_signature_mut(&mut signature);
        let signature = Signature {
            asyncness: None,
            fn_token: syn::Token![fn](Span::mixed_site()),
            ident: name.clone(),
            output: parse_quote!(-> #krate::Entry<'static, #returned>),
            ..signature
        };
        let doc = format!(
            "The cache entry of a call to `{}` with these arguments.",
            self.function.signature.ident.unraw()
        );
        let (uses, allowances) = (self.uses(), named(&self.function.attributes, "allow"));
        let (shape, cache, key, can_set) = (self.shape(), self.cache(), self.key(), self.can_set());
        let [miss, result] = ["miss", "result"].map(local);
        let (settings, hooks) = (self.settings(can_set), self.hooks());
        let set = match can_set {
            true => quote!(move |#miss, #result| #miss.set(#result, #hooks)),
            false => quote!(|_, _| ::core::result::Result::Ok(false)),
        };
        quote! {
            #[doc = #doc]
            #[must_use]
            #(#allowances)*
            #visibility #signature {
                #uses
                #krate::__private::entry(#shape, #cache, #instance, #key).with(#settings, #set, #can_set)
            }
        }
    }

    /// Whether an entry, which outlives its arguments and cannot await or fail, can evaluate the
    /// options as the function does.
    pub(super) fn can_set(&self) -> bool {
        let options = self.options;
        let hooks = [
            options.size.as_ref(),
            options.cache_if.as_ref(),
            options.ttl_closure(),
        ];
        let hooks: TokenStream = hooks
            .into_iter()
            .map(|hook| hook.to_token_stream())
            .collect();
        let borrowed = self
            .arguments
            .iter()
            .filter(|argument| !types::is_plain_copy(&argument.ty));
        let uses_argument = borrowed
            .flat_map(|argument| &argument.names)
            .any(|name| mentions(hooks.clone(), name));
        let durations = options
            .ttl
            .iter()
            .filter(|_| options.ttl_closure().is_none())
            .chain(options.durations().map(|(_, value)| value))
            .chain(&options.max_entries);
        !uses_argument && !leaves_function(quote!(#(#durations)* #hooks))
    }
}

/// By the convention for names, which the compiler then checks.
fn names_static(cache: &Expr) -> bool {
    let Expr::Path(path) = cache else {
        return false;
    };
    let name = path.path.segments.last().map(|it| it.ident.to_string());
    name.is_some_and(|name| !name.contains(char::is_lowercase) && name.contains(char::is_uppercase))
}

fn leaves_function(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(word) => word == "await" || word == "return",
        TokenTree::Punct(sign) => sign.as_char() == '?',
        TokenTree::Group(group) => leaves_function(group.stream()),
        TokenTree::Literal(_) => false,
    })
}

/// An entry's function changes no argument.
struct DropMut;

impl VisitMut for DropMut {
    fn visit_pat_ident_mut(&mut self, pattern: &mut PatIdent) {
        pattern.mutability = None;
    }

    fn visit_receiver_mut(&mut self, receiver: &mut Receiver) {
        receiver.mutability = None;
    }
}

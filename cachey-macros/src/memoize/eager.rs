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
        let [miss, options, hit] = ["miss", "options", "hit"].map(local);
        let (shape, cache, mut key) = (self.shape(), self.cache(), self.key());
        if !self.options.key.is_empty() {
            key = quote!(#private::once(#key));
        }
        let settings = self.settings(true);
        let rest = match self.options.background {
            Some(_) => self.in_background(&miss, &options, |inner| inner.run(&miss, &options)),
            None => self.run(&miss, &options),
        };
        let statements = quote_spanned! {span=>
            let #miss = match #private::begin(#shape, #cache, #instance, #key) {
                #private::Begun::Hit(#hit) => return #hit,
                #private::Begun::Miss(#miss) => #miss,
            };
            let #options = #settings;
            #rest
        };
        self.function.rewritten(&self.signature(), &statements)
    }

    /// Statements that hand the body to the miss.
    fn run(&self, miss: &Ident, options: &Ident) -> TokenStream {
        let (guard, keep_guard) = self.cell_guard(miss).unwrap_or_default();
        let ((span, _), body, hooks) = (ends(&self.returned), self.body(&keep_guard), self.hooks());
        if self.function.signature.asyncness.is_some() {
            return quote_spanned!(span=> #guard #miss.run_async(#options, #body, #hooks).await);
        }
        let rebindings = self.rebindings();
        quote_spanned!(span=> #guard #rebindings #miss.run(#options, #body, #hooks))
    }

    /// Statements that make a guard over the key's cells, and one that moves it into the body.
    fn cell_guard(&self, miss: &Ident) -> Option<(TokenStream, TokenStream)> {
        let (krate, guard) = (&self.krate, local("guard"));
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
        let copies = copies?;
        let make = quote! {
            let mut #miss = #miss;
            let #guard = if #miss.has_cells() { #miss.guard_cells(#copies) } else { ::core::option::Option::None };
        };
        let held = local("_held");
        Some((make, quote!(let (#held,) = (#guard,);)))
    }

    /// The options that look at the value: `size`, `cache_if` and `ttl`.
    fn hooks(&self) -> TokenStream {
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
    fn settings(&self, with_durations: bool) -> TokenStream {
        let (krate, options) = (&self.krate, self.options);
        let fixed_ttl = options
            .ttl
            .iter()
            .filter(|_| options.ttl_closure().is_none());
        let durations = fixed_ttl.map(|ttl| ("ttl", ttl)).chain(options.durations());
        let field = |(name, value): (&str, &Expr)| {
            let (field, variable) = (format_ident!("{name}"), local(name));
            let wrapped = match name.starts_with("stale") {
                true => quote!(#variable),
                false => quote!(::core::option::Option::Some(#variable)),
            };
            quote!(#field: { let #variable: ::core::time::Duration = #value; #wrapped })
        };
        let mut fields: Vec<TokenStream> =
            durations.filter(|_| with_durations).map(field).collect();
        fields.extend(options.ttl_closure().map(|_| quote!(ttl_needs_value: true)));
        let codec = self.codec();
        fields.extend(options.persist.then(|| quote!(codec: #codec)));
        match fields.is_empty() {
            true => quote!(&#krate::__private::Options::NONE),
            false => {
                quote!(&#krate::__private::Options { #(#fields,)* ..#krate::__private::Options::NONE })
            }
        }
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
        let [miss, options, result] = ["miss", "options", "result"].map(local);
        let (settings, hooks) = (self.settings(can_set), self.hooks());
        let set = match can_set {
            true => {
                quote!(move |#miss, #options, #result| #miss.run(#options, move || #result, #hooks))
            }
            false => quote!(|_, _, #result| #result),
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
    fn can_set(&self) -> bool {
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
            .chain(options.durations().map(|(_, value)| value));
        !uses_argument && !leaves_function(quote!(#(#durations)* #hooks))
    }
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

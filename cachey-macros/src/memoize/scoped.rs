//! The `scoped` option: a table that lasts one call.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::Type;

use super::expand::{Expansion, ends, local};
use super::types;

impl Expansion<'_> {
    pub(super) fn scoped(&self) -> TokenStream {
        let (span, _) = ends(&self.returned);
        let private = self.private(span);
        let [call, hit, watch, returned] = ["call", "hit", "watch", "returned"].map(local);
        let (shape, search, rebindings) = (self.shape(), self.search(), self.rebindings());
        let (block, declared) = (&self.function.body, types::inferable(&self.returned));
        let cache_if = (self.options.cache_if.as_ref())
            .map_or_else(|| quote!(#private::always), ToTokens::to_token_stream);
        let copies = self.copies_with_cells();
        let before = (copies.as_ref()).map(|copies| quote!(let #watch = #call.watch(|| #copies);));
        let after = copies.map(|_| quote!(#call.compare(#watch);));
        let reservations = self.reservations();
        let statements = quote_spanned! {span=>
            let mut #call = #private::scoped::Call::new(#shape);
            if let ::core::option::Option::Some(#hit) = #call.find(#search) {
                return #hit;
            }
            #reservations
            #before
            #rebindings
            let #returned = #private::scoped::body(|| -> #declared #block)();
            #after
            #call.keep(&#returned, #cache_if);
            #returned
        };
        self.function.rewritten(&self.signature(), &statements)
    }

    /// Statements that hold the address of each skipped `Rc` or `Arc`, which the body may free.
    fn reservations(&self) -> TokenStream {
        let (krate, held) = (&self.krate, local("_reserved"));
        let owned = (self.arguments.iter()).filter(|it| {
            !types::is_plain_copy(&it.ty) && !matches!(types::bare(&it.ty), Type::Reference(_))
        });
        let mut statements = TokenStream::new();
        for argument in owned {
            let conditions = &argument.conditions;
            for name in (argument.variables().iter()).filter(|name| self.options.skips(name)) {
                statements.extend(quote! {
                    #(#conditions)*
                    let (#held,) = (#krate::__private::scoped::argument(&#name).reserve(),);
                });
            }
        }
        statements
    }

    /// A closure that chooses the call's table, and asks it.
    fn search(&self) -> TokenStream {
        let krate = &self.krate;
        let scoped = quote!(#krate::__private::scoped);
        let [call, content, places, parts] = ["call", "content", "anchors", "parts"].map(local);
        let add_part = |kind: &str, value: TokenStream, shown_at: &TokenStream| {
            let (first, last) = ends(shown_at);
            let (private, kind) = (self.private(first), syn::Ident::new(kind, first));
            let part = quote_spanned!(last=> .part(#places, #content));
            quote_spanned!(first=> let #parts = (#parts, #private::scoped::#kind(&(#value)) #part);)
        };
        let [mut keyed, mut skipped, mut anchors] = <[TokenStream; 3]>::default();
        let mut has_reference = false;
        for argument in &self.arguments {
            let conditions = &argument.conditions;
            for name in argument.variables() {
                let probe = quote!(#(#conditions)* #scoped::argument(&#name));
                if argument.keyed(self.options).any(|keyed| keyed == name) {
                    let part = add_part("argument", quote!(#name), &argument.tokens);
                    keyed.extend(quote!(#(#conditions)* #part));
                    has_reference |= matches!(types::bare(&argument.ty), Type::Reference(_));
                } else if self.options.replaces(name) {
                    // `key(text = text.len())` is exact within one outermost call, and no longer.
                    skipped.extend(quote!(#(#conditions)* #scoped::NO_IDENTITY,));
                } else {
                    skipped.extend(quote!(#probe.identity(),));
                    keyed.extend(quote!(#probe.skipped(#content);));
                }
                if !types::is_plain_copy(&argument.ty) {
                    anchors.extend(quote!(#probe.anchor(),));
                }
            }
        }
        // An expression may consume an argument, so these come last.
        let expressions = self.options.key.iter().map(|(_, value)| {
            let value = value.to_token_stream();
            add_part("expression", value.clone(), &value)
        });
        // That one may key twice, and an expression is evaluated once.
        let look = match has_reference && self.options.key.is_empty() {
            true => quote!(look_by_place),
            false => quote!(look),
        };
        let inline = quote!(#[cfg_attr(not(debug_assertions), inline(always))]);
        quote! {
            |#call| {
                #call.enter(|| (), [#skipped], || [#anchors]);
                #call.#look(#inline |#places, #content| {
                    let (_, _, #parts) = (&#places, &#content, ());
                    #keyed
                    #(#expressions)*
                    #parts
                })
            }
        }
    }
}

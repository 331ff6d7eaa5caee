//! A `batch` function: a loop that runs its body on the missing items. And its `entry`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{
    FnArg, GenericArgument, Ident, PatIdent, PathArguments, Receiver, Signature, Type, parse_quote,
};

use super::arguments::{Argument, mentions, named};
use super::background::rename_self;
use super::errors::Errors;
use super::expand::{Expansion, ends, generated_at, local};
use super::fragments::parenthesize;
use super::function::Function;
use super::options::{Batch, Options, same_name};
use super::types;

/// The batch argument.
struct Items<'a> {
    variable: &'a Ident,
    item: &'a Type,
    is_slice: bool,
}

impl<'a> Items<'a> {
    fn of(argument: &'a Argument) -> Option<Self> {
        let (item, is_slice) = match types::bare(&argument.ty) {
            Type::Reference(it) if it.mutability.is_none() => match types::bare(&it.elem) {
                Type::Slice(slice) => (&*slice.elem, true),
                _ => return None,
            },
            ty => (*parts_of(ty, &["Vec"])?.first()?, false),
        };
        let [variable] = argument.variables() else {
            return None;
        };
        Some(Self {
            variable,
            item,
            is_slice,
        })
    }
}

/// The type arguments of a type with one of these names.
fn parts_of<'a>(ty: &'a Type, names: &[&str]) -> Option<Vec<&'a Type>> {
    parts_if(ty, |found| names.iter().any(|name| found == name))
}

fn parts_if(ty: &Type, is_wanted: impl Fn(&Ident) -> bool) -> Option<Vec<&Type>> {
    let Type::Path(path) = types::bare(ty) else {
        return None;
    };
    let last = path
        .path
        .segments
        .last()
        .filter(|it| is_wanted(&it.ident))?;
    let PathArguments::AngleBracketed(inside) = &last.arguments else {
        return Some(Vec::new());
    };
    let types = inside.args.iter().filter_map(|it| match it {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    });
    Some(types.collect())
}

fn is_batched(argument: &Argument, batch: &Batch) -> bool {
    (argument.names.iter()).any(|name| same_name(name, &batch.argument))
}

fn ok_side(returned: &Type) -> &Type {
    let parts = parts_of(returned, &["Result"]).unwrap_or_default();
    parts.first().copied().unwrap_or(returned)
}

/// The type of a map's values. Its keys are the caller's own items and are not stored, so they may borrow.
pub(super) fn map_values(returned: &Type) -> Option<&Type> {
    let maps = ["HashMap", "BTreeMap"];
    // Any other type around a map can only be an alias of `Result`.
    let inside = || parts_of(parts_if(returned, |name| name != "Vec")?.first()?, &maps);
    parts_of(returned, &maps).or_else(inside)?.get(1).copied()
}

/// What a batch asks of the function's types.
pub(super) fn check_types(
    batch: &Batch,
    function: &Function,
    options: &Options,
    arguments: &[Argument],
    errors: &mut Errors,
) {
    let name = &batch.argument;
    for argument in arguments {
        if !is_batched(argument, batch) {
            if batch.concurrency.is_some() && types::has_mutable_reference(&argument.ty) {
                errors.add(
                    &argument.tokens,
                    "runs that overlap cannot share a `&mut`: take `&` instead, or remove `concurrency`",
                );
            }
        } else if Items::of(argument).is_none() {
            errors.add(
                &argument.tokens,
                format!("the body is given the missing items in a new list: take `{name}: &[T]` or `{name}: Vec<T>`"),
            );
        }
    }
    for (part, value) in &options.key {
        if same_name(part, name) || mentions(value.to_token_stream(), name) {
            errors.add(
                value,
                format!(
                    "each item is keyed alone, so `key` cannot use `{name}`: derive `CacheKey` for \
                     the items, with `#[cache_key(skip)]` on what does not count"
                ),
            );
        }
    }
    // An alias is left to the compiler.
    let returned = function.return_type();
    let collection = types::bare(ok_side(&returned));
    let others = [
        "Option", "String", "Box", "Arc", "HashSet", "BTreeSet", "VecDeque",
    ];
    if !matches!(collection, Type::Path(_) | Type::Macro(_))
        || types::is_plain_copy(collection)
        || parts_of(collection, &others).is_some()
    {
        errors.add(
            &function.signature.ident,
            "a batch gives a value for each item: return a `Vec` in their order, or a `HashMap` or \
             `BTreeMap` from item to value, bare or in a `Result`",
        );
    }
}

struct BatchExpansion<'a> {
    whole: &'a Expansion<'a>,
    batch: &'a Batch,
    items: Items<'a>,
    /// The batch support module, shown at the return type.
    support: TokenStream,
    /// With no `mut`, and the variables that had one. Those go on each run's copies.
    signature: Signature,
    mutable: Vec<Ident>,
}

impl Expansion<'_> {
    pub(super) fn batch(&self, batch: &Batch) -> TokenStream {
        let argument = self.arguments.iter().find(|it| is_batched(it, batch));
        let (mut signature, mut mutable) = (self.signature(), TakeMut(Vec::new()));
        mutable.visit_signature_mut(&mut signature);
        let (span, _) = ends(&self.returned);
        let private = self.private(span);
        let expansion = BatchExpansion {
            whole: self,
            batch,
            items: (argument.and_then(|it| Items::of(it))).expect("it was validated"),
            support: quote_spanned!(span=> #private::batch),
            signature,
            mutable: mutable.0,
        };
        let instance = self.instance();
        let entry = (self.options.entry.as_ref()).map(|name| expansion.entry(name, &instance));
        let wrapper = expansion.wrapper(&instance);
        quote!(#wrapper #entry)
    }
}

impl<'a> BatchExpansion<'a> {
    fn span(&self) -> Span {
        ends(&self.whole.returned).0
    }

    /// A value that names the return type.
    fn returned(&self) -> TokenStream {
        let returned = types::inferable(&self.whole.returned);
        quote_spanned!(self.span()=> ::core::marker::PhantomData::<#returned>)
    }

    /// `ValueOf`, `StoredOf` or `SeenOf` the return type.
    fn part(&self, alias: &str) -> TokenStream {
        let (support, returned) = (&self.support, ok_side(&self.whole.returned));
        let alias = Ident::new(alias, self.span());
        quote_spanned!(self.span()=> #support::#alias<#returned>)
    }

    /// The expansion of a plain function with this return type.
    fn returning(&self, returned: TokenStream) -> Expansion<'a> {
        Expansion {
            returned: parse_quote!(#returned),
            ..self.whole.clone()
        }
    }

    /// The same for one that stores all of such a part.
    fn storing(&self, alias: &str) -> Expansion<'a> {
        let (support, part) = (&self.support, self.part(alias));
        self.returning(quote_spanned!(self.span()=> #support::One<#part>))
    }

    fn hooks(&self) -> TokenStream {
        let (support, collection) = (&self.support, ok_side(&self.whole.returned));
        let shape = self.returning(self.part("ValueOf")).shape();
        let hooks = self.storing("ValueOf").hooks();
        quote_spanned!(self.span()=> #support::hooks(::core::marker::PhantomData::<#collection>, #shape, #hooks))
    }

    fn settings(&self, with_expressions: bool) -> TokenStream {
        let mut options = self.whole.options.clone();
        if let Some(codec) = &mut options.codec {
            let (span, returned) = (ends(&*codec).0, ok_side(&self.whole.returned));
            let private = self.whole.private(span);
            *codec = syn::parse_quote_spanned!(span=> #private::ItemCodec<#codec, #returned>);
        }
        let stored = Expansion {
            options: &options,
            ..self.storing("StoredOf")
        };
        stored.settings(with_expressions)
    }

    /// Statements that evaluate what all keys share, and those that write one item's key.
    fn key(&self) -> (TokenStream, TokenStream) {
        let (whole, [writer, item]) = (self.whole, ["writer", "item"].map(local));
        let mut all = Vec::new();
        for argument in &whole.arguments {
            let keyed = argument.keyed(whole.options);
            all.extend(keyed.map(|name| (quote!(#name), Some(*argument), argument.tokens.clone())));
        }
        all.extend((whole.options.key.iter()).map(|(_, it)| (quote!(#it), None, quote!(#it))));

        let (mut shared, mut parts) = (TokenStream::new(), TokenStream::new());
        parts.extend(whole.collect_paths());
        for (at, (value, argument, shown_at)) in all.into_iter().enumerate() {
            let (span, _) = ends(&shown_at);
            let private = whole.private(span);
            let conditions = argument.map_or(&[][..], |it| &it.conditions);
            let held = format_ident!("part{at}", span = span);
            parts.extend(match argument {
                Some(argument) if is_batched(argument, self.batch) => {
                    let item = Ident::new(&item.to_string(), span);
                    quote_spanned!(span=> #private::batch::key_item(#writer, #item);)
                }
                Some(argument) if types::is_plain_copy(&argument.ty) => {
                    quote_spanned!(span=> #(#conditions)* #private::key_part(#writer, &#value);)
                }
                _ => {
                    shared.extend(quote_spanned! {span=>
                        #(#conditions)* let #held = &(#value);
                        #(#conditions)* let #held = #private::batch::Common::of(#held);
                    });
                    quote!(#(#conditions)* #held.add_to(#writer);)
                }
            });
        }
        (shared, parts)
    }

    fn wrapper(&self, instance: &TokenStream) -> TokenStream {
        let Self { whole, support, .. } = self;
        let [batch, hit, keyer, writer, item] =
            ["batch", "hit", "keyer", "writer", "item"].map(local);
        let (private, returned, cache) =
            (whole.private(self.span()), self.returned(), whole.cache());
        let (items, (shared, parts)) = (self.items.variable, self.key());
        let (settings, hooks) = (self.settings(true), self.hooks());
        let max = (self.batch.max.as_ref()).map_or_else(
            || quote!(::core::primitive::usize::MAX),
            ToTokens::to_token_stream,
        );
        let progress = (self.batch.progress.as_ref())
            .map_or_else(|| quote!(#support::no_progress), ToTokens::to_token_stream);
        let runs = self.runs(&batch);
        let statements = quote_spanned! {self.span()=>
            let #batch = match #support::begin(#returned, #cache, #instance, &#items[..], |#keyer| {
                #shared
                #keyer.each(#[cfg_attr(not(debug_assertions), inline(always))] |#writer, #item| { #parts });
            }) {
                #private::Begun::Hit(#hit) => return #hit,
                #private::Begun::Miss(#batch) => #batch,
            };
            let #batch = #batch.with(#settings, #max, #hooks, #progress);
            #runs
            #batch.result()
        };
        whole.function.rewritten(&self.signature, &statements)
    }

    /// Statements that get every missing value, or return an error.
    fn runs(&self, batch: &Ident) -> TokenStream {
        let [chunk, list, failed] = ["chunk", "list", "failed"].map(local);
        // An argument that only the options use is left to them.
        let mut whole = self.whole.clone();
        let text = whole.function.body.to_string();
        (whole.arguments).retain(|it| is_batched(it, self.batch) || it.may_be_used_in(&text));
        let (some, private) = (
            quote!(::core::option::Option::Some),
            whole.private(self.span()),
        );
        let ((copies, this), body) = (
            self.copies(&whole.arguments, &list),
            whole.body(&TokenStream::new()),
        );
        let renamed = |tokens| match &this {
            Some(this) => rename_self(parenthesize(tokens), this),
            None => tokens,
        };
        if whole.function.signature.asyncness.is_none() {
            let (uses, rebindings, body) =
                (renamed(whole.uses()), whole.rebindings(), renamed(body));
            return quote_spanned! {self.span()=>
                #batch.survey();
                while let #some((#chunk, #list)) = #batch.next() {
                    #copies #uses #rebindings
                    if let #some(#failed) = #batch.finish(#chunk, #private::body(#body)()) {
                        return #failed;
                    }
                }
            };
        }
        let body = renamed(body);
        let runs = |on_error: TokenStream| {
            quote_spanned! {self.span()=>
                while let #some((#chunk, #list)) = #batch.next_async().await {
                    #copies
                    if let #some(#failed) = #batch.run_async(#chunk, #body).await {
                        return #on_error;
                    }
                }
            }
        };
        let runs = match &self.batch.concurrency {
            None => runs(quote!(#failed)),
            Some(count) => {
                let runs = runs(quote!(#some(#failed)));
                quote_spanned! {generated_at(count.span())=>
                    if let #some(#failed) = #batch.overlap(#count, || async { #runs ::core::option::Option::None }).await {
                        return #failed;
                    }
                }
            }
        };
        quote_spanned!(self.span()=> #batch.survey_async().await; #runs)
    }

    /// Statements that give one run its own arguments, and the name that `self` has in it, if another.
    fn copies(&self, arguments: &[&Argument], list: &Ident) -> (TokenStream, Option<Ident>) {
        let (mut copies, mut this) = (TokenStream::new(), None);
        for argument in arguments {
            let (span, conditions) = (ends(&argument.tokens).0, &argument.conditions);
            let private = self.whole.private(span);
            for variable in argument.variables() {
                let mutability = self.mutable.contains(variable).then(|| quote!(mut));
                let is_whole = argument.variables().len() == 1;
                let copy = match types::bare(&argument.ty) {
                    _ if is_batched(argument, self.batch) => match self.items.is_slice {
                        true => quote!(#list.as_slice()),
                        false => quote!(#list),
                    },
                    Type::Reference(it) if is_whole && it.mutability.is_some() => {
                        quote_spanned!(span=> &mut *#variable)
                    }
                    Type::Reference(_) if mutability.is_none() => continue,
                    _ => quote_spanned!(span=> #private::batch::again(&#variable)),
                };
                let name = match variable == "self" {
                    true => this.insert(local("this")),
                    false => variable,
                };
                // In a tuple, since Clippy takes a plain `let _name = ..` for a mistake.
                copies.extend(quote!(#(#conditions)* let (#mutability #name,) = (#copy,);));
            }
        }
        (copies, this)
    }

    fn entry(&self, name: &Ident, instance: &TokenStream) -> TokenStream {
        let (whole, items) = (self.whole, self.items.variable);
        let (krate, visibility, seen) = (
            &whole.krate,
            &whole.function.visibility,
            self.part("SeenOf"),
        );
        let mut signature = Signature {
            asyncness: None,
            fn_token: syn::Token![fn](Span::mixed_site()),
            ident: name.clone(),
            output: parse_quote!(-> #krate::Entry<'static, #seen>),
            ..self.signature.clone()
        };
        for (input, argument) in signature.inputs.iter_mut().zip(&whole.arguments) {
            if let (FnArg::Typed(typed), true) = (input, is_batched(argument, self.batch)) {
                *typed.ty = self.items.item.clone();
            }
        }
        let doc = format!(
            "The cache entry of one item of a call to `{}` with these other arguments.",
            whole.function.signature.ident.unraw()
        );
        // The options and the instance then see the types that they see in the function.
        let list = match self.items.is_slice {
            true => quote!(::core::slice::from_ref(&#items)),
            false => quote!(::std::vec::Vec::from([#items])),
        };
        let [setter, stored, writer, item] = ["setter", "stored", "writer", "item"].map(local);
        let (uses, allowances) = (whole.uses(), named(&whole.function.attributes, "allow"));
        let (shape, cache, can_set) = (
            self.storing("StoredOf").shape(),
            whole.cache(),
            whole.can_set(),
        );
        let (returned, settings, hooks) = (self.returned(), self.settings(can_set), self.hooks());
        let set = match can_set {
            true => quote!(move |#setter, #stored| #setter.set_item(#stored, &#hooks)),
            false => quote!(|_, _| ::core::result::Result::Ok(false)),
        };
        let (shared, parts) = self.key();
        quote! {
            #[doc = #doc]
            #[must_use]
            #(#allowances)*
            #visibility #signature {
                let (#items,) = (#list,);
                #uses
                #krate::__private::entry(#shape, #cache, #instance, |#writer| {
                    let #item = &#items[0];
                    #shared
                    #parts
                })
                .with_item(#returned, #settings, #set, #can_set)
            }
        }
    }
}

/// Takes each `mut` off the arguments, and lists their names.
struct TakeMut(Vec<Ident>);

impl VisitMut for TakeMut {
    fn visit_pat_ident_mut(&mut self, pattern: &mut PatIdent) {
        (self.0).extend(pattern.mutability.take().map(|_| pattern.ident.clone()));
    }

    fn visit_receiver_mut(&mut self, receiver: &mut Receiver) {
        let name = Ident::new("self", receiver.self_token.span);
        self.0.extend(receiver.mutability.take().map(|_| name));
    }
}

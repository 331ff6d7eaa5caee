//! What cannot be memoized, and what to write instead.

use std::fmt::Display;

use quote::ToTokens;
use syn::{Error, Ident};

use super::arguments::Argument;
use super::function::Function;
use super::options::{Options, same_name};
use super::types;

/// Reports every independent problem at once.
#[derive(Default)]
struct Errors(Option<Error>);

impl Errors {
    fn add(&mut self, at: impl ToTokens, message: impl Display) {
        let error = Error::new_spanned(at, message);
        match &mut self.0 {
            Some(earlier) => earlier.combine(error),
            None => self.0 = Some(error),
        }
    }
}

pub(super) fn validate(
    function: &Function,
    options: &Options,
    arguments: &[Argument],
) -> syn::Result<()> {
    let mut errors = Errors::default();
    check_function(function, &mut errors);
    check_options(function, options, &mut errors);
    check_names(options, arguments, &mut errors);
    if options.lazy {
        check_lazy(function, options, arguments, &mut errors);
    }
    for argument in arguments {
        check_argument(argument, function, options, &mut errors);
    }
    errors.0.map_or(Ok(()), Err)
}

fn check_function(function: &Function, errors: &mut Errors) {
    if let Some(constness) = function.signature.constness {
        errors.add(constness, "a `const fn` cannot use a cache: remove `const`");
    }
    for attribute in &function.attributes {
        if attribute.path().is_ident("track_caller") {
            errors.add(
                attribute,
                "a stored result cannot depend on its caller's location: remove `#[track_caller]`",
            );
        }
    }
    let returned = function.return_type();
    if types::is_future(&returned) {
        errors.add(
            &function.signature.ident,
            "a returned future cannot be stored: memoize an `async fn` instead\n\
             under `#[async_trait]`, move the body to an inherent `async fn` with `#[memoize]` \
             and call that from the trait's method",
        );
    } else if let Some(borrow) = types::stored_borrow(&returned) {
        errors.add(
            borrow,
            "a stored result cannot borrow: return an owned value, or an `Arc` to share a large one",
        );
    }
}

fn check_options(function: &Function, options: &Options, errors: &mut Errors) {
    if let Some(codec) = options.codec.as_ref().filter(|_| !options.persist) {
        errors.add(codec, "`codec` says how to store results: add `persist`");
    }
    if let Some(version) = &options.version {
        if !options.persist && !options.lazy {
            errors.add(version, "`version` labels stored results: add `persist`");
        } else if version.value().trim().is_empty() {
            errors.add(
                version,
                "`version` needs a label unique to the project, such as \"acme/load-1\"",
            );
        }
    }
    if let Some(idle) = options.idle.as_ref().filter(|_| options.persist) {
        errors.add(idle, "a store does not see the uses of a result in memory: replace `idle` with `ttl`, or remove `persist`");
    }
    for (name, value) in options.durations().filter(|_| !options.lazy) {
        if name.starts_with("stale") && options.ttl.is_none() {
            errors.add(
                value,
                format!("`{name}` counts from the end of a `ttl`: add one"),
            );
        }
    }
    if let Some(entry) = &options.entry {
        if same_name(entry, &function.signature.ident) {
            errors.add(
                entry,
                "`entry` defines a second function, so it needs another name",
            );
        }
        if types::has_impl_trait(&function.return_type()) {
            errors.add(
                entry,
                "`entry` must name the result's type: replace `impl Trait` with it",
            );
        }
    }
}

fn check_lazy(function: &Function, options: &Options, arguments: &[Argument], errors: &mut Errors) {
    if let Some(asyncness) = function.signature.asyncness {
        errors.add(
            asyncness,
            "a `lazy` stage runs inside `get`, which cannot await: remove `async` or `lazy`",
        );
    }
    if let Some(ttl) = &options.ttl {
        errors.add(
            ttl,
            "later stages would outlive a `lazy` result that expires: remove `ttl`, and pass the \
             date or period as an argument",
        );
    }
    for (name, value) in options.durations() {
        errors.add(
            value,
            format!("a `lazy` result stands for its fingerprint at any time: remove `{name}`"),
        );
    }
    if let Some(background) = &options.background {
        errors.add(
            background,
            "a `lazy` stage runs inside `get`: remove `background`",
        );
    }
    if let Some(cache_if) = &options.cache_if {
        errors.add(
            cache_if,
            "later stages would store what they derive from a `lazy` result: remove `cache_if`, \
             and return an `Err` for what must not be stored",
        );
    }
    if let Some(entry) = &options.entry {
        errors.add(
            entry,
            "a `lazy` function already returns a handle: remove `entry`, and use the task's \
             `fingerprint` or the cache's `invalidate_function`",
        );
    }
    for argument in arguments {
        if types::borrow(&argument.ty).is_none() {
            continue;
        }
        let remedy = if argument.names.iter().any(|name| name == "self") {
            "take `self` or `self: Arc<Self>`"
        } else {
            "take an owned value, an `Arc` or a `Task`"
        };
        errors.add(
            &argument.tokens,
            format!("a `lazy` stage runs after this call returns, so it cannot borrow: {remedy}"),
        );
    }
}

fn check_names(options: &Options, arguments: &[Argument], errors: &mut Errors) {
    let names: Vec<&Ident> = arguments
        .iter()
        .flat_map(|argument| &argument.names)
        .collect();
    for skipped in &options.skip {
        if !names.iter().any(|name| same_name(name, skipped)) {
            let known: Vec<String> = names.iter().map(|name| format!("`{name}`")).collect();
            let known = if known.is_empty() {
                "none".to_owned()
            } else {
                known.join(", ")
            };
            errors.add(
                skipped,
                format!("there is no argument `{skipped}`; this function has {known}"),
            );
        }
    }
    let mut seen: Vec<&Ident> = Vec::new();
    for name in options
        .skip
        .iter()
        .chain(options.key.iter().map(|(name, _)| name))
    {
        if seen.iter().any(|earlier| same_name(earlier, name)) {
            errors.add(
                name,
                format!("`{name}` is already skipped or keyed: name each part once"),
            );
        }
        seen.push(name);
    }
}

fn check_argument(
    argument: &Argument,
    function: &Function,
    options: &Options,
    errors: &mut Errors,
) {
    let name = argument
        .names
        .first()
        .map_or_else(|| "NAME".to_owned(), Ident::to_string);
    let is_keyed = argument.keyed(options).next().is_some();
    let is_replaced = argument.names.iter().any(|name| options.replaces(name));
    if is_keyed && types::has_closure(&argument.ty, &function.signature.generics) {
        errors.add(
            &argument.tokens,
            format!(
                "a closure cannot be part of a key: write `skip({name}), key(name = ..)` with a \
                 value that identifies it\nwhat it captures is not keyed, so that value must cover it"
            ),
        );
    } else if !options.lazy
        && (is_keyed || is_replaced)
        && types::has_mutable_reference(&argument.ty)
    {
        errors.add(
            &argument.tokens,
            format!(
                "a hit would not make the changes that the body makes through `&mut`: take `&` \
                 instead, or write `skip({name})` if they do not matter"
            ),
        );
    }
}

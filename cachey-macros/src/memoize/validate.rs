//! What cannot be memoized, and what to write instead.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::{Expr, ExprLit, Ident, Lit};

use super::arguments::Argument;
use super::batch;
use super::errors::Errors;
use super::function::Function;
use super::options::{Batch, Options, bare, same_name};
use super::types;

/// What people call a hand-written table of results, which may be a `Vec` as well as a map.
const TABLE_NAMES: [&str; 4] = ["memo", "cache", "table", "dp"];

pub(super) fn validate(
    function: &Function,
    options: &Options,
    arguments: &[Argument],
) -> syn::Result<()> {
    let mut errors = Errors::default();
    check_function(function, options, &mut errors);
    if options.scoped {
        check_scoped(function, options, arguments, &mut errors);
    } else {
        check_options(function, options, &mut errors);
        if let Some(batch) = &options.batch {
            check_batch(batch, function, options, &mut errors);
            batch::check_types(batch, function, options, arguments, &mut errors);
        } else if options.lazy {
            check_lazy(function, options, arguments, &mut errors);
        }
    }
    check_names(options, arguments, &mut errors);
    for argument in arguments {
        check_argument(argument, function, options, &mut errors);
    }
    errors.into_result()
}

fn check_function(function: &Function, options: &Options, errors: &mut Errors) {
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
    let values = options.batch.as_ref().and(batch::map_values(&returned));
    if types::is_future(&returned) {
        let is_trait_method = returned
            .to_token_stream()
            .to_string()
            .contains("'async_trait");
        let remedy = match is_trait_method {
            true => {
                "move the body to an inherent `async fn` with `#[memoize]`, and call that from the \
                 `#[async_trait]` method"
            }
            false => {
                "memoize an `async fn` instead\n\
                 if `#[async_recursion]` is above `#[memoize]`, swap them"
            }
        };
        errors.add(
            &function.signature.ident,
            format!("a returned future cannot be stored: {remedy}"),
        );
    } else if let Some(borrow) = types::stored_borrow(values.unwrap_or(&returned)) {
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
    for (name, value) in times(options).filter(|_| !options.lazy) {
        if name.starts_with("stale") && options.ttl.is_none() {
            errors.add(
                value,
                format!("`{name}` counts from the end of a `ttl`: add one"),
            );
        }
    }
    if let Some(count) = options.max_entries.as_ref().filter(|count| is_zero(count)) {
        errors.add(count, "`max_entries` is at least 1");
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

/// The options on time other than `ttl`, in either form.
fn times(options: &Options) -> impl Iterator<Item = (&'static str, &Expr)> {
    let closure = options.stale_if_error_closure();
    (options.durations()).chain(closure.map(|closure| ("stale_if_error", closure)))
}

fn is_zero(count: &Expr) -> bool {
    matches!(bare(count), Expr::Lit(ExprLit { lit: Lit::Int(count), .. }) if count.base10_digits() == "0")
}

fn check_scoped(
    function: &Function,
    options: &Options,
    arguments: &[Argument],
    errors: &mut Errors,
) {
    if let Some(asyncness) = function.signature.asyncness {
        errors.add(
            asyncness,
            "a `scoped` table belongs to one thread, which a future may leave: remove `async`\n\
             without `scoped`, no result may depend on a skipped argument",
        );
    }
    if uses_rayon(function.body.stream()) {
        let is_skipped = |it: &&Argument| it.names.iter().any(|name| options.skips(name));
        for argument in arguments.iter().filter(is_skipped) {
            if !types::is_pointer(&argument.ty) && !types::is_plain_copy(&argument.ty) {
                errors.add(
                    &argument.tokens,
                    "`rayon` may run another caller's job inside this call, and a skipped value \
                     cannot tell the two apart: take it by reference",
                );
            }
        }
    }
    let allowed = ["scoped", "skip", "key", "cache_if", "crate"];
    for name in &options.given {
        if !allowed.iter().any(|allowed| name == allowed) {
            errors.add(
                name,
                format!(
                    "a `scoped` table lasts one call and is in no cache: remove `{name}`, or put \
                     it on a memoized function that calls this one"
                ),
            );
        }
    }
}

fn uses_rayon(tokens: TokenStream) -> bool {
    const PREFIXES: &str = "rayon into_par_iter par_bridge par_chunks par_iter par_lines par_sort par_split par_windows";
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(word) => {
            let word = word.to_string();
            PREFIXES.split(' ').any(|prefix| word.starts_with(prefix))
        }
        TokenTree::Group(group) => uses_rayon(group.stream()),
        _ => false,
    })
}

fn check_batch(batch: &Batch, function: &Function, options: &Options, errors: &mut Errors) {
    for (name, count) in [("max", &batch.max), ("concurrency", &batch.concurrency)] {
        if let Some(count) = count.as_ref().filter(|count| is_zero(count)) {
            errors.add(count, format!("`{name}` is at least 1"));
        }
    }
    if let (Some(concurrency), None) = (&batch.concurrency, function.signature.asyncness) {
        errors.add(
            concurrency,
            "only the runs of an `async fn` can overlap: remove `concurrency`, and use threads \
             inside the body",
        );
    }
    if let Some(lazy) = options.given.iter().find(|name| *name == "lazy") {
        errors.add(
            lazy,
            "a `lazy` stage has one result: remove `lazy`, and call this function from a stage",
        );
    }
    for name in &options.given {
        if name == "background" || name == "error_ttl" || name.to_string().starts_with("stale") {
            errors.add(
                name,
                format!(
                    "`{name}` needs a run for each result, and a batch's items share one: remove \
                     it, or memoize a function of one item"
                ),
            );
        }
    }
    let argument = &batch.argument;
    if options.skips(argument) {
        errors.add(
            argument,
            format!("each item of a batch is keyed: remove `{argument}` from `skip`"),
        );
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
    for (name, value) in times(options) {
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
    if let Some(count) = &options.max_entries {
        errors.add(
            count,
            "stages are ranked by their bytes: remove `max_entries`, and give `size` if the result \
             has no `CacheSize`",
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
    let batched = options.batch.as_ref().map(|batch| &batch.argument);
    for named in options.skip.iter().chain(batched) {
        if !names.iter().any(|name| same_name(name, named)) {
            let known: Vec<String> = names.iter().map(|name| format!("`{name}`")).collect();
            let known = if known.is_empty() {
                "none".to_owned()
            } else {
                known.join(", ")
            };
            errors.add(
                named,
                format!("there is no argument `{named}`; this function has {known}"),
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
        let remedy = match options.scoped {
            true => format!("take it by reference, and write `skip({name})`"),
            false => {
                "take a `cachey::Closure<F>`, and pass `cachey::closure!(|x: T| ..)`".to_owned()
            }
        };
        errors.add(
            &argument.tokens,
            format!("a bare closure has no key: {remedy}"),
        );
    } else if !options.lazy
        && (is_keyed || is_replaced)
        && types::has_mutable_reference(&argument.ty)
    {
        let remedy = if name == "self" {
            "take `&self`\n\
             then derive `CacheKey` for the type, or write `scoped, skip(self)` for a table that \
             lasts one call"
        } else if types::is_mutable_map(&argument.ty) || TABLE_NAMES.contains(&&*name) {
            "take `&` instead\n\
             if this is the function's table of results, remove it and write `#[memoize(scoped)]`"
        } else {
            "take `&` instead, and return what changed"
        };
        errors.add(
            &argument.tokens,
            format!(
                "a hit would not make the changes that the body makes through `&mut`: {remedy}"
            ),
        );
    }
}

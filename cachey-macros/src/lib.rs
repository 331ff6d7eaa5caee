//! The macros of `cachey`. Use them through that crate.

mod closure;
mod derive;
mod memoize;
mod unversioned;

use proc_macro::TokenStream;
use syn::parse_macro_input;

/// Remembers a function's results.
///
/// ```
/// #[cachey::memoize]
/// fn fibonacci(n: u64) -> u64 {
///     if n < 2 { n } else { fibonacci(n - 1) + fibonacci(n - 2) }
/// }
///
/// assert_eq!(fibonacci(90), 2_880_067_194_370_816_120);
/// ```
///
/// It works on free functions, inherent methods, trait impls and default trait methods, sync or
/// async, generic or not. Every argument, `self`, and every type and const parameter is part of the
/// key, through `CacheKey`. A stored value is `Clone + CacheSize + Send + Sync + 'static`. When the
/// declared return type is a `Result`, only `Ok` is stored.
///
/// | Option | Meaning |
/// |---|---|
/// | `cache = EXPR` | Uses this `Cache` in place of `cachey::GLOBAL` |
/// | `skip(a, self)` | Leaves these arguments out of the key |
/// | `key(a = EXPR, extra = EXPR)` | Keys `a` by this expression instead. Any other name adds a part |
/// | `cache_if = \|value\| EXPR` | Stores the value only when this is true |
/// | `size = \|value\| EXPR` | Gives the value's bytes, for a type without `CacheSize` |
/// | `max_entries = EXPR` | Keeps at most this many results in memory. They then need no `CacheSize` |
/// | `entry = NAME` | Also defines `NAME`, which returns the `Entry` of a call |
/// | `ttl = EXPR`, `ttl = \|value\| EXPR` | Expires a result this long after it was ready |
/// | `idle = EXPR` | Expires a result that has gone unused for this long. It cannot go with `persist` |
/// | `stale_while_revalidate = EXPR` | For this long past the `ttl`, serves the old value while one call computes a new one |
/// | `stale_if_error = EXPR`, `stale_if_error = \|error\| EXPR` | For this long past the `ttl`, serves the old value in place of an `Err` |
/// | `error_ttl = EXPR` | Shares an `Err`, and keeps it in memory for this long. The error is `Clone + Send + Sync + 'static` |
/// | `background` | Runs the body apart from its caller. Arguments are `Clone + Send + 'static`, or references to `ToOwned` types |
/// | `persist` | Also keeps results on disk and in Redis. The value is `Serialize + DeserializeOwned` |
/// | `codec = TYPE` | With `persist`, stores the value through this `Codec` in place of serde |
/// | `version = "LABEL"` | With `persist` or `lazy`, lets the label stand for the body and all that it reaches |
/// | `lazy` | Returns a `Task<R>` at once. Arguments are `Clone + Send + Sync + 'static` |
/// | `batch(ARGUMENT, max = EXPR, concurrency = EXPR, progress = \|done, total\| EXPR)` | Keeps each item of a slice or `Vec` apart, and runs the body on those that are missing |
/// | `scoped` | Keeps results in a table that lasts one outermost call, and in no cache. The value is `Clone + 'static` |
/// | `crate = PATH` | Says where `cachey` is, when the dependency is renamed |
///
/// Every time is a `Duration`. The module `cachey::manual::attribute` explains each option.
#[proc_macro_attribute]
pub fn memoize(options: TokenStream, item: TokenStream) -> TokenStream {
    memoize::memoize(options.into(), item.into()).into()
}

/// What `cachey::closure!` expands to.
#[proc_macro]
pub fn keyed_closure(input: TokenStream) -> TokenStream {
    closure::closure(input.into()).into()
}

/// Says that an item never affects a result, as a logger or a progress bar does not.
///
/// It goes on a function, static, type, trait, impl or inline module. The version of a `persist` or
/// `lazy` function then leaves out the item and all that only it reaches, so editing them keeps the
/// stored results. If the item does affect a result, that result goes stale.
///
/// ```
/// #[cachey::unversioned]
/// fn note(text: &str) {
///     eprintln!("note: {text}");
/// }
///
/// #[cachey::memoize(persist)]
/// fn square(n: u64) -> u64 {
///     note("squaring");
///     n * n
/// }
/// ```
#[proc_macro_attribute]
pub fn unversioned(options: TokenStream, item: TokenStream) -> TokenStream {
    unversioned::unversioned(options.into(), item.into()).into()
}

/// Derives `CacheKey` from the type's name, its variant and each of its fields.
///
/// ```
/// #[derive(cachey::CacheKey)]
/// struct Search {
///     word: String,
///     #[cache_key(skip)]
///     verbose: bool,
/// }
/// ```
///
/// | Attribute | On | Meaning |
/// |---|---|---|
/// | `#[cache_key(skip)]` | a field | Leave it out. No result may depend on it |
/// | `#[cache_key(serde)]` | a field | Key it through `Serialize` |
/// | `#[cache_key(crate = PATH)]` | the type | Where `cachey` is, when the dependency is renamed |
#[proc_macro_derive(CacheKey, attributes(cache_key))]
pub fn derive_cache_key(input: TokenStream) -> TokenStream {
    derive::cache_key(&parse_macro_input!(input)).into()
}

/// Derives `CacheSize` as the sum over the fields.
///
/// ```
/// use cachey::CacheSize;
///
/// #[derive(CacheSize)]
/// struct Image {
///     pixels: Vec<u8>,
/// }
///
/// assert_eq!(Image { pixels: vec![0; 100] }.cache_size(), size_of::<Image>() + 100);
/// ```
///
/// | Attribute | On | Meaning |
/// |---|---|---|
/// | `#[cache_size(skip)]` | a field | Count nothing beyond its place in the type |
/// | `#[cache_size(serde)]` | a field | Estimate its bytes through `Serialize` |
/// | `#[cache_size(with = PATH)]` | a field | Take its heap bytes from a `fn(&T) -> usize` or a `fn(&T, &mut Seen) -> usize` |
/// | `#[cache_size(crate = PATH)]` | the type | Where `cachey` is, when the dependency is renamed |
#[proc_macro_derive(CacheSize, attributes(cache_size))]
pub fn derive_cache_size(input: TokenStream) -> TokenStream {
    derive::cache_size(&parse_macro_input!(input)).into()
}

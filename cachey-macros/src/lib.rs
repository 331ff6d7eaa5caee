//! The macros of `cachey`. Use them through that crate.

mod derive;
mod memoize;
mod unversioned;

use proc_macro::TokenStream;
use syn::parse_macro_input;

/// Remembers a function's results.
///
/// It works on free functions, inherent methods, trait impls and default trait methods, sync or
/// async, generic or not. Every argument, `self`, and every type and const parameter is part of the
/// key, through `CacheKey`. A stored value is `Clone + CacheSize + Send + Sync + 'static`. When the
/// declared return type is a `Result`, only `Ok` is stored.
///
/// | Option | Meaning |
/// |---|---|
/// | `cache = EXPR` | Anything that derefs to a `Cache`. The default is `cachey::GLOBAL` |
/// | `skip(a, self)` | Leave these arguments out of the key |
/// | `key(a = EXPR, extra = EXPR)` | Key `a` by this expression instead; any other name adds a part |
/// | `ttl = EXPR` | A `Duration`, counted from when the result was ready |
/// | `cache_if = \|value\| EXPR` | Store only when true |
/// | `size = \|value\| EXPR` | Bytes of the stored value, for a type without `CacheSize` |
/// | `entry = NAME` | Also define `NAME`, which returns an `Entry` for a call |
/// | `persist` | Also use the disk and Redis tiers; the value is `Serialize + DeserializeOwned` |
/// | `version = "LABEL"` | With `persist`: the label stands for the body and all that it reaches |
/// | `lazy` | Callers get a `Task<R>` at once. Arguments are `Clone + Send + Sync + 'static` |
/// | `crate = PATH` | Where `cachey` is, when the dependency is renamed |
#[proc_macro_attribute]
pub fn memoize(options: TokenStream, item: TokenStream) -> TokenStream {
    memoize::memoize(options.into(), item.into()).into()
}

/// Says that an item never affects a result, as a logger or a progress bar does not.
///
/// It goes on a function, static, type, trait, impl or inline module. The version of a `persist` or
/// `lazy` function then leaves out the item and all that only it reaches, so editing them keeps the
/// stored results. If the item does affect a result, that result goes stale.
#[proc_macro_attribute]
pub fn unversioned(options: TokenStream, item: TokenStream) -> TokenStream {
    unversioned::unversioned(options.into(), item.into()).into()
}

/// Derives `CacheKey` from the type's name, its variant and each of its fields.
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

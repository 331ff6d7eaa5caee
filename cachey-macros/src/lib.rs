//! The macros of `cachey`. Use them through that crate.

mod memoize;

use proc_macro::TokenStream;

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
/// | `crate = PATH` | Where `cachey` is, when the dependency is renamed |
#[proc_macro_attribute]
pub fn memoize(options: TokenStream, item: TokenStream) -> TokenStream {
    memoize::memoize(options.into(), item.into()).into()
}

//! What to write in place of the options of the `cached` and `memoize` crates.

use proc_macro2::TokenTree;
use syn::parse::ParseStream;
use syn::{Expr, ExprLit, Ident, Lit, Token};

/// `rest` follows the option's name.
pub(super) fn advice(name: &Ident, rest: ParseStream<'_>) -> Option<String> {
    let name = name.to_string();
    let has_value = rest.peek(Token![=]) || rest.peek(Token![:]);
    let value = rest.fork();
    let value = (has_value && value.parse::<TokenTree>().is_ok()).then(|| value.parse().ok());
    // Their own value, if it can stand in the advice.
    let word = match value.flatten() {
        Some(Expr::Lit(ExprLit {
            lit: Lit::Int(number),
            ..
        })) => Some(number.to_string()),
        Some(Expr::Path(name)) => name.path.get_ident().map(Ident::to_string),
        _ => None,
    };
    let word = word.as_deref();

    let (owner, advice) = match from_cached(&name, has_value, word) {
        Some(advice) => ("`cached`", advice),
        None => ("the `memoize` crate", from_memoize(&name, word)?),
    };
    let written = match name.as_str() {
        "size" => "size = COUNT",
        "key" => "key = TYPE",
        other => other,
    };
    Some(format!("`{written}` belongs to {owner}: {advice}"))
}

fn from_cached(name: &str, has_value: bool, value: Option<&str>) -> Option<String> {
    let is_number =
        value.is_some_and(|value| value.starts_with(|sign: char| sign.is_ascii_digit()));
    let ttl = |unit| {
        let value = value.unwrap_or("..");
        format!("write `ttl = Duration::from_{unit}({value})`")
    };
    let advice = match name {
        "time" | "ttl_secs" => return Some(ttl("secs")),
        "ttl_millis" => return Some(ttl("millis")),
        "size" if is_number => return Some(max_entries(value)),
        "max_size" => return Some(max_entries(value)),
        "time_refresh" | "refresh" => "remove it, and write `idle` in place of `ttl`",
        "expires" => "write `ttl = |value| EXPR`, which gives the time that the value has left",
        "result" => "remove it: only the `Ok` of a `Result` is ever stored",
        "option" => "write `cache_if = Option::is_some`",
        "cache_none" => "remove it: `None` is stored as any value is",
        "cache_err" => "write `error_ttl = Duration::from_secs(60)`",
        "result_fallback" => "write `stale_if_error = Duration::from_secs(60)`",
        "key" if has_value => "remove it: a key's type is never written",
        "convert" => {
            "remove it, and every argument is keyed without a copy\n\
             to key one by an expression, write `key(argument = EXPR)`"
        }
        "in_impl" => "remove it, and derive `CacheKey` for the type, since `self` is in the key",
        "sync_writes" | "sync_writes_buckets" | "sync_lock" | "unsync_reads" | "shards" => {
            "remove it: callers of one key always share one run"
        }
        "unbound" => "remove it: all functions share one budget in bytes",
        "with_cached_flag" => "return the plain value, and call it inside `cachey::with_status`",
        "force_refresh" => "remove it, and have the caller use `cachey::refresh`",
        "name" | "companions" | "companions_vis" => {
            "remove it; `entry = NAME` gives a way to read, set and invalidate one result"
        }
        "io_cached" | "disk" | "redis" => {
            "write `persist`, which uses the disk, and Redis when `CACHEY_REDIS` is set"
        }
        "disk_dir" => "remove it, and set `CACHEY_DIR`",
        "map_error" => "remove it: a fault in a store fails no call",
        "cache_prefix_block" => "remove it: a key holds its function's name and code",
        "durable" => "remove it: a crash can cost a stored result, but not corrupt one",
        "ty" | "create" => {
            "write `max_entries` and `ttl`, or `cache = CACHE` with a `cachey::Cache`"
        }
        _ => return None,
    };
    Some(advice.to_owned())
}

fn from_memoize(name: &str, value: Option<&str>) -> Option<String> {
    Some(match name {
        "Capacity" => max_entries(value),
        "TimeToLive" => "write `ttl = DURATION`".to_owned(),
        "SharedCache" => "remove it: all threads share results".to_owned(),
        "CustomHasher" | "HasherInit" => "remove it: cachey has its own table".to_owned(),
        "Ignore" => {
            let argument = value.unwrap_or("argument");
            format!(
                "write `scoped, skip({argument})` for a table that lasts one call\n\
                 `skip({argument})` alone is right only if no result depends on `{argument}`"
            )
        }
        _ => return None,
    })
}

fn max_entries(value: Option<&str>) -> String {
    format!("write `max_entries = {}`", value.unwrap_or("COUNT"))
}

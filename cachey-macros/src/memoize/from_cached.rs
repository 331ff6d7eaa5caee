//! What to write in place of the options of the `cached` crate.

use syn::parse::ParseStream;
use syn::{Ident, LitInt, Token};

/// `rest` follows the option's name.
pub(super) fn advice(name: &Ident, rest: ParseStream<'_>) -> Option<String> {
    let is_number = rest.peek(Token![=]) && rest.peek2(LitInt);
    let advice = match name.to_string().as_str() {
        "time" | "ttl_secs" | "ttl_millis" => "write `ttl = Duration::from_secs(60)`",
        "time_refresh" | "refresh" => "write `idle = Duration::from_secs(60)`",
        "size" | "max_size" if is_number => {
            "remove it: all functions share one budget in bytes, which `CACHEY_MEMORY` or `cache = CACHE` sets"
        }
        "result" => "remove it: only the `Ok` of a `Result` is ever stored",
        "option" => "write `cache_if = Option::is_some`",
        "result_fallback" => "write `stale_if_error = Duration::from_secs(60)`",
        "convert" => "write `key(argument = EXPR)` or `skip(argument)`",
        "sync_writes" => "remove it: callers of one key always share one run",
        "io_cached" | "disk" | "redis" | "map_error" => {
            "write `persist`, which uses the disk, and Redis when `CACHEY_REDIS` is set; their faults fail no call"
        }
        "ty" | "create" => "write `cache = CACHE`, with a `cachey::Cache`",
        _ => return None,
    };
    let written = if is_number {
        format!("{name} = N")
    } else {
        name.to_string()
    };
    Some(format!("`{written}` belongs to `cached`: {advice}"))
}

//! Expansions raise no lint in a strict crate. Clippy checks this module in `.ci/run`.

#![deny(
    warnings,
    clippy::pedantic,
    clippy::nursery,
    unused_qualifications,
    unreachable_pub
)]
#![forbid(
    unsafe_code,
    unused_variables,
    unused_mut,
    unused_braces,
    unused_parens,
    unreachable_code
)]

use std::time::Duration;

use cachey::{Cache, CacheKey, memoize};

static CACHE: Cache = Cache::new(1 << 20);

#[memoize(cache = CACHE)]
#[expect(dead_code, reason = "an unused function must still warn")]
fn unused() {}

#[memoize(cache = CACHE, ttl = Duration::from_secs(9), cache_if = |text| !text.is_empty(), entry = join_entry)]
fn join((left, right): (u8, u8), _ignored: u8, mut separator: String) -> String {
    separator.push(' ');
    format!("{left}{separator}{right}")
}

#[memoize(cache = CACHE, persist, skip(base, _guard), key(rounded = base / 10))]
async fn parse(text: &str, base: u32, _guard: &Cache) -> Result<u32, std::num::ParseIntError> {
    futures_lite::future::yield_now().await;
    u32::from_str_radix(text, base)
}

#[memoize(cache = CACHE)]
async fn fail() -> u8 {
    futures_lite::future::yield_now().await;
    panic!("always")
}

#[derive(CacheKey)]
struct Text(String);

impl Text {
    #[memoize(cache = CACHE, entry = upper_entry)]
    fn upper(&self) -> String {
        self.0.to_uppercase()
    }
}

#[test]
fn strict_functions_work() {
    assert_eq!(join((1, 2), 0, ",".into()), "1, 2");
    assert_eq!(join_entry((1, 2), 0, ",".into()).peek().unwrap(), "1, 2");
    assert_eq!(
        futures_lite::future::block_on(parse("11", 2, &CACHE)),
        Ok(3)
    );
    assert_eq!(Text("a".into()).upper(), "A");
    assert_eq!(Text("a".into()).upper_entry().peek().unwrap(), "A");
    assert!(std::panic::catch_unwind(|| futures_lite::future::block_on(fail())).is_err());
}

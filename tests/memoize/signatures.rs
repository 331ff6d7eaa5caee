//! Every shape of function keeps its meaning.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt::{Debug, Display};
use std::io;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use cachey::{Cache, CacheKey, CacheSize, memoize};
use futures_lite::future::block_on;

use crate::support::Runs;

static CACHE: Cache = Cache::new(1 << 24);

/// Misses and hits of the function whose name ends so.
fn counts(name: &str) -> (u64, u64) {
    let stats = CACHE.stats();
    let mut rows = stats
        .functions
        .iter()
        .filter(|row| row.name.ends_with(name));
    let row = rows
        .next()
        .unwrap_or_else(|| panic!("no `{name}` in\n{stats}"));
    assert!(rows.next().is_none(), "`{name}` is ambiguous in\n{stats}");
    (row.misses, row.hits)
}

#[test]
fn parameters_may_have_the_names_of_generated_locals() {
    #[memoize(cache = CACHE)]
    fn named(
        key: u8,
        cache: u8,
        result: u8,
        miss: u8,
        hit: u8,
        writer: u8,
        keeping: u8,
    ) -> [u8; 7] {
        [key, cache, result, miss, hit, writer, keeping]
    }
    #[memoize(cache = CACHE)]
    async fn named_async(never: u8, miss: u8, (argument2, _): (u8, u8)) -> [u8; 3] {
        [never, miss, argument2]
    }
    for _ in 0..2 {
        assert_eq!(named(1, 2, 3, 4, 5, 6, 7), [1, 2, 3, 4, 5, 6, 7]);
        assert_eq!(block_on(named_async(1, 2, (3, 4))), [1, 2, 3]);
    }
    assert_eq!(counts("::named"), (1, 1));
    assert_eq!(counts("::named_async"), (1, 1));
}

#[no_implicit_prelude]
mod bare {
    use ::cachey as renamed;

    #[renamed::memoize(cache = super::CACHE, crate = renamed, entry = double_entry)]
    pub fn double(n: u32) -> u32 {
        n * 2
    }

    #[::cachey::memoize(cache = super::CACHE, persist, ttl = ::std::time::Duration::MAX)]
    pub async fn triple(n: u32) -> u32 {
        n * 3
    }
}

#[test]
fn needs_no_prelude_and_no_fixed_crate_name() {
    assert_eq!(bare::double(4), 8);
    assert_eq!(bare::double_entry(4).peek(), Some(8));
    assert_eq!(
        [block_on(bare::triple(4)), block_on(bare::triple(4))],
        [12, 12]
    );
    assert_eq!(counts("bare::triple"), (1, 1));
}

/// Defines the same functions sync or async, and checks them.
macro_rules! shapes {
    ($module:ident, $run:expr, $($asyncness:tt)?) => {
        mod $module {
            use super::*;

            #[memoize(cache = CACHE)]
            $($asyncness)? fn generic<'a, T, const N: usize>(prefix: &'a str, items: &'a [T; N], tail: impl CacheKey + Display) -> String
            where
                T: CacheKey + Debug,
            {
                format!("{prefix}{items:?}{tail}")
            }

            #[memoize(cache = CACHE)]
            $($asyncness)? fn identity<T: CacheKey + CacheSize + Clone + Send + Sync + 'static>(value: T) -> T {
                value
            }

            #[memoize(cache = CACHE)]
            $($asyncness)? fn patterns((a, mut b): (u8, u8), mut n: u8, _: char, &[c, ..]: &[u8; 2], _unused: u8) -> u8 {
                n += a;
                b += c;
                n * b
            }

            #[derive(CacheKey, CacheSize, Clone, Debug, PartialEq)]
            struct Scale(u32);

            impl Scale {
                #[memoize(cache = CACHE)]
                $($asyncness)? fn new(factor: u32) -> Self {
                    Self(factor)
                }

                #[memoize(cache = CACHE)]
                $($asyncness)? fn grown(mut self) -> Self {
                    self.0 += 1;
                    self
                }

                #[memoize(cache = CACHE)]
                $($asyncness)? fn shared(self: Arc<Self>, n: u32) -> u32 {
                    self.0 * n
                }
            }

            #[memoize(cache = CACHE, size = |_| 32)]
            $($asyncness)? fn coerced(n: u8) -> Arc<dyn Debug + Send + Sync> {
                #![allow(clippy::needless_return)]
                if n == 0 {
                    return Arc::new("zero");
                }
                return Arc::new(n);
            }

            #[memoize(cache = CACHE)]
            $($asyncness)? fn parsed(text: &str) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
                let limit: u8 = text.parse()?;
                (0..limit).map(Ok).collect()
            }

            #[memoize(cache = CACHE, size = |_| 8)]
            $($asyncness)? fn opaque(n: u8) -> impl Iterator<Item = u8> + Clone + Send + Sync + 'static {
                0..n
            }

            #[memoize(cache = CACHE)]
            $($asyncness)? fn borrowed_error(text: &str) -> Result<Cow<'static, str>, &str> {
                if text.is_empty() { Ok("empty".into()) } else { Err(text) }
            }

            #[memoize(cache = CACHE)]
            $($asyncness)? fn unit() {}

            #[memoize(cache = CACHE)]
            $($asyncness)? fn shadowing(n: u8, #[cfg(any())] absent: Missing) -> Option<u8> {
                use std::option::Option::Some as Option;
                Option(n)
            }

            #[test]
            fn every_shape_runs_once_and_gives_the_plain_result() {
                for _ in 0..2 {
                    assert_eq!($run(generic("a", &[1, 2], 'z')), "a[1, 2]z");
                    assert_eq!($run(identity(String::from("same"))), "same");
                    assert_eq!($run(patterns((1, 2), 3, 'x', &[4, 5], 6)), 24);
                    assert_eq!($run(Scale::new(3)), Scale(3));
                    assert_eq!($run(Scale(3).grown()), Scale(4));
                    assert_eq!($run(Arc::new(Scale(3)).shared(2)), 6);
                    assert_eq!(format!("{:?}", $run(coerced(0))), "\"zero\"");
                    assert_eq!($run(parsed("3")).unwrap(), [0, 1, 2]);
                    assert_eq!($run(opaque(3)).sum::<u8>(), 3);
                    assert_eq!($run(borrowed_error("")).unwrap(), "empty");
                    assert_eq!($run(shadowing(1)), Some(1));
                    $run(unit());
                }
                for name in [
                    "generic", "identity", "patterns", "Scale::new", "Scale::grown", "Scale::shared",
                    "coerced", "parsed", "opaque", "borrowed_error", "shadowing", "unit",
                ] {
                    assert_eq!(counts(&format!("{}::{name}", stringify!($module))), (1, 1), "{name}");
                }
                assert!($run(parsed("x")).is_err());
                assert_eq!($run(borrowed_error("no")), Err("no"));
                assert_eq!($run(patterns((1, 2), 3, 'y', &[4, 5], 6)), 24);
                assert_eq!(counts(concat!(stringify!($module), "::patterns")), (2, 1), "`_` is keyed");
            }
        }
    };
}

shapes!(blocking, std::convert::identity,);
shapes!(awaited, block_on, async);

#[test]
fn only_ok_is_stored_under_any_alias() {
    type Res<T> = Result<T, io::Error>;
    static RUNS: Runs = Runs::new();

    #[memoize(cache = CACHE)]
    fn aliased() -> Res<u64> {
        Some(RUNS.next())
            .filter(|run| *run > 2)
            .ok_or(io::ErrorKind::Other.into())
    }
    #[memoize(cache = CACHE)]
    fn with_anyhow(text: &str) -> anyhow::Result<u8> {
        Ok(text.parse()?)
    }
    #[memoize(cache = CACHE)]
    fn nothing() -> Option<u8> {
        None
    }

    assert_eq!(
        [(); 4].map(|()| aliased().ok()),
        [None, None, Some(3), Some(3)]
    );
    assert_eq!(
        ["x", "x", "1", "1"].map(|text| with_anyhow(text).ok()),
        [None, None, Some(1), Some(1)]
    );
    assert_eq!(counts("::with_anyhow"), (3, 1));
    assert_eq!([nothing(), nothing()], [None, None]);
    assert_eq!(counts("::nothing"), (1, 1));
}

#[test]
fn trait_impls_and_default_methods_are_separate_for_each_type() {
    trait Named {
        const NAME: &'static str;

        #[memoize(cache = CACHE)]
        fn shout() -> String {
            Self::NAME.to_uppercase()
        }

        fn own(&self) -> usize;
    }
    impl Named for u8 {
        const NAME: &'static str = "small";

        #[memoize(cache = CACHE)]
        fn own(&self) -> usize {
            Self::NAME.len()
        }
    }
    impl Named for u64 {
        const NAME: &'static str = "big";

        #[memoize(cache = CACHE)]
        fn own(&self) -> usize {
            Self::NAME.len()
        }
    }
    for _ in 0..2 {
        assert_eq!([u8::shout(), u64::shout()], ["SMALL", "BIG"]);
        assert_eq!([1_u8.own(), 1_u64.own()], [5, 3]);
    }
    let stats = CACHE.stats();
    let rows = stats
        .functions
        .iter()
        .filter(|row| row.name.contains("Named>::"));
    assert_eq!(
        rows.map(|row| (row.misses, row.hits)).collect::<Vec<_>>(),
        [(1, 1); 4]
    );
}

#[test]
fn the_cache_is_anything_that_derefs_to_one() {
    static STD: LazyLock<Cache> = LazyLock::new(|| Cache::new(1 << 20));
    static ONCE: once_cell::sync::Lazy<Cache> = once_cell::sync::Lazy::new(|| Cache::new(1 << 20));

    #[memoize(cache = STD)]
    fn in_std() {}
    #[memoize(cache = ONCE)]
    fn in_once_cell() {}
    #[memoize(cache = cache, skip(cache))]
    fn in_argument(cache: Arc<Cache>) {
        drop(cache);
    }
    struct Service {
        cache: Cache,
        runs: u32,
    }
    impl Service {
        #[memoize(cache = self.cache, skip(self))]
        fn run(&mut self) -> u32 {
            self.bump();
            self.runs
        }
        #[memoize(cache = self.cache, skip(self))]
        async fn consume(self) -> u32 {
            let Self { cache, runs } = self;
            drop(cache);
            runs
        }
        fn bump(&mut self) {
            self.runs += 1;
        }
    }

    let passed = Arc::new(Cache::new(1 << 20));
    let mut service = Service {
        cache: Cache::new(1 << 20),
        runs: 0,
    };
    for _ in 0..2 {
        in_std();
        in_once_cell();
        in_argument(Arc::clone(&passed));
        assert_eq!(service.run(), 1);
    }
    for cache in [&STD, &ONCE, &passed, &service.cache] as [&Cache; 4] {
        assert_eq!((cache.stats().misses, cache.stats().hits), (1, 1));
    }
    assert_eq!(block_on(service.consume()), 1);
}

#[test]
fn a_future_is_send_whenever_the_plain_one_is() {
    fn sent<F: Future + Send>(future: F) -> F::Output {
        block_on(future)
    }
    #[memoize(cache = CACHE)]
    async fn with_cell(cell: Cell<u8>) -> Result<u8, Rc<str>> {
        futures_lite::future::yield_now().await;
        Ok(cell.get())
    }
    #[memoize(cache = CACHE, persist)]
    async fn with_boxed_error(n: u8) -> Result<u8, Box<dyn std::error::Error>> {
        Ok(n)
    }
    #[derive(CacheKey)]
    struct Client(u8);
    impl Client {
        #[memoize(cache = CACHE)]
        async fn fetch(&self, path: &str) -> String {
            futures_lite::future::yield_now().await;
            format!("{}{path}", self.0)
        }
    }
    #[memoize(cache = CACHE)]
    async fn local(n: u8) -> u8 {
        let held = Rc::new(n);
        futures_lite::future::yield_now().await;
        *held
    }

    assert_eq!(sent(with_cell(Cell::new(4))), Ok(4));
    assert_eq!(sent(with_boxed_error(4)).unwrap(), 4);
    assert_eq!(sent(Client(1).fetch("/a")), "1/a");
    assert_eq!(block_on(local(5)), 5);
}

#[test]
fn a_future_holds_its_body_once() {
    async fn plain(n: u8) -> u8 {
        let buffer = [n; 16 << 10];
        futures_lite::future::yield_now().await;
        buffer[7]
    }
    #[memoize(cache = CACHE)]
    async fn memoized(n: u8) -> u8 {
        let buffer = [n; 16 << 10];
        futures_lite::future::yield_now().await;
        buffer[7]
    }
    let added = size_of_val(&memoized(1)) - size_of_val(&plain(1));
    assert!(added <= 400, "{added} bytes were added");
}

#[test]
fn an_async_trait_method_can_call_a_memoized_inherent_one() {
    #[async_trait::async_trait]
    trait Source {
        async fn load(&self, id: u8) -> u8;
    }
    #[derive(CacheKey)]
    struct Remote;
    impl Remote {
        #[memoize(cache = CACHE)]
        async fn load_once(&self, id: u8) -> u8 {
            id + 1
        }
    }
    #[async_trait::async_trait]
    impl Source for Remote {
        async fn load(&self, id: u8) -> u8 {
            self.load_once(id).await
        }
    }
    let source: &dyn Source = &Remote;
    assert_eq!([block_on(source.load(1)), block_on(source.load(1))], [2, 2]);
    assert_eq!(counts("Remote::load_once"), (1, 1));
}

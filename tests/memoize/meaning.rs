//! Moving a body into a closure must not change what it means.

use std::sync::Mutex;

use cachey::{Cache, Task, memoize};
use futures_lite::future::block_on;

static CACHE: Cache = Cache::new(1 << 20);

#[test]
fn macro_fragments_keep_their_precedence() {
    macro_rules! define {
        ($sum:expr, $negative:expr, $text:ty, $block:block, $($statement:stmt)*) => {
            #[memoize(cache = CACHE)]
            fn scaled(n: i32) -> i32 { n * $sum }
            #[memoize(cache = CACHE)]
            async fn scaled_async(n: i32) -> i32 { n * $sum }
            #[memoize(cache = CACHE, lazy)]
            fn scaled_lazy(n: i32) -> i32 { n * $sum }
            #[memoize(cache = CACHE)]
            fn with_inner_attribute(n: i32) -> i32 { #![allow(missing_docs)] n * $sum + $negative.pow(2) }
            #[memoize(cache = CACHE, key(n = n * $sum - n))]
            fn keyed(n: i32, _text: $text) -> i32 { n }
            #[memoize(cache = CACHE)]
            fn sized(n: i32) -> [i32; 2 * $sum] { [n; 6] }
            #[memoize(cache = CACHE)]
            fn whole_block() -> i32 $block
            #[memoize(cache = CACHE)]
            fn statements() { $($statement)* }
        };
    }
    define!(1 + 2, -3_i32, &str, { 7 }, let _one = 1 let _two = 2);

    let task: Task<i32> = scaled_lazy(10);
    assert_eq!(
        [scaled(10), block_on(scaled_async(10)), *task.get()],
        [30; 3]
    );
    assert_eq!(with_inner_attribute(10), 39);
    // Without its parentheses, the key of `keyed` would be 2 for every `n`.
    assert_eq!([keyed(1, ""), keyed(2, "")], [1, 2]);
    assert_eq!((sized(1), whole_block(), statements()), ([1; 6], 7, ()));
}

struct Guard<'a> {
    log: &'a Mutex<Vec<(char, bool)>>,
    name: char,
    committed: bool,
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        self.log.lock().unwrap().push((self.name, self.committed));
    }
}

#[test]
fn a_body_changes_its_own_arguments_and_drops_them_last_first() {
    #[memoize(cache = CACHE, skip(first, _second))]
    fn commit(mut first: Guard<'_>, _second: Guard<'_>) {
        first.committed = true;
        assert!(first.committed);
    }
    #[memoize(cache = CACHE, skip(first, _second))]
    async fn commit_async(mut first: Guard<'_>, _second: Guard<'_>) {
        first.committed = true;
        assert!(first.committed);
    }
    let log = Mutex::new(Vec::new());
    let guard = |name| Guard {
        log: &log,
        name,
        committed: false,
    };
    commit(guard('a'), guard('b'));
    block_on(commit_async(guard('c'), guard('d')));
    assert_eq!(
        *log.lock().unwrap(),
        [('b', false), ('a', true), ('d', false), ('c', true)]
    );
}

#[test]
fn an_alias_may_lend_to_its_error() {
    type Parsed<'a, T> = Result<T, &'a str>;
    #[memoize(cache = CACHE)]
    fn parse(text: &str) -> Parsed<'_, u8> {
        text.parse().map_err(|_| text)
    }
    assert_eq!([parse("1"), parse("x")], [Ok(1), Err("x")]);
}

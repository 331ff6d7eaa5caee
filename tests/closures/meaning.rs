//! A closure does what it would without the macro, and each variable that it uses is in its key.

use std::rc::Rc;

use cachey::{CacheKey, Fingerprint, closure};
use futures_lite::future::block_on;

/// The closure takes a `usize`, and gives another value and key for another `$capture`.
macro_rules! check {
    ($capture:ident, $($closure:tt)*) => {
        let [one, other] = [2_usize, 3].map(|$capture| {
            let (keyed, plain) = (closure!($($closure)*), $($closure)*);
            assert_eq!([0, 2, 5].map(&*keyed), [0, 2, 5].map(plain));
            Fingerprint::of(&keyed)
        });
        assert_ne!(one, other);
    };
}

#[test]
fn a_name_that_is_bound_inside_is_no_capture() {
    check!(n, |x: usize| {
        let before = n;
        let n = n + x;
        let (a, _) = (n, 0);
        before + a + (0..x).map(|n| n * 2).sum::<usize>()
    });
    check!(n, |x: usize| if let Some(n) = x.checked_sub(n) {
        n
    } else {
        n + 10
    });
    check!(n, move |x: usize| match x {
        small if small < n => small,
        n @ 5 => n,
        _ => n,
    });
    check!(n, |x: usize| -> usize {
        let mut sum = 0;
        for n in 0..n {
            sum += n + x;
        }
        sum + n
    });
}

#[test]
fn captures_are_found_in_macros_and_format_strings() {
    check!(n, |x: usize| format!("{x}{n} {{other}}"));
    check!(n, |x: usize| format!("{own:0n$}", own = x));
    check!(n, |x: usize| vec![x; n]);
    check!(n, |x: usize| matches!(Some(x), Some(y) if y > n));
    check!(n, |x: usize| (stringify!(n), x == n));
}

#[test]
fn a_function_is_no_capture() {
    fn double(n: usize) -> usize {
        n * 2
    }
    check!(n, |x: usize| double(n) + Some(x).map_or(n, double));
}

#[test]
fn a_field_may_be_written_by_its_name_alone() {
    #[derive(Debug, PartialEq)]
    struct Pair {
        x: usize,
        n: usize,
    }
    check!(n, |x: usize| Pair { x, n });
}

#[test]
fn a_future_or_a_closure_that_it_returns_has_its_own_copy() {
    let n = 2_u32;
    let (later, adder) = (
        closure!(move |x: u32| async move { x + n }),
        closure!(move |x: u32| move || x + n),
    );
    let waiting = closure!(async |x: u32| x * n);
    assert_eq!(
        (block_on(later(1)), adder(2)(), block_on(waiting(3))),
        (3, 4, 6)
    );
}

#[test]
fn self_is_a_capture() {
    #[derive(CacheKey)]
    struct Words(Vec<String>);
    impl Words {
        fn last(&self) -> (&str, Fingerprint) {
            let word = closure!(|back: usize| self.0[self.0.len() - back].as_str());
            (word(1), Fingerprint::of(&word))
        }
    }
    let [one, other] = ["a", "b"].map(|word| Words(vec![word.to_owned()]));
    assert_eq!(one.last().0, "a");
    assert_ne!(one.last().1, other.last().1);
}

#[test]
fn captures_are_cloned_and_dropped_with_the_closure() {
    let shared = Rc::new(1_u8);
    let (small, held, text) = (2_u8, Rc::clone(&shared), String::from("abc"));
    let sum = closure!(move || usize::from(small + *held) + text.len());
    let (key, copy) = (Fingerprint::of(&sum), Box::new(sum.clone()));
    assert_eq!(Rc::strong_count(&shared), 3);
    drop(sum);
    assert_eq!((copy(), Fingerprint::of(&copy)), (6, key));
    drop(copy);
    assert_eq!(Rc::strong_count(&shared), 1);
}

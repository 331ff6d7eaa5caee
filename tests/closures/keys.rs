use std::cell::Cell;
use std::fs;
use std::sync::Arc;

use cachey::{Closure, Fingerprint, InputFile, Sandbox, Task, closure, memoize};

#[memoize(entry = applied)]
fn apply<F: Fn(u32) -> u32>(n: u32, f: &Closure<F>) -> u32 {
    f(n)
}

#[track_caller]
fn runs(expected: u64, calls: impl FnOnce()) {
    let sandbox = Sandbox::new();
    sandbox.run(calls);
    assert_eq!(sandbox.stats().misses, expected);
}

#[test]
fn another_capture_is_a_miss() {
    runs(3, || {
        for (factor, offset) in [(2, 3), (3, 2), (2, 3), (2, 4)] {
            let line = closure!(move |n: u32| n * factor + offset);
            assert_eq!(apply(10, &line), 10 * factor + offset);
        }
    });
}

#[test]
fn other_code_is_a_miss() {
    runs(2, || {
        assert_eq!(apply(10, &closure!(|n: u32| n + 1)), 11);
        assert_eq!(apply(10, &closure!(|n: u32| n + 2)), 12);
    });
}

#[test]
fn a_local_item_of_the_same_name_is_other_code() {
    fn first() -> u32 {
        const STEP: u32 = 1;
        apply(0, &closure!(|n: u32| n + STEP))
    }
    fn second() -> u32 {
        const STEP: u32 = 2;
        apply(0, &closure!(|n: u32| n + STEP))
    }
    runs(2, || assert_eq!((first(), second()), (1, 2)));
}

#[test]
#[cfg(feature = "disk")]
fn the_same_closure_in_another_place_is_a_hit() {
    #[derive(cachey::CacheKey)]
    struct Step(u32);
    #[memoize]
    fn twice(f: Closure<impl Fn(u32) -> u32>) -> u32 {
        f(f(0))
    }
    fn elsewhere(step: Step) -> u32 {
        twice(closure!(move |n: u32| n + step.0))
    }
    runs(2, || {
        let step = Step(2);
        assert_eq!(
            (
                twice(closure!(move |n: u32| n + step.0)),
                elsewhere(Step(2))
            ),
            (4, 4)
        );
        apply(1, &closure!(|n: u32| n * 2));
        assert_eq!(applied(1, &closure!(|n: u32| n * 2)).peek(), Some(2));
    });
}

#[test]
fn a_capture_is_keyed_as_it_is_at_the_call() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let (input, scale) = (InputFile::new(file.path()), &Cell::new(1));
    let size = closure!(move |n: u32| n + scale.get() * fs::read(&input).unwrap().len() as u32);
    runs(3, || {
        for (text, factor, expected) in [("a", 1, 1), ("abc", 1, 3), ("abc", 2, 6)] {
            fs::write(&file, text).unwrap();
            scale.set(factor);
            assert_eq!((apply(0, &size), apply(0, &size)), (expected, expected));
        }
    });
}

#[test]
fn parameters_of_the_code_around_it_are_in_the_key() {
    struct Wide<T>(T);
    impl<T> Wide<T> {
        fn scaled<const N: u32>() -> u32 {
            apply(1, &closure!(|x: u32| x * N * size_of::<Self>() as u32))
        }
    }
    runs(5, || {
        let plain = [
            Wide::<u8>::scaled::<2>(),
            Wide::<u8>::scaled::<3>(),
            Wide::<u32>::scaled::<3>(),
        ];
        assert_eq!((plain, Wide::<u8>::scaled::<2>()), ([2, 3, 12], 2));
        let [small, large] = [
            {
                struct Local(#[expect(dead_code)] u8);
                Wide::<Local>::scaled::<1>()
            },
            {
                struct Local(#[expect(dead_code)] u64);
                Wide::<Local>::scaled::<1>()
            },
        ];
        assert_eq!((small, large), (1, 8));
    });
}

#[test]
fn a_captured_closure_counts_by_its_own_key() {
    fn doubled<F: Fn(u32) -> u32>(inner: Closure<F>) -> Fingerprint {
        Fingerprint::of(&closure!([inner] move |n: u32| inner(n) * 2))
    }
    let adding = |step: u32| doubled(closure!(move |n: u32| n + step));
    assert_eq!(adding(1), adding(1));
    assert_ne!(adding(1), adding(2));
    assert_ne!(
        doubled(closure!(|n: u32| n + 1)),
        doubled(closure!(|n: u32| n + 2))
    );
}

#[test]
fn a_bare_closure_beside_one_is_still_told_apart() {
    #[memoize(skip(bare))]
    fn both<F: Fn() -> u32, G: Fn() -> u32>(keyed: Closure<F>, bare: G) -> u32 {
        keyed() + bare()
    }
    let one = closure!(|| 1);
    let (two, three) = (|| both(one, || 1), || both(one, || 2));
    assert_eq!((two(), three()), (2, 3));
}

#[test]
fn lazy_stages_take_closures() {
    #[memoize(lazy)]
    fn numbers() -> Vec<u32> {
        (0..10).collect()
    }
    #[memoize(lazy)]
    fn filter<F>(all: Task<Vec<u32>>, keep: Closure<F>) -> Vec<u32>
    where
        F: Fn(&u32) -> bool + Clone + Send + Sync + 'static,
    {
        all.get().iter().copied().filter(&*keep).collect()
    }
    let above = |least: Arc<u32>| filter(numbers(), closure!(move |n: &u32| *n > *least));
    runs(3, || {
        assert_eq!(*above(7.into()).get(), [8, 9]);
        assert_eq!(*above(8.into()).get(), [9]);
        assert_eq!(*above(7.into()).get(), [8, 9]);
    });
}

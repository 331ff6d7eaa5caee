//! The kinds of function that can be `lazy`.

#![deny(warnings, clippy::pedantic)]

use std::fmt::{Debug, Display};
use std::sync::Arc;

use cachey::{Cache, CacheKey, CacheSize, Task, memoize};

use crate::lab::{Lab, ROOMY, lab};

#[derive(CacheKey, Clone)]
struct Scale {
    factor: u64,
    #[cache_key(skip)]
    cache: Arc<Cache>,
}

impl Scale {
    #[memoize(lazy, cache = self.cache)]
    fn by_value(mut self, input: Task<u64>) -> u64 {
        self.factor += 1;
        self.factor * *input.get()
    }

    #[memoize(lazy, cache = self.cache)]
    fn shared(self: Arc<Self>, input: Task<u64>) -> u64 {
        self.factor * *input.get()
    }
}

trait Doubling: CacheKey + Clone + Send + Sync + 'static {
    fn single(self) -> Task<u64>;

    #[memoize(lazy)]
    fn double(self) -> u64 {
        *self.single().get() * 2
    }
}

impl Doubling for Scale {
    #[memoize(lazy)]
    fn single(self) -> u64 {
        self.factor
    }
}

#[test]
fn methods_are_keyed_by_self() {
    let cache = Arc::new(Cache::new(ROOMY));
    for factor in [2, 3] {
        let cache = Arc::clone(&cache);
        let scale = Scale { factor, cache };
        assert_eq!(
            *scale.clone().by_value(Task::value(5)).get(),
            (factor + 1) * 5
        );
        assert_eq!(*scale.clone().double().get(), factor * 2);
        assert_eq!(*Arc::new(scale).shared(Task::value(5)).get(), factor * 5);
    }
    assert_eq!(cache.stats().entries, 4);
}

#[memoize(lazy)]
fn width<T: 'static, const N: usize>() -> usize {
    size_of::<[T; N]>()
}

#[memoize(lazy)]
fn first<T>(items: Task<Vec<T>>) -> Result<T, &'static str>
where
    T: CacheSize + Clone + Send + Sync + 'static,
{
    items.get().first().cloned().ok_or("empty")
}

#[memoize(lazy)]
fn shown(value: impl CacheKey + Clone + Display + Send + Sync + 'static) -> impl CacheSize + Debug {
    value.to_string()
}

#[test]
fn generic_arguments_are_part_of_the_fingerprint() {
    let widths = [width::<u8, 1>(), width::<u64, 1>(), width::<u8, 3>()];
    assert_eq!(widths.each_ref().map(|task| *task.get()), [1, 8, 3]);
    assert_ne!(widths[0].fingerprint(), widths[1].fingerprint());
    assert_ne!(widths[0].fingerprint(), widths[2].fingerprint());
    assert_eq!(*first(Task::value(vec!['a'])).try_get().unwrap(), 'a');
    assert_eq!(format!("{:?}", shown(1).get()), "\"1\"");
}

#[memoize(lazy, cache = lab.cache, skip(lab), size = |_| 1)]
fn patterns(
    lab: Lab,
    (a, b): (u8, u8),
    mut stage: Vec<u8>,
    _: bool,
) -> Arc<dyn AsRef<[u8]> + Send + Sync> {
    stage.extend([a, b]);
    if a == 0 {
        return Arc::new([]);
    }
    Arc::new(stage)
}

#[test]
fn each_run_starts_from_the_arguments_as_given() {
    let task = patterns(lab(0), (2, 3), vec![1], true);
    for _ in 0..2 {
        assert_eq!((**task.get()).as_ref(), [1, 2, 3]);
    }
}

struct Foreign(String);

#[memoize(
    lazy,
    cache = lab.cache,
    skip(lab, _guard),
    key(word = word.to_lowercase(), edition = 2),
    size = |value| value.0.len() * 1000,
    version = "cachey-tests/shout-1",
)]
fn shout(lab: Lab, word: String, _guard: Arc<()>) -> Foreign {
    Foreign(word.to_uppercase())
}

#[test]
fn options_apply_and_an_unused_argument_lives_as_long_as_the_task() {
    let (lab, guard) = (lab(ROOMY), Arc::new(()));
    let task = shout(lab.clone(), "Word".into(), Arc::clone(&guard));
    assert_eq!(
        (task.get().0.as_str(), Arc::strong_count(&guard)),
        ("WORD", 2)
    );
    assert!(lab.cache.stats().bytes > 4000);
    let same = shout(lab, "word".into(), Arc::default());
    assert_eq!(task.fingerprint(), same.fingerprint());
    drop(task);
    assert_eq!(Arc::strong_count(&guard), 1);
}

#[memoize(lazy)]
fn plus_one(input: Task<u8>) -> u8 {
    *input.get() + 1
}

#[test]
fn namesakes_that_see_different_constants_are_different_stages() {
    let one = {
        const N: u8 = 1;
        #[memoize(lazy)]
        fn constant() -> u8 {
            N
        }
        constant()
    };
    let two = {
        const N: u8 = 2;
        #[memoize(lazy)]
        fn constant() -> u8 {
            N
        }
        constant()
    };
    assert_eq!((*plus_one(one).get(), *plus_one(two).get()), (2, 3));
}

#[test]
fn a_task_has_its_traits_whatever_its_result() {
    fn check<T: CacheKey + Clone + Debug + Send + Sync>(task: &T) -> String {
        format!("{task:?}")
    }
    let task = shout(lab(0), String::new(), Arc::default());
    assert!(check(&task).contains("signatures::shout"));
}

#[no_implicit_prelude]
mod bare {
    #[::cachey::memoize(lazy)]
    pub fn unit() {}
}

#[test]
fn it_needs_no_prelude_and_no_result() {
    assert!(Arc::ptr_eq(&bare::unit().get(), &bare::unit().get()));
}

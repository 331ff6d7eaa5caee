//! What runs, and how often.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::thread;

use cachey::{CacheKey, CacheSize, KeyWriter, Task, memoize};

use crate::lab::{Lab, NOTHING, ROOMY, disabled, every_kind, lab, stage};

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn clean(lab: Lab, raw: Task<Vec<f64>>) -> Vec<f64> {
    lab.note("clean");
    raw.get().iter().copied().filter(|x| !x.is_nan()).collect()
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn mean(lab: Lab, values: Task<Vec<f64>>) -> f64 {
    lab.note("mean");
    let values = values.get();
    values.iter().sum::<f64>() / values.len() as f64
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn variance(lab: Lab, values: Task<Vec<f64>>, mean: Task<f64>) -> f64 {
    lab.note("variance");
    let (values, mean) = (values.get(), *mean.get());
    values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / values.len() as f64
}

#[test]
fn mean_and_variance_share_their_common_stages() {
    let lab = lab(ROOMY);
    let cleaned = || clean(lab.clone(), Task::value(vec![1.0, f64::NAN, 5.0]));
    assert_eq!(*mean(lab.clone(), cleaned()).get(), 3.0);
    assert_eq!(lab.runs(), ["clean", "mean"]);
    let spread = variance(lab.clone(), cleaned(), mean(lab.clone(), cleaned()));
    assert_eq!(*spread.get(), 4.0);
    assert_eq!(lab.runs(), ["variance"]);
}

#[test]
fn building_runs_nothing() {
    let lab = lab(ROOMY);
    let last = stage(&lab, "b", &[&stage(&lab, "a", &[])]);
    let _ = (last.fingerprint(), last.to_dot(), format!("{last:?}"));
    assert_eq!(lab.runs(), NOTHING);
    let stats = lab.cache.stats();
    assert_eq!((stats.hits, stats.misses), (0, 0));
}

#[test]
fn a_get_goes_no_further_back_than_it_must() {
    let lab = lab(ROOMY);
    let c = stage(&lab, "c", &[&stage(&lab, "b", &[&stage(&lab, "a", &[])])]);
    let counts = || (lab.cache.stats().hits, lab.cache.stats().misses);
    assert_eq!((*c.get(), counts()), (3, (0, 3)));
    assert_eq!((*c.get(), counts()), (3, (1, 3)));
    assert_eq!((*stage(&lab, "d", &[&c]).get(), counts()), (4, (2, 4)));
}

#[test]
fn equal_stages_built_apart_run_once_whatever_the_cache_keeps() {
    for lab in every_kind() {
        let shared = || stage(&lab, "b", &[&stage(&lab, "a", &[])]);
        let left = stage(&lab, "left", &[&shared(), &shared()]);
        let right = stage(&lab, "right", &[&shared()]);
        assert_eq!(*stage(&lab, "last", &[&left, &right]).get(), 9);
        assert_eq!(lab.runs(), ["a", "b", "last", "left", "right"]);
    }
}

#[test]
fn a_task_keeps_no_result_of_its_own() {
    for lab in [lab(0), disabled()] {
        let task = stage(&lab, "a", &[]);
        assert_eq!((*task.get(), *task.get()), (1, 1));
        assert_eq!(lab.runs(), ["a", "a"]);
    }
}

#[derive(CacheKey, Clone)]
struct Inputs {
    pair: (Task<u64>, Option<Task<u64>>),
    named: HashMap<String, Task<u64>>,
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn gather(lab: Lab, inputs: Arc<Inputs>) -> Vec<String> {
    let _ = inputs;
    lab.runs()
}

#[test]
fn tasks_inside_other_arguments_are_inputs_and_run_first() {
    let lab = lab(0);
    let build = |last| {
        let inputs = Inputs {
            pair: (stage(&lab, "a", &[]), Some(stage(&lab, "b", &[]))),
            named: HashMap::from([("x".to_owned(), stage(&lab, last, &[]))]),
        };
        gather(lab.clone(), Arc::new(inputs))
    };
    assert_eq!(*build("c").get(), ["a", "b", "c"]);
    assert_eq!(build("c").fingerprint(), build("c").fingerprint());
    assert_ne!(build("c").fingerprint(), build("d").fingerprint());
}

#[test]
fn each_stage_of_a_graph_uses_its_own_cache() {
    let (one, off, other) = (lab(ROOMY), disabled(), lab(ROOMY));
    let last = stage(&other, "c", &[&stage(&off, "b", &[&stage(&one, "a", &[])])]);
    assert_eq!(*last.get(), 3);
    assert_eq!((one.entries(), off.entries(), other.entries()), (1, 0, 1));
    other.cache.clear();
    assert_eq!(*last.get(), 3);
    let runs = [&one, &off, &other].map(|lab| lab.runs().len());
    assert_eq!(runs, [1, 2, 2]);
}

#[test]
fn threads_share_the_runs_of_a_graph() {
    let lab = lab(ROOMY);
    for _ in 0..50 {
        let start = Barrier::new(6);
        thread::scope(|scope| {
            for _ in 0..6 {
                scope.spawn(|| {
                    let a = stage(&lab, "a", &[]);
                    let (b, c) = (stage(&lab, "b", &[&a]), stage(&lab, "c", &[&a]));
                    start.wait();
                    assert_eq!(*stage(&lab, "d", &[&b, &c]).get(), 5);
                });
            }
        });
        assert_eq!(lab.runs(), ["a", "b", "c", "d"]);
        lab.cache.clear();
    }
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn paused(lab: Lab) -> u64 {
    lab.note("paused");
    lab.wait_for("go");
    1
}

#[test]
fn a_stage_invalidated_while_it_runs_stores_nothing() {
    let lab = lab(ROOMY);
    thread::scope(|scope| {
        scope.spawn(|| paused(lab.clone()).get());
        lab.wait_for("paused");
        let name = "pipelines::sharing::paused";
        lab.cache.invalidate_function(name).unwrap();
        lab.note("go");
    });
    assert_eq!(lab.entries(), 0);
}

struct Hashed(Arc<AtomicUsize>);

impl CacheKey for Hashed {
    fn write_key(&self, _: &mut KeyWriter) {
        self.0.fetch_add(1, SeqCst);
    }
}

#[memoize(lazy, cache = lab.cache, skip(lab))]
fn hashings(lab: Lab, source: Task<Hashed>) -> usize {
    source.get().0.load(SeqCst)
}

#[test]
fn a_source_is_hashed_once() {
    let (lab, source) = (lab(0), Task::value(Hashed(Arc::default())));
    for _ in 0..3 {
        assert_eq!(*hashings(lab.clone(), source.clone()).get(), 1);
    }
}

#[test]
fn sources_differ_by_type_as_well_as_by_value() {
    let vector = Task::value(vec![1_u8]).fingerprint();
    assert_eq!(vector, Task::value(vec![1_u8]).fingerprint());
    assert_ne!(vector, Task::value(vec![2_u8]).fingerprint());
    assert_ne!(vector, Task::value([1_u8]).fingerprint());
    let (words, numbers) = (Vec::<String>::new(), Vec::<char>::new());
    assert_ne!(
        Task::value(words).fingerprint(),
        Task::value(numbers).fingerprint()
    );
}

/// Its `Arc`'s count shows how many are alive.
#[derive(CacheSize)]
struct Large(#[cache_size(skip)] Arc<()>);

/// Also gives the most values that were alive when it or a stage before it ran.
#[memoize(lazy, cache = lab.cache, skip(lab, census))]
fn grow(
    lab: Lab,
    census: &'static Arc<()>,
    id: u32,
    inputs: Vec<Task<(Large, usize)>>,
) -> (Large, usize) {
    let _ = id;
    let large = Large(Arc::clone(census));
    let alive = Arc::strong_count(&large.0) - 1;
    (
        large,
        inputs
            .iter()
            .map(|input| input.get().1)
            .fold(alive, usize::max),
    )
}

#[test]
fn an_intermediate_value_is_released_once_its_consumers_finish() {
    for lab in [lab(0), disabled()] {
        let census = Box::leak(Box::default());
        let mut last = grow(lab.clone(), census, 0, Vec::new());
        for id in 1..50 {
            last = grow(lab.clone(), census, id, vec![last]);
        }
        assert_eq!(last.get().1, 2);
        assert_eq!(Arc::strong_count(census), 1);
    }
}

#[test]
fn a_tree_is_finished_branch_by_branch() {
    let (lab, census) = (lab(0), &*Box::leak(Box::default()));
    let node = |id, inputs| grow(lab.clone(), census, id, inputs);
    let mut level: Vec<_> = (0..256).map(|id| node(id, Vec::new())).collect();
    while level.len() > 1 {
        level = level.chunks(2).map(|pair| node(0, pair.to_vec())).collect();
    }
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build();
    let peak = pool.unwrap().install(|| level[0].get().1);
    assert!(peak <= 24, "{peak} of 511 values were alive at once");
}

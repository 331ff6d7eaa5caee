//! `to_dot`.

use cachey::{CacheKey, Task};

use crate::lab::{ROOMY, lab, stage};

#[test]
fn it_shows_each_stage_once_and_whether_it_is_cached() {
    let lab = lab(ROOMY);
    let first = || stage(&lab, "first", &[&Task::value(1)]);
    first().get();
    let last = stage(&lab, "last", &[&first(), &first()]);
    let expected = r#"digraph {
    n0 [label="pipelines::lab::step\nnot cached", shape=box];
    n1 [label="pipelines::lab::step\ncached", shape=box, style=filled];
    n2 [label="u64\nsource", shape=ellipse];
    n1 -> n0;
    n2 -> n1;
}
"#;
    assert_eq!(last.to_dot(), expected);
    assert_eq!(lab.cache.stats().hits, 0);
}

#[derive(CacheKey)]
struct Quoted<const A: char, const B: char, const C: char>;

#[test]
fn names_stay_text() {
    let drawn = Task::value(Quoted::<'"', '\\', '&'>).to_dot();
    let label = r#"Quoted<'\"', '\\\\', '&amp;'>\nsource""#;
    assert!(drawn.contains(label), "{drawn}");
}

//! Which edits change a closure, for a stage that is in a library.

use crate::project::Project;

const LIBRARY: &str = "
#[cachey::memoize(lazy, persist)]
pub fn map<F>(below: u64, change: cachey::Closure<F>) -> Vec<u64>
where F: Fn(u64) -> u64 + Clone + Send + Sync + 'static {
    (0..below).map(&*change).collect()
}

#[cachey::memoize(persist)]
pub fn apply(change: cachey::Closure<impl Fn(u64) -> u64>) -> u64 { change(1) }";

const PROGRAM: &str = r#"
use cachey::closure;

#[derive(cachey::CacheKey, Clone)] struct Model(u64);
impl Model { fn score(&self, n: u64) -> u64 { self.0 * n } }
fn helper(n: u64) -> u64 { n + 10 }

fn main() {
    let (model, step) = (Model(2), 5);
    let scores = PROJECT::map(3, closure!(move |n: u64| model.score(n)));
    let sum = PROJECT::apply(closure!(|n: u64| helper(n) + step));
    println!("{:?} {sum}", scores.get());
}"#;

#[test]
fn a_closure_is_run_again_only_for_its_own_code_and_captures() {
    let project = Project::package("closures", "");
    project.write("src/lib.rs", LIBRARY);
    project.write("src/main.rs", PROGRAM);
    project.run().expect_recomputed(&["map", "apply"]);

    let moved = "fn main() { moved(); }\nfn moved() {\nlet other = closure!(|| 1); other();";
    for (old, new, recomputed) in [
        ("fn main() {", moved, &[][..]),
        ("self.0 * n", "self.0 + n", &["map"]),
        ("n + 10", "n + 20", &["apply"]),
        ("(Model(2), 5)", "(Model(3), 2 + 3)", &["map"]),
        ("+ step", "* step", &["apply"]),
    ] {
        project.edit("src/main.rs", old, new);
        project.run().expect_recomputed(recomputed);
    }
}

//! `closure!` and `Closure<F>`, within one build. `tests/rebuilds` has the edits.

mod keys;
mod meaning;

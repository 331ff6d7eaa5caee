//! Files and variables that a `persist` or `lazy` function opens with no `InputFile`.

#![cfg(feature = "disk")]

mod closures;
mod files;
mod meaning;
mod program;
mod untracked;
mod variables;
mod writes;

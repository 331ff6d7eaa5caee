//! Versions, features and sources of the crates below a memoized function.

#[cfg(unix)]
use std::fs;

use crate::project::Project;

/// Adds a release to a registry that is replaced by a folder, as `cargo vendor` does.
pub fn publish(project: &Project, name: &str, version: &str, manifest: &str, code: &str) {
    project.write(
        ".cargo/config.toml",
        "[registries.shelf]\nindex = 'file:///shelf'\n\
         [source.shelf]\nregistry = 'file:///shelf'\nreplace-with = 'folder'\n\
         [source.folder]\ndirectory = 'vendor'\n",
    );
    let folder = format!("vendor/{name}-{version}");
    let head = format!("[package]\nname = '{name}'\nversion = '{version}'\nedition = '2024'\n");
    project.write(
        &format!("{folder}/Cargo.toml"),
        &format!("{head}{manifest}"),
    );
    project.write(&format!("{folder}/src/lib.rs"), code);
    project.write(&format!("{folder}/.cargo-checksum.json"), r#"{"files":{}}"#);
}

pub fn add_path_package(project: &Project, name: &str, manifest: &str, code: &str) {
    let head = format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2024'\n");
    project.write(&format!("{name}/Cargo.toml"), &format!("{head}{manifest}"));
    project.write(&format!("{name}/src/lib.rs"), code);
}

#[test]
fn a_version_or_a_feature_counts_where_the_dependency_is_reached() {
    let project = Project::package(
        "versions",
        "rate = { version = '1', registry = 'shelf' }\n\
         either = { version = '1', default-features = false }\n\
         local = { path = 'local', features = [] }",
    );
    let features = "[features]\ndouble = []\n";
    let code =
        |rate| format!("pub fn get() -> u8 {{ {rate} << cfg!(feature = \"double\") as u8 }}");
    publish(&project, "rate", "1.0.0", features, &code(1));
    publish(&project, "rate", "2.0.0", features, &code(3));
    add_path_package(&project, "local", features, &code(5));
    project.write(
        "src/main.rs",
        r#"use cachey::memoize;
        #[memoize(persist)] fn vendored() -> u8 { rate::get() }
        #[memoize(persist)] fn fetched() -> bool { either::Left::<u8, u8>(1).is_left() }
        #[memoize(persist)] fn by_path() -> u8 { local::get() }
        #[memoize(persist)] fn alone() -> u8 { 7 }
        fn main() { println!("{} {} {} {}", vendored(), fetched(), by_path(), alone()); }"#,
    );
    project.run();
    for (old, new, function) in [
        ("'1', registry", "'2', registry", "vendored"),
        ("'shelf' }", "'shelf', features = ['double'] }", "vendored"),
        (", default-features = false", "", "fetched"),
        ("features = []", "features = ['double']", "by_path"),
    ] {
        project.edit("Cargo.toml", old, new);
        let run = project.run().expect_recomputed(&[function]);
        assert!(run.log.contains("the dependency"), "{}", run.log);
    }
}

#[test]
fn a_patched_crate_counts_below_a_published_one() {
    let project = Project::package(
        "patched",
        "outer = { version = '1', registry = 'shelf' }\n[patch.shelf]\ninner = { path = 'inner' }",
    );
    let manifest = "[dependencies]\ninner = { version = '1', registry = 'shelf' }";
    publish(
        &project,
        "outer",
        "1.0.0",
        manifest,
        "pub fn get() -> u8 { inner::get() }",
    );
    add_path_package(&project, "inner", "", "pub fn get() -> u8 { 1 }");
    project.write("src/main.rs", r#"#[cachey::memoize(persist)] fn f() -> u8 { outer::get() } fn main() { print!("{}", f()); }"#);
    project.run();
    project.edit("src/main.rs", "print!", "println!");
    project.run().expect_recomputed(&[]);
    project.edit("inner/src/lib.rs", "{ 1 }", "{ 2 }");
    assert_eq!(project.run().output, "2\n");
}

#[test]
fn a_published_crate_can_hold_the_memoized_function() {
    let project = Project::package(
        "published",
        "solver = { version = '1', registry = 'shelf' }\n[patch.shelf]\ncachey-rs = { path = 'CACHEY' }",
    );
    let manifest = "[dependencies]\ncachey-rs = { version = '*', registry = 'shelf' }";
    for (version, base) in [("1.0.0", 1), ("2.0.0", 1), ("3.0.0", 2)] {
        let code = format!(
            "const BASE: u8 = {base}; #[cachey::memoize(persist)] pub fn solve() -> u8 {{ BASE }}"
        );
        publish(&project, "solver", version, manifest, &code);
    }
    project.write(
        "src/main.rs",
        r#"fn main() { println!("{}", solver::solve()); }"#,
    );
    project.run().expect_recomputed(&["solve"]);
    project.edit("Cargo.toml", "'1', registry", "'2', registry");
    project.run().expect_recomputed(&[]);
    project.edit("Cargo.toml", "'2', registry", "'3', registry");
    assert_eq!(project.run().output, "2\n");
}

#[test]
fn what_a_procedural_macro_is_built_from_counts() {
    let project = Project::package("expanding", "answer = { path = 'answer' }");
    add_path_package(
        &project,
        "answer-core",
        "",
        "pub const TEXT: &str = \"41\";",
    );
    add_path_package(
        &project,
        "answer",
        "[lib]\nproc-macro = true\n[dependencies]\nanswer-core = { path = '../answer-core' }",
        "use proc_macro::TokenStream;
        #[proc_macro] pub fn answer(_: TokenStream) -> TokenStream { answer_core::TEXT.parse().unwrap() }
        #[proc_macro_attribute]
        pub fn double(_: TokenStream, item: TokenStream) -> TokenStream { item.to_string().replace(\"100\", \"200\").parse().unwrap() }",
    );
    project.write(
        "src/main.rs",
        r#"#[cachey::memoize(persist)] fn f() -> u8 { answer::answer!() }
        #[cachey::memoize(persist)] #[answer::double] fn g() -> u8 { 100 }
        #[cachey::memoize(persist)] fn alone() -> u8 { 7 }
        fn main() { println!("{} {} {}", f(), g(), alone()); }"#,
    );
    assert_eq!(project.run().output, "41 200 7\n");
    project.edit("answer-core/src/lib.rs", "41", "42");
    assert_eq!(
        project.run().expect_recomputed(&["f", "g"]).output,
        "42 200 7\n"
    );
}

/// Cargo goes by modification times, so it keeps the library that it built from the edited file.
#[cfg(unix)]
#[test]
fn restoring_an_old_file_does_not_file_results_under_the_wrong_code() {
    let project = Project::package("restored", "tool = { path = 'tool' }");
    add_path_package(&project, "tool", "", "pub fn get() -> u8 { 1 }");
    project.write("src/main.rs", r#"#[cachey::memoize(persist)] fn f() -> u8 { tool::get() } fn main() { print!("{}", f()); }"#);
    let (source, backup) = (
        project.folder.join("tool/src/lib.rs"),
        project.folder.join("backup"),
    );
    fs::rename(&source, &backup).unwrap();
    project.write("tool/src/lib.rs", "pub fn get() -> u8 { 2 }");
    project.run();

    // A change of permissions looks the same from outside, but the content is what was compiled.
    fs::set_permissions(&source, fs::metadata(&source).unwrap().permissions()).unwrap();
    project.edit("src/main.rs", "fn main", "\nfn main");
    project.run().expect_recomputed(&[]);

    fs::rename(&backup, &source).unwrap();
    project.edit("src/main.rs", "fn main", "\nfn main");
    assert_eq!(project.run().output, "2");
    project.write("tool/src/lib.rs", &project.read("tool/src/lib.rs"));
    assert_eq!(project.run().output, "1");
}

#[test]
fn a_path_dependency_is_read_even_where_it_looks_published() {
    let project = Project::package(
        "lookalikes",
        "copied = { path = 'copied' }\nnear = { path = '../git/checkouts/a/b/near' }\nfar = { path = '../far' }",
    );
    let folders = ["copied", "../git/checkouts/a/b/near", "../far"];
    for folder in folders {
        let name = folder.rsplit('/').next().unwrap();
        let manifest = format!("[package]\nname = '{name}'\nedition = '2024'\n");
        project.write(&format!("{folder}/Cargo.toml"), &manifest);
        project.write(&format!("{folder}/src/lib.rs"), "pub const N: u8 = 1;");
    }
    for folder in ["copied", "../far"] {
        project.write(&format!("{folder}/.cargo-checksum.json"), r#"{"files":{}}"#);
    }
    project.write(
        "src/main.rs",
        r#"#[cachey::memoize(persist)] fn f() -> u8 { copied::N + near::N + far::N } fn main() { print!("{}", f()); }"#,
    );
    project.run();
    for (folder, sum) in folders.into_iter().zip(["4", "5", "6"]) {
        project.edit(&format!("{folder}/src/lib.rs"), "1", "2");
        assert_eq!(project.run().output, sum);
    }
}

/// Cargo goes by modification times, so it takes the other checkout's library for this one's.
#[test]
fn a_library_that_another_checkout_built_does_not_file_results_under_the_wrong_code() {
    let project = Project::package("checkouts", "tool = { path = 'tool' }");
    add_path_package(&project, "tool", "", "pub fn get() -> u8 { 1 }");
    project.write("src/main.rs", r#"#[cachey::memoize(persist)] fn f() -> u8 { tool::get() } fn main() { print!("{}", f()); }"#);
    let mut other = project.clone();
    other.folder.set_file_name("other");
    other.copy_from(&project.folder);
    other.edit("tool/src/lib.rs", "1", "2");
    other.build();

    project.edit("src/main.rs", "fn main", "\nfn main");
    assert_eq!(project.run().output, "2");
    project.write("tool/src/lib.rs", &project.read("tool/src/lib.rs"));
    assert_eq!(project.run().output, "1");
}

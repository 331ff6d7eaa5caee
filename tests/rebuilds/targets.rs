//! The kinds of crate that can hold a memoized function.

use crate::project::Project;

#[test]
fn examples_tests_and_doctests_follow_their_librarys_code() {
    let project = Project::package("kinds", "");
    // The test harnesses hide the log, so each function leaves a file when it runs.
    let function = |name| {
        let mark = format!(r#"std::fs::write("{name}.ran", "").unwrap()"#);
        let body = format!("cachey::untracked(|| {mark}); kinds::rate()");
        format!(
            "#[cachey::memoize(persist)] fn {name}() -> u8 {{ {body} }} assert_eq!({name}(), kinds::rate());"
        )
    };
    project.write(
        "examples/kinds_example.rs",
        &format!("fn main() {{ {} }}", function("in_example")),
    );
    project.write(
        "tests/it.rs",
        &format!("#[test] fn it() {{ {} }}", function("in_test")),
    );
    let library = format!(
        "//! ```\n//! {}\n//! ```
        extern crate self as kinds;
        pub fn rate() -> u8 {{ 1 }}
        pub fn other() -> u8 {{ 3 }}
        #[test] fn unit() {{ {} }}",
        function("in_doctest"),
        function("in_unit_test"),
    );
    project.write("src/lib.rs", &library);
    let ran = || {
        project
            .cargo(&["run", "--example", "kinds_example"])
            .expect_success();
        project
            .cargo(&["test", "--lib", "--test", "it"])
            .expect_success();
        project.cargo(&["test", "--doc"]).expect_success();
        ["in_example", "in_test", "in_unit_test", "in_doctest"]
            .map(|name| std::fs::remove_file(project.folder.join(format!("{name}.ran"))).is_ok())
    };
    assert_eq!(ran(), [true; 4]);
    project.edit("src/lib.rs", "{ 3 }", "{ 4 }");
    assert_eq!(ran(), [false; 4]);
    project.edit("src/lib.rs", "{ 1 }", "{ 2 }");
    assert_eq!(ran(), [true; 4]);
}

#[test]
fn a_library_follows_the_code_that_its_user_supplies() {
    let project = Project::package("generic", "");
    project.write(
        "src/lib.rs",
        "pub trait Score { fn score(&self) -> u8; }
        impl Score for u8 { fn score(&self) -> u8 { *self } }
        #[cachey::memoize(persist)] pub fn of_own<T: Score + cachey::CacheKey>(value: T) -> u8 { value.score() }
        #[cachey::memoize(persist)] pub fn of_std<T: Score + cachey::CacheKey>(value: T) -> u8 { value.score() }
        #[cachey::memoize(persist, skip(value))] pub fn of_object(value: &dyn Score) -> u8 { value.score() }",
    );
    project.write(
        "src/main.rs",
        r#"use generic::*;
        #[derive(cachey::CacheKey)] struct Own;
        impl Score for Own { fn score(&self) -> u8 { 1 } }
        fn main() { println!("{} {} {}", of_own(Own), of_std(5), of_object(&Own)); }"#,
    );
    project.run();
    if cfg!(target_os = "linux") {
        project.run().expect_recomputed(&[]);
    }
    project.edit("src/main.rs", "{ 1 }", "{ 2 }");
    let run = project.run().expect_recomputed(&["of_object", "of_own"]);
    assert!(run.log.contains("another crate may supply"), "{}", run.log);
}

/// Its result depends on the running program, since it calls foreign code.
#[cfg(target_os = "linux")]
const OPAQUE: &str = r#"
    unsafe extern "C" { safe fn supplied() -> u8; }
    mod elsewhere { #[unsafe(no_mangle)] extern "C" fn supplied() -> u8 { 1 } }
    #[cachey::memoize(persist)] fn opaque() -> u8 { supplied() }
"#;

#[cfg(target_os = "linux")]
#[test]
fn a_program_that_is_rebuilt_while_it_runs_keeps_to_its_own_results() {
    use std::process::Stdio;

    let project = Project::package("replaced", "");
    let main = r#"fn main() { std::io::stdin().lines().count(); print!("{}", opaque()); }"#;
    project.write("src/main.rs", &format!("{OPAQUE}{main}"));
    project.build();
    let mut command = project.command(project.executable());
    let old = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    project.edit("src/main.rs", "{ 1 }", "{ 2 }");
    project.build();
    assert_eq!(old.wait_with_output().unwrap().stdout, b"1");
    assert_eq!(project.run().expect_recomputed(&["opaque"]).output, "2");
}

#[cfg(target_os = "linux")]
#[test]
fn code_in_a_dynamic_library_depends_on_that_library() {
    let project = Project::package("plugin", "[lib]\ncrate-type = ['cdylib']");
    let export = r#"#[unsafe(no_mangle)] extern "C" fn exported() -> u8 { opaque() }"#;
    project.write("src/lib.rs", &format!("{OPAQUE}{export}"));
    project.build();

    // The host is built once, elsewhere, so that its executable says nothing about the library.
    let libraries = crate::project::target().join("debug");
    project.write(
        "host.rs",
        r#"#[link(name = "plugin")] unsafe extern "C" { safe fn exported() -> u8; } fn main() { print!("{}", exported()); }"#,
    );
    let mut rustc = project.command("rustc");
    assert!(
        rustc
            .args(["--edition=2024", "host.rs", "-L"])
            .arg(&libraries)
            .status()
            .unwrap()
            .success()
    );
    let run = || -> crate::project::Execution {
        let mut host = project.command(project.folder.join("host"));
        host.env("LD_LIBRARY_PATH", &libraries)
            .output()
            .unwrap()
            .into()
    };
    assert_eq!(run().expect_recomputed(&["opaque"]).output, "1");
    run().expect_recomputed(&[]);
    project.edit("src/lib.rs", "{ 1 }", "{ 2 }");
    project.build();
    assert_eq!(run().output, "2");
}

#[test]
fn a_mocks_result_from_a_test_or_a_doctest_does_not_reach_the_program() {
    let project = Project::package("mocked", "");
    project.write(
        "src/lib.rs",
        "//! ```\n//! assert_eq!(mocked::price(&mocked::Client(1), 0), 1);\n//! ```
        pub struct Client(pub u8);
        #[cachey::memoize(persist, skip(client))] pub fn price(client: &Client, item: u8) -> u8 { client.0 + item }",
    );
    project.write(
        "tests/mocking.rs",
        "#[test] fn it() { assert_eq!(mocked::price(&mocked::Client(1), 1), 2); }",
    );
    project.write(
        "src/main.rs",
        r#"fn main() { print!("{:?}", [0, 1].map(|item| mocked::price(&mocked::Client(50), item))); }"#,
    );
    project.cargo(&["test", "--doc"]).expect_success();
    project
        .cargo(&["test", "--test", "mocking"])
        .expect_success();
    assert_eq!(project.run().output, "[50, 51]");
}

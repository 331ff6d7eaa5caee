//! Where the analysis cannot see, and how far it then goes.

use crate::sketch::Sketch;

#[derive(Debug, PartialEq)]
enum Extent {
    Reached,
    Crate,
    Executable,
}

fn extent(crate_type: &str, text: &str) -> Extent {
    let version = Sketch {
        arguments: &["--crate-type", crate_type],
        ..Sketch::new(text)
    }
    .first()
    .version;
    match (version.needs_executable, version.widened) {
        (false, None) => Extent::Reached,
        (false, Some(_)) => Extent::Crate,
        (true, reason) => reason.map(|_| Extent::Executable).expect("a reason"),
    }
}

#[test]
fn code_that_a_caller_supplies_counts() {
    for function in [
        "#[memoize(persist)] fn f(g: impl Fn() -> u8) {}",
        "#[memoize(persist)] fn f<T: Tr>() {}",
        "#[memoize(persist)] fn f(g: fn() -> u8) {}",
        "struct Job { step: Step } type Step = Box<dyn Tr>; #[memoize(persist)] fn f(job: &Job) {}",
        "struct Job(Box<dyn Tr>); impl Job { #[memoize(persist)] fn f(&self) {} }",
        "struct Job(Box<dyn Tr>); impl Job { m!(); } macro_rules! m { () => { #[memoize(persist)] fn f(&self) {} } }",
        "use unknown::g; #[memoize(persist)] fn f() { g() }",
        "struct W<T>(T); impl<T> W<T> { #[memoize(persist)] fn f() {} }",
        "trait Sum { #[memoize(persist)] fn f() {} }",
        "static HOOK: OnceLock<fn()> = OnceLock::new(); #[memoize(persist)] fn f() { HOOK.get(); }",
    ] {
        let text = format!("{function} fn main() {{ «miss:1¦2»; «hit:¦/* why */» }}");
        assert_eq!(extent("bin", &text), Extent::Crate, "{function}");
        Sketch::new(&text).check_edits();
    }
}

#[test]
fn a_library_needs_the_executable_only_if_another_crate_can_supply_code() {
    for (text, expected) in [
        (
            "#[memoize(persist)] pub fn f<'a, const N: usize>(x: &'a u8) -> Box<dyn Error> {}",
            Extent::Reached,
        ),
        ("#[memoize(persist)] pub fn f<T>() {}", Extent::Executable),
        (
            "#[memoize(persist)] pub fn f(x: &dyn Tr) {}",
            Extent::Executable,
        ),
        (
            "#[memoize(persist)] fn f<T>() {} fn g<T>() { f::<T>() } pub fn h() { g::<S>() }",
            Extent::Crate,
        ),
        (
            "#[memoize(persist)] fn f<T>() {} fn g<T>() { f::<T>() } pub fn h<T>() { g::<T>() }",
            Extent::Executable,
        ),
        (
            "#[memoize(persist)] fn f<T>() {} use f as g; pub fn h<T>() { g::<T>() }",
            Extent::Executable,
        ),
        (
            "#[memoize(persist)] fn f(x: &dyn Tr) {} pub fn g(x: &dyn Tr) { f(x) }",
            Extent::Executable,
        ),
        (
            "#[memoize(persist)] fn f(x: &dyn Tr) {} fn g() -> Callback { f } pub fn h() -> Callback { g() }",
            Extent::Executable,
        ),
        (
            "#[memoize(persist)] fn f<T>() {} impl<T> Tr for T { fn g() { f::<T>() } }",
            Extent::Executable,
        ),
        (
            "static mut HOOK: fn() = || (); #[memoize(persist)] fn f() { HOOK() }",
            Extent::Executable,
        ),
    ] {
        assert_eq!(extent("lib", text), expected, "{text}");
    }
}

#[test]
fn a_generic_function_keeps_a_narrow_version_for_standard_types() {
    let sketch = Sketch {
        arguments: &["--crate-type", "lib"],
        ..Sketch::new(
            "trait Tr {} impl Tr for u8 { «miss:¦const K: u8 = 1;» } fn other() { «hit:1¦2» }
            #[memoize(persist)] pub fn f(x: impl Tr) {}",
        )
    };
    let narrow = |edit| sketch.analyse(edit).remove(0).for_std_types.unwrap();
    assert_eq!(narrow(None).widened, None);
    assert_ne!(narrow(None), narrow(Some(0)));
    assert_eq!(narrow(None), narrow(Some(1)));
}

#[test]
fn what_cannot_be_read_needs_the_executable() {
    for text in [
        r#"unsafe extern "C" { fn native(); } #[memoize(persist)] fn f() { native() }"#,
        "mod absent; #[memoize(persist)] fn f() {}",
        "#[cfg(unix)] mod absent; #[memoize(persist)] fn f() { absent::g() }",
        "macro_rules! m { ($p:expr) => { include_str!($p) } } #[memoize(persist)] fn f() { m!(\"a\") }",
        "macro_rules! m { ($p:expr) => { include!($p); } } m!(\"a.rs\"); #[memoize(persist)] fn f() {}",
        "pub macro new_syntax() {} #[memoize(persist)] fn f() {}",
        "#[memoize(persist)] fn f() { include_dir!(\"src\") }",
    ] {
        assert_eq!(extent("bin", text), Extent::Executable, "{text}");
    }
    let unused = r#"unsafe extern "C" { fn native(); } #[memoize(persist)] fn f() {}"#;
    assert_eq!(extent("bin", unused), Extent::Reached);
}

#[test]
fn generated_code_that_a_foreign_macro_takes_in_counts() {
    Sketch::new(
        "lalrpop_mod!(grammar); fn action() { «miss:1¦2» } #[memoize(persist)] fn f() { grammar::parse() }
        //- out/grammar.rs
        pub fn parse() { crate::action(); «miss:1¦2» }",
    )
    .check_edits();
}

#[test]
fn a_file_that_is_not_what_was_compiled_needs_the_executable() {
    let sketch = Sketch::new("#[memoize(persist)] fn f() -> u8 { «miss:1¦2» }");
    let folder = tempfile::tempdir().unwrap();
    let request = sketch.write(folder.path(), None).remove(0);
    sketch.write(folder.path(), Some(0));
    assert!(
        sketch
            .analyser(folder.path())
            .function(&request)
            .version
            .needs_executable
    );
}

#[test]
fn a_helper_edited_since_the_compiler_started_needs_the_executable() {
    let sketch = Sketch {
        arguments: &[
            "--out-dir=target/deps",
            "-Cextra-filename=-0123456789abcdef",
        ],
        ..Sketch::new(
            "mod helper; #[memoize(persist)] fn f() {}
            //- src/helper.rs
            //- target/.fingerprint/app-0123456789abcdef/invoked.timestamp
            ",
        )
    };
    let folder = tempfile::tempdir().unwrap();
    let request = sketch.write(folder.path(), None).remove(0);
    let widened = || {
        sketch
            .analyser(folder.path())
            .function(&request)
            .version
            .widened
    };
    assert_eq!(widened(), None);
    let helper = std::fs::File::options()
        .write(true)
        .open(folder.path().join("src/helper.rs"));
    let later = std::time::SystemTime::now() + std::time::Duration::from_secs(60);
    helper.unwrap().set_modified(later).unwrap();
    assert_eq!(widened().unwrap(), "helper.rs was edited during the build");
}

#[test]
fn outside_a_compiler_nothing_is_trusted() {
    let (options, item) = ("persist".to_owned(), "fn f() {".to_owned());
    let request = cachey_source::Request {
        options,
        item,
        positions: Vec::new(),
    };
    assert!(cachey_source::analyse(&request).version.needs_executable);
}

#[test]
fn a_build_without_cargo_is_not_analysed() {
    let build =
        cachey_source::Build::new(&["main.rs".to_owned()], ".".as_ref(), Default::default());
    assert_eq!(build.unwrap_err(), "the crate was built without Cargo");
}

#[test]
fn an_edit_during_the_build_is_noticed_in_the_new_layout_and_without_a_suffix() {
    for (out_dir, record) in [
        (
            "--out-dir=t/build/app/0123456789abcdef/out",
            "t/build/app/0123456789abcdef/fingerprint",
        ),
        ("--out-dir=t/deps", "t/.fingerprint/app-0123456789abcdef"),
    ] {
        let text = format!("#[memoize(persist)] fn f() {{}}\n//- {record}/invoked.timestamp\n");
        let sketch = Sketch {
            arguments: &[out_dir],
            env: &[("CARGO_PKG_NAME", "app")],
            text: &text,
        };
        let folder = tempfile::tempdir().unwrap();
        let request = sketch.write(folder.path(), None).remove(0);
        let widened = || {
            sketch
                .analyser(folder.path())
                .function(&request)
                .version
                .widened
        };
        assert_eq!(widened(), None);
        let main = std::fs::File::options()
            .write(true)
            .open(folder.path().join("src/main.rs"));
        let later = std::time::SystemTime::now() + std::time::Duration::from_secs(60);
        main.unwrap().set_modified(later).unwrap();
        assert_eq!(widened().unwrap(), "main.rs was edited during the build");
    }
}

#[test]
fn a_build_folder_that_is_not_recognised_needs_the_executable() {
    let sketch = Sketch {
        arguments: &["--out-dir=somewhere", "-Cextra-filename=-0123456789abcdef"],
        ..Sketch::new("#[memoize(persist)] fn f() {}")
    };
    assert!(sketch.first().version.needs_executable);
}

#[test]
fn the_whole_crate_needs_the_executable_only_if_it_uses_a_foreign_function() {
    let text = |call| {
        format!(
            r#"mod system {{ unsafe extern "C" {{ pub fn native(); }} }} pub use system::native;
            #[memoize(persist)] fn f(g: fn() -> u8) {{}} fn other() {{ {call} }}"#
        )
    };
    assert_eq!(extent("bin", &text("")), Extent::Crate);
    for call in ["native()", "system::native()", "use system::*; native()"] {
        assert_eq!(extent("bin", &text(call)), Extent::Executable, "{call}");
    }
}

#[test]
fn another_crate_may_supply_the_worker_behind_a_channel() {
    let function = "#[memoize(persist, skip(queue))] fn f(queue: &Sender<Sender<u8>>) {}";
    assert_eq!(extent("lib", function), Extent::Crate);
    let text = format!("{function} pub fn g(queue: &Sender<Sender<u8>>) {{ f(queue) }}");
    assert_eq!(extent("lib", &text), Extent::Executable);
}

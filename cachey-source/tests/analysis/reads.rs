//! The files and variables that a function opens with no `InputFile`.

use cachey_source::{Named, Outside, Slot};

use crate::sketch::Sketch;

fn outside(text: &str) -> Outside {
    let imports =
        "use std::fs::{self, File, OpenOptions}; use std::env; use std::path::{Path, PathBuf};";
    Sketch::new(&format!("{text}\n{imports}"))
        .first()
        .version
        .behaviour
        .outside
}

/// What is noted at the start, then each marked call, and then `untracked` if a read is.
fn plan(text: &str) -> String {
    let outside = outside(text);
    let named = outside.at_start.iter().map(|(access, named)| match named {
        Named::Text(text) => format!("{access:?} {text:?}"),
        Named::Parameter(name) => format!("{access:?} {name}"),
    });
    let marks = outside.marks.iter().map(|mark| match mark.slot {
        Slot::Argument(index) => format!("{:?} {}({index})", mark.access, mark.word),
        Slot::Receiver => format!("{:?} .{}", mark.access, mark.word),
    });
    let untracked = outside.untracked.iter().map(|_| "untracked".to_owned());
    Vec::from_iter(named.chain(marks).chain(untracked)).join(", ")
}

/// Each row is what follows `#[memoize(persist)] fn f`, and its plan.
#[track_caller]
fn check(rows: &[(&str, &str)]) {
    let plans = rows.iter().map(|&(text, expected)| {
        (
            text,
            expected,
            plan(&format!("#[memoize(persist)] fn f{text}")),
        )
    });
    let wrong = Vec::from_iter(plans.filter(|(_, expected, plan)| plan != expected));
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn whatever_the_body_itself_opens_is_marked() {
    check(&[
        (r#"(n: u8) { fs::read(format!("{n}")) }"#, "Read read(0)"),
        ("() { ::std::fs::File::open(g()) }", "Read open(0)"),
        (
            "() { tokio::fs::read_to_string(g()) }",
            "Read read_to_string(0)",
        ),
        (
            "() { slurp(g()) } use std::fs::read as slurp;",
            "Read slurp(0)",
        ),
        ("() { use std::fs::*; read(g()) }", "Read read(0)"),
        ("() { fs::copy(g(), h()) }", "Read copy(0), Write copy(1)"),
        ("() { File::create(g()) }", "Write create(0)"),
        (
            "() { OpenOptions::new().read(true).open(g()) }",
            "Read open(0)",
        ),
        (
            "() { File::options().write(true).truncate(true).open(g()) }",
            "Write open(0)",
        ),
        (
            "() { csv::ReaderBuilder::new().flexible(true).from_path(g()) }",
            "Read from_path(0)",
        ),
        ("() { g().is_file() }", "Read .is_file"),
        ("() { env::var_os(g()) }", "Variable var_os(0)"),
        (r#"() { println!("{:?}", fs::read(g())) }"#, "Read read(0)"),
    ]);
}

#[test]
fn what_only_looks_like_a_read_is_left_alone() {
    check(&[
        (
            "(q: &str) { own::fs::read(q) } mod own { pub mod fs { pub fn read(q: &str) {} } }",
            "",
        ),
        ("() { let read = |n| n; read(3) } use std::fs::read;", ""),
        (
            "(q: &str) { redis::Client::open(q); schema.metadata(); lock.read(); fs::create_dir(q) }",
            "",
        ),
        (
            "() { OpenOptions::new().create(true).append(true).open(g()) }",
            "",
        ),
        ("() { g() } fn g() { h().is_file(); fs::write(h(), 1) }", ""),
    ]);
}

#[test]
fn a_helper_is_followed_to_its_literals_and_constants() {
    check(&[
        (
            r#"() { g() } fn g() { fs::read("a"); env::var("B") }"#,
            r#"Read "a", Variable "B""#,
        ),
        (
            r#"() { g() } fn g() { fs::read(A) } const A: &str = B; static B: &str = concat!("a", "b");"#,
            r#"Read "ab""#,
        ),
        (
            r#"() { T::g() } struct T; impl T { const A: &str = "a"; fn g() { fs::read(Self::A) } }"#,
            r#"Read "a""#,
        ),
        (
            r#"() { g() } fn g() { let p = Path::new("a"); if p.exists() { h(&p) } } fn h(p: &Path) { fs::read(p) }"#,
            r#"Read "a""#,
        ),
        (
            r#"() { g() } fn g() { fs::write("a", 1); fs::read("a") }"#,
            r#"Write "a", Read "a""#,
        ),
        (
            r#"() { m!() } macro_rules! m { () => { std::fs::read("a") } }"#,
            r#"Read "a""#,
        ),
        (
            r#"(t: T) { t.to_string() } struct T; impl Display for T { fn fmt(&self) { env::var("A") } }"#,
            r#"Variable "A""#,
        ),
    ]);
}

#[test]
fn an_argument_is_followed_through_helpers() {
    check(&[
        (
            "() { g(1, &k()) } fn g(n: u8, p: &str) { h(p) } fn h(p: impl AsRef<Path>) { fs::read(p.as_ref()) }",
            "Read g(1)",
        ),
        (
            "(&self) { g(k()) } fn g<P>(p: P) where P: AsRef<Path> { File::open(&p) }",
            "Read g(0)",
        ),
        (
            "(t: T, p: &str) { t.load(p) } struct T; impl T { fn load(&self, p: &str) { fs::read(p) } }",
            "Read p",
        ),
        (
            "() { k().map(|n| g(&n)) } fn g(p: &str) { fs::read(p) }",
            "Read g(0)",
        ),
        ("(p: &str) { dbg!(fs::read(p)) }", "Read p"),
        (
            "(p: &str) { let p = p.to_owned(); spawn(move || fs::read(p)) }",
            "Read p",
        ),
    ]);
}

#[test]
fn text_that_may_go_to_a_namesake_is_not_taken_for_a_path() {
    check(&[(
        "(t: T, u: U, query: &str) { u.load(query) } struct T; struct U;
        impl T { fn load(&self, p: &str) { fs::read(p) } } impl U { fn load(&self, q: &str) {} }",
        "untracked",
    )]);
}

#[test]
fn a_path_inside_an_argument_is_left_to_the_key() {
    let job = |field| {
        format!(
            "(job: &Job) {{ job.run() }} #[derive(CacheKey)] struct Job {{ {field} }} impl Job {{ fn run(&self) {{ fs::read(&self.input) }} }}"
        )
    };
    check(&[
        (&job("input: PathBuf"), ""),
        (&job("input: String"), "untracked"),
        (&job("#[cache_key(skip)] input: PathBuf"), "untracked"),
        (
            "(all: &[PathBuf]) { g(all) } fn g(all: &[PathBuf]) { for p in all { fs::read(p); } }",
            "",
        ),
        ("(all: &[PathBuf]) { all.iter().map(fs::read) }", ""),
        ("(all: &[String]) { all.iter().map(fs::read) }", "untracked"),
    ]);
}

#[test]
fn a_name_that_is_bound_again_is_not_the_argument() {
    for code in [
        "let p = p.trim(); fs::read(p)",
        "for p in k() { fs::read(p); }",
        "k().map(|p| fs::read(p))",
        "if let Some(p) = k() { fs::read(p) }",
        "match k() { A { p } => fs::read(p), _ => () }",
        "let mut q = p; q = k(); fs::read(q)",
        "fs::read(p); g(k())",
    ] {
        let plan = plan(&format!(
            "#[memoize(persist)] fn f(p: &str) {{ g(p) }} fn g(p: &str) {{ {code} }}"
        ));
        assert!(plan.ends_with("untracked"), "{code}: {plan}");
    }
}

#[test]
fn an_untracked_read_is_told_by_its_place_and_its_fix() {
    let text = "#[memoize(persist)] fn f() { g() }\nfn g() {\nfs::read(k()) }";
    let advice = outside(text).untracked.unwrap();
    assert!(
        advice.starts_with("`g` (src/main.rs:3) opens a file")
            && advice.contains("`InputFile::new(path)`"),
        "{advice}"
    );
}

#[test]
fn a_function_that_says_what_it_rests_on_is_believed() {
    let helper = "fn g() { fs::read(k()); env::args() }";
    for (options, rest, expected) in [
        ("", "() { g() }", "untracked"),
        (", ttl = T", "() { g() }", ""),
        (", key(day = D)", "() { g() }", ""),
        (
            r#", version = "a""#,
            r#"() { g(); fs::read("a"); env::var("KEY") }"#,
            "",
        ),
        ("", "() { cachey::tag(&1); g() }", ""),
        ("", "(file: &InputFile) { g() }", ""),
        ("", "(job: Job) { g() } struct Job(InputFile);", ""),
        (
            "",
            "() { h(); g() } #[memoize(persist)] fn h() { cachey::tag(&1) }",
            "untracked",
        ),
        (", key(p = p.as_os_str())", "(p: &Path) { fs::read(p) }", ""),
    ] {
        assert_eq!(
            plan(&format!("#[memoize(persist{options})] fn f{rest} {helper}")),
            expected,
            "{options} {rest}"
        );
    }
}

#[test]
fn what_is_left_out_or_tracks_itself_does_not_count() {
    check(&[
        (
            "() { cachey::untracked(|| (env::args(), g())) } fn g() { fs::read(k()) }",
            "",
        ),
        (
            "() { untracked(g) } fn g() { fs::read(k()) } use cachey::untracked;",
            "",
        ),
        (
            "() { g() } #[cachey::unversioned] fn g() { fs::read(k()) }",
            "",
        ),
        (
            "() { g() } #[memoize(persist)] fn g() { fs::read(k()) }",
            "",
        ),
        (
            r#"() { g() } #[memoize(cache = C)] fn g() { fs::read(InputFile::new("a")) }"#,
            "",
        ),
    ]);
}

#[test]
fn code_that_only_widens_the_version_reads_nothing() {
    check(&[
        (
            "(g: impl Fn(&Path)) { g() } fn main() { env::args(); fs::read(k()) }",
            "",
        ),
        (
            "() { N.get() } static N: OnceLock<u8> = OnceLock::new(); fn main() { env::args(); N.set(1); }",
            "",
        ),
        (
            "(a: &Args) { a.n } struct Args; impl Default for Args { fn default() { env::args() } }",
            "",
        ),
    ]);
}

#[test]
fn a_read_that_may_have_happened_earlier_is_untracked() {
    let cell = "static T: OnceLock<String> = OnceLock::new();";
    check(&[
        (
            &format!(r#"() {{ T.get_or_init(|| fs::read("a")) }} {cell}"#),
            "untracked",
        ),
        (
            &format!(
                r#"() {{ T.get() }} {cell} fn main() {{ let t = g(); T.set(t); }} fn g() {{ fs::read("a") }}"#
            ),
            "untracked",
        ),
        (
            r#"(file: &InputFile) { T.len() } static T: LazyLock<String> = LazyLock::new(g); fn g() { fs::read("a") }"#,
            "untracked",
        ),
        (
            r#"() { g() } #[memoize(cache = C)] fn g() { fs::read("a") }"#,
            "untracked",
        ),
        (
            r#"() { g() } fn g() { T.lock(); fs::read("a") } static T: Mutex<Option<String>> = N;"#,
            "untracked",
        ),
    ]);
}

#[test]
fn a_file_or_a_tag_that_is_declared_on_another_thread_is_foreseen() {
    let helpers = "fn g() { InputFile::new(k()) } fn h() { k() }";
    for (rest, expected) in [
        ("() { k().par_iter().map(g) }", true),
        ("() { scope(|s| s.spawn(|| cachey::tag(&1))) }", true),
        ("(c: Closure<F>) { k().par_iter().map(&*c) }", true),
        ("() { r() } fn r() { g(); spawn(|| r()) }", true),
        ("() { k().par_iter().map(h); g() }", false),
        ("(file: &InputFile) { spawn(|| fs::read(file)) }", false),
        (
            "() { let c = CallContext::current(); spawn(|| c.run(g)) }",
            false,
        ),
    ] {
        let outside = outside(&format!("#[memoize(persist)] fn f{rest} {helpers}"));
        assert_eq!(outside.declares_elsewhere, expected, "{rest}");
    }
}

#[test]
fn a_kept_variable_is_tracked_if_the_program_sets_none() {
    let kept = r#"() { *N } static N: LazyLock<u8> = LazyLock::new(|| env::var("N"));"#;
    check(&[
        (kept, r#"Variable "N""#),
        (
            &format!("{kept} fn main() {{ env::set_var(a, b) }}"),
            "untracked",
        ),
    ]);
}

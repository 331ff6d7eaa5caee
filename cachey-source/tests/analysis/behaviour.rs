//! What the analysis tells the runtime besides the digest.

use cachey_source::Behaviour;

use crate::sketch::Sketch;

fn behaviour(text: &str) -> Behaviour {
    Sketch::new(text).first().version.behaviour
}

const OTHERS: &str = r#"
    fn helper() { inner(); Row.method(); } #[memoize(cache = C)] fn inner() { deep() }
    #[memoize(persist, version = "a")] fn deep() { logged() }
    #[cachey::unversioned] fn logged() { deepest() } #[memoize(persist)] fn deepest() {}
    struct Row; impl Row { #[memoize(persist)] fn method(&self) {} } #[memoize(persist)] fn unused() {}"#;

#[test]
fn the_memoized_functions_that_can_be_called_are_listed_through_labels() {
    for options in ["persist", r#"persist, version = "b""#] {
        let calls = behaviour(&format!(
            "#[memoize({options})] fn f() {{ helper() }} {OTHERS}"
        ))
        .calls;
        assert_eq!(calls.unwrap(), ["deep", "deepest", "inner", "method"]);
    }
    assert_eq!(
        behaviour("#[memoize(persist)] fn f() { g() } fn g() { f() }")
            .calls
            .unwrap(),
        ["f"]
    );
}

#[test]
fn an_entry_does_not_make_a_function_its_own_caller() {
    let calls = |body| {
        let text = format!("#[memoize(persist, entry = f_entry)] fn f() {{ {body} }}");
        behaviour(&text).calls.unwrap()
    };
    assert_eq!(calls(""), [""; 0]);
    assert_eq!(calls("let entry = f_entry();"), ["f"]);
}

#[test]
fn code_out_of_sight_may_call_and_spawn_anything() {
    for text in [
        "#[memoize(persist)] fn f(g: fn()) { g() }",
        "#[memoize(persist)] fn f(g: impl Fn()) { g() }",
        "#[memoize(persist)] fn f() { g() } macro_rules! m { ($n:ident) => { #[memoize(persist)] fn $n() {} } } m!(g);",
    ] {
        let Behaviour {
            calls, may_spawn, ..
        } = behaviour(text);
        assert_eq!((calls, may_spawn), (None, true), "{text}");
    }
}

#[test]
fn only_code_that_can_hand_work_over_may_spawn() {
    let may_spawn = |body| {
        behaviour(&format!(
            "#[memoize(persist)] fn f() {{ g() }} fn g() {{ {body} }}"
        ))
        .may_spawn
    };
    for body in [
        "std::thread::scope(|_| ())",
        "pool.spawn(job)",
        "queue.send(job)",
    ] {
        assert!(may_spawn(body), "{body}");
    }
    assert!(!may_spawn("(0..9).map(|n| n * 2).sum()"));
}

#[test]
fn what_is_read_outside_the_key_is_listed() {
    let text = r#"static LEVEL: AtomicU8 = AtomicU8::new(0); static RUNS: AtomicU8 = AtomicU8::new(0);
        fn rates() { std::fs::read_to_string("rates.csv"); } fn load(path: &Path) { File::open(path); }
        #[cachey::unversioned] fn timer() { Instant::now(); }
        #[memoize(persist, version = "a")] fn f() {
            RUNS.fetch_add(1, Relaxed); rates(); load(x); timer(); env::var("REGION"); SystemTime::now(); LEVEL.load(Relaxed)
        }"#;
    let expected = [
        "`LEVEL` is a static that can change",
        "`f` reads the clock",
        r#"`f` reads the variable "REGION""#,
        "`load` opens a file",
        r#"`rates` opens the file "rates.csv""#,
    ];
    assert_eq!(
        Vec::from_iter(behaviour(text).outside.unnoticed.lines()),
        expected
    );
}

#[test]
fn a_file_that_is_an_input_is_not_outside_the_key() {
    let text = r#"#[memoize(persist)] fn f(file: &InputFile) { fs::read(file); InputFile::new("a"); File::open("a"); }"#;
    assert_eq!(behaviour(text).outside.unnoticed, "");
}

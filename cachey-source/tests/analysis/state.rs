//! Statics that change while the program runs.

use crate::sketch::{Sketch, check};

#[test]
fn the_code_that_can_fill_a_static_counts() {
    for (declarations, read, fill) in [
        (
            "static T: OnceLock<u8> = OnceLock::new();",
            "T.get()",
            "T.set(build())",
        ),
        (
            "static T: OnceLock<u8> = OnceLock::new();",
            "T.get_or_init(|| 0)",
            "T.get_or_init(build)",
        ),
        (
            "static T: AtomicU8 = AtomicU8::new(0);",
            "T.load(Relaxed)",
            "T.store(build(), Relaxed)",
        ),
        (
            "static T: AtomicU8 = AtomicU8::new(0);",
            "T.load(Relaxed)",
            "T.fetch_add(build(), Relaxed)",
        ),
        (
            "static T: AtomicU8 = AtomicU8::new(0);",
            r#"T.fetch_add(1, Relaxed); format!("{T:?}")"#,
            "T.store(build(), Relaxed)",
        ),
        (
            "static mut T: u8 = 0;",
            "unsafe { T }",
            "unsafe { T = build() }",
        ),
        (
            "static T: LazyLock<Mutex<Vec<u8>>> = LazyLock::new(Mutex::default);",
            "T.lock().unwrap().len()",
            "T.lock().unwrap().push(build())",
        ),
        (
            "thread_local!(static T: Cell<u8> = Cell::new(0));",
            "T.get()",
            "T.set(build())",
        ),
        (
            "lazy_static! { static ref T: RwLock<u8> = RwLock::new(0); }",
            "*T.read().unwrap()",
            "*T.write().unwrap() = build()",
        ),
        (
            "mod m { pub static T: OnceLock<u8> = OnceLock::new(); } use m::T as U;",
            "m::T.get()",
            "U.set(build())",
        ),
        (
            "struct S(Mutex<u8>); static T: S = S::new(); impl S { fn put(&self, n: u8) {} }",
            "T.0.lock()",
            "T.put(build())",
        ),
        (
            "static T: OnceLock<Mutex<u8>> = OnceLock::new();",
            "T.get()",
            "*T.get().unwrap().lock().unwrap() = build()",
        ),
        (
            "macro_rules! cell { ($n:ident) => { static $n: OnceLock<u8> = OnceLock::new(); } } cell!(T);",
            "T.get()",
            "T.set(build())",
        ),
        (
            "static T: OnceLock<u8> = OnceLock::new(); macro_rules! put { ($n:expr) => { T.set($n) } }",
            "T.get()",
            "put!(build())",
        ),
        (
            "use std::sync::OnceLock as Slot; static T: Slot<u8> = Slot::new();",
            "T.get()",
            "T.set(build())",
        ),
        // The function reaches these writers too, but not their other callers.
        (
            "fn t(n: u8) -> u8 { static T: OnceLock<u8> = OnceLock::new(); *T.get_or_init(|| n) }",
            "t(0)",
            "t(build())",
        ),
        (
            "fn t() -> &'static Mutex<u8> { static T: OnceLock<Mutex<u8>> = OnceLock::new(); T.get_or_init(Mutex::default) }",
            "t().lock()",
            "*t().lock().unwrap() = build()",
        ),
        (
            "static mut T: u8 = 0; struct G(u8); impl Drop for G { fn drop(&mut self) { unsafe { T = T + self.0 } } }",
            "G(0)",
            "G(build())",
        ),
    ] {
        let text = format!(
            "{declarations} #[memoize(persist)] fn f() {{ {read} }}
            fn build() -> u8 {{ «miss:1¦2» }} fn main() {{ {fill}; f(); }}"
        );
        assert!(
            Sketch::new(&text).first().version.widened.is_some(),
            "{text}"
        );
        Sketch::new(&text).check_edits();
    }
}

#[test]
fn a_counter_a_constant_and_a_lazy_value_widen_nothing() {
    for (declarations, in_function, in_main) in [
        (
            "static N: AtomicU8 = AtomicU8::new(0);",
            "N.fetch_add(1, Relaxed);",
            "N.store(0, Relaxed); N.fetch_add(1, Relaxed);",
        ),
        (
            "static N: AtomicU8 = AtomicU8::new(0);",
            "let run = N.fetch_add(1, Relaxed);",
            "N.load(Relaxed);",
        ),
        (
            "static N: Mutex<u8> = Mutex::new(0);",
            "*N.lock().unwrap() += 1;",
            "dbg!(N.lock());",
        ),
        (
            "struct S { runs: AtomicU8 } static N: S = S::new();",
            "let _ = N.runs.fetch_add(1, Relaxed);",
            "reset(&N);",
        ),
        (
            "static T: LazyLock<Vec<u8>> = LazyLock::new(Vec::new);",
            "T[0]",
            "show(&T);",
        ),
        (
            "fn t(i: usize) -> u8 { static T: OnceLock<Vec<u8>> = OnceLock::new(); T.get_or_init(|| vec![1])[i] }",
            "t(0)",
            "t(1);",
        ),
        (
            "static T: Mutex<u8> = Mutex::new(0); mod other { static T: Mutex<u8> = Mutex::new(0); pub fn g() { T.lock(); } }",
            "T.lock()",
            "other::g();",
        ),
    ] {
        check(&format!(
            "{declarations} #[memoize(persist)] fn f() {{ {in_function} }} fn main() {{ {in_main} f(); «hit:1¦2»; }}"
        ));
    }
}

#[test]
fn a_static_that_another_crate_can_fill_needs_the_executable() {
    let needs_executable = |rest: &str| {
        let text = format!("{rest} #[memoize(persist)] pub fn f() {{ T.get() }}");
        let sketch = Sketch {
            arguments: &["--crate-type=lib"],
            ..Sketch::new(&text)
        };
        sketch.first().version.needs_executable
    };
    let private = "static T: OnceLock<u8> = OnceLock::new();";
    assert!(needs_executable(&format!("pub {private}")));
    assert!(needs_executable(&format!(
        "{private} fn put(n: u8) {{ T.set(n); }} pub fn init(n: u8) {{ put(n) }}"
    )));
    assert!(!needs_executable(&format!(
        "{private} pub fn peek() {{ T.get(); }}"
    )));
}

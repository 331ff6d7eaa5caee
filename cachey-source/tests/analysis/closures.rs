//! Which edits change the key of a `closure!`.

use std::fs;

use cachey_source::{ClosureAnalysis, Position, Request};

use crate::sketch::Sketch;

/// Each `closure!(..)` in the main file. Its closing parenthesis is followed by a semicolon.
fn closures(text: &str, edit: Option<usize>) -> Vec<ClosureAnalysis> {
    let (sketch, folder) = (Sketch::new(text), tempfile::tempdir().unwrap());
    sketch.write(folder.path(), edit);
    let content = fs::read_to_string(folder.path().join("src/main.rs")).unwrap();
    let mut analyser = sketch.analyser(folder.path());
    let analyse = |(at, call): (usize, &str)| {
        let (before, rest) = content.split_at(at + call.len());
        analyser.closure(&Request {
            options: "a capture".to_owned(),
            item: rest.split_once(");").unwrap().0.to_owned(),
            positions: vec![Position {
                file: "src/main.rs".into(),
                line: before.lines().count(),
                column: before.lines().last().unwrap().chars().count() + 1,
            }],
        })
    };
    content.match_indices("closure!(").map(analyse).collect()
}

/// Checks the marked edits against the last closure, which captures a value of type `captured`.
#[track_caller]
fn check(captured: Option<&str>, text: &str) {
    let digest = |edit| {
        let analysis = closures(text, edit).pop().unwrap();
        let mut by_type = analysis.by_type.into_iter();
        let version = captured.map_or(analysis.version, |captured| {
            let found = by_type.find(|(names, _)| names.iter().any(|name| name == captured));
            found.unwrap().1
        });
        assert_eq!(version.widened, None);
        version.digest
    };
    let before = digest(None);
    for (index, edit) in text.split(['«', '»']).skip(1).step_by(2).enumerate() {
        let has_changed = digest(Some(index)) != before;
        assert_eq!(has_changed, edit.starts_with("miss:"), "{edit}");
    }
}

#[test]
fn its_code_and_helpers_count_and_its_surroundings_do_not() {
    check(
        None,
        "fn helper(n: u8) -> u8 { n + «miss:1¦2» } fn other() { «hit:1¦2»; }
        «hit:fn main()¦pub fn main(extra: u8)» {
            const LOCAL: u8 = «miss:1¦2»;
            let least = other() + «hit:1¦2»;
            «hit:¦let another = closure!(|n: u8| n);\n\n»
            let keep = closure!(move |n: u8| «hit:helper(n) > least + LOCAL¦{ helper(n) > least + LOCAL }» «miss:¦+ 1»);
        }",
    );
}

#[test]
fn the_code_of_a_captured_type_counts() {
    check(
        Some("app::Model"),
        "#[derive(CacheKey)] struct Model(Part); struct Part; #[derive(CacheKey)] struct Other(«hit:u8¦u16»);
        impl Model { fn score(&self) { self.0.weight() + «miss:1¦2» } fn load() { «hit:1¦2» } }
        impl Part { fn weight(&self) { «miss:1¦2» } }
        impl Neg for &Model { fn neg(self) { «miss:1¦2» } }
        fn main() { let model = Model::load(«hit:1¦2»); let f = closure!(move || -&model + model.score()); }",
    );
}

#[test]
fn self_stands_for_its_type() {
    check(
        None,
        "struct A; struct B; impl A { const N: u8 = «miss:1¦2»; } impl B { const N: u8 = 1; }
        impl «miss:A¦B» { fn run() { «hit:1¦2»; let f = closure!(|| Self::N); } }",
    );
}

#[test]
fn equal_tokens_differ_where_they_mean_something_else() {
    for text in [
        "mod a { pub fn f() { crate::b::f() } fn g() { let c = closure!(|| f()); } }
        mod b { pub fn f() { crate::a::f() } fn g() { let c = closure!(|| f()); } }",
        "fn main() { let a = closure!(|| line!());\nlet b = closure!(|| line!()); }",
        "mod a { fn g() { let c = closure!(|| module_path!()); } } fn g() { let c = closure!(|| module_path!()); }",
        "fn main() { macro_rules! m { () => { 1 } } let a = closure!(|| m!());
        macro_rules! m { () => { 2 } } let b = closure!(|| m!()); }",
    ] {
        let [one, other] = &closures(text, None)[..] else {
            panic!("{text}");
        };
        assert_ne!(one.version.digest, other.version.digest, "{text}");
    }
}

#[test]
fn a_parameter_of_the_code_around_it_is_noticed() {
    for (text, is_generic) in [
        (
            "fn f<const N: u8>() { let c = closure!(|x: u8| x * N); }",
            true,
        ),
        (
            "impl<T> A<T> { fn f() { let c = closure!(|| Self::N); } }",
            true,
        ),
        (
            "impl<T> A<T> { fn f() { let c = closure!(|| T::N); } }",
            true,
        ),
        ("trait A { fn f() { let c = closure!(|| Self::N); } }", true),
        (
            "impl<T> A<T> { fn f<U>(u: U) { let c = closure!(|| 1); } }",
            false,
        ),
    ] {
        assert_eq!(closures(text, None)[0].is_generic, is_generic, "{text}");
    }
}

#[test]
fn a_type_that_can_hold_code_has_no_version_of_its_own() {
    let text = "#[derive(CacheKey)] struct Hook(#[cache_key(skip)] fn()); fn main() { let c = closure!(|| hook.0()); }";
    let analysis = closures(text, None).remove(0);
    assert!(analysis.by_type.is_empty() && analysis.for_any_types.widened.is_some());
}

#[test]
fn a_closure_that_a_macro_makes_needs_the_executable() {
    let text = "macro_rules! make { () => { closure!(|| 1); } } fn main() { make!(); }";
    assert!(closures(text, None)[0].version.needs_executable);
}

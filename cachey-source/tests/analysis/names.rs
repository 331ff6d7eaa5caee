//! Code that a function names, directly or through other code.

use crate::sketch::{Sketch, check};

#[test]
fn calls_are_followed_through_module_files() {
    check(
        "mod a; mod other;
        #[memoize(persist)] fn f() -> u8 { a::one() + «miss:1¦2» }
        fn main() { «hit:f()¦f() + other::three()»; }
        //- src/a.rs
        mod b;
        pub fn one() -> u8 { b::two() }
        pub fn unused() -> u8 { «hit:1¦2» }
        //- src/a/b/mod.rs
        mod c;
        pub fn two() -> u8 { c::three() * crate::a::b::c::K }
        //- src/a/b/c.rs
        pub const K: u8 = «miss:1¦2»;
        static S: u8 = «miss:1¦2»;
        pub fn three() -> u8 { S + «miss:1¦2» }
        //- src/other.rs
        pub fn three() -> u8 { «hit:1¦2» }",
    );
}

#[test]
fn path_attributes_are_followed_as_the_compiler_does() {
    check(
        r#"#[path = «miss:"x/first.rs"¦"x/second.rs"»] mod a;
        mod outer;
        #[cfg_attr(unix, path = "unix.rs")] #[cfg_attr(windows, path = "windows.rs")] mod sys;
        #[memoize(persist)] fn f() -> u8 { a::child::g() + outer::inline::b::g() + outer::c::g() + sys::g() }
        //- src/x/first.rs
        pub mod child;
        //- src/x/second.rs
        pub mod child { pub fn g() -> u8 { 9 } }
        //- src/x/child.rs
        pub fn g() -> u8 { «miss:1¦2» }
        //- src/outer.rs
        pub mod inline { #[path = "there.rs"] pub mod b; }
        #[path = "here.rs"] pub mod c;
        //- src/outer/inline/there.rs
        pub fn g() -> u8 { «miss:1¦2» }
        //- src/here.rs
        pub fn g() -> u8 { «miss:1¦2» }
        //- src/unix.rs
        pub fn g() -> u8 { «miss:1¦2» }"#,
    );
}

#[test]
fn imports_renames_and_globs_are_followed() {
    check(
        "mod a { pub fn one() -> u8 { «miss:1¦2» } pub fn two() -> u8 { «hit:1¦2» } pub use super::b::*; }
        mod b { pub use crate::c::{self as deep, K as LIMIT}; pub use super::a::*; pub enum E { X = «miss:1¦2» } }
        mod c { pub const K: u8 = «miss:1¦2»; pub const L: u8 = 7; pub fn g() -> u8 { «miss:1¦2» } }
        use a::«miss:one¦two» as first;
        use a::{*, E::*};
        «hit:¦use std::collections::HashMap; use std::io::Write; use c::L;»
        extern crate self as app;
        #[memoize(persist)] fn f() -> u8 { first() + LIMIT + deep::g() + X as u8 + app::last() }
        fn last() -> u8 { «miss:1¦2» }",
    );
}

#[test]
fn exchanging_two_imports_or_two_bodies_is_a_change() {
    check(
        "mod a { pub fn x() -> u8 { 1 } pub fn y() -> u8 { 2 } }
        «miss:use a::{x as p, y as q};¦use a::{y as p, x as q};»
        «miss:mod m { pub const K: u8 = 1; } mod n { pub const K: u8 = 2; }¦mod n { pub const K: u8 = 1; } mod m { pub const K: u8 = 2; }»
        struct W<T>(T);
        «miss:impl W<u8> { fn g() -> u8 { 1 } } impl W<i8> { fn g() -> u8 { 2 } }¦impl W<i8> { fn g() -> u8 { 1 } } impl W<u8> { fn g() -> u8 { 2 } }»
        #[memoize(persist)] fn f() -> u8 { p() - q() + m::K - n::K + W::<u8>::g() }",
    );
}

#[test]
fn a_new_item_that_shadows_a_glob_or_the_prelude_is_a_change() {
    check(
        "mod a { pub fn g() -> u8 { 1 } }
        use a::*;
        «miss:¦fn g() -> u8 { 2 }» «miss:¦fn drop(_: u8) {}» «miss:¦const x: u8 = 3;»
        «miss:use std::f64::consts::PI;¦use std::f64::consts::TAU as PI;»
        #[memoize(persist)] fn f() -> u8 { drop(PI); match g() { x => 1, _ => 2 } }",
    );
}

#[test]
fn items_and_imports_in_bodies_are_followed() {
    check(
        "mod a { pub fn g() -> u8 { «miss:1¦2» } pub fn h() -> u8 { «miss:1¦2» } pub fn unused() -> u8 { «hit:1¦2» } }
        fn main() {
            use a::{h, unused};
            const K: u8 = «miss:1¦2»;
            #[memoize(persist)] fn f() -> u8 { if true { use a::g as local; local() } else { h() + K } }
            println!(\"{}\", f() + «hit:1¦2»);
        }",
    );
}

#[test]
fn functions_that_share_a_path_get_different_versions() {
    let text = "fn main() {
        { const K: u8 = 1; #[memoize(persist)] fn f() -> u8 { K } }
        { const K: u8 = 2; #[memoize(persist)] fn f() -> u8 { K } }
    }";
    let digests = |text: &str| {
        Sketch::new(text)
            .analyse(None)
            .iter()
            .map(|analysis| analysis.version.digest)
            .collect::<Vec<_>>()
    };
    let (before, after) = (digests(text), digests(&text.replace("= 2", "= 3")));
    assert_ne!(before[0], before[1]);
    assert_eq!(before[0], after[0]);
    assert_ne!(before[1], after[1]);
}

#[test]
fn names_in_format_strings_and_attributes_are_followed() {
    check(
        r#"const NAME: &str = «miss:"a"¦"b"»; const WIDTH: usize = «miss:1¦2»; const QUOTED: u8 = «hit:1¦2»;
        mod codec { pub fn serialize() { «miss:1¦2»; } }
        mod parse { pub fn row() { «hit:1¦2»; } }
        fn fallback() -> u8 { «miss:1¦2» }
        const UNIT: &str = «miss:"a"¦"b"»;
        #[derive(Serialize, Error)] #[error("cannot parse {a} {UNIT}")]
        struct Row { #[serde(with = "codec", rename = "parse")] a: u8, #[serde(default = "crate::fallback")] b: u8,
            #[serde(skip_serializing_if = "Unit::is_none")] c: Unit }
        struct Unit; impl Unit { fn is_none(&self) -> bool { «miss:true¦false» } }
        #[memoize(persist)] fn f() -> Row { format!("{NAME:>WIDTH$} QUOTED"); todo!() }"#,
    );
}

#[test]
fn the_order_of_fields_and_variants_counts() {
    check(
        "#[derive(PartialOrd)] struct P { «miss:x: u8, y: u8¦y: u8, x: u8», z: «miss:u8¦u16» }
        enum E { «miss:A, B¦B, A» }
        type Alias = [P; «miss:1¦2»];
        #[memoize(persist)] fn f(p: Alias) -> u8 { E::A as u8 }",
    );
}

#[test]
fn options_count_but_the_cache_they_name_does_not() {
    check(
        "static CACHE: Cache = Cache::new(«hit:1¦2»);
        fn normal(x: u8) -> u8 { «miss:x¦x / 2» }
        #[memoize(persist, cache = CACHE, key(x = normal(x)))] fn f(x: u8) -> u8 { x }",
    );
}

#[test]
fn an_entry_leads_to_its_function() {
    check(
        "#[memoize(persist)] fn f() -> Option<u8> { g_entry().peek() }
        #[memoize(persist, entry = g_entry)] fn g() -> u8 { «miss:1¦2» }",
    );
}

#[test]
fn items_are_listed_under_the_names_their_author_gave_them() {
    let text = "mod parse { pub struct Row; impl Row { pub fn new() {} } impl Drop for Row { fn drop(&mut self) {} } }
        #[memoize(persist)] fn load() { parse::Row::new(); env!(\"HOME\"); }";
    let items = Sketch::new(text).first().version.items;
    let names: Vec<&str> = items
        .lines()
        .map(|line| line.split_once(' ').unwrap().1)
        .collect();
    let expected = [
        "<parse::Row as Drop>::drop",
        "impl Drop for Row in parse",
        "impl Row in parse",
        "load",
        "mod parse",
        "parse::Row",
        "parse::Row::new",
        "the compiler or its settings",
        "the crate's name or edition",
        "the variable HOME",
        "the version of cachey",
    ];
    assert_eq!(names, expected);
}

#[test]
fn format_strings_are_read_by_their_grammar() {
    check(
        r#"const A: usize = «miss:1¦2»; const B: usize = «miss:1¦2»; const C: usize = «miss:1¦2»;
        const D: usize = «miss:1¦2»; const ESCAPED: u8 = «hit:1¦2»; fn x() { «hit:1¦2»; }
        #[memoize(persist)] fn f() { format!("{0:0A$} {0:}>+#0B$.C$} \x7bD\u{7d} {{ESCAPED}} {0:x}", 1); }"#,
    );
}

#[test]
fn names_in_what_an_unknown_macro_reads_are_followed() {
    check(
        r#"const LIMIT: u8 = «miss:1¦2»; const HINT: u8 = «miss:1¦2»; const UNREAD: u8 = «hit:1¦2»;
        #[derive(Display, Diagnostic)] #[diagnostic(help("«miss:a¦b» {HINT}"))] «hit:¦#[allow(dead_code)]»
        enum E { /** Over {LIMIT}. */ «miss:¦#[deprecated]» #[checked_by(check)] A }
        impl E { fn check(&self) { «miss:1¦2»; } }
        /** Not {UNREAD}. */ «hit:¦#[diagnostic::do_not_recommend]» impl Tr for E {}
        #[Object] impl E { /** «miss:a¦b» */ fn field(&self) {} }
        #[memoize(persist)] fn f() -> E { E::A }"#,
    );
}

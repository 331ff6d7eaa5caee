//! What a formatter or a comment may change, and when it may not.

use crate::sketch::check;

#[test]
fn comments_documentation_lints_and_order_do_not_count() {
    check(
        "«hit:¦#!/usr/bin/env run\n»«hit:¦//! About.\n#![deny(warnings)]\n»
        «hit:fn a() {} fn b() {}¦fn b() {}\r\n\r\nfn a() {}»
        #[derive(Clone, Serialize)] struct S { «hit:¦/// The x.\n» x: u8 }
        mod m { pub fn c() {} pub fn d() {} } «hit:use m::c; use m::d;¦use m::{d, c};»
        «hit:¦/** Loads. */ #[doc = \"More.\"] #[inline] #[allow(clippy::all)]»
        #[memoize(persist)] fn f(s: S) { a(); «hit:¦/* a /* nested */ comment */» b(); c(); d() }",
    );
}

#[test]
fn spacing_and_trailing_commas_do_not_count() {
    check(
        "#[memoize(persist)] fn f<const N: usize>(a: u8«hit:¦,») where u8: Copy«hit:¦,» {
            let v: Vec<Vec<u8«hit:>>=¦> > = »vec![«hit:1+2¦1 + 2,»];
            g(S { a«hit:¦,» }«hit:¦,»); (1, 2«hit:¦,»);
            match a { 0 => {}«hit:¦,» _ => ()«hit:¦,» }
        }",
    );
}

#[test]
fn spacing_and_commas_count_where_they_change_the_meaning() {
    check(
        "macro_rules! count { ($($t:tt)*) => { 0 } }
        #[memoize(persist)] fn f() {
            let _ = (1«miss:¦,»); g((h::<u8, u8>«miss:¦,»)); (|a: u8, b| a«miss:¦,»);
            a «miss:&&¦& &» b; count!(a«miss:¦,»); count!(«miss:>>¦> >»); «miss:\"a b\"¦\"a  b\"»; «miss:1.0¦1.00»;
        }",
    );
}

#[test]
fn text_that_looks_like_code_or_comments_stays_text() {
    check(
        r####"fn g() -> u8 { «hit:1¦2» } fn r#match() -> u8 { «miss:1¦2» } fn größe() -> u8 { «miss:1¦2» }
        #[memoize(persist)] fn f<'a>() {
            "// g() «miss:a¦b»"; r##"/* "# «miss:a¦b» \"##; '"'; '\''; b'('; 'é'; c"("; 1e-3; 0xe-r#match(); 1.max(größe());
        }"####,
    );
}

#[test]
fn layout_counts_where_a_macro_makes_a_value_of_it() {
    check("#[memoize(persist)] fn f() -> &'static str { stringify!(«miss:a+b¦a + b») }");
    check(
        "macro_rules! here { () => { line!() } }
        «miss:¦\n» fn g() -> u32 { here!() }
        «hit:¦\n» #[memoize(persist)] fn f() -> u32 { g() }",
    );
    check("#[memoize(persist)] fn f() -> u32 { «miss:¦ »column!() }");
    check(
        "#[track_caller] fn place() -> u32 { std::panic::Location::caller().line() }
        «miss:¦\n» #[memoize(persist)] fn f() -> u32 { place() }",
    );
    check(
        "#[derive(displaydoc::Display)] enum E { /** «miss:a¦b» */ A }
        macro_rules! help { (#[doc = $text:literal]) => { $text } }
        fn g() -> &'static str { help!(/** «miss:a¦b» */) }
        #[memoize(persist)] fn f() -> String { E::A.to_string() + g() }",
    );
}

#[test]
fn a_comma_after_the_one_argument_of_a_generic_function_does_not_count() {
    check(
        "struct S; impl S { fn g<T: Into<u8>>(&self«hit:¦,») {} }
        #[memoize(persist)] fn f() { S.g::<[Vec<u8>; 2]>(1«hit:¦,»); a < b::<u8>() && c > (1«miss:¦,»); }",
    );
}

#[test]
fn the_order_of_imports_in_a_body_does_not_count() {
    check(
        "#[memoize(persist)] fn f() {
            «hit:use std::{io, fmt}; use core::mem;¦use core::mem; use std::{fmt, io,};»
            «miss:{ use std::cmp::max as m; m() } { m() }¦{ m() } { use std::cmp::max as m; m() }»
            «miss:#[cfg(unix)] use a::x; use b::y;¦#[cfg(unix)] use b::y; use a::x;»
        }",
    );
}

#[test]
fn layout_in_a_definition_counts_where_it_becomes_a_value() {
    check(
        "macro_rules! text { () => { stringify!(«miss:a+b¦a + b») } }
        #[memoize(persist)] fn f() -> &'static str { text!() }",
    );
}

#[test]
fn what_a_formatter_adds_or_removes_does_not_count() {
    check(
        r#"macro_rules! twice { ($x:expr) => «hit:( $x.map(|n| { n * 2 }) )¦{ $x.map(|n| n * 2) };» }
        «hit:#[derive(Clone)] #[derive(Debug)]¦#[derive(Clone, Debug)]» struct S;
        «hit:extern¦extern "C"» fn g(_: W) { let (A | B, _«hit:¦,») = (a < b, 1«hit:¦,»); }
        struct W<T>(Map<T, u8>«hit:¦,»);
        #[memoize(persist)] fn f(s: S) {
            a.map(«hit:|k| { k + 1 }¦|k| k + 1»).or_else(«hit:move || { { g() } }¦move || g()», 2);
            match k {
                «hit:| 0 => { a + 1 }¦0 => a + 1,»
                «hit:1 => { S { a } }¦1 => S { a },»
                «hit:2 => return 3,¦2 => { return 3; }»
                «hit:3 => { bail!("no") }¦3 => bail!("no"),»
                «hit:4 => { match a { _ => { 1 } } }¦4 => match a { _ => 1, },»
                «hit:_ => { || { 1 } }¦_ => || 1,»
            }
            let Some(x) = y else { «hit:continue¦continue;» };
            for _ in 0..1 {}«hit:;¦» «hit:vec!(1)¦vec![1]»; (a, |x, y| x«hit:¦,»); h()(1«hit:¦,»);
            twice!(«hit:v.filter(|n| { n > 0 })¦v.filter(|n| n > 0)»);
            { const LATER: u8 = 1; LATER }
        }"#,
    );
}

#[test]
fn braces_count_where_they_change_the_meaning() {
    check(
        "macro_rules! count { ($($t:tt)*) => { 0 } }
        #[memoize(persist)] fn f() {
            g(«miss:a | { b == c }¦a | b == c»); g(«miss:a || { b = c }¦a || b = c»);
            g(«miss:|| { a; }¦|| a»); g(«miss:|| { a + b }.c()¦|| a + b.c()»);
            match k { «miss:0 => { a + b }.c(),¦0 => a + b.c(),» _ => «miss:{ g(); }¦g()» }
            [S {}«miss:,¦» -1]; count!(«miss:|| { a }¦|| a»); (|a, b| a«miss:¦,»);
        }",
    );
}

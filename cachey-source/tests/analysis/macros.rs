//! Code that macros make or call.

use crate::sketch::{Sketch, check};

#[test]
fn a_macro_is_read_where_it_is_called() {
    check(
        "#[macro_use] mod macros {
            macro_rules! outer { ($x:expr) => { inner!($x) + local() + $crate::K } }
            macro_rules! inner { ($x:expr) => { $x * «miss:1¦2» } }
            macro_rules! unused { () => { «hit:1¦2» } }
            fn local() -> u8 { «hit:1¦2» }
        }
        const K: u8 = «miss:1¦2»;
        mod user { fn local() -> u8 { «miss:1¦2» } #[memoize(persist)] fn f() -> u8 { outer!(1) } }",
    );
}

#[test]
fn an_item_made_by_a_macro_depends_on_its_own_call() {
    check(
        "macro_rules! make { ($name:ident, $k:expr) => { fn $name() -> u8 { let x = $k; x + base() + «miss:1¦2» } } }
        make!(wanted, «miss:1¦2»); make!(other, «hit:1¦2»);
        fn base() -> u8 { «miss:1¦2» }
        macro_rules! fixed { ($k:expr) => { const FIXED: u8 = $k; } } fixed!(«miss:1¦2»);
        macro_rules! any { ($kind:tt, $name:ident, $k:expr) => { $kind $name: u8 = $k; } } any!(const, ANY, «miss:1¦2»);
        #[memoize(persist)] fn f() -> u8 { wanted() + FIXED + ANY }",
    );
}

#[test]
fn an_impl_made_by_a_macro_counts_with_its_type_or_trait() {
    check(
        "struct A; struct B; trait Width { fn width(&self) -> u8; }
        macro_rules! method { ($t:ty, $k:expr) => { impl $t { fn get(&self) -> u8 { $k } } } }
        macro_rules! width { ($($t:ty = $k:expr),*) => { $(impl Width for $t { fn width(&self) -> u8 { $k } })* } }
        macro_rules! member { ($k:expr) => { fn made(&self) -> u8 { $k } } }
        method!(B, «hit:1¦2»); width!(u8 = «miss:1¦2», u16 = 2);
        impl A { member!(«miss:1¦2»); }
        fn main() { method!(A, «miss:1¦2»); info!(\"{}\", «hit:1¦2»); }
        #[memoize(persist)] fn f() -> u8 { A.get() + 1u8.width() + A.made() }",
    );
}

#[test]
fn a_trait_or_an_import_made_by_a_macro_counts() {
    check(
        "mod a { pub fn g() -> u8 { «miss:1¦2» } pub fn h() -> u8 { «miss:1¦2» } }
        macro_rules! ext { ($t:ident, $m:ident, $k:expr) => { trait $t { fn $m(&self) -> u8 { $k } } impl<T> $t for T {} } }
        ext!(Ext, method, «miss:1¦2»);
        macro_rules! import { () => { use crate::a as renamed; } } import!();
        macro_rules! inside { () => {{ use crate::a::h as local; local() }} }
        #[memoize(persist)] fn f() -> u8 { 1.method() + renamed::g() + inside!() }",
    );
}

#[test]
fn an_import_in_a_definition_reaches_the_calls_arguments() {
    check(
        "mod a { pub mod b { pub fn g() -> u8 { «miss:1¦2» } } }
        macro_rules! with_b { ($e:expr) => {{ use crate::a::b; $e }} }
        #[memoize(persist)] fn f() -> u8 { with_b!(b::g()) }",
    );
}

#[test]
fn paths_and_methods_that_a_macro_puts_together_count() {
    check(
        "mod a { pub fn g() -> u8 { «miss:1¦2» } pub fn unused() -> u8 { «hit:1¦2» } }
        mod b { pub fn fixed() -> u8 { «miss:1¦2» } }
        struct A; impl A { fn m(&self) -> u8 { «miss:1¦2» } fn get_x(&self) -> u8 { «miss:1¦2» } }
        macro_rules! call { ($m:ident, $f:ident) => { $m::$f() } }
        macro_rules! fixed { ($m:ident) => { $m::fixed() } }
        macro_rules! send { ($x:expr, $m:ident) => { $x.$m() } }
        macro_rules! apply { ($m:ident) => { $m!() } } macro_rules! callee { () => { «miss:1¦2» } }
        macro_rules! get { ($x:expr, $f:ident) => { paste! { $x.[<get_ $f>]() } } }
        #[memoize(persist)] fn f() -> u8 { call!(a, g) + fixed!(b) + send!(A, m) + apply!(callee) + get!(A, x) }",
    );
}

#[test]
fn modules_declared_by_macros_are_read() {
    check(
        "cfg_if! { if #[cfg(unix)] { mod unix; use unix as sys; } else { mod day2; use day2 as other; } }
        macro_rules! modules { ($($name:ident)*) => { $(mod $name;)* } } modules!(day1 day3);
        macro_rules! wrap { ($name:ident { $($item:item)* }) => { mod $name { $($item)* } } }
        wrap!(wrapped { pub fn g() -> u8 { super::base() } });
        fn base() -> u8 { «miss:1¦2» }
        #[memoize(persist)] fn f() -> u8 { sys::g() + day1::g() + wrapped::g() }
        //- src/unix.rs
        pub fn g() -> u8 { «miss:1¦2» }
        //- src/day1.rs
        pub fn g() -> u8 { «miss:1¦2» }
        //- src/day2.rs
        //- src/day3.rs
        pub fn h() -> u8 { «hit:1¦2» }",
    );
}

#[test]
fn a_glob_import_made_by_a_macro_brings_its_names_and_traits() {
    check(
        "macro_rules! flatten { ($name:ident) => { mod $name; pub use self::$name::*; } }
        flatten!(inner);
        mod user { use crate::*; #[memoize(persist)] fn f() -> u8 { g() + 1.twice() } }
        //- src/inner.rs
        pub fn g() -> u8 { «miss:1¦2» }
        pub trait Twice { fn twice(&self) -> u8; } impl Twice for u8 { fn twice(&self) -> u8 { «miss:1¦2» } }",
    );
}

#[test]
fn a_module_named_to_a_foreign_macro_is_read() {
    check(
        "flat_mod!(inner, main); #[memoize(persist)] fn f() -> u8 { g() }
        //- src/inner.rs
        pub fn g() -> u8 { «miss:1¦2» }",
    );
}

#[test]
fn a_string_that_a_macro_puts_into_an_attribute_is_followed() {
    check(
        r#"macro_rules! row { ($name:ident, $with:literal) => { #[derive(Serialize)] struct $name(#[serde(with = $with)] u8); } }
        row!(Row, "codec"); mod codec { pub fn serialize() { «miss:1¦2»; } }
        #[memoize(persist)] fn f() -> Row { Row(1) }"#,
    );
}

#[test]
fn a_macro_defined_by_a_macro_counts() {
    check(
        "macro_rules! define { ($name:ident, $k:expr) => { macro_rules! $name { () => { $k + local() } } } }
        define!(made, «miss:1¦2»);
        mod user { fn local() -> u8 { «miss:1¦2» } #[memoize(persist)] fn f() -> u8 { made!() } }",
    );
}

#[test]
fn moving_code_past_a_rival_definition_is_a_change() {
    check(
        "macro_rules! k { () => { 1 } }
        «miss:fn g() -> u8 { k!() } macro_rules! k { () => { 2 } }¦macro_rules! k { () => { 2 } } fn g() -> u8 { k!() }»
        «miss:fn h() { vec![]; } macro_rules! vec { () => { 2 } }¦macro_rules! vec { () => { 2 } } fn h() { vec![]; }»
        #[memoize(persist)] fn f() -> u8 { h(); g() }",
    );
}

#[test]
fn items_inside_foreign_macros_count_when_named() {
    check(
        "fn base() -> u8 { «miss:1¦2» }
        thread_local! { static A: u8 = base(); }
        thread_local!(static UNUSED: u8 = «hit:1¦2»);
        lazy_static! { pub static ref B: u8 = «miss:1¦2»; }
        bitflags::bitflags! { struct Flags: u8 { const X = «miss:1¦2»; } }
        struct V; struct W;
        overload::impl_op!(+ |a: V, b: V| -> u8 { «miss:1¦2» });
        overload::impl_op!(+ |a: W, b: W| -> u8 { «hit:1¦2» });
        mystery!(«miss:1¦2»);
        #[memoize(persist)] fn f() -> u8 { thread_local!(static C: u8 = 1); A.get() + *B + Flags::X.bits() + (V + V) }",
    );
}

#[test]
fn a_name_that_is_written_nowhere_leads_to_the_derives_that_may_make_it() {
    check(
        "mod a { #[derive(Builder)] pub struct Job { #[builder(default = «miss:\"1\"¦\"2\"»)] x: u8 }
            impl JobBuilder { pub fn extra(&self) -> u8 { «miss:1¦2» } } }
        mod b { #[derive(Builder)] pub struct Other { x: «hit:u8¦u16» } }
        use a::JobBuilder;
        #[derive(Parser)] struct Cli { x: «hit:u8¦u16» }
        fn apply<T>(callback: impl Fn(T) -> u8, x: T) -> u8 { let again = || 1; again() + callback(x) }
        #[memoize(persist)] fn f() -> u8 { apply(|_| JobBuilder::default().extra(), Some(1)) }",
    );
}

#[test]
fn a_memoized_function_made_by_a_macro_depends_on_the_calls() {
    check(
        "macro_rules! stage { ($name:ident, $k:expr) => { #[memoize(persist)] fn $name() -> u8 { $k + base() + «miss:1¦2» } } }
        stage!(one, «miss:K¦K + 1»);
        const K: u8 = «miss:1¦2»; fn base() -> u8 { «miss:1¦2» } fn unused() -> u8 { «hit:1¦2» }",
    );
}

#[test]
fn one_function_expanded_twice_gets_two_versions() {
    let sketch = Sketch::new(
        "macro_rules! each { ($($k:expr),*) => { $({ const K: u8 = $k; #[memoize(persist)] fn f() -> u8 { K } f(); })* } }
        fn main() { each!(1, 2); }",
    );
    let folder = tempfile::tempdir().unwrap();
    let request = sketch.write(folder.path(), None).remove(0);
    let mut analyser = sketch.analyser(folder.path());
    let [first, second] = [(); 2].map(|()| analyser.function(&request).version);
    assert_eq!(first.widened, None);
    assert_ne!(first.digest, second.digest);
}

#[test]
fn a_word_after_a_given_field_is_not_a_fragment_kind() {
    check(
        "mod m { pub const K: u8 = «miss:1¦2»; } fn path() -> u8 { «miss:1¦2» } fn ident() -> u8 { «hit:1¦2» }
        macro_rules! fill { ($a:ident, $b:ident) => { S { $a: path(), $b: crate::m::K } } }
        macro_rules! record { ($f:ident) => { struct S { $f: Cell } } } record!(x);
        struct Cell(«miss:u8¦u16»);
        #[memoize(persist)] fn f() { fill!(x, y); }",
    );
}

#[test]
fn a_type_that_one_macro_hands_to_another_brings_the_impls() {
    check(
        "mod types { pub struct A; pub struct B; } struct Other;
        macro_rules! each { ($m:ident, $k:expr) => { $m!(types::A, $k); $m!(types::B, $k); } }
        macro_rules! convert { ($t:ty, $k:expr) => {
            impl $t { fn get(&self) -> u8 { $k } } impl From<$t> for Other { fn from(_: $t) -> Self { Other } }
        } }
        each!(convert, «miss:1¦2»);
        #[memoize(persist)] fn f() -> u8 { types::A.get() }",
    );
}

#[test]
fn a_trait_that_a_macro_imports_brings_the_impls_that_it_makes() {
    check(
        "mod ext { pub trait Twice { fn twice(&self) -> u8; } } struct Other;
        macro_rules! twice { ($k:expr, $($t:ty),*) => {
            fn install() { use crate::ext::Twice; $(impl Twice for $t { fn twice(&self) -> u8 { $k } })* }
        } }
        twice!(«miss:1¦2», u8, Other);
        mod user { use crate::ext::Twice; #[memoize(persist)] fn f() -> u8 { 1u8.twice() } }",
    );
}

#[test]
fn a_macro_may_define_a_name_that_the_prelude_has_too() {
    check(
        "macro_rules! newtype { ($name:ident, $t:ty) => { struct $name($t); } } newtype!(Hash, «miss:u32¦u64»);
        macro_rules! reader { ($name:ident, $k:expr) => { fn $name() -> Box<dyn Read> { $k } } } reader!(u8, «miss:1¦2»);
        #[memoize(persist)] fn f(n: u8) -> Hash { u8(); Hash(1) }",
    );
}

#[test]
fn a_derive_inside_a_local_macro_may_make_names_and_read_documentation() {
    check(
        "macro_rules! job { ($name:ident, $t:ty) => { #[derive(Builder)] struct $name { x: $t } } } job!(Job, «miss:u8¦u16»);
        #[memoize(persist)] fn f() { JobBuilder::default(); }",
    );
    check(
        "macro_rules! job { ($(#[$m:meta])* $name:ident, $t:ty) => { $(#[$m])* struct $name { x: $t } } }
        job!(#[derive(Builder)] Job, «miss:u8¦u16»); job!(#[derive(Clone)] Plain, «hit:u8¦u16»);
        #[memoize(persist)] fn f() { JobBuilder::default(); }",
    );
    check(
        "macro_rules! failure { ($(#[$m:meta])* $case:ident) => {
            #[derive(displaydoc::Display)] enum E { /** «miss:a¦b» */ Fixed, $(#[$m])* $case }
        } }
        failure!(/** «miss:a¦b» */ Given);
        #[memoize(persist)] fn f() -> String { E::Given.to_string() }",
    );
}

#[test]
fn a_numbered_name_may_be_any_that_starts_alike() {
    check(
        "fn step0() { «miss:1¦2»; } fn other() { «hit:1¦2»; }
        #[memoize(persist)] fn f() { seq!(N in 0..1 { step~N(); }); }",
    );
}

#[test]
fn a_message_does_not_reach_the_module_that_one_of_its_words_names() {
    check(
        r#"mod parse { pub fn unused() { «hit:1¦2»; } } mod config { pub fn unused() { «hit:1¦2»; } }
        const LIMIT: u8 = «miss:1¦2»; fn shown() -> u8 { «miss:1¦2» }
        #[derive(Error)] enum E { #[error("parse: {0} {LIMIT} {}", shown())] A(u8) }
        #[memoize(persist)] fn f(config: u8) -> E { log::info!("{}", config); anyhow::ensure!(config > 0); E::A(1) }"#,
    );
}

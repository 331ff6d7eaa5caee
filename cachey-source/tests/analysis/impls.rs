//! Code that runs without being named.

use crate::sketch::check;

#[test]
fn a_method_counts_once_its_type_and_its_name_are_reached() {
    check(
        "struct A; struct B;
        impl A { fn used(&self) -> u8 { Self::inner() + Self::K } fn inner() -> u8 { «miss:1¦2» } const K: u8 = «miss:1¦2»;
            fn unused(&self) -> u8 { «hit:1¦2» } «hit:¦fn added() {}» «miss:¦fn clone(&self) -> A { A }» }
        impl B { fn used(&self) -> u8 { «hit:1¦2» } }
        fn make() -> A { A }
        #[memoize(persist)] fn f() -> u8 { make().clone().used() }",
    );
}

#[test]
fn every_trait_impl_of_a_reached_type_counts() {
    check(
        "struct A(Inner); struct Inner; struct Failure; struct Other;
        mod far {
            impl std::ops::Add for &'_ super::A { type Output = u8; fn add(self, _: Self) -> u8 { «miss:1¦2» } }
            impl Drop for crate::Inner { fn drop(&mut self) { «miss:1¦2»; } }
            impl From<std::io::Error> for crate::Failure { fn from(_: std::io::Error) -> Self { «miss:1¦2»; Self } }
            impl From<crate::A> for u8 { fn from(_: crate::A) -> u8 { «miss:1¦2» } }
            impl From<crate::Other> for u8 { fn from(_: crate::Other) -> u8 { «hit:1¦2» } }
            impl Drop for crate::Other { fn drop(&mut self) { «hit:1¦2»; } }
        }
        #[memoize(persist)] fn f(a: A) -> Result<u8, Failure> { read()?; Ok(&a + &a) }",
    );
}

#[test]
fn a_type_reached_only_by_inference_counts() {
    check(
        "struct A; struct B;
        impl std::ops::Deref for A { type Target = B; fn deref(&self) -> &B { &B } }
        impl B { fn get(&self) -> u8 { «miss:1¦2» } }
        #[memoize(persist)] fn f() -> u8 { A.get() }",
    );
}

#[test]
fn impls_on_aliases_and_projections_count() {
    check(
        "struct A; type Alias = A; type Twice = Alias;
        impl Twice { fn get(&self) -> u8 { «miss:1¦2» } }
        impl Drop for Alias { fn drop(&mut self) { «miss:1¦2»; } }
        trait Pick { type Out; } struct Picker; impl Pick for Picker { type Out = A; }
        impl Default for <Picker as Pick>::Out { fn default() -> A { «miss:1¦2»; A } }
        #[memoize(persist)] fn f() -> u8 { A.get() }",
    );
}

#[test]
fn a_trait_in_scope_brings_its_blanket_and_foreign_impls() {
    check(
        "mod ext {
            pub trait Twice { fn twice(&self) -> u8 { «miss:1¦2» } }
            impl Twice for str { fn twice(&self) -> u8 { «miss:1¦2» } }
            impl<T: Copy> Twice for Vec<T> { «miss:¦fn twice(&self) -> u8 { 3 }» }
            pub trait Any { fn any(&self) -> u8; } impl<T> Any for T { fn any(&self) -> u8 { «miss:1¦2» } }
            pub trait Idle { fn idle(&self) -> u8; } impl<T> Idle for T { fn idle(&self) -> u8 { «hit:1¦2» } }
            pub trait Rival { fn twice(&self) -> u8 { 0 } } impl Rival for &str {}
        }
        mod prelude { pub use crate::ext::{Any as _, Idle}; }
        use prelude::*; use ext::Twice; «miss:¦use ext::Rival;» «miss:¦use std::borrow::Borrow;»
        #[memoize(persist)] fn f() -> u8 { \"a\".twice() + 1.any().borrow() }",
    );
}

#[test]
fn impls_hidden_in_bodies_and_constants_count() {
    check(
        "struct A;
        const _: () = { const K: u8 = «miss:1¦2»; impl A { fn one(&self) -> u8 { K } } };
        fn main() {
            fn helper() -> u8 { «miss:1¦2» }
            let _ = || { impl Drop for A { fn drop(&mut self) { helper(); } } };
            «hit:1¦2»;
        }
        #[memoize(persist)] fn f() -> u8 { A.one() }",
    );
}

#[test]
fn a_trait_object_made_in_reached_code_needs_no_widening() {
    check(
        "trait Shape { fn area(&self) -> u8; } impl dyn Shape { fn double(&self) -> u8 { self.area() * «miss:2¦3» } }
        struct Square; impl Shape for Square { fn area(&self) -> u8 { «miss:1¦2» } }
        struct Circle; impl Shape for Circle { fn area(&self) -> u8 { «hit:1¦2» } }
        fn total<T: Into<u8>>(x: T) -> u8 { x.into() + «miss:1¦2» }
        static TABLE: [fn() -> u8; 1] = [|| «miss:1¦2»];
        #[memoize(persist)] fn f() -> Result<u8, Box<dyn std::error::Error>> {
            let shape: Box<dyn Shape> = Box::new(Square); Ok(total(shape.double()) + TABLE[0]())
        }",
    );
}

#[test]
fn a_memoized_method_depends_on_its_type() {
    check(
        "struct Scale(«miss:u8¦u16»);
        impl Scale {
            #[memoize(persist)] fn apply(&self) -> u8 { self.factor() }
            fn factor(&self) -> u8 { «miss:1¦2» }
            fn other(&self) -> u8 { «hit:1¦2» }
        }",
    );
}

#[test]
fn an_impl_under_an_unknown_attribute_counts_with_whatever_it_names() {
    check(
        "#[typetag::serde] trait Shape { fn area(&self) -> u8; } struct Circle;
        #[typetag::serde] impl Shape for Circle { fn area(&self) -> u8 { «miss:1¦2» } }
        #[memoize(persist)] fn f(text: &str) -> u8 { from_str::<Box<dyn Shape>>(text).area() }",
    );
    check(
        "mod types { pub struct A; pub struct B; }
        mod far { #[duplicate_item(T; [crate::types::A]; [crate::types::B])] impl T { pub fn get(&self) -> u8 { «miss:1¦2» } } }
        #[memoize(persist)] fn f() -> u8 { types::A.get() }",
    );
}

#[test]
fn an_imported_enum_does_not_stand_for_the_types_that_it_holds() {
    check(
        "trait Half { fn half(self) -> f64; }
        mod lex { enum Token { Number(f64) } use Token::*; impl crate::Half for f64 { fn half(self) -> f64 { «miss:1.0¦2.0» } } }
        #[memoize(persist)] fn f() -> f64 { 1.0.half() }",
    );
}

#[test]
fn a_path_that_names_another_types_method_does_not_reach_ours() {
    check(
        "use std::collections::HashMap; use std::fs;
        struct App; struct Other; struct Third; type Alias = Third; trait Make { fn make() -> u8; }
        impl App {
            fn new() -> App { «hit:1¦2»; App } fn read() { «hit:1¦2»; } fn inner() { «hit:1¦2»; }
            fn own() { «miss:1¦2»; } fn by_angles() { «miss:1¦2»; } fn projected() { «miss:1¦2»; }
            #[memoize(persist)] fn f(&self) {
                Vec::<[u8; 2]>::new(); String::new(); HashMap::new(); std::sync::Arc::new(1); fs::read(p);
                crate::Other::new(); Self::own(); <App>::by_angles(); Alias::aliased(); T::Out::projected(); u8::make();
            }
        }
        impl Other { fn new() { «miss:1¦2»; Self::inner() } fn inner() { «miss:1¦2»; } fn own() { «hit:1¦2»; } }
        impl Third { fn aliased() { «miss:1¦2»; } }
        impl Make for u8 { fn make() -> u8 { «miss:1¦2» } }",
    );
}

#[test]
fn an_impl_that_a_macro_reads_in_its_own_way_counts_with_its_type() {
    check(
        "struct Flags(u8); bitflags! { impl Flags: u8 { const A = «miss:1¦2»; } }
        struct Idle(u8); bitflags! { impl Idle: u8 { const A = «hit:1¦2»; } }
        const _: () = { extend!(Flags, «miss:1¦2»); };
        mod far { #[method_of(crate::Flags)] fn get() -> u8 { «miss:1¦2» } }
        struct Job; struct JobBuilder; paste! { impl [<Job Builder>] { fn build() { «miss:1¦2»; } } }
        #[memoize(persist)] fn f() -> u8 { JobBuilder::build(); Flags::A.bits() + Flags(0).get() }",
    );
}

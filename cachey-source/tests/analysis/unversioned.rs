//! `#[cachey::unversioned]`.

use crate::sketch::{Sketch, check};

#[test]
fn an_unversioned_item_is_not_hashed_followed_or_widened_for() {
    check(
        r#"static OUT: Mutex<Option<Box<dyn Write>>> = Mutex::new(None);
        fn stamp() -> u8 { «hit:1¦2» } fn shared() -> u8 { «miss:1¦2» }
        #[cachey::unversioned] fn note() { OUT.lock(); stamp(); shared(); «hit:1¦2»; }
        #[unversioned] static HOOK: OnceLock<fn()> = «hit:OnceLock::new()¦make()»;
        #[cachey::unversioned] struct Bar(Box<dyn Fn() -> «hit:u8¦u16»>); impl Drop for Bar { fn drop(&mut self) { «hit:1¦2»; } }
        #[cachey::unversioned] trait Log { fn log(&self) -> u8 { «hit:1¦2» } }
        struct Row; #[cachey::unversioned] impl Debug for Row { fn fmt(&self) { «hit:1¦2»; } }
        impl Row { #[cachey::unversioned] fn trace(&self) { «hit:1¦2»; } fn get(&self) { «miss:1¦2»; } }
        #[cachey::unversioned] mod metrics { pub fn count() { extern "C" { fn native(); } native(); «hit:1¦2»; } }
        #[other::unversioned] fn namesake() { «miss:1¦2»; }
        #[memoize(persist, skip(bar, log))] fn f(bar: &Bar, log: &dyn Log) {
            #[cachey::unversioned] fn inner() { stamp(); «hit:1¦2»; }
            note(); inner(); HOOK.get(); Row.trace(); Row.get(); metrics::count(); shared(); namesake(); «miss:1¦2»;
        }
        fn main() { «hit:1¦2»; }"#,
    );
}

#[test]
fn a_memoized_function_inside_an_unversioned_item_still_follows_its_code() {
    let sketch = Sketch::new("#[cachey::unversioned] mod m { #[memoize(persist)] fn f() {} }");
    assert!(sketch.first().version.needs_executable);
}

//! The `version` option.

use crate::sketch::{Sketch, check};

#[test]
fn a_label_stands_for_the_body_but_not_for_the_types() {
    check(
        r#"fn helper() -> u8 { «hit:1¦2» }
        #[derive(CacheKey)] struct Query { «miss:a: u8, b: u8¦b: u8, a: u8», unit: Unit }
        struct Unit; impl CacheKey for Unit { fn write_key(&self, key: &mut KeyWriter) { code().write_key(key) } }
        fn code() -> u8 { «miss:1¦2» }
        #[derive(Serialize)] struct Out { #[serde(rename = «miss:"a"¦"b"»)] x: «miss:u8¦u16», rest: [Wire; N] }
        const N: usize = «miss:1¦2»;
        impl Out { fn new() -> Self { «hit:1¦2»; todo!() } }
        impl std::fmt::Display for Out { fn fmt(&self) { «hit:1¦2»; } }
        #[derive(Deserialize)] #[serde(from = "u8")] struct Wire; impl From<u8> for Wire { fn from(_: u8) -> Self { «miss:1¦2»; Wire } }
        #[memoize(persist, version = «miss:"a"¦"b"»)] fn f(«miss:query¦other»: Query) -> Out { helper() + «hit:1¦2»; Out::new() }"#,
    );
}

#[test]
fn a_label_leaves_a_methods_type_and_its_key_expression_counting() {
    check(
        r#"struct S(«miss:u8¦u16»);
        fn normal(x: u8) -> u8 { «miss:x¦x / 2» }
        impl S { #[memoize(persist, version = "a", key(x = normal(x)))] fn f(&self, x: u8) -> u8 { self.g() } fn g(&self) -> u8 { «hit:1¦2» } }"#,
    );
}

#[test]
fn a_caller_depends_on_the_label_instead_of_the_body() {
    check(
        r#"#[memoize(persist)] fn caller() -> u8 { f().get() }
        struct Out; impl Out { fn get(&self) -> u8 { «miss:1¦2» } }
        fn helper() -> u8 { «hit:1¦2» }
        #[memoize(persist, version = «miss:"a"¦"b"»)] fn f() -> Out { helper() + «hit:1¦2»; Out }"#,
    );
}

#[test]
fn a_label_stands_for_the_compiler_and_for_what_cannot_be_seen() {
    let text = r#"extern "C" { fn native() -> u8; } #[memoize(persist, version = "a")] fn f() -> u8 { native() }"#;
    let version = |arguments| {
        Sketch {
            arguments,
            ..Sketch::new(text)
        }
        .first()
        .version
    };
    assert_eq!(version(&[]), version(&["-Copt-level=3"]));
    assert!(!version(&[]).needs_executable);
}

#[test]
fn a_label_leaves_counting_what_a_generic_serde_impl_may_call() {
    for wrapper in [
        "struct Text<T>(T); impl<T: Display> Serialize for Text<T> { fn serialize(&self, s: S) { s.collect_str(&self.0) } }",
        "#[derive(Serialize)] struct Text<T: Display>(#[serde(serialize_with = \"show\")] T);",
    ] {
        check(&format!(
            r#"{wrapper} struct Id; impl Display for Id {{ fn fmt(&self) {{ «miss:1¦2»; }} }}
            #[memoize(persist, version = "a")] fn f() -> Text<Id> {{ «hit:1¦2» }}"#
        ));
    }
}

#[test]
fn a_codec_counts_with_or_without_a_label() {
    for label in ["", r#"version = "a","#] {
        check(&format!(
            "struct Out; struct Packed<A, B>(A, B); struct Fast; struct Small; fn level() -> u8 {{ «miss:1¦2» }}
            impl Codec<Out> for Packed<Fast, Small> {{ fn write() {{ level(); }} fn read() {{ «miss:1¦2»; }} }}
            impl Mode for Small {{ fn go() {{ «miss:1¦2»; }} }} fn life(_: &Out) -> Duration {{ «miss:A¦B» }}
            #[memoize(persist, {label} codec = Packed<Fast, Small>, ttl = |out| life(out), background)] fn f() -> Out {{ Out }}"
        ));
    }
}

//! The `version` option.

use crate::sketch::{Sketch, check};

const SERDE: &str = "Serialize, Deserialize";

#[test]
fn a_label_stands_for_the_body_but_not_for_the_stored_type() {
    check(&format!(
        r#"fn helper() -> u8 {{ «hit:1¦2» }}
        #[derive({SERDE}«hit:¦, Debug, JsonSchema»)] «hit:¦/** Why. */ #[non_exhaustive] pub» struct Out {{
            #[serde(rename = «miss:"a"¦"b"»)] «hit:¦pub(crate)» x: «miss:u8¦u16», «miss:rest¦others»: [Wire; N], kind: Kind«hit:¦,»
        }}
        #[derive({SERDE})] «miss:¦#[serde(untagged)]» enum Kind {{ «miss:A, B¦B, A», C(Alias) }} type Alias = «miss:u8¦i8»;
        const N: usize = «miss:1¦2»;
        impl Out {{ fn new() -> Self {{ «hit:1¦2»; todo!() }} }}
        «hit:¦impl std::fmt::Display for Out {{ fn fmt(&self) {{}} }}»
        #[derive({SERDE})] #[serde(from = "u8")] struct Wire; impl From<u8> for Wire {{ fn from(_: u8) -> Self {{ «miss:1¦2»; Wire }} }}
        #[memoize(persist, version = «miss:"a"¦"b"»)] fn «miss:f¦g»() -> «miss:Out¦Vec<Out>» {{ helper() + «hit:1¦2»; Out::new() }}"#
    ));
}

#[test]
fn options_and_skipped_parameters_cost_a_label_nothing() {
    check(
        r#"fn life() -> Duration { «hit:A¦B» } struct Client(«hit:u8¦fn() -> u8»);
        #[memoize(persist, version = "a", skip(client), ttl = life()«hit:¦, cache_if = |n| *n > 0, entry = e»)]
        «hit:¦#[tracing::instrument] pub async» fn f(client: &Client, «hit:¦mut» text: «hit:&str¦String») -> u8 { 1 }"#,
    );
    let digest = |text| Sketch::new(text).first().version.digest;
    assert_eq!(
        digest(r#"#[memoize(persist, version = "a")] fn f(n: u8) -> u8 {}"#),
        digest(
            r#"#[memoize(persist, version = "a", skip(api, bar))] fn f<A: Api>(api: &A, n: u8, bar: impl Fn()) -> u8 {}"#
        ),
    );
}

#[test]
fn the_error_type_costs_a_label_nothing_under_any_alias() {
    for returned in [
        "Result<Row, Failure>",
        "std::result::Result<Row, Failure>",
        "Answer",
        "Fallible<Row>",
        "Fallible<Row, Box<Failure>>",
        "Many<'static, Row>",
        "errors::Result<Row>",
        "Pin<Box<dyn Future<Output = Result<Row, Failure>> + Send>>",
    ] {
        check(&format!(
            r#"enum Failure {{ Limit«hit:¦, Timeout» }} «hit:¦impl Display for Failure {{}}»
            #[derive({SERDE})] struct Row(«miss:u8¦u16»);
            type Answer = Fallible<Row>; type Fallible<T, E = Failure> = Result<T, E>; type Many<'a, T> = Fallible<Vec<T>>;
            mod errors {{ pub type Result<T> = std::result::Result<T, super::Failure>; }}
            #[memoize(persist, version = "a")] fn f() -> {returned} {{}}"#
        ));
    }
    check(r#"#[memoize(persist, version = "a")] fn f() -> «hit:u8¦io::Result<u8>» {}"#);
}

#[test]
fn an_error_that_is_stored_counts() {
    for returned in [
        "Vec<Result<u8, Failure>>",
        "io::Result<Result<u8, Failure>>",
        "own::Result<u8, Failure>",
    ] {
        check(&format!(
            r#"#[derive({SERDE})] enum Failure {{ Limit«miss:¦, Timeout» }}
            mod own {{ #[derive({SERDE})] pub struct Result<A, B>(A, B); }}
            #[memoize(persist, version = "a")] fn f() -> {returned} {{}}"#
        ));
    }
}

#[test]
fn imports_and_modules_cost_a_label_nothing_while_its_types_stay() {
    check(&format!(
        r#"«hit:¦use std::io::prelude::*; use other::*;» use std::collections::«hit:HashMap¦*»; use «miss:a¦b»::Row;
        mod other {{ pub struct Unused; }} «hit:¦#[derive(Parser)] struct Options; register!(Row, String);»
        mod a {{ «hit:pub use crate::c::Cell¦pub use crate::d::Cell»; #[derive({SERDE})] pub struct Row(Cell); }}
        mod b {{ #[derive({SERDE})] pub struct Row(u8); }}
        mod c {{ #[derive({SERDE})] pub struct Cell(u8); }} mod d {{ #[derive({SERDE})] pub struct Cell(u8); }}
        #[memoize(persist, version = "a")] fn f() -> «hit:HashMap¦std::collections::HashMap»<String, Row> {{}}"#
    ));
}

#[test]
fn code_that_serde_calls_counts_under_a_label() {
    for definition in [
        "struct Out; impl Serialize for Out { fn serialize(&self) { helper() } }",
        "#[derive(Serialize)] struct Out; impl Deserialize for Out { fn deserialize() { helper() } }",
        "#[derive(Serialize, Deserialize)] struct Out { #[serde(default = \"helper\")] n: u8 }",
        "#[derive(Serialize, Deserialize)] struct Out { #[serde(default)] n: N }
         #[derive(Serialize, Deserialize)] struct N; impl Default for N { fn default() -> N { helper() } }",
        "#[derive(Serialize, Deserialize)] struct Out(#[cfg_attr(unix, serde(with = \"wire\"))] u8); mod wire { fn serialize() { crate::helper() } }",
        "struct Out; macro_rules! wire { ($t:ty) => { impl Serialize for $t { fn serialize(&self) { helper() } } } } wire!(Out);",
        "macro_rules! made { ($n:ident) => { struct $n([u8; helper()]); } } made!(Out);",
        "type Out = <Slow as Mode>::Wire; struct Slow; impl Mode for Slow { type Wire = [u8; helper()]; }",
    ] {
        check(&format!(
            r#"{definition} fn helper() -> u8 {{ «miss:1¦2» }} «hit:¦use std::io::prelude::*;»
            #[memoize(persist, version = "a")] fn f() -> Out {{ «hit:1¦2» }}"#
        ));
    }
}

#[test]
fn an_arguments_type_costs_a_label_nothing_but_code_that_computes_its_key_does() {
    check(
        r#"#[derive(CacheKey«hit:¦, Debug»)] struct Query { unit: Vec<Unit>, «hit:¦#[cache_key(skip)] own: Own,» #[cache_key(serde)] at: At }
        «hit:¦impl Display for Query { fn fmt(&self) {} }»
        struct Own; impl CacheKey for Own { fn write_key(&self) { «hit:1¦2» } }
        #[derive(Serialize)] struct At; struct Time; impl Serialize for Time { fn serialize(&self) { «miss:1¦2» } }
        «hit:¦#[derive(Clone)]» struct Unit { kind: Kind«hit:¦, retries: u8» } enum Kind { «miss:A, B¦B, A» }
        impl Unit { fn code(&self) -> u8 { self.kind as u8 + BASE } fn other(&self) { «hit:1¦2» } } const BASE: u8 = «miss:1¦2»;
        impl CacheKey for Unit { fn write_key(&self, key: &mut KeyWriter) { self.code().write_key(key) } }
        macro_rules! keyed { ($t:ty) => { impl CacheKey for $t { fn write_key(&self) { «miss:1¦2» } } } } struct Id; keyed!(Id);
        #[memoize(persist, version = "a")] fn f(query: &Query, «miss:low: u8, high: u8¦high: u8, low: u8», time: cachey::Serde<Time>, id: Id) {}"#,
    );
}

#[test]
fn a_parameters_name_counts_under_a_label_only_if_another_could_take_its_place() {
    for parameters in [
        "«hit:id¦user»: Foreign",
        "&self, «hit:id¦user»: Foreign",
        "«hit:query¦q»: &Query, «hit:text: &str¦input: String», «hit:rows: &[u8]¦all: Vec<u8>», «hit:n¦count»: u8",
        "«miss:model: &str, text: String¦text: &str, model: String», «hit:n¦count»: u8",
        "«miss:id: Id, n: u8¦n: u8, id: Id»",
        "«miss:own: Own, n: u8¦n: u8, own: Own»",
        "«miss:(low, high)¦(high, low)»: (u8, u8)",
    ] {
        check(&format!(
            r#"#[derive(CacheKey«hit:¦, Parser»)] struct Query; type Id = u8;
            struct Own(u8); impl CacheKey for Own {{ fn write_key(&self) {{ self.0.write_key() }} }}
            impl Query {{ #[memoize(persist, version = "a")] fn f({parameters}) {{}} }}"#
        ));
    }
}

#[test]
fn a_key_expression_counts_under_a_label() {
    check(
        r#"struct S { name: Name«hit:¦, retries: u8» } struct Name; impl Display for Name { fn fmt(&self) { «miss:1¦2» } }
        fn normal(x: u8) -> u8 { «miss:x¦x / 2» }
        impl S {
            #[memoize(persist, version = "a", skip(self), key(x = normal(x)«miss:¦ + 1», name = self.name.to_string()))]
            fn f(&self, x: u8) -> u8 { self.g() }
            fn g(&self) -> u8 { «hit:1¦2» }
        }"#,
    );
}

#[test]
fn a_label_widens_for_a_type_parameter_only_if_that_is_stored() {
    check(
        r#"struct Own; impl CacheKey for Own { fn write_key(&self) { «miss:1¦2» } } fn main() { «hit:1¦2» }
        #[memoize(persist, version = "a")] fn f<T: CacheKey, E>(item: T) -> Result<u8, E> {}"#,
    );
    for function in [
        r#"#[memoize(persist, version = "a")] fn f<T>() -> Vec<T> {}"#,
        r#"struct W<T>(T); impl<T> W<T> { #[memoize(persist, version = "a")] fn f() -> Self {} }"#,
        r#"trait Tr { #[memoize(persist, version = "a")] fn f() -> Self::Out {} }"#,
    ] {
        assert!(
            Sketch::new(function).first().version.widened.is_some(),
            "{function}"
        );
    }
}

#[test]
fn a_labelled_batch_counts_by_one_items_value() {
    check(&format!(
        r#"#[derive(CacheKey«hit:¦, Debug»)] struct Id; #[derive({SERDE})] struct User(«miss:u8¦u16»);
        #[memoize(persist, version = "a", batch(ids, max = «hit:1¦2»))] fn f(ids: &[Id]) -> «hit:HashMap¦BTreeMap»<Id, User> {{}}"#
    ));
}

#[test]
fn a_stage_that_is_not_stored_may_change_its_type_under_a_label() {
    check(r#"struct Model(«hit:u8¦u16»); #[memoize(lazy, version = "a")] fn f() -> Model {}"#);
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
        "#[derive(Serialize, Deserialize)] struct Text<T: Display>(#[serde(serialize_with = \"show\")] T);",
    ] {
        check(&format!(
            r#"{wrapper} #[derive({SERDE})] struct Id; impl Display for Id {{ fn fmt(&self) {{ «miss:1¦2»; }} }}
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
            impl Mode for Small {{ fn go() {{ «miss:1¦2»; }} }} fn life(_: &Out) -> Duration {{ A }}
            #[memoize(persist, {label} codec = Packed<Fast, Small>, ttl = |out| life(out), background)] fn f() -> Out {{ Out }}"
        ));
    }
}

//! A label's digest is part of the stored format, so every release can work out what earlier ones did.
//!
//! Each program has the digest that release 0.1.0 gave it, and that of 0.2.0. Never update them.

use crate::sketch::Sketch;

const PROGRAMS: &[(&str, &str)] = &[
    (
        "1bc957054147735a",
        r#"#[memoize(persist, version = "a")] fn f(n: u64, text: &str) -> Vec<f64> { g() }"#,
    ),
    (
        "e11368eec4e4c548",
        r#"#[memoize(lazy, version = "a")] pub fn f(path: impl AsRef<Path>,) -> std::io::Result<u8> { 1 }"#,
    ),
    (
        "6ad6286de7124c50",
        r#"mod model {
            use std::collections::BTreeMap;
            /// A row.
            #[derive(Clone, CacheKey, Serialize)] #[serde(rename_all = "camelCase")] #[allow(dead_code)]
            pub struct Row { pub cells: BTreeMap<String, [Kind; N]>, }
            #[derive(Serialize)] pub enum Kind { A, B { x: u8 }, }
            const N: usize = { 1 + 2 };
            impl Row { pub fn new() -> Self { todo!() } }
        }
        use model::*;
        #[memoize(persist, version = "a", ttl = Duration::from_secs(60), cache_if = |rows| { !rows.is_empty() })]
        async fn f(row: &Row) -> Vec<Row> { 1 }"#,
    ),
    (
        "b863fd55f1949a57",
        r#"struct Id(u8);
        impl Id { fn new() -> Self { Id(1) } fn code(&self) -> u8 { match self.0 { 0 => { 1 } _ => { return 2 } } } }
        impl CacheKey for Id {
            fn write_key(&self, key: &mut KeyWriter) { Vec::<u8>::new().iter().map(|x| { x + self.code() }); }
        }
        impl Id { #[memoize(persist, version = "a")] fn f(&self) -> u8 { 1 } }"#,
    ),
    (
        "c7bcc9578e06568f",
        r#"static FOLD: OnceLock<bool> = OnceLock::new(); const WIDTH: u8 = 1;
        fn normal(text: &str) -> String { FOLD.get(); format!("{{WIDTH}} {text}") }
        fn main() { FOLD.set(true); }
        macro_rules! twice { ($x:expr) => ( $x * 2 ) }
        #[memoize(persist, version = "a", skip(db), key(text = normal(text), n = twice!(1)))] fn f(text: &str, db: &dyn Db) -> u8 { 1 }"#,
    ),
    (
        "08f0bb8389726c50",
        r#"#[derive(Debug, Error, Diagnostic)] #[deprecated]
        enum Failure { /** At most {LIMIT}. */ #[error("bad {0}")] #[diagnostic(help("try"))] Bad(u8) }
        const LIMIT: u8 = 1;
        #[derive(Parser)] #[command(version)] struct Options { #[arg(long, default_value_t = LIMIT)] n: u8 }
        #[memoize(persist, version = "a")] fn f(options: Options) -> Result<u8, Failure> { 1 }"#,
    ),
    (
        "3affbee59c4d4db7",
        r#"bitflags::bitflags! { #[derive(Serialize)] struct Flags: u8 { const A = 1; } }
        macro_rules! id { ($name:ident) => { #[derive(CacheKey)] struct $name(u64); } } id!(User);
        macro_rules! getter { ($name:ident) => { paste::paste! { fn [<get_ $name>]() {} } } } getter!(a);
        cfg_if! { if #[cfg(unix)] { impl User { fn other(&self) {} } } }
        #[other::helper(User)] fn unrelated() {}
        #[memoize(persist, version = "a")] fn f(user: User) -> Flags { 1 }"#,
    ),
    (
        "41b7343d2002cd56",
        r#"#[derive(Serialize)] struct Out { #[serde(with = "codec", default)] a: u8, #[cfg(feature = "b")] b: Wire }
        mod codec { pub fn serialize() { let _ = |x| { x }; } }
        #[derive(Deserialize)] #[serde(from = "u8")] struct Wire;
        impl From<u8> for Wire { fn from(_: u8) -> Self { Wire } }
        macro_rules! stage { ($name:ident) => { #[memoize(persist, version = "a")] fn $name() -> Out { 1 } } } stage!(f);"#,
    ),
];

/// In the order of `PROGRAMS`.
const SINCE_0_2_0: [&str; 8] = [
    "b98bafa92d822bb2",
    "dc12f146d5e33f20",
    "b7c5ab60aa8456b1",
    "63dfbe536aeeebb7",
    "a22d7c1056153fa7",
    "dc12f146d5e33f20",
    "5945a5c7c4d01996",
    "eb8e7db1f4e11217",
];

fn short(digest: [u8; 32]) -> String {
    blake3::Hash::from(digest).to_hex()[..16].to_owned()
}

#[test]
fn a_label_knows_the_digest_that_the_first_release_gave_it() {
    for &(released, text) in PROGRAMS {
        let analysis = Sketch::new(text).first();
        let label = analysis.for_std_types.unwrap_or(analysis.version).label;
        assert_eq!(
            short(label.unwrap().earlier_digest.unwrap()),
            released,
            "{text}"
        );
    }
}

#[test]
fn a_label_has_the_digest_that_it_has_had_since_0_2_0() {
    let digests = PROGRAMS
        .iter()
        .map(|(_, text)| short(Sketch::new(text).first().version.digest));
    assert_eq!(Vec::from_iter(digests), SINCE_0_2_0);
}

//! Which edits to a workspace lose a stored result, and which keep it.

use std::fs;

use crate::project::{Project, files_in};

/// It takes a closure, so it depends on the whole workspace.
const WIDENED: &str = "iterate";

#[test]
fn an_edit_recomputes_just_the_functions_that_reach_it() {
    let project = Project::fixture("reached");
    let mut output = project.run().output;
    let edits: &[(&str, &str, &str, &[&str], &str)] = &[
        (
            "src/main.rs",
            "side / 2.0",
            "side / 4.0",
            &["paint"],
            "`paint` changed",
        ),
        (
            "src/parse/fields.rs",
            "? * 100",
            "? * 10",
            &["load"],
            "parse::fields::cents` changed",
        ),
        (
            "src/stock.rs",
            "u32 = 12",
            "u32 = 20",
            &["audit", "late"],
            "`stock::SHELVES` changed",
        ),
        (
            "src/model.rs",
            "count >= 3",
            "count >= 6",
            &["shipping"],
            "Row::is_bulk` changed",
        ),
        (
            "src/model.rs",
            "net: 100",
            "net: 200",
            &["total"],
            "Total as Default>::default` changed",
        ),
        (
            "src/macros.rs",
            "floor()) + 1",
            "floor()) + 2",
            &["tax"],
            "at_least!` changed",
        ),
        (
            "data/rates.txt",
            "tools 19",
            "tools 21",
            &["tax"],
            "rates.txt",
        ),
        (
            "geometry/src/point.rs",
            "abs() * 2.0",
            "abs() * 3.0",
            &["route"],
            "Point::taxicab` changed",
        ),
        (
            "units/src/lib.rs",
            "2.54",
            "2.5",
            &["fence", "paint"],
            "`units::CENTIMETRES_PER_INCH` changed",
        ),
        (
            "derive/src/lib.rs",
            "len() * 3",
            "len() * 4",
            &["parcel"],
            "weigh_derive",
        ),
        (
            "src/stock.rs",
            "    25\n",
            "    26\n",
            &["parcel"],
            "`stock::tare` changed",
        ),
        (
            "build.rs",
            "n * n + 2",
            "n * n + 3",
            &["early", "late"],
            "SQUARES` changed",
        ),
        ("build.rs", "=north", "=south", &["receipt"], "REGION"),
    ];
    for &(file, old, new, functions, reason) in edits {
        project.edit(file, old, new);
        let run = project
            .run()
            .expect_recomputed(&[functions, &[WIDENED]].concat());
        let explains = |line: &str| {
            line.contains(&format!("{}` recomputed", functions[0])) && line.contains(reason)
        };
        assert!(
            run.log.lines().any(explains),
            "no `{reason}` in\n{}",
            run.log
        );
        assert_ne!(run.output, output, "`{new}` changed no result");
        output = run.output;
    }
}

#[test]
fn harmless_edits_moves_and_undoing_keep_results() {
    let mut project = Project::fixture("harmless");
    let first = project.run();
    assert_eq!(first.recomputed().len(), 14);

    for file in files_in(&project.folder)
        .iter()
        .filter(|file| file.ends_with(".rs"))
    {
        let text = project
            .read(file)
            .replace("\n    ", "\n\t")
            .replace("{\n", "{ // a remark\n\n");
        project.write(
            file,
            &format!("// A heading.\n\n{text}").replace('\n', "\r\n"),
        );
    }
    project.edit("src/main.rs", "fn receipt", "/// Documented.\nfn receipt");
    project.run().expect_recomputed(&[]);

    project.edit("src/main.rs", "rows in all", "rows");
    project.edit(
        "src/main.rs",
        "mod stock;",
        "mod stock; use std::collections::HashMap; fn new() { HashMap::<u8, u8>::new(); }",
    );
    project.edit("geometry/src/point.rs", "- 4.0", "- 5.0");
    project.run().expect_recomputed(&[WIDENED]);

    let (checkout, cache) = (project.folder.clone(), project.cache.clone());
    project.folder.set_file_name("another checkout");
    project.cache.set_file_name("another cache");
    project.copy_from(&checkout);
    fs::remove_dir_all(checkout).unwrap();
    fs::rename(cache, &project.cache).unwrap();
    project.run().expect_recomputed(&[]);

    project.edit("src/text.rs", "EUR", "CHF");
    project.run().expect_recomputed(&["receipt", WIDENED]);
    project.edit("src/text.rs", "CHF", "EUR");
    project.run().expect_recomputed(&[]);
}

const FIELDS: &str = r#"
use cachey::{CacheKey, CacheSize, memoize};
#[derive(CacheKey)]
struct Query { low: u8, high: u8 }
#[derive(Clone, Debug, CacheSize, serde::Serialize, serde::Deserialize)]
struct Span { width: u32, middle: u32 }
fn compute(query: &Query) -> Span {
    Span { width: (query.high - query.low).into(), middle: (query.low / 2 + query.high / 2).into() }
}
#[memoize(persist)]
fn plain(query: &Query) -> Span { compute(query) }
#[memoize(persist, version = "spans-1")]
fn labelled(query: &Query) -> Span { compute(query) }
#[memoize(persist)]
fn caller() -> String { format!("{:?}", labelled(&Query { low: 1, high: 3 })) }
fn main() {
    let query = Query { low: 2, high: 10 };
    println!("{:?} {:?} {}", plain(&query), labelled(&query), caller());
}
"#;

#[test]
fn changing_the_fields_of_an_argument_or_a_result_is_a_miss_even_with_a_label() {
    let project = Project::package("fields", "");
    project.write("src/main.rs", FIELDS);
    project.run();
    for (old, new) in [
        ("width: u32, middle: u32", "middle: u32, width: u32"),
        ("width: u32", "width: u64"),
        ("middle", "centre"),
        ("low: u8, high: u8", "high: u8, low: u8"),
        ("u8", "u16"),
        ("low", "least"),
    ] {
        project.write("src/main.rs", &FIELDS.replace(old, new));
        project
            .run()
            .expect_recomputed(&["caller", "labelled", "plain"]);
    }
}

#[test]
fn a_label_keeps_results_until_it_changes() {
    let project = Project::package("label", "");
    project.write("src/main.rs", FIELDS);
    project.run();
    project.edit("src/main.rs", "query.low / 2", "(query.low >> 1)");
    project.run().expect_recomputed(&["plain"]);
    project.edit("src/main.rs", "spans-1", "spans-2");
    project.run().expect_recomputed(&["caller", "labelled"]);
}

#[test]
fn functions_that_only_their_place_tells_apart_do_not_share_results() {
    let project = Project::package("twins", "");
    project.write(
        "src/main.rs",
        r#"macro_rules! each {
            ($($k:expr),*) => { [$({ const K: u8 = $k; #[cachey::memoize(persist)] fn f() -> u8 { K } f() }),*] };
        }
        fn main() {
            let one = { const K: u8 = 1; #[cachey::memoize(persist)] fn f() -> u8 { K } f() };
            let two = { const K: u8 = 2; #[cachey::memoize(persist)] fn f() -> u8 { K } f() };
            println!("{one} {two} {:?} {:?}", each!(3, 4), each!(5));
        }"#,
    );
    assert_eq!(project.run().output, "1 2 [3, 4] [5]\n");
    project.run().expect_recomputed(&[]);
    project.edit(
        "src/main.rs",
        "each!(3, 4), each!(5)",
        "each!(5), each!(4, 3)",
    );
    assert_eq!(project.run().output, "1 2 [5] [4, 3]\n");
}

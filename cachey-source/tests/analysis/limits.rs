//! Sources that are broken, cyclic or huge.

use std::fs;

use crate::sketch::Sketch;

#[test]
fn deep_nesting_and_cycles_are_refused() {
    let deep = format!(
        "const X: u8 = {}1{};",
        "(".repeat(100_000),
        ")".repeat(100_000)
    );
    for (text, reason) in [
        (
            deep.as_str(),
            "main.rs cannot be analysed: it nests more than 256 deep",
        ),
        (
            "include!(\"main.rs\"); include!(\"main.rs\");",
            "main.rs cannot be analysed: it is nested in more than 64 files",
        ),
        (
            "#[path = \"main.rs\"] mod again;",
            "main.rs cannot be analysed: it is nested in more than 64 files",
        ),
    ] {
        let version = Sketch::new(&format!("#[memoize(persist)] fn f() {{}} {text}"))
            .first()
            .version;
        assert!(version.needs_executable);
        assert_eq!(version.widened.unwrap(), reason);
    }
}

#[test]
fn a_long_chain_of_calls_is_followed_to_its_end() {
    let chain: String = (0..5_000)
        .map(|n| format!("fn g{n}() {{ g{}() }}\n", n + 1))
        .collect();
    crate::sketch::check(&format!(
        "#[memoize(persist)] fn f() {{ g0() }} {chain} fn g5000() {{ «miss:1¦2» }}"
    ));
}

/// Half-typed code reaches a macro too.
#[test]
fn no_arrangement_of_tokens_causes_a_panic() {
    const PIECES: &str = "fn impl for mod use as struct enum trait const static type pub extern crate self super \
        macro_rules include include_str env cfg cfg_attr derive path memoize version concat where dyn mut a a b A A m m \
        :: :: ! ! # $ ; ; , : = < > * . & | -> => 'a \"a\" \"{a}\" 1 () () {} {} [] #[] m!() m!{} fn~a() macro_rules!~m{} mod~a{} impl~A{}";
    fn soup(random: &mut fastrand::Rng, pieces: &[&str], depth: u32) -> String {
        let piece = |random: &mut fastrand::Rng| {
            let piece = pieces[random.usize(..pieces.len())].replace('~', " ");
            match piece.strip_suffix([')', ']', '}']) {
                Some(open) if depth > 0 => format!(
                    "{open}{}{} ",
                    soup(random, pieces, depth - 1),
                    &piece[open.len()..]
                ),
                _ => piece + " ",
            }
        };
        (0..random.usize(..9)).map(|_| piece(random)).collect()
    }
    let pieces: Vec<&str> = PIECES.split_whitespace().collect();
    let rounds = std::env::var("CACHEY_TEST_SOUPS").map_or(1_500, |rounds| rounds.parse().unwrap());
    let folder = tempfile::tempdir().unwrap();
    let sketch = Sketch::new("#[memoize(persist)] fn f<T>() { m!(); a::b(A); }");
    let request = sketch.write(folder.path(), None).remove(0);
    let path = folder.path().join("src/main.rs");
    let head = fs::read_to_string(&path).unwrap();
    let mut analysed = 0;
    for seed in 0..rounds {
        let random = &mut fastrand::Rng::with_seed(seed);
        let [a, b, c, d] = [(); 4].map(|()| soup(random, &pieces, 3));
        let text = format!(
            "{head} m! {{ {a} }} fn g() {{ {b} }} macro_rules! m {{ {c} }} {}",
            if seed % 4 == 0 { &d } else { "" }
        );
        fs::write(&path, &text).unwrap();
        let attempt = std::panic::catch_unwind(|| {
            let mut analyser = sketch.analyser(folder.path());
            // The function is generic, so its version takes in every item.
            analyser.function(&request).version.items.lines().count()
        });
        analysed += attempt.unwrap_or_else(|_| panic!("seed {seed}: {text}"));
    }
    assert!(analysed as u64 >= rounds);
}

#[test]
fn hundreds_of_foreign_macro_calls_in_one_module_are_followed() {
    let tables: String = (0..200)
        .map(|n| format!("diesel::table! {{ t{n} (id) {{ id -> Int4, name -> Nullable<Text>, at -> Timestamp, c{n} -> Bool, }} }}\n"))
        .collect();
    crate::sketch::check(&format!(
        "mod schema {{ {tables} diesel::table! {{ last (id) {{ id -> «miss:Int4¦Int8» }} }} }}
        #[memoize(persist)] fn f() {{ schema::last::table.load() }}"
    ));
}

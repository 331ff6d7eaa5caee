//! Files, variables and configuration that code takes in.

use crate::sketch::{Sketch, check};

#[test]
fn included_files_count() {
    check(
        r#"include!(concat!(env!("OUT_DIR"), "/items.rs"));
        const UNUSED: &str = include_str!("unused.txt");
        macro_rules! data { () => { include_bytes!("../data.bin") } }
        fn base() -> u8 { «miss:1¦2» }
        #[memoize(persist)] fn f() { include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/rates.txt")); data!(); include!("x/sum.rs"); made(); }
        //- rates.txt
        «miss:1¦2»
        //- data.bin
        «miss:1¦2»
        //- src/unused.txt
        «hit:1¦2»
        //- src/x/sum.rs
        base() + «miss:1¦2» + include_str!("near.txt").len() «hit:¦// why»
        //- src/x/near.txt
        «miss:1¦2»
        //- out/items.rs
        fn made() -> u8 { «miss:1¦2» } fn unused() -> u8 { «hit:1¦2» }"#,
    );
}

#[test]
fn a_file_named_to_a_foreign_macro_counts() {
    check(
        r#"#[derive(Parser)] #[grammar = "row.pest"] struct Grammar;
        #[memoize(persist)] fn f() { Grammar::parse(); sqlx::query_file!("rows.sql"); println!("notes.txt"); }
        //- src/row.pest
        «miss:1¦2»
        //- rows.sql
        «miss:1¦2»
        //- notes.txt
        «hit:1¦2»"#,
    );
}

#[test]
fn a_variable_counts_where_it_is_read() {
    let text = r#"fn g() -> Option<&'static str> { option_env!("READ") } const X: &str = env!("UNREAD");
        #[memoize(persist)] fn f() { g(); }"#;
    let digest = |env| {
        Sketch {
            env,
            ..Sketch::new(text)
        }
        .first()
        .version
        .digest
    };
    assert_ne!(digest(&[]), digest(&[("READ", "")]));
    assert_ne!(digest(&[("READ", "a")]), digest(&[("READ", "b")]));
    assert_eq!(digest(&[]), digest(&[("UNREAD", "a")]));
}

#[test]
fn a_feature_counts_where_it_is_tested() {
    let text = r#"#[cfg(feature = "item")] fn g() -> u8 { 1 } #[cfg(not(feature = "item"))] fn g() -> u8 { 2 }
        #[cfg(feature = "unused")] fn unused() {}
        #[cfg_attr(feature = "attribute", repr(C))] struct S;
        #[memoize(persist)] fn f(_: S) { g(); cfg!(any(custom, unix)); #[cfg(feature = "statement")] return; }"#;
    let digest = |cfg: &str| {
        Sketch {
            arguments: &["--cfg", cfg],
            ..Sketch::new(text)
        }
        .first()
        .version
        .digest
    };
    let plain = digest("other");
    for feature in ["item", "attribute", "statement"] {
        assert_ne!(
            digest(&format!("feature=\"{feature}\"")),
            plain,
            "{feature}"
        );
    }
    assert_ne!(digest("custom"), plain);
    assert_eq!(digest("feature=\"unused\""), plain);
}

#[test]
fn code_that_is_configured_out_does_not_count() {
    check(
        "struct A;
        #[cfg(test)] mod tests { impl Drop for super::A { fn drop(&mut self) { «hit:1¦2»; } } }
        #[cfg(«miss:unix¦windows»)] mod sys { impl Default for super::A { fn default() -> Self { Self } } }
        #[cfg(«miss:unix¦windows»)] fn unused() { impl A { fn get(&self) {} } }
        #[memoize(persist)] fn f() { A.get(); }",
    );
}

#[test]
fn settings_count_if_they_can_change_a_result() {
    let digest = |arguments| {
        Sketch {
            arguments,
            ..Sketch::new("#[memoize(persist)] fn f() {}")
        }
        .first()
        .version
        .digest
    };
    let plain = digest(&[]);
    for arguments in [
        &["-C", "overflow-checks=off"][..],
        &["-Copt-level=3"],
        &["--edition", "2021"],
        &["--target=wasm32-wasip1"],
        &["-Ctarget-feature=+fma"],
    ] {
        assert_ne!(digest(arguments), plain, "{arguments:?}");
    }
    for arguments in [
        &["-C", "debuginfo=2"][..],
        &["-Copt-level=1", "-Cdebug-assertions=on"],
        &["-Cmetadata=1"],
    ] {
        assert_eq!(digest(arguments), plain, "{arguments:?}");
    }
}

#[test]
fn what_a_template_names_counts() {
    check(
        r#"#[derive(Template)] #[template(path = "page.html")] struct Page;
        impl Page { fn total(&self) -> u8 { «miss:1¦2» } fn unused(&self) -> u8 { «hit:1¦2» } }
        mod filters { pub fn shout() { «miss:1¦2»; } } const RATE: u8 = «miss:1¦2»;
        #[memoize(persist)] fn f() -> String { Page.render() }
        //- templates/page.html
        {% extends "base.html" %} {{ self.total()|shout }}
        //- templates/base.html
        «miss:1¦2» {{ crate::RATE }} {% include "page.html" %}"#,
    );
}

#[test]
fn a_standard_macro_counts_under_another_name() {
    check(
        r#"use std::include_str as text; #[memoize(persist)] fn f() { text!("rates.txt"); }
        //- src/rates.txt
        «miss:1¦2»"#,
    );
    check(
        "macro_rules! call { ($m:ident) => { $m!() } }
        «miss:¦\n» #[memoize(persist)] fn f() -> u32 { call!(line) }",
    );
}

#[test]
fn an_input_that_cannot_be_followed_widens_to_the_program() {
    for call in [r#"call!(include_str, "rates.txt")"#, r#"dotenv!("RATE")"#] {
        let text = format!(
            "macro_rules! call {{ ($m:ident, $x:expr) => {{ $m!($x) }} }} #[memoize(persist)] fn f() {{ {call}; }}"
        );
        assert!(
            Sketch::new(&text).first().version.needs_executable,
            "{call}"
        );
    }
}

#[test]
fn a_flag_counts_unless_it_is_known_to_be_harmless() {
    let digest = |arguments| {
        let sketch = Sketch::new("#[memoize(persist)] fn f() {}");
        Sketch {
            arguments,
            ..sketch
        }
        .first()
        .version
        .digest
    };
    let plain = digest(&[]);
    for arguments in [
        &["-Ctarget_feature=+fma"][..],
        &["--codegen", "overflow_checks=no"],
        &["-C", "llvm-args=-fp-contract=fast"],
        &["-Z", "fmt-debug=none"],
        &["-Clink-arg=-Wl,--wrap=sin"],
        &["--not-yet-invented"],
    ] {
        assert_ne!(digest(arguments), plain, "{arguments:?}");
    }
    for arguments in [
        &[
            "-D",
            "warnings",
            "-Aunused",
            "--cap-lints",
            "allow",
            "--warn=unsafe_code",
        ][..],
        &["-g", "-Csplit_debuginfo=packed", "-C", "strip=symbols"],
        &["-C", "incremental=/a", "-Ccodegen-units=1"],
        &["-Clinker=clang", "-C", "link-arg=-fuse-ld=lld"],
        &["--remap-path-prefix=/a=/b"],
    ] {
        assert_eq!(digest(arguments), plain, "{arguments:?}");
    }
}

#[test]
fn a_path_prefix_counts_where_the_files_name_is_read() {
    let digest = |arguments| {
        let sketch = Sketch::new("#[memoize(persist)] fn f() { file!() }");
        Sketch {
            arguments,
            ..sketch
        }
        .first()
        .version
        .digest
    };
    assert_ne!(digest(&["--remap-path-prefix=src=a"]), digest(&[]));
}

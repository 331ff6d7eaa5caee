//! What a dependency is built from, and what its macros do.

use crate::dependencies::{add_path_package, publish};
use crate::project::Project;

const SHELF: &str = "{ version = '1', registry = 'shelf' }";
const MACRO: &str = "[lib]\nproc-macro = true\n";

#[test]
fn a_dependency_counts_by_its_build_script_and_profile_but_not_by_harmless_settings() {
    let manifest = format!(
        "scripted = {SHELF}\ntool = {{ path = 'tool' }}\n[profile.dev.package.tool]\nincremental = true\n\
         [profile.dev.package.scripted]\ndebug = 0"
    );
    let project = Project::package("identity", &manifest);
    let code = r#"#![allow(unexpected_cfgs)]
        pub fn mode() -> bool { cfg!(fast) } pub fn digits() -> u8 { include!(concat!(env!("OUT_DIR"), "/n.rs")) }"#;
    publish(&project, "scripted", "1.0.0", "", code);
    project.write(
        "vendor/scripted-1.0.0/build.rs",
        r#"use std::env::var;
        fn main() {
            println!("cargo::rerun-if-env-changed=MODE\ncargo::rerun-if-env-changed=DIGITS");
            println!("cargo::rustc-cfg={}", var("MODE").unwrap());
            std::fs::write(var("OUT_DIR").unwrap() + "/n.rs", var("DIGITS").unwrap()).unwrap();
        }"#,
    );
    let config = project.read(".cargo/config.toml") + "[env]\nMODE = 'slow'\nDIGITS = '5'\n";
    project.write(".cargo/config.toml", &config);
    add_path_package(
        &project,
        "tool",
        "",
        "pub fn checks() -> bool { cfg!(debug_assertions) }",
    );
    // A library is compiled before its dependencies have finished.
    project.write(
        "src/lib.rs",
        "#[cachey::memoize(persist)] pub fn script() -> (bool, u8) { (scripted::mode(), scripted::digits()) }
        #[cachey::memoize(persist)] pub fn local() -> bool { tool::checks() }",
    );
    project.write(
        "src/main.rs",
        r#"fn main() { println!("{:?} {}", identity::script(), identity::local()); }"#,
    );
    project.run();

    project.edit("Cargo.toml", "incremental = true", "incremental = false");
    project.edit("Cargo.toml", "debug = 0", "debug = 1");
    project.run().expect_recomputed(&[]);
    for (old, new) in [("slow", "fast"), ("'5'", "'6'")] {
        project.edit(".cargo/config.toml", old, new);
        project.run().expect_recomputed(&["script"]);
    }
    project.edit(
        "Cargo.toml",
        "incremental = false",
        "debug-assertions = false",
    );
    assert_eq!(project.run().output, "(true, 6) false\n");
}

#[test]
fn a_vendored_crate_counts_by_its_content() {
    let project = Project::package("vendored", &format!("pinned = {SHELF}"));
    project.write("src/main.rs", r#"#[cachey::memoize(persist)] fn f() -> u8 { pinned::N } fn main() { print!("{}", f()); }"#);
    for value in ["1", "2"] {
        publish(
            &project,
            "pinned",
            "1.0.0",
            "",
            &format!("pub const N: u8 = {value};"),
        );
        project
            .cargo(&["clean", "--package", "pinned"])
            .expect_success();
        assert_eq!(project.run().output, value);
    }
}

#[test]
fn what_a_published_macro_reads_counts_and_what_only_other_code_uses_does_not() {
    let project = Project::package("reading", &format!("kit = {SHELF}"));
    let code = r#"
        #[macro_export] macro_rules! release { () => { $crate::inner!() } }
        #[macro_export] macro_rules! inner { () => { env!("CARGO_PKG_DESCRIPTION").len() } }
        #[macro_export] macro_rules! here { () => { line!() } }
        #[macro_export] macro_rules! hook { () => { crate::on_hook() } }
        #[macro_export] macro_rules! constant { ($name:ident, $value:expr) => { const $name: u8 = $value; } }
        #[track_caller]
        pub fn line() -> u32 { std::panic::Location::caller().line() }
        pub struct Stage { pub step: fn() -> u8 }
        pub struct Meter;
        pub trait Twice {
            fn twice(&self) -> u8 { 2 }
        }
        impl Twice for u8 {}
        pub type Step = Box<dyn Fn() -> u8>;"#;
    publish(&project, "kit", "1.0.0", "", code);
    project.edit("Cargo.toml", "[package]", "[package]\ndescription = 'a'");
    project.write(
        "src/main.rs",
        r#"use cachey::memoize; // top
        mod other { kit::constant!(OTHER, 1); }
        fn on_hook() -> u8 { 10 }
        #[memoize(persist)] fn release() -> usize { kit::release!() }
        #[memoize(persist)] fn hook() -> u8 { kit::hook!() }
        #[memoize(persist)] fn here() -> u32 { kit::here!() }
        #[memoize(persist)] fn plain() -> usize { "a".len() }
        #[memoize(persist, skip(step))] fn given(step: kit::Step) -> u8 { step() }
        #[memoize(persist)] fn called() -> u32 { kit::line() }
        #[memoize(persist, skip(stage))] fn staged(stage: kit::Stage) -> u8 { (stage.step)() }
        fn main() {
            println!("{} {} {} {} {}", release(), hook(), here(), plain(), given(Box::new(|| 20)));
            println!("{} {}", called(), staged(kit::Stage { step: || 30 }));
        }"#,
    );
    project.run();
    for (file, old, new, functions) in [
        ("Cargo.toml", "'a'", "'ab'", &["release"][..]),
        ("src/main.rs", "{ 10 }", "{ 11 }", &["hook"]),
        ("src/main.rs", "// top", "\n// top", &["here", "called"]),
        (
            "src/main.rs",
            "OTHER, 1); }",
            "OTHER, 2); } use kit::{Meter, Twice};",
            &[],
        ),
    ] {
        project.edit(file, old, new);
        // These two can be given any code, so they depend on the whole crate.
        let functions = [functions, &["given", "staged"]].concat();
        project.run().expect_recomputed(&functions);
    }
}

#[test]
fn a_procedural_macro_that_reads_a_file_or_builds_a_name_is_followed() {
    let project = Project::package(
        "procedural",
        "reader = { path = 'reader' }\nnamer = { path = 'namer' }",
    );
    add_path_package(
        &project,
        "reader",
        MACRO,
        r#"#[proc_macro] pub fn table(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
            std::fs::read_to_string(["table", "txt"].join(".")).unwrap().parse().unwrap()
        }"#,
    );
    add_path_package(
        &project,
        "namer",
        MACRO,
        r#"#[proc_macro_derive(Run)] pub fn run(item: proc_macro::TokenStream) -> proc_macro::TokenStream {
            let name = item.into_iter().nth(1).unwrap().to_string();
            format!("impl {name} {{ fn run() -> u8 {{ {} () }} }}", name.to_lowercase()).parse().unwrap()
        }"#,
    );
    project.write("table.txt", "1");
    project.write(
        "src/main.rs",
        r#"#[derive(namer::Run)] struct Double; fn double() -> u8 { 2 }
        #[cachey::memoize(persist)] fn read() -> u8 { reader::table!() }
        #[cachey::memoize(persist)] fn named() -> u8 { Double::run() }
        fn main() { print!("{} {}", read(), named()); }"#,
    );
    project.run();
    project.write("table.txt", "3");
    project.write("src/main.rs", &project.read("src/main.rs"));
    assert_eq!(project.run().output, "3 2");
    project.edit("src/main.rs", "{ 2 }", "{ 4 }");
    assert_eq!(project.run().output, "3 4");
}

#[test]
fn what_is_registered_at_link_time_counts_from_any_block_or_crate() {
    let project = Project::package("registered", "inventory = '0.3'");
    let sum = "inventory::iter::<Rule>().map(|rule| rule.0).sum()";
    project.write(
        "src/lib.rs",
        &format!(
            "pub struct Rule(pub u8); inventory::collect!(Rule);
            #[cachey::memoize(persist)] pub fn in_library() -> u8 {{ {sum} }}"
        ),
    );
    project.write(
        "src/main.rs",
        &format!(
            r#"use registered::*;
            #[cachey::memoize(persist)] fn in_program() -> u8 {{ {sum} }}
            fn main() {{ inventory::submit!(Rule(1)); print!("{{}} {{}}", in_library(), in_program()); }}"#
        ),
    );
    project.run();
    project.edit("src/main.rs", "Rule(1)", "Rule(2)");
    assert_eq!(project.run().output, "2 2");
}

#[test]
fn a_dependency_that_is_also_a_dynamic_library_is_followed_like_any_other() {
    let both = "[lib]\ncrate-type = ['cdylib', 'rlib']\n";
    // Their files have no suffix, so a common word would be found in other libraries' metadata.
    let manifest = format!("dyn_bound = {SHELF}\ndyn_both = {{ path = 'dyn_both' }}");
    let project = Project::package("dynamic", &manifest);
    publish(&project, "dyn_bound", "1.0.0", both, "pub const N: u8 = 1;");
    add_path_package(&project, "under", "", "pub const N: u8 = 2;");
    let manifest = format!("{both}[dependencies]\nunder = {{ path = '../under' }}");
    add_path_package(
        &project,
        "dyn_both",
        &manifest,
        "pub fn get() -> u8 { under::N }",
    );
    project.write(
        "src/main.rs",
        r#"#[cachey::memoize(persist)] fn published() -> u8 { dyn_bound::N }
        #[cachey::memoize(persist)] fn by_path() -> u8 { dyn_both::get() }
        fn main() { print!("{} {}", published(), by_path()); }"#,
    );
    project.run();
    project.edit("src/main.rs", "print!", "println!");
    project.run().expect_recomputed(&[]);
    project.edit("under/src/lib.rs", "2", "3");
    assert_eq!(
        project.run().expect_recomputed(&["by_path"]).output,
        "1 3\n"
    );
}

/// Like `sccache`, it skips a library whose listed inputs and dependencies' metadata are unchanged.
#[cfg(target_os = "linux")]
const COMPILER_CACHE: &str = r#"#!/bin/bash
[[ "$*" == *"--crate-name wrapped "*"--crate-type lib"* ]] || exec "$@"
listing=() metadata=()
for argument; do
    [[ $argument == *=*.rmeta ]] && metadata+=("${argument#*=}")
    [[ $last == --out-dir ]] && out=$argument
    [[ $argument == --emit=* || $argument == --out-dir || $last == --out-dir ]] || listing+=("$argument")
    last=$argument
done
"${listing[@]}" --emit dep-info -o inputs.d 2>/dev/null || exit
kept=kept/$(sed -n '/^[^#].*:$/ { s/:$//; s/\\ / /g; p }' inputs.d | xargs -d '\n' cat "${metadata[@]}" | md5sum | cut -c-32)
[[ -d $kept ]] && exec cp "$kept"/* "$out"
"$@" && mkdir -p "$kept" && cp "$out"/libwrapped-*.r* "$kept"
"#;

#[cfg(target_os = "linux")]
#[test]
fn a_change_to_a_dependencys_c_file_is_seen_through_a_cache_of_compilations() {
    use std::os::unix::fs::PermissionsExt;

    let project = Project::package("wrapped", &format!("native = {SHELF}"));
    let code = r#"unsafe extern "C" { safe fn rate() -> u8; } pub fn get() -> u8 { rate() }"#;
    publish(&project, "native", "1.0.0", "", code);
    project.write(
        "vendor/native-1.0.0/build.rs",
        r#"fn main() {
            let script = "cc -c rate.c -o \"$OUT_DIR/rate.o\" && cd \"$OUT_DIR\" && ar crs librate.a rate.o";
            assert!(std::process::Command::new("sh").args(["-c", script]).status().unwrap().success());
            println!("cargo::rerun-if-changed=rate.c\ncargo::rustc-link-lib=static=rate");
            println!("cargo::rustc-link-search={}", std::env::var("OUT_DIR").unwrap());
        }"#,
    );
    let source = "vendor/native-1.0.0/rate.c";
    project.write(source, "unsigned char rate(void) { return 1; }");
    project.write("wrapper", COMPILER_CACHE);
    let executable = std::fs::Permissions::from_mode(0o755);
    std::fs::set_permissions(project.folder.join("wrapper"), executable).unwrap();
    let config = project.read(".cargo/config.toml") + "[build]\nrustc-wrapper = './wrapper'\n";
    project.write(".cargo/config.toml", &config);
    project.write(
        "src/lib.rs",
        "#[cachey::memoize(persist)] pub fn rate() -> u8 { native::get() }",
    );
    project.write(
        "src/main.rs",
        r#"fn main() { print!("{}", wrapped::rate()); }"#,
    );
    assert_eq!(project.run().output, "1");
    project.edit(source, "1", "2");
    assert_eq!(project.run().output, "2");
    project.edit("src/main.rs", "print!", "println!");
    project.run().expect_recomputed(&[]);
}

//! Any text goes through the lexer, the splitter and the rest of the analysis without a panic.

#![no_main]

use std::fs;

use cachey_source::{Analyser, Build, Position, Request};

/// Being generic, they take in every item. One has a label, for the rules of the first release.
const FUNCTIONS: [(&str, &str); 2] = [
    (
        "persist, skip(p)",
        "fn f<T>(p: P, a: A) { g(); m!(); A::new(); S.get(); }",
    ),
    (r#"persist, version = "1""#, "fn h<T>(a: A) {}"),
];

libfuzzer_sys::fuzz_target!(|text: &str| {
    // Only this file may be read.
    if text.contains("path") && text.contains('/') || text.contains("\"/") || text.contains("../") {
        return;
    }
    let folder = std::env::temp_dir().join(format!("cachey-source-fuzz-{}", std::process::id()));
    fs::create_dir_all(&folder).unwrap();
    let head = FUNCTIONS.map(|(options, item)| format!("#[memoize({options})] {item}\n"));
    fs::write(folder.join("main.rs"), head.concat() + text).unwrap();

    let arguments = [
        "--crate-name=app",
        "--crate-type=lib",
        "--edition=2024",
        "main.rs",
    ];
    let env = [(
        "CARGO_MANIFEST_DIR".to_owned(),
        folder.display().to_string(),
    )];
    let build = Build::new(&arguments.map(str::to_owned), &folder, env.into()).unwrap();
    let mut analyser = Analyser::new(build);
    for (index, (options, item)) in FUNCTIONS.into_iter().enumerate() {
        let position = Position {
            file: "main.rs".into(),
            line: index + 1,
            column: 1,
        };
        let request = Request {
            options: options.to_owned(),
            item: item.to_owned(),
            positions: vec![position],
        };
        let version = analyser.function(&request).version;
        assert!(version.needs_executable || !version.items.is_empty());
    }
});

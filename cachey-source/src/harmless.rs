//! Everything that is taken not to change a result, with the reason. What is not here counts.

/// Attributes that guide only lints and the optimiser.
pub(crate) const LINT_ATTRIBUTES: &str = "allow clippy cold deny expect forbid inline rustfmt warn";

/// Attributes that only describe an item. They count where an unknown macro may read them.
pub(crate) const DESCRIPTIONS: &str = "deprecated diagnostic doc must_use";

/// Attributes that are hashed and followed, but define no name and read no documentation or file.
pub(crate) const PLAIN_ATTRIBUTES: &str = "async_trait automatically_derived cache_key cache_size \
    cfg default derive error export_name from global_allocator ignore instrument link link_name \
    link_section macro_export macro_use main memoize no_mangle non_exhaustive path repr serde \
    should_panic source target_feature test track_caller unsafe used";

/// Those of them that are macros, and so may be written as a path.
pub(crate) const PLAIN_ATTRIBUTE_MACROS: &str = "async_trait instrument main memoize test";

/// Derives that add one impl to their own type.
pub(crate) const PLAIN_DERIVES: &str = "CacheKey CacheSize Clone Copy Debug Default Deserialize \
    Eq Error Hash Ord PartialEq PartialOrd Serialize";

/// Macros that define just the items written inside them, if any, and read no file.
pub(crate) const WRAPPER_MACROS: &str = "anyhow bail bitflags cfg_if cfg_select closure debug ensure \
    error eyre info lazy_static pin_project task_local thread_local trace warn";

/// Published libraries whose macros need not be read for what they do.
pub(crate) const MACRO_LIBRARIES: &[&str] = &[
    // The file and line that they take go only to a log or a panic.
    "log tracing tracing_attributes tokio tokio_macros futures futures_util futures_macro",
    // They expand to code made of their input and of their own library's items.
    "anyhow async_trait bitflags cfg_if eyre lazy_static pin_project pin_project_lite serde \
     serde_core serde_derive serde_json thiserror thiserror_impl",
    // They only join words, which the analysis does too.
    "paste pastey",
];

/// Published libraries that hand no work to other threads, and whose values hold no caller's code
/// and change behind a shared reference only where the type's name says so, as `Mutex` does.
pub(crate) const PLAIN_LIBRARIES: &[&str] = &[
    // Data, and pure functions over it.
    "aho_corasick bitflags bytes chrono csv indexmap itertools jiff phf regex rust_decimal semver \
     serde serde_core serde_json smallvec time toml url uuid",
    // Errors and logs.
    "anyhow eyre log thiserror tracing",
    // Cells and locks.
    "lazy_static once_cell parking_lot",
];

/// Published libraries that put the line of a call only in an error, which is not stored.
pub(crate) const ERROR_LIBRARIES: &[&str] = &["color_eyre error_stack miette snafu"];

/// Compiler flags.
pub(crate) const FLAGS: &[&str] = &[
    // Lints and messages.
    "-A -D -F -W -v --allow --cap-lints --check-cfg --color --deny --diagnostic-width \
     --error-format --forbid --force-warn --json --verbose --warn",
    // Where files are, and what they are called. A library counts by what it was built from.
    "-L -o -Cextra-filename -Cmetadata --emit --extern --out-dir",
    // Debug information.
    "-g -Cdebuginfo -Cdwarf-version -Cforce-frame-pointers -Cforce-unwind-tables -Csplit-debuginfo \
     -Cstrip -Csymbol-mangling-version",
    // How fast the compiler or the code runs.
    "-O -Ccodegen-units -Cembed-bitcode -Cincremental -Clinker-plugin-lto -Clto -Copt-level \
     -Zshare-generics -Zthreads -Zunstable-options",
    // Which linker joins the code.
    "-Clink-self-contained -Clinker -Clinker-features -Clinker-flavor -Cprefer-dynamic -Crpath",
    // These count elsewhere: a `cfg` where it is tested, a path prefix where `file!` is read.
    "--cfg --crate-name --crate-type --edition --remap-path-prefix --test",
];

/// Arguments to the linker that only choose it, by how they start.
pub(crate) const LINKER_CHOICES: [&str; 2] = ["-fuse-ld=", "--ld-path="];

/// The keys of a Cargo profile that stand for the flags above.
pub(crate) const PROFILE_KEYS: &str =
    "codegen-units debug incremental lto opt-level rpath split-debuginfo strip";

/// What a build script may print that only tells Cargo when to run it, or tells the user something.
pub(crate) const BUILD_SCRIPT_KEYS: &str =
    "rerun-if-changed rerun-if-env-changed rustc-check-cfg warning";

/// Variables that say where the checkout is. The files that are read there count instead.
pub(crate) const LOCATION_VARIABLES: &str = "CARGO CARGO_MANIFEST_DIR CARGO_MANIFEST_PATH OUT_DIR";

/// Whether `word` is in a list of words with spaces between them.
pub(crate) fn lists(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

pub(crate) fn any_lists(rows: &[&str], word: &str) -> bool {
    rows.iter().any(|row| lists(row, word))
}

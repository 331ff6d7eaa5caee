//! `cachey ls`

use serde::Serialize;

use super::Report;
use crate::{
    arguments::{Ls, Place},
    failure::Failure,
    holdings, text,
    usage::Usage,
};

const HEADER: [&str; 7] = [
    "function",
    "entries",
    "size",
    "compute held",
    "time saved",
    "last use",
    "versions",
];

pub fn run(place: &Place, options: &Ls) -> Result<Report, Failure> {
    let (functions, nothing) = if let Some(redis) = options.server.open(place)? {
        (Usage::on_server(&redis)?, nothing_shared(place))
    } else {
        let inspector = place.open()?;
        let functions = place.functions(&inspector)?;
        let holdings = holdings::scan(&inspector, &functions)?;
        let nothing = format!("Nothing is stored in {}.", place.dir()?.display());
        (holdings.iter().map(Usage::in_folder).collect(), nothing)
    };
    Ok(report(&functions, &nothing, options))
}

pub(super) fn nothing_shared(place: &Place) -> String {
    let namespace = place.namespace();
    format!("Nothing is stored in the namespace `{namespace}`.")
}

pub(super) fn report(functions: &[Usage], nothing: &str, options: &Ls) -> Report {
    Report::done(if options.json {
        let functions = functions.iter().map(Function::from).collect();
        text::json(&Listing { functions })
    } else if functions.is_empty() {
        text::escape(nothing) + "\n"
    } else {
        table(functions)
    })
}

fn table(functions: &[Usage]) -> String {
    let total = Usage::total(functions);
    let mut table = text::table(HEADER, functions.iter().chain([&total]).map(row));
    for (count, remark) in [
        (total.expired, "Expired"),
        (total.damaged, "Damaged or unreadable"),
        (total.later_format, "Of a later format, and not counted"),
    ] {
        if count > 0 {
            table += &format!("{remark}: {}\n", text::entries(count));
        }
    }
    table
}

fn row(usage: &Usage) -> [String; HEADER.len()] {
    let unknown = || "-".to_owned();
    [
        text::qualified(&usage.function, usage.namespace.as_deref()),
        usage.entries.to_string(),
        text::size(usage.bytes),
        text::duration(usage.compute),
        usage.saved.map_or_else(unknown, text::duration),
        usage.last_use.map_or_else(unknown, text::ago),
        usage.versions.len().to_string(),
    ]
}

/// Scripts rely on these fields.
#[derive(Serialize)]
struct Listing<'a> {
    functions: Vec<Function<'a>>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
    entries: u64,
    bytes: u64,
    compute_seconds: f64,
    saved_seconds: Option<f64>,
    last_use: Option<String>,
    versions: Vec<String>,
    expired: u64,
    damaged: u64,
    later_format: u64,
}

impl<'a> From<&'a Usage> for Function<'a> {
    fn from(usage: &'a Usage) -> Self {
        Self {
            name: &usage.function,
            namespace: usage.namespace.as_deref(),
            entries: usage.entries,
            bytes: usage.bytes,
            compute_seconds: usage.compute.as_secs_f64(),
            saved_seconds: usage.saved.map(|saved| saved.as_secs_f64()),
            last_use: usage.last_use.map(text::timestamp),
            versions: usage.versions.iter().map(ToString::to_string).collect(),
            expired: usage.expired,
            damaged: usage.damaged,
            later_format: usage.later_format,
        }
    }
}

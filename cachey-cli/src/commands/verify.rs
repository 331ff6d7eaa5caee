//! `cachey verify`

use std::path::Path;

use cachey_store::{
    Error,
    inspect::{Inspector, StoredFunction, Verdict},
};
use serde::Serialize;

use super::Report;
use crate::{
    Exit,
    arguments::{Place, Verify},
    failure::Failure,
    holdings, removal, terminal, text,
};

pub fn run(place: &Place, options: &Verify) -> Result<Report, Failure> {
    let inspector = place.open()?;
    let functions = place.functions(&inspector)?;
    let findings = check(&inspector, &functions, options.repair && !options.dry_run)?;
    Ok(findings.report(options))
}

fn check<'a>(
    inspector: &Inspector,
    functions: &'a [StoredFunction],
    removes: bool,
) -> Result<Findings<'a>, Failure> {
    let entries = holdings::list(inspector, functions)?;
    let bar = terminal::progress("Checking", entries.iter().map(Vec::len).sum());
    let mut findings = Findings::default();
    for (function, entries) in functions.iter().zip(entries) {
        for entry in entries {
            // Hits rewrite the start of an entry in place, so a busy one gets a second look.
            let verdict = match inspector.verify_entry(entry) {
                Some(Verdict::Damaged) => inspector.verify_entry(entry),
                verdict => verdict,
            };
            let remove = removes.then_some(|| inspector.remove_entry(entry));
            findings.add(
                &function.name,
                &inspector.entry_path(entry),
                verdict,
                remove,
            )?;
            bar.inc(1);
        }
        for record in &function.records {
            let verdict = inspector.verify_record(record);
            let remove = removes.then_some(|| inspector.remove_record(record));
            findings.add(&function.name, &record.path, verdict, remove)?;
        }
    }
    Ok(findings)
}

/// Scripts rely on these fields.
#[derive(Default, Serialize)]
pub(super) struct Findings<'a> {
    checked: u64,
    later_format: u64,
    damaged: Vec<Damaged<'a>>,
    unreadable: Vec<Unreadable<'a>>,
}

#[derive(Eq, Ord, PartialEq, PartialOrd, Serialize)]
struct Damaged<'a> {
    function: &'a str,
    path: String,
    removed: bool,
}

#[derive(Eq, Ord, PartialEq, PartialOrd, Serialize)]
struct Unreadable<'a> {
    function: &'a str,
    path: String,
    error: String,
}

impl<'a> Findings<'a> {
    pub(super) fn add(
        &mut self,
        function: &'a str,
        path: &Path,
        verdict: Option<Verdict>,
        remove: Option<impl FnOnce() -> Result<bool, Error>>,
    ) -> Result<(), Failure> {
        match verdict {
            None => return Ok(()),
            Some(Verdict::Sound) => {}
            Some(Verdict::LaterFormat) => self.later_format += 1,
            Some(Verdict::Damaged) => self.damaged.push(Damaged {
                function,
                path: path.display().to_string(),
                removed: remove.map(|remove| remove()).transpose()?.is_some(),
            }),
            Some(Verdict::Unreadable(error)) => self.unreadable.push(Unreadable {
                function,
                path: path.display().to_string(),
                error: error.to_string(),
            }),
        }
        self.checked += 1;
        Ok(())
    }

    pub(super) fn report(mut self, options: &Verify) -> Report {
        self.damaged.sort();
        self.unreadable.sort();
        let exit = if self.damaged.iter().any(|file| !file.removed) {
            Exit::DamageRemains
        } else if self.unreadable.is_empty() {
            Exit::Done
        } else {
            Exit::Failed
        };
        let output = if options.json {
            text::json(&self)
        } else {
            let lines = self.lines(options).into_iter();
            lines.map(|line| text::escape(&line) + "\n").collect()
        };
        Report { output, exit }
    }

    fn lines(&self, options: &Verify) -> Vec<String> {
        let files = |number| text::count(number, "file", "files");
        let damaged = self.damaged.iter();
        let unreadable = self.unreadable.iter();
        let mut lines: Vec<_> = damaged
            .map(|file| format!("{}: damaged: {}", file.function, file.path))
            .chain(unreadable.map(|file| format!("{}: {}", file.function, file.error)))
            .collect();

        let (checked, damaged) = (files(self.checked), self.damaged.len() as u64);
        let mut summary = format!("Checked {checked}: {damaged} damaged");
        for (number, state) in [
            (self.unreadable.len() as u64, "unreadable"),
            (self.later_format, "of a later format"),
        ] {
            if number > 0 {
                summary += &format!(", {number} {state}");
            }
        }
        lines.push(summary + ".");
        if damaged > 0 {
            lines.push(if options.repair {
                format!("{} {}.", removal::verb(options.dry_run), files(damaged))
            } else {
                "Programs never use a damaged file. Add --repair to remove them.".to_owned()
            });
        }
        lines
    }
}

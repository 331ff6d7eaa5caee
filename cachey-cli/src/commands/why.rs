//! `cachey why`

use std::time::SystemTime;

use cachey_store::inspect::{Change, CodeRecord};
use serde::{Serialize, Serializer};

use super::Report;
use crate::{
    arguments::{Place, Why},
    failure::Failure,
    history::{self, History, are_as_wide},
    holdings,
    latest::LatestResult,
    text,
};

pub fn run(place: &Place, options: &Why) -> Result<Report, Failure> {
    let inspector = place.open()?;
    let functions = place.functions(&inspector)?;
    let function = place.find(&options.function, &functions)?;
    let holding = holdings::scan_one(&inspector, function)?;
    let history = History::read(&inspector, &holding);
    let (latest, previous) = pair(&history).ok_or_else(|| {
        Failure::new(format_args!(
            "the latest code version of `{}` has no readable record; \
             one is written when it next stores a result",
            function.name
        ))
    })?;
    let changes = previous.iter().flat_map(|previous| {
        let changes = latest.record.changes_since(previous.record).into_iter();
        changes.map(|(change, item)| Item::new(change, item))
    });
    let explanation = Explanation {
        function: &function.name,
        namespace: function.namespace.as_deref(),
        changes: changes.collect(),
        result: LatestResult::read(&inspector, &holding, &functions, history.current[0].id),
        latest,
        previous,
    };
    Ok(Report::done(if options.json {
        text::json(&explanation)
    } else {
        let lines = explanation.lines().into_iter();
        lines.map(|line| text::escape(&line) + "\n").collect()
    }))
}

/// The two versions to compare. Of twins it takes the one with an earlier self, or else the widened.
///
/// `None` without the latest one's record: comparing older versions would name the wrong edit.
fn pair(history: &History) -> Option<(Version<'_>, Option<Version<'_>>)> {
    let previous = history.old.iter().find_map(Version::new);
    let current = history.current.iter().filter_map(Version::new);
    let latest = current.min_by_key(|current| match &previous {
        Some(previous) => !are_as_wide(current.record, previous.record),
        None => current.widened.is_none(),
    });
    Some((latest?, previous))
}

/// Scripts rely on these fields.
#[derive(Serialize)]
struct Explanation<'a> {
    function: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
    latest: Version<'a>,
    previous: Option<Version<'a>>,
    changes: Vec<Item<'a>>,
    #[serde(flatten)]
    result: LatestResult,
}

#[derive(Serialize)]
struct Version<'a> {
    version: String,
    #[serde(serialize_with = "timestamp")]
    last_run: SystemTime,
    widened: Option<&'a str>,
    whole_program: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    outside_the_key: Vec<String>,
    #[serde(skip)]
    record: &'a CodeRecord,
}

#[derive(Serialize)]
struct Item<'a> {
    change: &'static str,
    item: &'a str,
}

impl Explanation<'_> {
    fn lines(&self) -> Vec<String> {
        let Self { latest, .. } = self;
        let mut lines = vec![
            text::qualified(self.function, self.namespace),
            latest.heading("latest"),
        ];
        lines.extend(self.previous.as_ref().map(|it| it.heading("previous")));
        lines.push(String::new());
        match &self.result.cause {
            // The function's own code changed before that, if at all, and is not to blame.
            Some(cause) => lines.push(format!("The latest result was computed because {cause}.")),
            None => lines.extend(self.code_changes()),
        }
        if let Some(new) = &self.result.new_arguments {
            lines.push(format!("For the latest result, {new}."));
        }
        let widened_before = self.previous.as_ref().and_then(|it| it.widened);
        match (latest.widened, widened_before) {
            (Some(why), _) => lines.push(format!("The analysis widened: {why}")),
            (None, Some(why)) => lines.push(format!("The previous analysis had widened: {why}")),
            (None, None) => {}
        }
        if latest.whole_program {
            lines.push("The whole program counts, so any change to it makes a new version.".into());
        }
        if !latest.outside_the_key.is_empty() {
            lines.push("These are outside the key, so a change in them goes unnoticed:".into());
            lines.extend(
                latest
                    .outside_the_key
                    .iter()
                    .map(|read| format!("  {read}")),
            );
        }
        lines.extend(self.result.lines());
        lines
    }

    fn code_changes(&self) -> Vec<String> {
        let reason = match &self.previous {
            _ if !self.changes.is_empty() => {
                let line = |Item { change, item }: &Item<'_>| format!("{change:<8} {item}");
                return self.changes.iter().map(line).collect();
            }
            None => "No earlier version is recorded, so there is nothing to compare.",
            Some(_) if self.latest.whole_program => "No item changed, but the program was rebuilt.",
            Some(_) => "None of its items changed.",
        };
        vec![reason.to_owned()]
    }
}

impl<'a> Version<'a> {
    fn new(version: &'a history::Version) -> Option<Self> {
        let record = version.record.as_ref()?;
        Some(Self {
            version: version.id.to_string(),
            last_run: version.last_run,
            widened: record.widened(),
            whole_program: record.needs_executable(),
            outside_the_key: record.outside_the_key(),
            record,
        })
    }

    fn heading(&self, role: &str) -> String {
        let last_run = text::ago(self.last_run);
        format!("  {role:<8}  {}  last run {last_run}", self.version)
    }
}

impl<'a> Item<'a> {
    fn new(change: Change, item: &'a str) -> Self {
        let change = match change {
            Change::Changed => "changed",
            Change::Added => "added",
            Change::Removed => "removed",
        };
        Self { change, item }
    }
}

fn timestamp<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&text::timestamp(*time))
}

//! Dates and times. A zone is keyed by its name and its rules, which differ between databases.

use std::sync::{Mutex, PoisonError};

use jiff::civil::{Date, DateTime, ISOWeekDate, Time, Weekday};
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Span, SpanFieldwise, Timestamp, Unit, ZonedDateTime};

use super::ZONE_RULES_SPAN;
use crate::key::Fingerprint;

numbered! { Jiff:
    0 => Date: |date| (date.year(), date.month(), date.day());
    1 => Time: |time| (time.hour(), time.minute(), time.second(), time.subsec_nanosecond());
    2 => DateTime: |moment| (moment.date(), moment.time());
    3 => Timestamp: |moment| moment.as_nanosecond();
    4 => ZonedDateTime: |moment| (moment.timestamp(), moment.offset(), moment.time_zone());
    5 => TimeZone: |zone|
        (zone.iana_name(), zone.is_unknown(), zone.to_fixed_offset().map_err(|_| rules(zone)));
    6 => Offset: |offset| offset.seconds();
    7 => SignedDuration: |duration| duration.as_nanos();
    // Two hours and 120 minutes print differently.
    8 => Span: |span| (
        (span.get_years(), span.get_months(), span.get_weeks(), span.get_days()),
        (span.get_hours(), span.get_minutes(), span.get_seconds()),
        (span.get_milliseconds(), span.get_microseconds(), span.get_nanoseconds()),
    );
    9 => SpanFieldwise: |span| span.0;
    10 => Weekday: |day| day.to_monday_one_offset();
    11 => ISOWeekDate: |date| (date.year(), date.week(), date.weekday());
    12 => Unit: |unit| *unit as u8;
}

/// The digest of a zone's transitions, worked out once.
fn rules(zone: &TimeZone) -> Fingerprint {
    /// More than the IANA database has.
    const MAX_KNOWN: usize = 1024;
    static KNOWN: Mutex<Vec<(TimeZone, Fingerprint)>> = Mutex::new(Vec::new());

    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, rules)) = known.iter().find(|(other, _)| other == zone) {
        return *rules;
    }
    let start = Timestamp::from_second(ZONE_RULES_SPAN.start).unwrap_or_default();
    let transitions = zone.following(start).map(|it| it.timestamp());
    let transitions = transitions.take_while(|at| at.as_second() < ZONE_RULES_SPAN.end);
    let describe = |at| {
        let rule = zone.to_offset_info(at);
        let name = rule.abbreviation().to_owned();
        (at, rule.offset(), rule.dst().is_dst(), name)
    };
    let all: Vec<_> = [start]
        .into_iter()
        .chain(transitions)
        .map(describe)
        .collect();
    let rules = Fingerprint::of(&all);
    known.truncate(MAX_KNOWN - 1);
    known.push((zone.clone(), rules));
    rules
}

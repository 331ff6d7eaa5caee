//! Dates and times. One instant in two zones is `==`, yet shows different hours, so the keys differ.

use std::ffi::OsString;
use std::sync::{Mutex, PoisonError};

use chrono::{
    DateTime, Datelike, FixedOffset, IsoWeek, Local, Month, Months, NaiveDate, NaiveDateTime,
    NaiveTime, Offset, TimeDelta, TimeZone, Timelike, Utc, Weekday,
};

use super::ZONE_RULES_SPAN;
use crate::key::{CacheKey, Fingerprint, KeyWriter};

numbered! { Chrono:
    0 => NaiveDate: |date| date.num_days_from_ce();
    1 => NaiveTime: |time| (time.num_seconds_from_midnight(), time.nanosecond());
    2 => NaiveDateTime: |moment| (moment.date(), moment.time());
    // The offset is not enough: two zones that share one today may not tomorrow.
    3 [Tz: TimeZone + CacheKey] => DateTime<Tz>:
        |moment| (moment.naive_utc(), moment.offset().fix(), moment.timezone());
    4 => TimeDelta: |delta| (delta.num_seconds(), delta.subsec_nanos());
    5 => Utc: |_| ();
    6 => Local: |_| LocalRules;
    7 => FixedOffset: |offset| offset.local_minus_utc();
    8 => Weekday: |day| day.number_from_monday();
    9 => Month: |month| month.number_from_month();
    10 => Months: |months| months.as_u32();
    11 => IsoWeek: |week| (week.year(), week.week());
}

/// What `Local` stands for in this process.
struct LocalRules;

impl CacheKey for LocalRules {
    fn write_key(&self, key: &mut KeyWriter) {
        type Known = (Option<OsString>, Option<Fingerprint>);
        static KNOWN: Mutex<Option<Known>> = Mutex::new(None);

        let setting = std::env::var_os("TZ");
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        known.take_if(|(old, _)| *old != setting);
        match known.get_or_insert_with(|| (setting, local_rules())).1 {
            Some(rules) => rules.write_key(key),
            None => ().write_key(key),
        }
    }
}

/// The digest of the local zone's changes of offset, or `None` for UTC. `chrono` shows neither a
/// name nor the rules, so they are found by looking at each week.
fn local_rules() -> Option<Fingerprint> {
    const WEEK: i64 = 7 * 24 * 3600;
    let offset_at = |second| {
        let moment = DateTime::from_timestamp(second, 0).unwrap_or_default();
        Local
            .offset_from_utc_datetime(&moment.naive_utc())
            .local_minus_utc()
    };
    let (mut changes, mut offset) = (Vec::new(), 0);
    for mut after in ZONE_RULES_SPAN.step_by(WEEK as usize) {
        if offset_at(after) != offset {
            let mut before = after - WEEK;
            while after - before > 1 {
                let middle = before.midpoint(after);
                *if offset_at(middle) == offset {
                    &mut before
                } else {
                    &mut after
                } = middle;
            }
            offset = offset_at(after);
            changes.push((after, offset));
        }
    }
    (!changes.is_empty()).then(|| Fingerprint::of(&changes))
}

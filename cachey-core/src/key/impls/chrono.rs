//! Dates and times. One instant in two zones is `==`, yet shows different hours, so the keys differ.

use chrono::{
    DateTime, Datelike, FixedOffset, IsoWeek, Local, Month, Months, NaiveDate, NaiveDateTime,
    NaiveTime, Offset, TimeDelta, TimeZone, Timelike, Utc, Weekday,
};

use crate::key::tag::Tag;
use crate::key::{CacheKey, KeyWriter};

/// Stored keys rest on the numbers, which tell the types apart.
macro_rules! numbered {
    ($($number:literal $([$($generics:tt)*])? => $type:ty: |$value:pat_param| $part:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl$(<$($generics)*>)? CacheKey for $type {
            fn write_key(&self, key: &mut KeyWriter) {
                let $value = self;
                key.tag(Tag::Chrono);
                u8::write_key(&$number, key);
                key.part(&$part);
            }
        }
    )*};
}

numbered! {
    0 => NaiveDate: |date| date.num_days_from_ce();
    1 => NaiveTime: |time| (time.num_seconds_from_midnight(), time.nanosecond());
    2 => NaiveDateTime: |moment| (moment.date(), moment.time());
    // The offset is not enough: two zones that share one today may not tomorrow.
    3 [Tz: TimeZone + CacheKey] => DateTime<Tz>:
        |moment| (moment.naive_utc(), moment.offset().fix(), moment.timezone());
    4 => TimeDelta: |delta| (delta.num_seconds(), delta.subsec_nanos());
    5 => Utc: |_| ();
    6 => Local: |_| ();
    7 => FixedOffset: |offset| offset.local_minus_utc();
    8 => Weekday: |day| day.number_from_monday();
    9 => Month: |month| month.number_from_month();
    10 => Months: |months| months.as_u32();
    11 => IsoWeek: |week| (week.year(), week.week());
}

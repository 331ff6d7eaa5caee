//! Dates and times. One instant at two offsets is `==`, yet shows different hours, so the keys differ.

// The newer names of these types are not in every release that is supported.
#![allow(deprecated)]

use time::{
    Date, Duration, Month, OffsetDateTime, PrimitiveDateTime, Time, UtcDateTime, UtcOffset, Weekday,
};

numbered! { Time:
    0 => Date: |date| date.to_julian_day();
    1 => Time: |time| time.as_hms_nano();
    2 => PrimitiveDateTime: |moment| (moment.date(), moment.time());
    3 => OffsetDateTime: |moment| (moment.date(), moment.time(), moment.offset());
    4 => UtcDateTime: |moment| (moment.date(), moment.time());
    5 => UtcOffset: |offset| offset.whole_seconds();
    6 => Duration: |duration| duration.whole_nanoseconds();
    7 => Weekday: |day| day.number_from_monday();
    8 => Month: |month| u8::from(*month);
}

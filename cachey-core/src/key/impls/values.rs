//! Text, time, addresses, ranges and the standard library's small enums and wrappers.

use std::cmp::{Ordering, Reverse};
use std::convert::Infallible;
use std::ffi::{CStr, CString, OsStr, OsString};
use std::marker::PhantomData;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV4, SocketAddrV6};
use std::num::{NonZero, Saturating, Wrapping};
use std::ops::{
    Bound, ControlFlow, Range, RangeBounds, RangeFrom, RangeFull, RangeInclusive, RangeTo,
    RangeToInclusive,
};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::task::Poll;
use std::time::{Duration, Instant, SystemTime};

use crate::key::tag::Tag;
use crate::key::type_name::write_type;
use crate::key::{CacheKey, Fingerprint, KeyWriter};

macro_rules! texts {
    ($($borrowed:ty, $owned:ty => $tag:ident, |$text:ident| $bytes:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl CacheKey for $borrowed {
            #[inline]
            fn write_key(&self, key: &mut KeyWriter) {
                let $text = self;
                key.text(Tag::$tag, $bytes);
            }
        }

        #[diagnostic::do_not_recommend]
        impl CacheKey for $owned {
            #[inline]
            fn write_key(&self, key: &mut KeyWriter) {
                <$borrowed>::write_key(self, key);
            }
        }
    )*};
}

texts! {
    str, String => Str, |text| text.as_bytes();
    OsStr, OsString => OsStr, |text| text.as_encoded_bytes();
    CStr, CString => CStr, |text| text.to_bytes();
}

#[diagnostic::do_not_recommend]
impl CacheKey for Path {
    #[inline]
    fn write_key(&self, key: &mut KeyWriter) {
        key.text(Tag::Path, self.as_os_str().as_encoded_bytes());
        key.add_path(self);
    }
}

#[diagnostic::do_not_recommend]
impl CacheKey for PathBuf {
    #[inline]
    fn write_key(&self, key: &mut KeyWriter) {
        self.as_path().write_key(key);
    }
}

/// Implements `CacheKey` as one tag and one part for each pattern.
macro_rules! labelled {
    ($([$($generics:tt)*] $type:ty { $($pattern:pat => $tag:ident $part:expr),* })*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> CacheKey for $type {
            #[inline]
            fn write_key(&self, key: &mut KeyWriter) {
                match self {
                    $($pattern => key.labelled(Tag::$tag, $part),)*
                }
            }
        }
    )*};
}

labelled! {
    [T: CacheKey] Option<T> { None => None &(), Some(value) => Some value }
    [T: CacheKey, E: CacheKey] Result<T, E> { Ok(value) => Ok value, Err(error) => Err error }
    [T: CacheKey] Bound<T> {
        Self::Included(value) => Included value,
        Self::Excluded(value) => Excluded value,
        Self::Unbounded => Unbounded &()
    }
    [B: CacheKey, C: CacheKey] ControlFlow<B, C> {
        Self::Continue(value) => Continue value,
        Self::Break(value) => Break value
    }
    [T: CacheKey] Poll<T> { Self::Ready(value) => Ready value, Self::Pending => Pending &() }

    [T: CacheKey] Range<T> { range => Range &(&range.start, &range.end) }
    // The end bound also shows whether iteration has used the range up.
    [T: CacheKey] RangeInclusive<T> { range => RangeInclusive &(range.start(), range.end_bound()) }
    [T: CacheKey] RangeFrom<T> { range => RangeFrom &range.start }
    [T: CacheKey] RangeTo<T> { range => RangeTo &range.end }
    [T: CacheKey] RangeToInclusive<T> { range => RangeToInclusive &range.end }
    [] RangeFull { _ => RangeFull &() }

    [] Ordering { ordering => Ordering &(*ordering as i8) }
    [T: CacheKey] Reverse<T> { Self(value) => Reverse value }
    [T: CacheKey] Wrapping<T> { Self(value) => Wrapping value }
    [T: CacheKey] Saturating<T> { Self(value) => Saturating value }

    [] Duration { duration => Duration &duration.as_nanos() }
    [] SystemTime { time => SystemTime &nanoseconds_since_epoch(*time) }
    [] Instant { instant => Instant &within_this_process(*instant) }

    [] Ipv4Addr { address => Ipv4 &address.to_bits() }
    [] Ipv6Addr { address => Ipv6 &address.to_bits() }
    [] SocketAddrV4 { socket => SocketV4 &(socket.ip(), socket.port()) }
    [] SocketAddrV6 {
        socket => SocketV6 &(socket.ip(), socket.port(), socket.flowinfo(), socket.scope_id())
    }
}

macro_rules! non_zero {
    ($($integer:ty)*) => {
        labelled! { $([] NonZero<$integer> { number => NonZero &number.get() })* }
    };
}

non_zero!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

macro_rules! either_version {
    ($($address:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl CacheKey for $address {
            fn write_key(&self, key: &mut KeyWriter) {
                match self {
                    Self::V4(address) => address.write_key(key),
                    Self::V6(address) => address.write_key(key),
                }
            }
        }
    )*};
}

either_version!(IpAddr SocketAddr);

/// Keyed by `T`, so that `Id<User>` and `Id<Order>` differ.
#[diagnostic::do_not_recommend]
impl<T: ?Sized> CacheKey for PhantomData<T> {
    #[inline]
    fn write_key(&self, key: &mut KeyWriter) {
        write_type::<T>(key);
    }
}

#[diagnostic::do_not_recommend]
impl CacheKey for Infallible {
    fn write_key(&self, _: &mut KeyWriter) {
        match *self {}
    }
}

fn nanoseconds_since_epoch(time: SystemTime) -> i128 {
    match time.duration_since(SystemTime::UNIX_EPOCH) {
        Ok(after) => after.as_nanos().cast_signed(),
        Err(before) => -before.duration().as_nanos().cast_signed(),
    }
}

/// An `Instant` means nothing to another process, so its key names this one.
fn within_this_process(instant: Instant) -> (Fingerprint, i128) {
    static ORIGIN: LazyLock<(Fingerprint, Instant)> =
        LazyLock::new(|| (Fingerprint::unique(), Instant::now()));

    let (process, origin) = *ORIGIN;
    let after = instant
        .saturating_duration_since(origin)
        .as_nanos()
        .cast_signed();
    let before = origin
        .saturating_duration_since(instant)
        .as_nanos()
        .cast_signed();
    (process, after - before)
}

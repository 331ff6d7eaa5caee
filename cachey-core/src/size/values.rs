//! Scalars, text, and the standard library's small enums and wrappers.

use std::cmp::{self, Reverse};
use std::ffi::{CStr, CString, OsStr, OsString};
use std::marker::{PhantomData, PhantomPinned};
use std::num::{self, NonZero, Saturating, Wrapping};
use std::ops::{
    Bound, ControlFlow, Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive,
};
use std::path::{Path, PathBuf};
use std::sync::atomic;
use std::task::Poll;
use std::{net, time};

use super::cache_size::flat;
use super::{CacheSize, Seen};

macro_rules! integers {
    ($($integer:ty)*) => {
        flat!($($integer, NonZero<$integer>),*);
    };
}

integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);
flat!(
    (),
    bool,
    char,
    f32,
    f64,
    RangeFull,
    PhantomPinned,
    cmp::Ordering
);
flat!(time::Duration, time::Instant, time::SystemTime);
flat!(net::IpAddr, net::Ipv4Addr, net::Ipv6Addr);
flat!(
    net::SocketAddr,
    net::SocketAddrV4,
    net::SocketAddrV6,
    net::AddrParseError
);
flat!(
    num::FpCategory,
    num::ParseFloatError,
    num::ParseIntError,
    num::TryFromIntError
);
flat!(
    std::any::TypeId,
    std::convert::Infallible,
    std::io::ErrorKind,
    std::process::ExitStatus
);
flat!(std::str::ParseBoolError, std::str::Utf8Error);
flat!(atomic::AtomicBool, atomic::AtomicUsize, atomic::AtomicIsize);
flat!(atomic::AtomicU8, atomic::AtomicU16, atomic::AtomicU32);
flat!(atomic::AtomicI8, atomic::AtomicI16, atomic::AtomicI32);
#[cfg(target_has_atomic = "64")]
flat!(atomic::AtomicU64, atomic::AtomicI64);
flat!(crate::key::Fingerprint);
flat! { [T: ?Sized] => PhantomData<T>; }

macro_rules! buffers {
    ($($type:ty: |$value:pat_param| $bytes:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl CacheSize for $type {
            #[inline]
            fn heap_size(&self, seen: &mut Seen) -> usize {
                let $value = self;
                seen.block($bytes)
            }
        }
    )*};
}

buffers! {
    str: |_| 0;
    OsStr: |_| 0;
    Path: |_| 0;
    CStr: |_| 0;
    String: |text| text.capacity();
    OsString: |text| text.capacity();
    PathBuf: |path| path.capacity();
    CString: |text| text.as_bytes_with_nul().len();
    crate::key::InputFile: |file| file.heap_bytes();
}

/// Implements `CacheSize` as the sum of the parts that each pattern holds.
macro_rules! wrappers {
    ($([$($item:ident),*] $type:ty { $($pattern:pat => [$($part:expr),*]),* })*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($item: CacheSize),*> CacheSize for $type {
            #[inline]
            fn heap_size(&self, seen: &mut Seen) -> usize {
                match self {
                    $($pattern => 0_usize$(.saturating_add(CacheSize::heap_size($part, seen)))*,)*
                }
            }
        }
    )*};
}

wrappers! {
    [T] Option<T> { Some(value) => [value], None => [] }
    [T, E] Result<T, E> { Ok(value) => [value], Err(error) => [error] }
    [T] Bound<T> { Self::Included(value) | Self::Excluded(value) => [value], Self::Unbounded => [] }
    [B, C] ControlFlow<B, C> { Self::Break(value) => [value], Self::Continue(value) => [value] }
    [T] Poll<T> { Self::Ready(value) => [value], Self::Pending => [] }
    [T] Range<T> { range => [&range.start, &range.end] }
    [T] RangeInclusive<T> { range => [range.start(), range.end()] }
    [T] RangeFrom<T> { range => [&range.start] }
    [T] RangeTo<T> { range => [&range.end] }
    [T] RangeToInclusive<T> { range => [&range.end] }
    [T] Reverse<T> { Self(value) => [value] }
    [T] Wrapping<T> { Self(value) => [value] }
    [T] Saturating<T> { Self(value) => [value] }
}

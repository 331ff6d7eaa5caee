//! The byte that starts each item of an encoding. Stored keys rest on these numbers: add to
//! them, but never change or reuse one. Zero is kept for padding.

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[repr(u8)]
pub(super) enum Tag {
    // Structure
    End = 0x01,
    Digest = 0x02,
    Contents = 0x03,
    Packed = 0x04,

    // Scalars
    U8 = 0x10,
    U16 = 0x11,
    U32 = 0x12,
    U64 = 0x13,
    U128 = 0x14,
    Usize = 0x15,
    I8 = 0x16,
    I16 = 0x17,
    I32 = 0x18,
    I64 = 0x19,
    I128 = 0x1a,
    Isize = 0x1b,
    F32 = 0x1c,
    F64 = 0x1d,
    Bool = 0x1e,
    Char = 0x1f,

    // A length and as many bytes
    Str = 0x20,
    OsStr = 0x21,
    Path = 0x22,
    CStr = 0x23,
    Fingerprint = 0x24,

    // A count and as many parts
    Tuple = 0x30,
    Sequence = 0x31,
    Set = 0x32,
    Map = 0x33,
    UnorderedSet = 0x34,
    UnorderedMap = 0x35,
    Heap = 0x36,

    // The digest of a type's name
    Derived = 0x40,
    Phantom = 0x41,

    // One part
    None = 0x50,
    Some = 0x51,
    Ok = 0x52,
    Err = 0x53,
    Range = 0x54,
    RangeInclusive = 0x55,
    RangeFrom = 0x56,
    RangeTo = 0x57,
    RangeToInclusive = 0x58,
    RangeFull = 0x59,
    Included = 0x5a,
    Excluded = 0x5b,
    Unbounded = 0x5c,
    Continue = 0x5d,
    Break = 0x5e,
    Ready = 0x5f,
    Pending = 0x60,
    Ordering = 0x61,
    Reverse = 0x62,
    Wrapping = 0x63,
    Saturating = 0x64,
    NonZero = 0x65,
    Duration = 0x66,
    SystemTime = 0x67,
    Instant = 0x68,
    Ipv4 = 0x69,
    Ipv6 = 0x6a,
    SocketV4 = 0x6b,
    SocketV6 = 0x6c,
    InputFile = 0x6d,
    #[cfg(feature = "serde")]
    Serde = 0x6e,

    // One part, inside `Serde`
    #[cfg(feature = "serde")]
    SerdeOption = 0x70,
    #[cfg(feature = "serde")]
    SerdeSequence = 0x71,
    #[cfg(feature = "serde")]
    SerdeTuple = 0x72,
    #[cfg(feature = "serde")]
    SerdeMap = 0x73,
    #[cfg(feature = "serde")]
    SerdeTupleStruct = 0x74,
    #[cfg(feature = "serde")]
    SerdeStruct = 0x75,
    #[cfg(feature = "serde")]
    SerdeTupleVariant = 0x76,
    #[cfg(feature = "serde")]
    SerdeStructVariant = 0x77,

    // One part, for the types of other crates
    #[cfg(feature = "chrono")]
    Chrono = 0x80,
    #[cfg(feature = "ndarray")]
    Array = 0x81,
    #[cfg(feature = "serde_json")]
    Json = 0x82,
    #[cfg(feature = "uuid")]
    Uuid = 0x83,
    #[cfg(feature = "arrow")]
    Arrow = 0x84,
    #[cfg(feature = "rust_decimal")]
    Decimal = 0x85,
    #[cfg(feature = "jiff")]
    Jiff = 0x86,
    #[cfg(feature = "time")]
    Time = 0x87,
    #[cfg(feature = "url")]
    Url = 0x88,
}

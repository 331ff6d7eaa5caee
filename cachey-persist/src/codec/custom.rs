//! The trait of formats that take the place of serde.

use std::io;

use super::mapped::Mapped;

/// Stores a result in a format of its own: `#[memoize(persist, codec = TYPE)]`.
///
/// `T` is the stored type, which for a `Result` is its `Ok` side. `read` must give back what `write`
/// was given; unlike with serde, that is not checked. An error or a panic in either is a miss. The
/// codec's code is part of the function's version.
///
/// ```
/// # use cachey::{Codec, Mapped};
/// # use std::io;
/// struct Plain;
///
/// impl Codec<String> for Plain {
///     fn write(text: &String, out: &mut dyn io::Write) -> io::Result<()> {
///         out.write_all(text.as_bytes())
///     }
///
///     fn read(bytes: Mapped<u8>) -> io::Result<String> {
///         String::from_utf8(bytes.to_vec()).map_err(io::Error::other)
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a codec for `{T}`",
    label = "no `Codec<{T}>` impl",
    note = "for a function that returns a `Result`, the codec is for its `Ok` side"
)]
pub trait Codec<T> {
    /// Writes the value. `out` is buffered. It may be called more than once for one value.
    fn write(value: &T, out: &mut dyn io::Write) -> io::Result<()>;

    /// Reads it back. The bytes are aligned to 64, and the value may keep them.
    fn read(bytes: Mapped<u8>) -> io::Result<T>;
}

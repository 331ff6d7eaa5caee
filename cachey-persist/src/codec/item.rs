//! A batch function's `codec`, which is for one item's value.

use std::io::{self, ErrorKind};
use std::marker::PhantomData;

use cachey_core::__private::batch::{Collection, Results, StoredOf, ValueOf};

use super::custom::Codec;
use super::mapped::Mapped;

const IS_PRESENT: u8 = 1;
const IS_LEFT_OUT: u8 = 0;

/// `C`, for a function that returns an `R`. A last byte says whether a map left the item out, so
/// the value's bytes keep their alignment.
pub struct ItemCodec<C, R>(PhantomData<(C, R)>);

impl<C: Codec<ValueOf<R>>, R: Results> Codec<StoredOf<R>> for ItemCodec<C, R> {
    fn write(stored: &StoredOf<R>, out: &mut dyn io::Write) -> io::Result<()> {
        match R::Collection::value(stored) {
            Some(value) => C::write(value, out).and_then(|()| out.write_all(&[IS_PRESENT])),
            None => out.write_all(&[IS_LEFT_OUT]),
        }
    }

    fn read(mut bytes: Mapped<u8>) -> io::Result<StoredOf<R>> {
        let value = match bytes.pop() {
            Some(IS_PRESENT) => Some(C::read(bytes)?),
            Some(IS_LEFT_OUT) => None,
            _ => return Err(ErrorKind::InvalidData.into()),
        };
        R::Collection::stored(value).ok_or_else(|| ErrorKind::InvalidData.into())
    }
}

//! Keys a value through `Serialize`.

use std::any::TypeId;
use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use serde::de::value::{Error, StrDeserializer};
use serde::{Deserialize, Serialize};

use super::tag::Tag;
use super::{CacheKey, InputFile, KeyWriter};
use crate::walk::{Group, Kind, Scalar, Sink, Step, Stop, Text, walk};

/// Keys a type of another crate by what it serializes: `Serde(&value)`.
///
/// Whatever `Serialize` leaves out is not in the key. The order of a `HashMap` or `HashSet` does
/// not count, and any other order does. If `Serialize` fails, the call runs and nothing is stored.
///
/// ```
/// # use cachey_core::{Fingerprint, Serde};
/// # use std::collections::HashSet;
/// let digits = || Serde((0..10).collect::<HashSet<u8>>());
/// assert_eq!(Fingerprint::of(&digits()), Fingerprint::of(&digits()));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Serde<T>(pub T);

#[diagnostic::do_not_recommend]
impl<T: Serialize> CacheKey for Serde<T> {
    fn write_key(&self, key: &mut KeyWriter) {
        key.tag(Tag::Serde);
        let encoder = Encoder {
            key,
            unsorted: Vec::new(),
            tables: 0,
            is_in_file: false,
            current: None,
        };
        // The writer has a limit of its own.
        if walk(&self.0, encoder, usize::MAX).is_err() {
            key.uncacheable();
        }
        key.tag(Tag::End);
    }
}

/// Serde shows a path as text.
fn is_path(rust_type: TypeId) -> bool {
    macro_rules! is_one_of {
        ($($path:ty),*) => {
            $([TypeId::of::<$path>(), TypeId::of::<&$path>(), TypeId::of::<&&$path>()].contains(&rust_type))||*
        };
    }
    is_one_of!(
        Path,
        PathBuf,
        Box<Path>,
        Rc<Path>,
        Arc<Path>,
        Rc<PathBuf>,
        Arc<PathBuf>,
        Cow<Path>
    )
}

/// Writes each value as one item: a scalar, a text, or a group of items that ends with `End`.
struct Encoder<'a> {
    key: &'a mut KeyWriter,
    /// What has been written since the outermost hash table was opened.
    unsorted: Vec<u8>,
    /// How many of those are open.
    tables: usize,
    /// The next text names an `InputFile`.
    is_in_file: bool,
    /// The type that is being serialized.
    current: Option<TypeId>,
}

enum Open {
    Unit,
    Ordered,
    /// With the offsets between its items.
    Table(Vec<usize>),
}

impl Encoder<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        match self.tables {
            0 => self.key.raw(bytes),
            _ => self.unsorted.extend_from_slice(bytes),
        }
    }

    fn counted(&mut self, tag: Tag, count: usize) {
        match u8::try_from(count) {
            Ok(small) if small < u8::MAX => self.write(&[tag as u8, small]),
            _ => {
                self.write(&[tag as u8, u8::MAX]);
                self.write(&(count as u64).to_le_bytes());
            }
        }
    }
}

impl Sink for Encoder<'_> {
    type Open = Open;

    /// An input file shows its glob only to other formats.
    fn is_human_readable(&self) -> bool {
        !self.is_in_file
    }

    #[inline]
    fn enter(&mut self, rust_type: TypeId) {
        self.current = Some(rust_type);
    }

    fn scalar(&mut self, scalar: Scalar, bits: u128) -> Step {
        macro_rules! same_name {
            ($($name:ident)*) => { match scalar { $(Scalar::$name => Tag::$name,)* } };
        }
        let tag = same_name!(U8 U16 U32 U64 U128 I8 I16 I32 I64 I128 F32 F64 Bool Char);
        self.write(&[tag as u8]);
        self.write(&bits.to_le_bytes()[..scalar.width()]);
        Ok(())
    }

    fn text(&mut self, text: Text, bytes: &[u8]) -> Step {
        if std::mem::take(&mut self.is_in_file) {
            let name = String::from_utf8_lossy(bytes);
            match InputFile::deserialize(StrDeserializer::<Error>::new(&name)) {
                Ok(file) => self.key.read_later(&file),
                Err(_) => self.key.uncacheable(),
            }
        }
        if self.current.take().is_some_and(is_path) {
            self.key
                .add_path(Path::new(&*String::from_utf8_lossy(bytes)));
        }
        match text {
            Text::Str => self.counted(Tag::Str, bytes.len()),
            Text::Bytes if bytes.is_empty() => self.counted(Tag::Sequence, 0),
            Text::Bytes => {
                self.counted(Tag::Sequence, bytes.len());
                self.write(&[Tag::Packed as u8, Tag::U8 as u8]);
            }
        }
        self.write(bytes);
        Ok(())
    }

    fn open(&mut self, group: &Group) -> Step<Open> {
        let tag = match (group.kind, group.name, group.variant) {
            (Kind::Unit, None, _) => {
                self.counted(Tag::Tuple, 0);
                return Ok(Open::Unit);
            }
            (Kind::Option, ..) => Tag::SerdeOption,
            (Kind::Sequence, ..) => Tag::SerdeSequence,
            (Kind::Map, ..) => Tag::SerdeMap,
            (Kind::Struct, _, None) => Tag::SerdeStruct,
            (Kind::Struct, _, Some(_)) => Tag::SerdeStructVariant,
            (_, None, _) => Tag::SerdeTuple,
            (_, _, None) => Tag::SerdeTupleStruct,
            (_, _, Some(_)) => Tag::SerdeTupleVariant,
        };
        if !self.key.descend() {
            return Err(Stop::TooDeep.into());
        }
        self.write(&[tag as u8]);
        for name in group.names() {
            self.text(Text::Str, name.as_bytes())?;
        }
        if let Some((index, _)) = group.variant {
            self.scalar(Scalar::U32, index.into())?;
        }
        self.is_in_file = group.name == Some(InputFile::SERDE_NAME);
        if !group.is_hash_table() {
            return Ok(Open::Ordered);
        }
        self.tables += 1;
        Ok(Open::Table(vec![self.unsorted.len()]))
    }

    fn end_item(&mut self, open: &mut Open) {
        if let Open::Table(offsets) = open {
            offsets.push(self.unsorted.len());
        }
    }

    fn close(&mut self, open: Open, _: usize) -> Step {
        match open {
            Open::Unit => return Ok(()),
            Open::Ordered => {}
            Open::Table(offsets) => {
                let start = offsets[0];
                let bytes = self.unsorted.split_off(start);
                let item = |ends: &[usize]| &bytes[ends[0] - start..ends[1] - start];
                let mut items: Vec<_> = offsets.windows(2).map(item).collect();
                items.sort_unstable();
                self.tables -= 1;
                items.into_iter().for_each(|item| self.write(item));
            }
        }
        self.key.ascend();
        self.write(&[Tag::End as u8]);
        Ok(())
    }
}

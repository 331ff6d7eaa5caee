//! What a stored result rests on, and its encoding. `docs/format.md` specifies it.

use std::path::{Path, PathBuf};

use super::{FileDependency, Mark, Subject, SubjectDependency};
use crate::VariableDependency;
use crate::encoding::{Input, put_count, put_text};

/// All that a result rests on besides its key.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Dependencies {
    /// The caller checks these, and the stores do not.
    pub files: Vec<FileDependency>,
    /// The same. They have a section of their own.
    pub variables: Vec<VariableDependency>,
    /// Announcing any of these invalidates the entry.
    pub subjects: Vec<SubjectDependency>,
    /// It has or rests on a `ttl`, a tag or an `entry`, and so is dropped if a store loses its memory.
    pub is_volatile: bool,
    /// The caller's: a process's token and its revision.
    pub origin: (u64, u64),
    /// The refresh that made it, whose announcements spare it, or zero.
    pub cause: u64,
    /// The store's marks for all that it rests on. The stores set them.
    pub marks: Vec<Mark>,
    /// What release 0.1.1 kept in their place: where the store's log stood when the run began.
    pub stamp: Option<Position>,
}

/// A place in a log.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Position {
    /// The log's identity.
    pub log: u64,
    /// That of its last item.
    pub count: u64,
}

impl Dependencies {
    /// The most files that an entry lists.
    pub const MAX_FILES: usize = 65_536;
    /// The most subjects that an entry lists.
    pub const MAX_SUBJECTS: usize = 16_384;
    /// The longest encoding.
    pub const MAX_BYTES: usize = 16 << 20;

    /// # Errors
    ///
    /// Past a limit, or for a path that cannot be written. The text is a reason not to store.
    pub fn encode(&self) -> Result<Vec<u8>, String> {
        let too_many = |limit, what| Err(format!("it rests on more than {limit} {what}"));
        if self.files.len() > Self::MAX_FILES {
            return too_many(Self::MAX_FILES, "files");
        } else if self.subjects.len() > Self::MAX_SUBJECTS {
            return too_many(Self::MAX_SUBJECTS, "functions, calls and tags");
        }
        let stamp = self.stamp.map_or((0, 0), |stamp| (stamp.log, stamp.count));
        let mut bytes = vec![u8::from(self.is_volatile)];
        for number in [stamp.0, stamp.1, self.cause, self.origin.0, self.origin.1] {
            bytes.extend(number.to_le_bytes());
        }
        put_count(&mut bytes, self.subjects.len());
        for it in &self.subjects {
            bytes.push(u8::from(it.is_foreign));
            bytes.extend(it.subject.to_bytes());
            put_text(&mut bytes, &it.label);
        }
        put_count(&mut bytes, self.files.len());
        for file in &self.files {
            let path = path_bytes(&file.path)
                .ok_or_else(|| format!("the path {:?} is not Unicode", file.path))?;
            put_text(&mut bytes, path);
            put_text(&mut bytes, file.glob.as_deref().unwrap_or(""));
            bytes.push(u8::from(file.content.is_some()));
            bytes.extend(file.content.iter().flatten());
        }
        if bytes.len() > Self::MAX_BYTES {
            return too_many(Self::MAX_BYTES, "bytes of paths and names");
        }
        Ok(bytes)
    }

    /// `None` for anything that [`encode`](Self::encode) would not have written.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut input = Input(Some(bytes).filter(|bytes| bytes.len() <= Self::MAX_BYTES)?);
        let is_volatile = input.flag()?;
        let (log, count) = (input.number()?, input.number()?);
        let (cause, origin) = (input.number()?, (input.number()?, input.number()?));
        let subjects = input.list(Self::MAX_SUBJECTS, |input| {
            Some(SubjectDependency {
                is_foreign: input.flag()?,
                subject: Subject::from_bytes(&input.array()?)?,
                label: input.string()?,
            })
        })?;
        let files = input.list(Self::MAX_FILES, |input| {
            Some(FileDependency {
                path: path_of(input.text()?)?,
                glob: Some(input.string()?).filter(|glob| !glob.is_empty()),
                content: input.optional()?,
            })
        })?;
        input.0.is_empty().then_some(Self {
            files,
            variables: Vec::new(),
            marks: Vec::new(),
            subjects,
            is_volatile,
            origin,
            cause,
            stamp: (log != 0).then_some(Position { log, count }),
        })
    }

    pub(crate) fn set_marks(&mut self, marks: Vec<Mark>) {
        (self.marks, self.stamp) = (marks, None);
    }

    /// Most slots have never moved, and take one byte.
    pub(crate) fn encode_marks(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        put_count(&mut bytes, self.marks.len());
        for &mark in &self.marks {
            let moved = Some(mark).filter(|&mark| mark != Mark::NONE);
            bytes.push(u8::from(moved.is_some()));
            bytes.extend(moved.into_iter().flat_map(Mark::to_bytes));
        }
        bytes
    }

    pub(crate) fn decode_marks(bytes: &[u8]) -> Option<Vec<Mark>> {
        let mut input = Input(bytes);
        let mark =
            |input: &mut Input<'_>| Some(input.optional()?.map_or(Mark::NONE, Mark::from_bytes));
        let marks = input.list(bytes.len(), mark)?;
        input.0.is_empty().then_some(marks)
    }

    pub(crate) fn encode_variables(&self) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        put_count(&mut bytes, self.variables.len());
        for VariableDependency { name, digest } in &self.variables {
            let text = path_bytes(name.as_ref());
            put_text(
                &mut bytes,
                text.ok_or_else(|| format!("the name {name:?} is not Unicode"))?,
            );
            bytes.push(u8::from(digest.is_some()));
            bytes.extend(digest.iter().flatten());
        }
        Ok(bytes)
    }

    pub(crate) fn decode_variables(bytes: &[u8]) -> Option<Vec<VariableDependency>> {
        let mut input = Input(bytes);
        let variables = input.list(bytes.len(), |input| {
            Some(VariableDependency {
                name: path_of(input.text()?)?.into(),
                digest: input.optional()?,
            })
        })?;
        input.0.is_empty().then_some(variables)
    }
}

fn path_bytes(path: &Path) -> Option<&[u8]> {
    #[cfg(unix)]
    return Some(std::os::unix::ffi::OsStrExt::as_bytes(path.as_os_str()));
    #[cfg(not(unix))]
    path.to_str().map(str::as_bytes)
}

fn path_of(bytes: &[u8]) -> Option<PathBuf> {
    #[cfg(unix)]
    return Some(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into());
    #[cfg(not(unix))]
    str::from_utf8(bytes).ok().map(PathBuf::from)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::NameHash;

    fn sample() -> Dependencies {
        let name = NameHash::of("f");
        let subjects = [
            Subject::Function(name),
            Subject::Call(name, [7; 16]),
            Subject::Tag([8; 16]),
            Subject::AnyCall(name),
            Subject::AnyTag,
        ];
        let subject = |subject| SubjectDependency {
            subject,
            label: "é".into(),
            is_foreign: subject == Subject::AnyTag,
        };
        let file = |(glob, content): (Option<&str>, _)| FileDependency {
            path: "data/".into(),
            glob: glob.map(str::to_owned),
            content,
        };
        Dependencies {
            files: [(None, None), (Some("*"), Some([9; 32]))].map(file).into(),
            variables: Vec::new(),
            marks: Vec::new(),
            subjects: subjects.map(subject).into(),
            is_volatile: true,
            origin: (1, 2),
            cause: 3,
            stamp: Some(Position { log: 4, count: 5 }),
        }
    }

    #[test]
    fn dependencies_come_back_as_they_were() {
        for it in [sample(), Dependencies::default()] {
            assert_eq!(Dependencies::decode(&it.encode().unwrap()), Some(it));
        }
    }

    #[test]
    fn variables_come_back_whole_or_not_at_all() {
        let variable = |digest| VariableDependency {
            name: "SCALE".into(),
            digest,
        };
        let it = Dependencies {
            variables: [None, Some([6; 32])].map(variable).into(),
            ..sample()
        };
        let bytes = it.encode_variables().unwrap();
        assert_eq!(Dependencies::decode_variables(&bytes), Some(it.variables));
        assert!(
            (0..bytes.len()).all(|len| Dependencies::decode_variables(&bytes[..len]).is_none())
        );
    }

    #[test]
    fn a_record_that_is_cut_short_or_padded_or_claims_too_much_is_refused() {
        let bytes = sample().encode().unwrap();
        assert!((0..bytes.len()).all(|len| Dependencies::decode(&bytes[..len]).is_none()));
        assert_eq!(Dependencies::decode(&[&bytes[..], &[0]].concat()), None);
        let huge = [&bytes[..41], &[255; 4], &bytes[45..]].concat();
        assert_eq!(Dependencies::decode(&huge), None);
    }

    #[test]
    fn past_a_limit_the_reason_is_given() {
        let mut it = sample();
        it.files = vec![it.files[0].clone(); Dependencies::MAX_FILES + 1];
        assert_eq!(
            it.encode().unwrap_err(),
            "it rests on more than 65536 files"
        );
    }
}

//! A result in a file of the user's: one envelope, as `docs/format.md` specifies it.

use std::any::type_name;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use cachey_core::TaskHandle;
use cachey_store::envelope::{self, Envelope};
use cachey_store::{Digest, Encoded, Error, Header, Payload};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::codec::Format;

const CHANGED: &str = "it does not come back the same";

fn unsaved(path: &Path, why: impl Display) -> Error {
    Error::new(format_args!("cannot save the result to {path:?}: {why}"))
}

fn unloaded(path: &Path, why: impl Display) -> Error {
    Error::new(format_args!("cannot load {path:?}: {why}"))
}

/// Does the work of `Task::save`.
pub fn write<R>(path: &Path, task: &TaskHandle<R>) -> Result<(), Error>
where
    R: Serialize + DeserializeOwned + Send + Sync + 'static,
{
    let value = &*task.get_for_saving().map_err(|why| unsaved(path, why))?;
    let codec = Format::serde::<R>();
    let encoded = codec.encode(value, Duration::MAX, u64::MAX);
    let encoded = encoded.map_err(|why| unsaved(path, why))?;
    let version = codec
        .saved_digest(value)
        .ok_or_else(|| unsaved(path, CHANGED))?;
    let mut bytes = Vec::new();
    (encoded.write)(&mut bytes).map_err(|why| unsaved(path, why))?;
    let bytes = Bytes::from(bytes);
    // The file may outlive every way to compute it again, so it must be known to load.
    let payload = Payload::new(encoded.encoding, bytes.clone());
    let copy = decode(&payload, version).map_err(|why| unsaved(path, why))?;
    if let Some(part) = task.lost_in(value, &copy) {
        let why = format_args!("it would not come back the same in {part}");
        return Err(unsaved(path, why));
    }
    drop(copy);
    let header = &Header {
        key: task.fingerprint_bytes(),
        version,
        name: type_name::<R>().to_owned(),
        ..Header::default()
    };
    let value = &Encoded::from_bytes(encoded.encoding, bytes);
    replace(path, Envelope { header, value })
        .map_err(|cause| Error::io(format_args!("cannot save the result to {path:?}"), &cause))
}

/// Leaves either the old file or the whole new one, even after a power cut.
fn replace(path: &Path, envelope: Envelope<'_>) -> io::Result<()> {
    let (target, old) = match fs::metadata(path) {
        // A link stays a link.
        Ok(old) if old.is_file() => (fs::canonicalize(path)?, Some(old.permissions())),
        Ok(_) => return Err(not_a_file()),
        Err(error) if error.kind() == ErrorKind::NotFound => (std::path::absolute(path)?, None),
        Err(error) => return Err(error),
    };
    if old.as_ref().is_some_and(fs::Permissions::readonly) {
        let message = "the file is read-only";
        return Err(io::Error::new(ErrorKind::PermissionDenied, message));
    }
    let folder = target.parent().map(PathBuf::from).unwrap_or_default();
    // Made as any file of the user's would be, and not private as a temporary one is.
    let file = tempfile::Builder::new()
        .prefix(".cachey-")
        .make_in(folder, |path| File::create_new(path))?;
    if let Some(permissions) = old {
        file.as_file().set_permissions(permissions)?;
    }
    envelope.write_to(file.as_file())?;
    file.as_file().sync_all()?;
    file.persist(target)?;
    Ok(())
}

fn not_a_file() -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, "it is not a regular file")
}

/// Does the work of `Task::load`.
pub fn read<R>(path: &Path) -> Result<TaskHandle<R>, Error>
where
    R: Serialize + DeserializeOwned + Send + Sync + 'static,
{
    let opened = open(path)
        .and_then(envelope::load)
        .map_err(|cause| Error::io(format_args!("cannot load {path:?}"), &cause))?;
    let (header, payload) = opened.map_err(|flaw| unloaded(path, flaw))?;
    let Header {
        key, version, name, ..
    } = header;
    let wanted = type_name::<R>();
    let value: R = decode(&payload, version).map_err(|why| {
        let saved = name.escape_debug();
        unloaded(
            path,
            format_args!("it was saved as `{saved}`, and as `{wanted}` {why}"),
        )
    })?;
    let again = move || decode(&payload, version).ok();
    Ok(TaskHandle::loaded(key, value, again))
}

fn open(path: &Path) -> io::Result<File> {
    // Opening a pipe could block.
    if !fs::metadata(path)?.is_file() {
        return Err(not_a_file());
    }
    File::open(path)
}

fn decode<R>(payload: &Payload, expected: Digest) -> Result<R, String>
where
    R: Serialize + DeserializeOwned + Send + Sync + 'static,
{
    let codec = Format::serde::<R>();
    let value = (codec.decode(payload))
        .map_err(|cause| format!("it cannot be read: {}", cause.escape_debug()))?;
    match (codec.saved_digest(&*value) == Some(expected)).then(|| value.downcast()) {
        Some(Ok(value)) => Ok(*value),
        _ => Err(CHANGED.to_owned()),
    }
}

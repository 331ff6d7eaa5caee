//! Sending an envelope, a part at a time.

use std::collections::VecDeque;
use std::io::{self, BufReader, Seek, Write};
use std::mem;

use object_store::{MultipartUpload, ObjectStoreExt, PutPayload, path::Path};

use super::client::{Client, Direction, Pending};
use super::spool::Spool;
use crate::{Error, envelope::Envelope};

/// S3 wants parts of at least 5 MiB, and at most 10,000 of them.
const LEAST_PART_LEN: u64 = 8 << 20;
const MOST_PARTS: u64 = 10_000;
const PARTS_AT_ONCE: usize = 4;

/// The object appears whole, or not at all.
pub(super) fn upload(
    client: &Client,
    spool: &Spool,
    path: &Path,
    entry: &Envelope<'_>,
) -> Result<(), Error> {
    let local = |cause| Error::io("cannot encode a result for the bucket", &cause);
    let send = |len: u64, write: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>| {
        let mut parts = Parts::new(client, path, len);
        let written = write(&mut parts);
        parts.failure.take().map_or(written.map_err(local), Err)?;
        parts.finish(len)
    };
    // The checksum comes first, so all that follows must be known before any of it is sent.
    if entry.value.is_mapped {
        let (head, len) = entry.sealed_head().map_err(local)?;
        send(len, &mut |out| {
            out.write_all(&head)?;
            (entry.value.write)(out)
        })
    } else if (1..=LEAST_PART_LEN).contains(&entry.value.len) {
        let bytes = entry.to_vec().map_err(local)?;
        send(bytes.len() as u64, &mut |out| out.write_all(&bytes))
    } else {
        // What is compressed may differ from one pass to the next.
        let mut file = spool.file()?;
        let (len, _) = entry.write_to(&file).map_err(local)?;
        file.rewind().map_err(local)?;
        let mut file = BufReader::with_capacity(1 << 20, file);
        send(len, &mut |out| io::copy(&mut file, out).map(drop))
    }
}

struct Parts<'a> {
    client: &'a Client,
    path: &'a Path,
    part_len: usize,
    filling: Vec<u8>,
    /// Begun once there is more than one part.
    upload: Option<Box<dyn MultipartUpload>>,
    under_way: VecDeque<Pending<'a, ()>>,
    /// The bucket's, which a codec may wrap or swallow.
    failure: Option<Error>,
}

impl<'a> Parts<'a> {
    fn new(client: &'a Client, path: &'a Path, len: u64) -> Self {
        let part_len = LEAST_PART_LEN.max(len.div_ceil(MOST_PARTS));
        Self {
            client,
            path,
            part_len: part_len as usize,
            filling: Vec::with_capacity(part_len.min(len) as usize),
            upload: None,
            under_way: VecDeque::new(),
            failure: None,
        }
    }

    fn send_part(&mut self) -> Result<(), Error> {
        self.wait_until(PARTS_AT_ONCE - 1)?;
        let upload = match &mut self.upload {
            Some(upload) => upload,
            None => {
                let (store, path) = (self.client.store(), self.path.clone());
                let begin = async move { store.put_multipart(&path).await };
                (self.upload).insert(self.client.ask(Direction::Write, begin)?)
            }
        };
        let part = mem::replace(&mut self.filling, Vec::with_capacity(self.part_len));
        let runtime = self.client.runtime()?;
        let _context = runtime.enter();
        let request = upload.put_part(part.into());
        (self.under_way).push_back(self.client.begin(Direction::Write, request)?);
        Ok(())
    }

    fn wait_until(&mut self, left: usize) -> Result<(), Error> {
        // The parts share the line.
        let limit = (self.client).allowance((self.under_way.len() * self.part_len) as u64);
        while self.under_way.len() > left
            && let Some(oldest) = self.under_way.pop_front()
        {
            oldest.finish(limit)?;
        }
        Ok(())
    }

    fn finish(mut self, len: u64) -> Result<(), Error> {
        let client = self.client;
        if self.upload.is_some() {
            self.send_part()?;
            self.wait_until(0)?;
        }
        let (store, path) = (client.store(), self.path.clone());
        let (upload, whole) = (self.upload.take(), mem::take(&mut self.filling));
        // Joining parts takes a server a while, but far less than receiving them.
        let limit = client.allowance(if upload.is_some() { len / 32 } else { len });
        let request = async move {
            match upload {
                Some(mut upload) => upload.complete().await,
                None => store.put(&path, PutPayload::from(whole)).await,
            }
        };
        client.begin(Direction::Write, request)?.finish(limit)?;
        Ok(())
    }
}

impl Write for Parts<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.failure.is_none() && self.filling.len() == self.part_len {
            self.failure = self.send_part().err();
        }
        if let Some(failure) = &self.failure {
            return Err(failure.clone().into());
        }
        let taken = bytes.len().min(self.part_len - self.filling.len());
        self.filling.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Parts take room until they are given up. Nobody waits for that: a lifecycle rule gets the rest.
impl Drop for Parts<'_> {
    fn drop(&mut self) {
        self.under_way.clear();
        if let Some(mut upload) = self.upload.take()
            && let Ok(runtime) = self.client.runtime()
        {
            let limit = self.client.allowance(0);
            runtime.spawn(async move { tokio::time::timeout(limit, upload.abort()).await });
        }
    }
}

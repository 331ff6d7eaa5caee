//! What the `cachey` program needs to list, verify, prune and clear a namespace.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::{StreamExt, TryStreamExt};
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, path::Path};

use super::client::{Answer, Direction, present};
use super::layout::Named;
use super::{Bucket, download::download, spool::Spool, store::BucketStore};
use crate::envelope::{Flaw, PREFIX_LEN, Prefix};
use crate::inspect::Verdict;
use crate::invalidation::{Announcement, Heard, Log, Subject};
use crate::{Digest, Error, NameHash, store::Fetched};

/// How many headers are asked for at once.
const READERS: usize = 32;

/// One namespace of a bucket, seen from outside. Any object may come or go between two calls.
pub struct BucketInspector(BucketStore);

/// One result in a bucket.
#[derive(Clone, Debug)]
pub struct BucketEntry {
    /// As in `Stats`, though a very long one is cut short. Arbitrary text.
    pub function: String,
    /// The length of the whole object.
    pub bytes: u64,
    /// By the bucket's clock.
    pub uploaded: SystemTime,
    /// Its header says that a later release wrote it.
    pub is_of_later_format: bool,
    /// `None` when it is damaged or of a later format. The checksum is not verified.
    pub header: Option<BucketHeader>,
    path: Path,
    hash: NameHash,
    key: Digest,
}

/// What an entry says about itself.
#[derive(Clone, Copy, Debug)]
pub struct BucketHeader {
    /// The version of the function's code.
    pub version: Digest,
    /// How long the result took to compute.
    pub cost: Duration,
    /// Whether its `ttl` has run out.
    pub has_expired: bool,
}

impl BucketEntry {
    /// The object's name in its bucket.
    pub fn path(&self) -> &str {
        self.path.as_ref()
    }
}

impl BucketInspector {
    /// Makes no request.
    pub fn new(bucket: &Bucket) -> Self {
        Self(BucketStore::new(bucket, Spool::default()))
    }

    /// Every result, in order of function. Objects that cachey did not name are left out.
    pub fn entries(&self, mut progress: impl FnMut()) -> Result<Vec<BucketEntry>, Error> {
        let BucketStore { client, layout, .. } = &self.0;
        let (store, layout) = (client.store(), layout.clone());
        let described = client.follow(Direction::Read, move || {
            let objects = store.list(Some(&layout.results(None)));
            let describe = move |object: ObjectMeta| {
                let named = layout.parse(&object.location);
                describe(Arc::clone(&store), object, named)
            };
            objects
                .map_ok(describe)
                .try_buffer_unordered(READERS)
                .boxed()
        })?;
        let mut entries = Vec::new();
        described.for_each(|entry| {
            entries.extend(entry);
            progress();
        })?;
        entries.sort_unstable_by(|a, b| (&a.function, a.key).cmp(&(&b.function, b.key)));
        Ok(entries)
    }

    /// Downloads the whole of it. `None` if it has gone.
    pub fn verify(&self, entry: &BucketEntry) -> Result<Option<Verdict>, Error> {
        let fetched = download(&self.0.client, &self.0.spool, &entry.path)?;
        Ok(fetched.map(|Fetched(opened)| match opened {
            Ok((it, _)) if it.key == entry.key && NameHash::of(&it.name) == entry.hash => {
                Verdict::Sound
            }
            Err(Flaw::LaterFormat(_)) => Verdict::LaterFormat,
            _ => Verdict::Damaged,
        }))
    }

    /// Only frees room: copies of them elsewhere are still served.
    pub fn remove(&self, entries: &[&BucketEntry], progress: impl FnMut()) -> Result<(), Error> {
        self.0.settings.check_writable()?;
        let paths: Vec<_> = entries.iter().map(|entry| entry.path.clone()).collect();
        self.0.client.remove(&paths, progress)
    }

    /// Outdates, on every machine, the results of this entry's function or else of all, and all that
    /// was built on them.
    pub fn invalidate(&self, function_of: Option<&BucketEntry>) -> Result<(), Error> {
        let function = |entry: &BucketEntry| Heard::Subject(Subject::Function(entry.hash));
        let heard = function_of.map_or(Heard::Everything, function);
        self.0.log.append(&[Announcement::anonymous(heard)])
    }
}

async fn describe(
    store: Arc<dyn ObjectStore>,
    object: ObjectMeta,
    named: Option<Named>,
) -> Answer<Option<BucketEntry>> {
    let Some(Named {
        function,
        hash,
        key,
    }) = named
    else {
        return Ok(None);
    };
    // No range of an empty object can be asked for.
    let start = match object.size.min(PREFIX_LEN as u64) {
        0 => Some(Default::default()),
        len => present(store.get_range(&object.location, 0..len).await)?,
    };
    Ok(start.map(|start| {
        let prefix = Prefix::parse(&start);
        BucketEntry {
            function,
            bytes: object.size,
            uploaded: object.last_modified.into(),
            is_of_later_format: matches!(prefix, Err(Flaw::LaterFormat(_))),
            header: (prefix.ok())
                .filter(|it| it.key == key && it.envelope_len() == object.size)
                .map(|it| BucketHeader {
                    version: it.version,
                    cost: it.cost,
                    has_expired: it.has_expired(),
                }),
            path: object.location,
            hash,
            key,
        }
    }))
}

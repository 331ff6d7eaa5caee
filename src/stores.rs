//! Joins the stores that the features provide into one cache's list.

use cachey_core::stored::Stores;

/// At most one store of each kind.
#[derive(Default)]
pub(crate) struct Choice {
    #[cfg(feature = "disk")]
    pub(crate) folder: Option<Folder>,
    /// For the folder, which otherwise takes that of the shared stores.
    #[cfg(feature = "disk")]
    pub(crate) namespace: Option<String>,
    #[cfg(feature = "redis")]
    pub(crate) redis: Option<crate::Redis>,
    #[cfg(feature = "bucket")]
    pub(crate) bucket: Option<crate::Bucket>,
}

#[cfg(feature = "disk")]
pub(crate) enum Folder {
    Open(crate::Disk),
    /// The global cache's, which waits until it is needed.
    Unmade(crate::Disk),
    /// The same, for a user who has no home.
    Unknown,
}

impl Choice {
    #[cfg(not(any(feature = "disk", feature = "redis")))]
    pub(crate) fn join(self) -> Option<Box<dyn Stores>> {
        None
    }

    #[cfg(any(feature = "disk", feature = "redis"))]
    pub(crate) fn join(self) -> Option<Box<dyn Stores>> {
        let mut tiers = cachey_persist::Tiers::default();
        #[cfg(feature = "bucket")]
        if let Some(bucket) = &self.bucket {
            let disk = match &self.folder {
                Some(Folder::Open(disk) | Folder::Unmade(disk)) => Some(disk),
                Some(Folder::Unknown) | None => None,
            };
            tiers.stores.set_bucket(bucket, disk);
        }
        #[cfg(feature = "disk")]
        if let (namespace, Some(folder)) = (self.folder_namespace(), self.folder) {
            folder.add_to(&mut tiers, namespace.as_deref());
        }
        #[cfg(feature = "redis")]
        if let Some(redis) = self.redis {
            tiers.stores.set_redis(redis);
            tiers.listens = true;
        }
        tiers.boxed()
    }

    /// The folder holds copies of the shared stores' results, so it keeps apart all that they do.
    #[cfg(feature = "disk")]
    fn folder_namespace(&self) -> Option<String> {
        let names = [
            self.namespace.as_deref(),
            #[cfg(feature = "redis")]
            self.redis.as_ref().map(crate::Redis::namespace_name),
            #[cfg(feature = "bucket")]
            self.bucket.as_ref().map(crate::Bucket::namespace_name),
        ];
        let mut names: Vec<_> = names.into_iter().flatten().collect();
        names.dedup();
        match names[..] {
            [] => None,
            [name] => Some(name.to_owned()),
            _ => Some(format!("{names:?}")),
        }
    }
}

#[cfg(feature = "disk")]
impl Folder {
    fn add_to(self, tiers: &mut cachey_persist::Tiers, namespace: Option<&str>) {
        let named = |disk: &crate::Disk| namespace.map_or(disk.clone(), |it| disk.in_namespace(it));
        match self {
            Self::Open(disk) => tiers.stores.set_disk(named(&disk)),
            Self::Unmade(disk) => {
                tiers.stores.set_disk(named(&disk));
                tiers.create = Some(Box::new(move || disk.create().inspect_err(report)));
            }
            Self::Unknown => {
                let why = crate::Error::new("this user has no cache folder: set CACHEY_DIR");
                tiers.missing = Some((crate::Tier::Disk, why));
            }
        }
    }
}

/// A folder that the user chose, or that is refused, is worth a line even with no logger.
#[cfg(feature = "disk")]
fn report(error: &crate::Error) {
    use cachey_core::settings::print;

    if std::env::var_os("CACHEY_DIR").is_some_and(|dir| !dir.is_empty()) {
        print(format_args!("cannot use CACHEY_DIR: {error}"));
    } else if error.kind() == std::io::ErrorKind::PermissionDenied {
        print(error);
    }
}

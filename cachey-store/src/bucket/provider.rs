//! From a URL to the store that serves it.

use std::process;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as S3Key};
use object_store::azure::{AzureConfigKey as AzureKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey as GoogleKey};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{BackoffConfig, ClientConfigKey, ObjectStore, RetryConfig};
use url::Url;

use super::cause;
use crate::Error;

/// The library's limit covers a whole download, however large. The client sets the real ones.
const NO_LIMIT: &str = "7days";

/// A store, and the place in it that is ours.
#[derive(Clone)]
pub(super) struct Provider {
    pub(super) store: Arc<dyn ObjectStore>,
    pub(super) prefix: Path,
    /// For messages. It holds no secret.
    pub(super) name: String,
    /// Tells it from the other buckets that a folder is used with.
    pub(super) identity: String,
    /// The URL, and the process that made `store` from it.
    opened: Option<(Url, u32)>,
}

impl Provider {
    pub(super) fn given(store: Arc<dyn ObjectStore>) -> Self {
        Self {
            identity: store.to_string(),
            store,
            prefix: Path::default(),
            name: "the bucket".to_owned(),
            opened: None,
        }
    }

    pub(super) fn open(url: &str) -> Result<Self, Error> {
        let bad = |why: &str| Error::new(format_args!("the bucket's URL {why}"));
        let unknown = || bad("must begin with s3://, gs://, az:// or file:///");
        let url = Url::parse(url.trim()).map_err(|_| unknown())?;
        let has_user = !url.username().is_empty() || url.password().is_some();
        if has_user || url.port().is_some() || url.query().is_some() || url.fragment().is_some() {
            return Err(bad(
                "takes only a name and a prefix: keys and the endpoint come from the provider's variables",
            ));
        }
        let prefix = match (url.scheme(), url.host_str()) {
            ("s3" | "gs" | "az", Some(_)) | ("file", None) => Path::from_url_path(url.path()),
            ("s3" | "gs" | "az", None) => return Err(bad("names no bucket")),
            _ => return Err(unknown()),
        };
        let prefix = prefix.map_err(|_| bad("has an empty or unprintable part in its prefix"))?;
        let store = connect(&url).map_err(|error| {
            let cause = cause::of_settings(&error);
            Error::new(format_args!("cannot set up the bucket: {cause}"))
        })?;
        Ok(Self {
            identity: url.as_str().trim_end_matches('/').to_owned(),
            store,
            prefix,
            name: url.to_string(),
            opened: Some((url, process::id())),
        })
    }

    /// A child of `fork` cannot use its parent's connections.
    pub(super) fn for_this_process(&mut self) -> Arc<dyn ObjectStore> {
        if let Some((url, maker)) = &mut self.opened
            && *maker != process::id()
            && let Ok(store) = connect(url)
        {
            std::mem::forget(std::mem::replace(&mut self.store, store));
            *maker = process::id();
        }
        Arc::clone(&self.store)
    }
}

fn connect(url: &Url) -> object_store::Result<Arc<dyn ObjectStore>> {
    let retry = RetryConfig {
        backoff: BackoffConfig {
            max_backoff: Duration::from_secs(1),
            ..BackoffConfig::default()
        },
        max_retries: 3,
        // So that a long download can resume.
        retry_timeout: Duration::MAX,
    };
    // Whoever writes `http://` in an endpoint means it.
    macro_rules! build {
        ($builder:ty, $key:ident, $($endpoint:ident),+) => {{
            let mut builder = <$builder>::from_env();
            let endpoints = [$(builder.get_config_value(&$key::$endpoint)),+];
            if endpoints.iter().flatten().any(|it| it.starts_with("http://")) {
                builder = builder.with_config($key::Client(ClientConfigKey::AllowHttp), "true");
            }
            let builder = builder.with_config($key::Client(ClientConfigKey::Timeout), NO_LIMIT);
            Arc::new(builder.with_url(url.as_str()).with_retry(retry).build()?)
        }};
    }
    Ok(match url.scheme() {
        "s3" => build!(AmazonS3Builder, S3Key, Endpoint, S3Endpoint),
        "gs" => build!(GoogleCloudStorageBuilder, GoogleKey, BaseUrl),
        "az" => build!(MicrosoftAzureBuilder, AzureKey, Endpoint),
        _ => Arc::new(LocalFileSystem::new()),
    })
}

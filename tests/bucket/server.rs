//! The one S3 server of a test program, and a way to look into it.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use cachey::Bucket;
use cachey::object_store::aws::{AmazonS3, AmazonS3Builder};
use cachey::object_store::{self, ObjectStore, ObjectStoreExt, RetryConfig};
use futures_lite::StreamExt;

/// A time limit that load cannot trip.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// The script stops the server when this process ends, and its standard input with it.
static SERVER: LazyLock<(Child, String)> = LazyLock::new(|| {
    let folders = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    let script = folders.map(|it| it.join(".ci/s3")).find(|it| it.exists());
    let mut command = Command::new(script.unwrap());
    let command = command.arg("serve").stdin(Stdio::piped());
    let mut script = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(script.stdout.take().unwrap()).lines();
    let endpoint = lines.next().expect("`.ci/s3 serve` should start a server");
    (script, endpoint.unwrap())
});

pub fn endpoint() -> &'static str {
    &SERVER.1
}

/// `key` is `writer` or `reader`.
pub fn s3(endpoint: &str, key: &str) -> AmazonS3Builder {
    AmazonS3Builder::new()
        .with_endpoint(endpoint)
        .with_allow_http(true)
        .with_bucket_name("team")
        .with_access_key_id(key)
        .with_secret_access_key(format!("{key}-secret"))
        .with_retry(RetryConfig {
            max_retries: 1,
            ..RetryConfig::default()
        })
}

/// Gives a process this key and endpoint, and no other setting of a provider's or of cachey's.
pub fn set_variables(command: &mut Command, endpoint: &str, key: &str) {
    let ours = |name: &str| {
        let starts = ["AWS_", "AZURE_", "GOOGLE_", "CACHEY_", "SERVICE_ACCOUNT"];
        starts.iter().any(|it| name.starts_with(it)) || name.to_lowercase().ends_with("_proxy")
    };
    for (name, _) in std::env::vars_os().filter(|(name, _)| ours(&name.to_string_lossy())) {
        command.env_remove(name);
    }
    // Should a key ever be overlooked, the search for one stays on this machine too.
    for name in ["GCE_METADATA_HOST", "GCE_METADATA_IP"] {
        command.env(name, endpoint.trim_start_matches("http://"));
    }
    command
        .env("AWS_METADATA_ENDPOINT", endpoint)
        .env("IDENTITY_ENDPOINT", endpoint)
        .env("AWS_ENDPOINT_URL", endpoint)
        .env("AWS_ACCESS_KEY_ID", key)
        .env("AWS_SECRET_ACCESS_KEY", format!("{key}-secret"));
}

/// A prefix in the bucket, which one test has to itself.
pub struct Place {
    prefix: String,
    store: AmazonS3,
    runtime: tokio::runtime::Runtime,
}

impl Place {
    pub fn new() -> Self {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        Self {
            prefix: format!("{:016x}", fastrand::u64(..)),
            store: s3(endpoint(), "writer").build().unwrap(),
            runtime: runtime.enable_all().build().unwrap(),
        }
    }

    pub fn url(&self) -> String {
        format!("s3://team/{}", self.prefix)
    }

    pub fn bucket(&self) -> Bucket {
        self.bucket_in(s3(endpoint(), "writer"))
    }

    pub fn bucket_in(&self, store: AmazonS3Builder) -> Bucket {
        let store = object_store::prefix::PrefixStore::new(store.build().unwrap(), &*self.prefix);
        Bucket::new(Arc::new(store)).timeout(PATIENCE)
    }

    /// The whole names of the objects under `results` or `marks`, in order.
    pub fn objects(&self, kind: &str) -> Vec<String> {
        let folder = format!("{}/cachey-v1/{kind}", self.prefix).into();
        let names = (self.store.list(Some(&folder))).map(|it| it.unwrap().location.to_string());
        self.runtime.block_on(names.collect())
    }

    pub fn get(&self, name: &str) -> Vec<u8> {
        let get = async { self.store.get(&name.into()).await?.bytes().await };
        self.runtime.block_on(get).unwrap().into()
    }

    pub fn put_all(&self, objects: impl IntoIterator<Item = (String, Vec<u8>)>) {
        self.runtime.block_on(async {
            let mut puts = tokio::task::JoinSet::new();
            for (name, bytes) in objects {
                if puts.len() == 16 {
                    puts.join_next().await.unwrap().unwrap();
                }
                let store = self.store.clone();
                puts.spawn(async move { store.put(&name.into(), bytes.into()).await.unwrap() });
            }
            puts.join_all().await;
        });
    }

    pub fn put(&self, name: &str, bytes: Vec<u8>) {
        self.put_all([(name.to_owned(), bytes)]);
    }

    pub fn delete(&self, name: &str) {
        (self.runtime.block_on(self.store.delete(&name.into()))).unwrap();
    }
}

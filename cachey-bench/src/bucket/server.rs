//! The S3 server that `.ci/s3` starts, and clients that count their requests.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};
use cachey::object_store::aws::AmazonS3Builder;
use cachey::object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use cachey::object_store::{self, ClientOptions, ObjectStore};

static REQUESTS: AtomicUsize = AtomicUsize::new(0);

pub struct Server {
    pub endpoint: String,
    script: Child,
}

impl Server {
    pub fn start() -> Result<Self> {
        let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.ci/s3"));
        let command = command.arg("serve").stdin(Stdio::piped());
        let mut script = command.stdout(Stdio::piped()).spawn()?;
        let output = script.stdout.take().context("no pipe")?;
        let endpoint = BufReader::new(output).lines().next();
        let endpoint = endpoint.context("the server did not start")??;
        Ok(Self { endpoint, script })
    }
}

/// Waiting closes the script's standard input, which stops it.
impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.script.wait();
    }
}

pub fn store(endpoint: &str) -> Result<Arc<dyn ObjectStore>> {
    let options = ClientOptions::new().with_allow_http(true);
    let store = AmazonS3Builder::new()
        .with_client_options(options.with_timeout_disabled())
        .with_http_connector(Counting(ReqwestConnector::default()))
        .with_endpoint(endpoint)
        .with_bucket_name("team")
        .with_access_key_id("writer")
        .with_secret_access_key("writer-secret");
    Ok(Arc::new(store.build()?))
}

/// How many requests this process makes meanwhile.
pub fn requests_of<T>(work: impl FnOnce() -> T) -> usize {
    let before = REQUESTS.load(Ordering::Relaxed);
    work();
    REQUESTS.load(Ordering::Relaxed) - before
}

#[derive(Debug)]
struct Counting<T>(T);

impl HttpConnector for Counting<ReqwestConnector> {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Counting(self.0.connect(options)?)))
    }
}

#[async_trait::async_trait]
impl HttpService for Counting<HttpClient> {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        REQUESTS.fetch_add(1, Ordering::Relaxed);
        self.0.execute(request).await
    }
}

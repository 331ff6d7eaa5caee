//! A `redis-server` of the benchmark's own.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use redis::{Connection, InfoDict};
use tempfile::TempDir;

pub struct Server {
    pub url: String,
    process: Child,
    _folder: TempDir,
}

impl Server {
    pub fn start(program: &str) -> Result<Self> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let folder = TempDir::new()?;
        let process = Command::new(program)
            .args([
                "--bind",
                "127.0.0.1",
                "--save",
                "",
                "--port",
                &port.to_string(),
            ])
            .current_dir(&folder)
            .stdout(Stdio::null())
            .spawn()
            .with_context(|| format!("cannot run `{program}`"))?;
        let server = Self {
            url: format!("redis://127.0.0.1:{port}"),
            process,
            _folder: folder,
        };
        let start = Instant::now();
        while server.connect().is_err() {
            ensure!(start.elapsed().as_secs() < 20, "`{program}` did not start");
            thread::sleep(Duration::from_millis(20));
        }
        Ok(server)
    }

    pub fn connect(&self) -> Result<Connection> {
        Ok(redis::Client::open(&*self.url)?.get_connection()?)
    }

    pub fn version(&self) -> Result<String> {
        let info: InfoDict = redis::cmd("INFO").query(&mut self.connect()?)?;
        let named = |field, name| Some(format!("{name} {}", info.get::<String>(field)?));
        named("valkey_version", "Valkey")
            .or_else(|| named("redis_version", "Redis"))
            .context("the server gave no version")
    }

    /// How many times the server wrote to a client during `work`: its round trips, while every
    /// reply is small.
    pub fn round_trips(&self, work: impl FnOnce() -> Result<f64>) -> Result<u64> {
        let mut connection = self.connect()?;
        let mut writes = || -> Result<u64> {
            let info: InfoDict = redis::cmd("INFO").query(&mut connection)?;
            info.get("total_writes_processed")
                .context("the server does not count its writes")
        };
        let before = writes()?;
        work()?;
        // One of them was the first report.
        Ok(writes()? - before - 1)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

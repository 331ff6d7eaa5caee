//! Real servers, each in a temporary folder and killed when dropped.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// Longer than anything should take, even on a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(60);

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

pub struct Server {
    pub port: u16,
    dir: TempDir,
    options: Vec<String>,
    /// What `redis-cli` needs to get in.
    login: Vec<String>,
    process: Child,
}

impl Server {
    pub fn start() -> Self {
        Self::with("")
    }

    /// `options` are split at spaces.
    pub fn with(options: &str) -> Self {
        Self::launch(|port, _| (words(&format!("--port {port} {options}")), Vec::new()))
    }

    pub fn with_password(password: &str) -> Self {
        Self::launch(|port, _| {
            let options = words(&format!("--port {port} --requirepass {password}"));
            (options, words(&format!("-a {password}")))
        })
    }

    /// Speaks only TLS, with a certificate for 127.0.0.1 from [`Self::authority`].
    pub fn with_tls(password: &str) -> Self {
        Self::launch(|port, dir| {
            make_certificates(dir, "IP:127.0.0.1");
            let options = format!(
                "--port 0 --tls-port {port} --tls-cert-file server.pem --tls-key-file server.key \
                 --tls-auth-clients no --requirepass {password}"
            );
            (
                words(&options),
                words(&format!("--tls --cacert ca.pem -a {password}")),
            )
        })
    }

    pub fn cluster_node() -> Self {
        Self::launch(|port, _| {
            let options = format!("--port {port} {}", cluster_options());
            (words(&options), Vec::new())
        })
    }

    /// Speaks only TLS, with the files that [`make_certificates`] put in `folder`, and wants a
    /// certificate of its clients.
    pub fn with_mutual_tls(folder: &Path, options: &str) -> Self {
        let folder = folder.display();
        let (ca, cert, key) = (
            format!("{folder}/ca.pem"),
            format!("{folder}/server.pem"),
            format!("{folder}/server.key"),
        );
        Self::launch(|port, _| {
            let options = format!(
                "--port 0 --tls-port {port} --tls-cluster yes --tls-cert-file {cert} \
                 --tls-key-file {key} --tls-ca-cert-file {ca} {options}"
            );
            let login = format!("--tls --cacert {ca} --cert {cert} --key {key}");
            (words(&options), words(&login))
        })
    }

    /// Watches `primary` under the name `main`, and wants the password `watcher`.
    pub fn sentinel(primary: &Self) -> Self {
        Self::launch(|port, dir| {
            let settings = format!(
                "bind 127.0.0.1\nport {port}\nrequirepass watcher\n\
                 sentinel monitor main 127.0.0.1 {} 1\n",
                primary.port
            );
            fs::write(dir.join("sentinel.conf"), settings).unwrap();
            (words("sentinel.conf --sentinel"), words("-a watcher"))
        })
    }

    fn launch(configure: impl Fn(u16, &Path) -> (Vec<String>, Vec<String>)) -> Self {
        let mut log = String::new();
        // Another program may take the port before the server does.
        for _ in 0..3 {
            let (dir, port) = (TempDir::new().unwrap(), free_port());
            let (options, login) = configure(port, dir.path());
            match spawn_server(dir.path(), &options) {
                Ok(process) => {
                    return Self {
                        port,
                        dir,
                        options,
                        login,
                        process,
                    };
                }
                Err(output) => log = output,
            }
        }
        panic!("redis-server did not start:\n{log}");
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn authority(&self) -> PathBuf {
        self.dir.path().join("ca.pem")
    }

    pub fn is_replica_in_step(&self) -> bool {
        let replication = self.run("INFO replication");
        replication.contains("master_link_status:up")
    }

    pub fn kill(&mut self) {
        // It may be dead already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    /// Keeps its connections open and answers nothing more.
    #[cfg(unix)]
    pub fn freeze(&self) {
        use rustix::process::{Pid, Signal, kill_process};
        kill_process(Pid::from_child(&self.process), Signal::STOP).unwrap();
    }

    /// Comes back on the same port, empty unless told to `SAVE`.
    pub fn restart(&mut self) {
        self.kill();
        self.process = spawn_server(self.dir.path(), &self.options).unwrap();
    }

    /// Runs a command that is split at spaces, and gives its reply as text.
    pub fn run(&self, command: &str) -> String {
        let reply = String::from_utf8(self.cli(words(command), b"")).unwrap();
        reply.trim().to_owned()
    }

    /// Leaves out the logs of invalidations, which any cache that may write keeps there.
    pub fn keys(&self, pattern: &str) -> Vec<String> {
        let keys = self.run(&format!("KEYS {pattern}"));
        let mut keys: Vec<_> = keys.lines().map(str::to_owned).collect();
        keys.retain(|key| !(key.starts_with("cachey:") && key.ends_with(":log")));
        keys.sort();
        keys
    }

    #[track_caller]
    pub fn only_key(&self, pattern: &str) -> String {
        let [key] = self.keys(pattern).try_into().unwrap();
        key
    }

    pub fn entries(&self) -> usize {
        self.keys("cachey:*:entry:*").len()
    }

    pub fn get(&self, key: &str) -> Vec<u8> {
        let mut value = self.cli(["GET", key], b"");
        assert_eq!(value.pop(), Some(b'\n'));
        value
    }

    pub fn set(&self, key: &str, value: &[u8]) {
        assert_eq!(self.cli(["-x", "SET", key], value), b"OK\n");
    }

    /// How many caches are waiting for invalidations.
    pub fn listeners(&self) -> usize {
        self.run("CLIENT LIST").matches("cmd=xread").count()
    }

    pub fn eval(&self, script: &str, key: &str) {
        self.cli(["EVAL", script, "1", key], b"");
    }

    /// How often each command was received since the last call.
    pub fn take_counts(&self) -> BTreeMap<String, usize> {
        let count = |line: &str| {
            let (name, figures) = line.strip_prefix("cmdstat_")?.split_once(':')?;
            let counts = figures.split(',').filter_map(|figure| {
                let (label, count) = figure.split_once('=')?;
                matches!(label, "calls" | "rejected_calls").then(|| count.parse::<usize>().unwrap())
            });
            let ours = name.starts_with("config") || name == "info";
            (!ours).then(|| (name.to_owned(), counts.sum()))
        };
        let counts = self
            .run("INFO commandstats")
            .lines()
            .filter_map(count)
            .collect();
        self.run("CONFIG RESETSTAT");
        counts
    }

    /// The same, as in `get=2`, without the commands that read the log of invalidations.
    pub fn take_commands(&self) -> Vec<String> {
        let mut counts = self.take_counts();
        counts.retain(|name, _| !["xread", "xrange"].contains(&&**name));
        let show = |(name, count)| format!("{name}={count}");
        counts.into_iter().map(show).collect()
    }

    fn cli(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>, input: &[u8]) -> Vec<u8> {
        let mut cli = Command::new("redis-cli");
        cli.args([
            "-e",
            "--raw",
            "--no-auth-warning",
            "-p",
            &self.port.to_string(),
        ]);
        output_of(
            cli.args(&self.login).args(arguments).current_dir(&self.dir),
            input,
        )
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Three primaries, ready for use.
pub fn start_cluster() -> [Server; 3] {
    form_cluster([(); 3].map(|()| Server::cluster_node()))
}

pub fn cluster_options() -> String {
    let bus = free_port();
    format!("--cluster-enabled yes --cluster-port {bus} --repl-diskless-sync-delay 0")
}

pub fn form_cluster(nodes: [Server; 3]) -> [Server; 3] {
    for (index, slots) in ["0 5460", "5461 10922", "10923 16383"].iter().enumerate() {
        nodes[index].run(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
        nodes[index].run(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
    }
    for (from, to) in [(1, 0), (2, 0), (2, 1)] {
        meet(&nodes[from], &nodes[to]);
    }
    let is_up = |node: &Server| node.run("CLUSTER INFO").contains("cluster_state:ok");
    eventually("the cluster is up", || nodes.iter().all(is_up));
    nodes
}

pub fn meet(newcomer: &Server, member: &Server) {
    let bus = member.run("CONFIG GET cluster-port");
    let bus = bus.lines().last().unwrap();
    newcomer.run(&format!("CLUSTER MEET 127.0.0.1 {} {bus}", member.port));
}

/// Fails with the server's log.
fn spawn_server(dir: &Path, options: &[String]) -> Result<Child, String> {
    let log = dir.join("log");
    let mut server = Command::new("redis-server");
    let is_sentinel = options.iter().any(|option| option == "--sentinel");
    let ready = if is_sentinel {
        "+monitor"
    } else {
        server.args(["--bind", "127.0.0.1", "--save", ""]);
        "Ready to accept"
    };
    server.args(options);
    let mut process = spawn(
        server
            .current_dir(dir)
            .stdout(fs::File::create(&log).unwrap()),
    );
    let read_log = || fs::read_to_string(&log).unwrap();
    let mut ended = false;
    eventually("redis-server starts", || {
        ended = process.try_wait().unwrap().is_some();
        ended || read_log().contains(ready)
    });
    if ended { Err(read_log()) } else { Ok(process) }
}

/// Writes `ca.pem`, and `server.pem` and `server.key` for `subject`, such as `DNS:localhost`.
pub fn make_certificates(dir: &Path, subject: &str) {
    let new = "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
    for rest in [
        &format!("-subj /CN={subject} -keyout ca.key -out ca.pem"),
        &format!(
            "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName={subject} -addext basicConstraints=CA:FALSE"
        ),
    ] {
        let mut openssl = Command::new("openssl");
        output_of(
            openssl.args(words(new)).args(words(rest)).current_dir(dir),
            b"",
        );
    }
}

/// Below the range that the system hands out, so that it is still free after a restart.
fn free_port() -> u16 {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    loop {
        let offset =
            process::id().wrapping_mul(251) % 20_000 + TRIED.fetch_add(1, Ordering::Relaxed);
        let port = 10_000 + (offset % 20_000) as u16;
        // Connecting would touch whoever has it.
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}

fn spawn(command: &mut Command) -> Child {
    command.spawn().unwrap_or_else(|error| {
        panic!(
            "the tests of the `redis` feature need {:?} on the PATH ({error}); \
             on Debian: apt-get install redis-server openssl",
            command.get_program()
        )
    })
}

fn output_of(command: &mut Command, input: &[u8]) -> Vec<u8> {
    let piped = Stdio::piped;
    let mut child = spawn(command.stdin(piped()).stdout(piped()).stderr(piped()));
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed: {complaint}");
    output.stdout
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

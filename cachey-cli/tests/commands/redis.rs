//! `--redis`, on a server that each test starts for itself.

use std::{
    fs,
    io::{BufRead, BufReader},
    net::TcpListener,
    process::{Child, Command, Stdio},
};

use cachey::Cache;
use cachey_store::Redis;
use tempfile::TempDir;

use crate::{
    folder::Folder,
    forge,
    functions::{FILLED, SQUARE_COST, fill},
    program::{self, Run, assert_says},
};

const PASSWORD: &str = "hunter2";

struct Server {
    port: String,
    process: Child,
    dir: TempDir,
}

impl Server {
    /// Holds [`FILLED`] in the namespaces `default` and `team`.
    fn filled() -> Self {
        // Another program may take the port before the server does.
        let server = (0..5).find_map(|_| Self::start()).expect("a free port");
        fill(&server.cache("default"));
        fill(&server.cache("team"));
        server
    }

    fn start() -> Option<Self> {
        let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr();
        let (port, dir) = (free.unwrap().port().to_string(), TempDir::new().unwrap());
        let process = Command::new("redis-server")
            .args(["--bind", "127.0.0.1", "--port", &port])
            .args(["--save", "", "--requirepass", PASSWORD])
            .current_dir(&dir)
            .stdout(Stdio::piped())
            .spawn()
            .expect("these tests need `redis-server`");
        let mut server = Self { port, process, dir };
        let mut log = BufReader::new(server.process.stdout.as_mut().unwrap()).lines();
        let is_up = log.any(|line| line.unwrap().contains("Ready to accept"));
        is_up.then_some(server)
    }

    fn url(&self) -> String {
        format!("redis://:{PASSWORD}@127.0.0.1:{}", self.port)
    }

    fn cache(&self, namespace: &str) -> Cache {
        let redis = Redis::open(&self.url()).unwrap().namespace(namespace);
        let redis = redis.timeout(std::time::Duration::from_secs(60));
        Cache::builder(0).redis(redis).build()
    }

    fn cachey(&self, words: &str) -> Command {
        program::cachey(&format!("{words} --redis {}", self.url()))
    }

    fn counts(&self, namespace: &str) -> String {
        let mut ls = self.cachey("ls --json");
        program::counts(&ls.args(["--namespace", namespace]).json())
    }

    fn cli(&self, words: &[&str]) -> Command {
        let mut cli = Command::new("redis-cli");
        cli.args(["-e", "--raw", "-p", &self.port]).args(words);
        cli.env("REDISCLI_AUTH", PASSWORD);
        cli
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn ls_shows_one_namespace() {
    let server = Server::filled();
    let listing = server.cachey("ls --json").json();
    assert_eq!(program::counts(&listing), FILLED);
    let square = &listing["functions"][1];
    assert!(square["compute_seconds"].as_f64().unwrap() >= 3.0 * SQUARE_COST.as_secs_f64());
    assert_eq!(square["versions"].as_array().unwrap().len(), 1);
    assert!(square["saved_seconds"].is_null() && square["last_use"].is_null());
    assert_says(&server.cachey("ls").succeeds(), "\ntotal ");
    let empty = server.cachey("ls --namespace taem").succeeds();
    assert_eq!(empty, "Nothing is stored in the namespace `taem`.\n");
}

#[test]
fn clear_removes_one_function_of_one_namespace() {
    let server = Server::filled();
    assert_says(&server.cachey("clear load").fails(1), "ambiguous");
    assert_says(&server.cachey("clear sqare").fails(1), "closest");
    let words = "clear square --namespace team";
    let predicted = server.cachey(words).arg("--dry-run").succeeds();
    assert_says(&predicted, "Would remove 3 entries");
    assert_eq!(server.counts("team"), FILLED);

    let report = server.cachey(words).succeeds();
    assert_eq!(predicted.replace("Would remove", "Removed"), report);
    assert_eq!(server.counts("team"), FILLED.replace("square=3 ", ""));
    assert_eq!(server.counts("default"), FILLED);
}

#[test]
fn clearing_a_namespace_leaves_everything_else() {
    let (server, folder) = (Server::filled(), Folder::filled());
    server.cli(&["SET", "cachey:default:mine", "1"]).succeeds();
    let keys = server.cli(&["KEYS", "*default:entry*square*"]).succeeds();
    let key = keys.lines().next().unwrap();
    let mut later = server.cli(&["GET", key]).output().unwrap().stdout;
    later.pop();
    forge::make_later(&mut later);
    let file = server.dir.path().join("later");
    fs::write(&file, later).unwrap();
    let mut set = server.cli(&["-x", "SET", key]);
    set.stdin(fs::File::open(file).unwrap()).succeeds();

    assert_says(&server.cachey("clear").fails(1), "add --yes");
    let mut clear = server.cachey("clear --yes");
    let report = clear.env("CACHEY_DIR", folder.path()).succeeds();
    assert_says(&report, "Removed 5 entries");
    assert_eq!(server.counts("default"), "square=0");
    let mut left = server.cli(&["EXISTS", key, "cachey:default:mine"]);
    assert_eq!(left.succeeds(), "2\n");
    assert_eq!([server.counts("team"), folder.counts()], [FILLED; 2]);
}

#[test]
fn a_wrong_password_is_reported_and_not_echoed() {
    let server = Server::filled();
    let url = server.url().replace(PASSWORD, "swordfish");
    let errors = program::cachey("clear --yes --redis").arg(url).fails(1);
    assert_says(&errors, &server.port);
    assert!(!errors.contains("swordfish"), "{errors}");
    assert_eq!(server.counts("default"), FILLED);
}

#[test]
fn the_librarys_variables_name_the_namespace_and_forbid_clearing() {
    let server = Server::filled();
    let in_team = |words| {
        let mut command = server.cachey(words);
        command.env("CACHEY_NAMESPACE", "team");
        command
    };
    let mut refused = in_team("clear --yes");
    let errors = refused.env("CACHEY_REDIS_READ_ONLY", "1").fails(1);
    assert_says(&errors, "read-only");
    assert_eq!(server.counts("team"), FILLED);

    in_team("clear square").succeeds();
    assert_eq!(server.counts("team"), FILLED.replace("square=3 ", ""));
    let listing = in_team("ls --json --namespace default").json();
    assert_eq!(program::counts(&listing), FILLED);
}

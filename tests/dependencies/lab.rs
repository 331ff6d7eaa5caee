//! A cache, and the outside world that its functions read.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use cachey::Cache;
use futures_lite::future::block_on;
use tempfile::TempDir;

use crate::graph::{Kind, Node, Step, Versions, call};

pub const BUDGET: u64 = 64 << 20;

/// Something outside the cache. Each change raises its version.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Source {
    File(u8),
    /// A function with an `entry` reads it.
    Row(u8),
    Tagged(u8),
    /// A function with a `ttl` reads it.
    Price,
}

impl Source {
    pub fn number(self) -> u32 {
        match self {
            Self::File(n) => u32::from(n),
            Self::Row(n) => 1000 + u32::from(n),
            Self::Tagged(n) => 2000 + u32::from(n),
            Self::Price => 3000,
        }
    }
}

pub struct World {
    pub nodes: Vec<Node>,
    folder: TempDir,
    versions: Mutex<BTreeMap<u32, u32>>,
    pub runs: Mutex<Vec<(usize, Versions)>>,
}

#[derive(Clone)]
pub struct Lab {
    pub cache: Arc<Cache>,
    pub world: Arc<World>,
    is_on_disk: bool,
}

impl Lab {
    pub fn new(nodes: Vec<Node>, is_on_disk: bool) -> Self {
        let mut lab = Self {
            cache: Arc::new(Cache::new(BUDGET)),
            world: Arc::new(World {
                nodes,
                folder: TempDir::new().unwrap(),
                versions: Mutex::default(),
                runs: Mutex::default(),
            }),
            is_on_disk,
        };
        lab.restart();
        lab
    }

    /// Starts over with empty memory, if there is a folder to go on from.
    pub fn restart(&mut self) {
        #[cfg(feature = "disk")]
        if self.is_on_disk {
            let disk = cachey::Disk::open(self.folder().join("cache"), BUDGET).unwrap();
            self.cache = Arc::new(Cache::builder(BUDGET).disk(disk).build());
        }
        assert!(cfg!(feature = "disk") || !self.is_on_disk);
    }

    /// The same, but it never restarts.
    pub fn in_memory(&self) -> Self {
        Self {
            is_on_disk: false,
            ..self.clone()
        }
    }

    pub fn folder(&self) -> PathBuf {
        self.world.folder.path().to_owned()
    }

    pub fn path(&self, file: u8) -> PathBuf {
        self.folder().join(format!("input-{file}"))
    }

    /// A file of version zero is absent.
    pub fn version(&self, number: u32) -> u32 {
        let versions = self.world.versions.lock().unwrap();
        versions.get(&number).copied().unwrap_or(0)
    }

    pub fn change(&self, source: Source) {
        self.set(source, self.version(source.number()) + 1);
    }

    pub fn set(&self, source: Source, version: u32) {
        match (source, version) {
            (Source::File(file), 0) => fs::remove_file(self.path(file)).unwrap(),
            (Source::File(file), _) => {
                // A reader never sees half of it.
                let draft = self.folder().join("draft");
                fs::write(&draft, version.to_string()).unwrap();
                fs::rename(draft, self.path(file)).unwrap();
            }
            _ => {}
        }
        let mut versions = self.world.versions.lock().unwrap();
        versions.insert(source.number(), version);
    }

    /// Restarts and calls `node`. Gives the versions that it saw, and the nodes that ran.
    pub fn ask(&mut self, node: usize) -> (Vec<u32>, Vec<usize>) {
        self.restart();
        let versions = block_on(call(self.clone(), node)).into_values().collect();
        let runs = std::mem::take(&mut *self.world.runs.lock().unwrap());
        let mut runs: Vec<_> = runs.into_iter().map(|(node, _)| node).collect();
        runs.sort_unstable();
        (versions, runs)
    }

    /// Checks that the whole of the first chain runs and sees `versions`, and then that it hits.
    #[track_caller]
    pub fn assert_runs(&mut self, versions: &[u32]) {
        assert_eq!(self.ask(0), (versions.to_vec(), vec![0, 1, 2]));
        self.assert_hits(0, versions);
    }

    #[track_caller]
    pub fn assert_hits(&mut self, node: usize, versions: &[u32]) {
        assert_eq!(self.ask(node), (versions.to_vec(), vec![]));
    }
}

/// Runs `test` on sync, async and lazy functions, in memory and from disk. Each step lies three
/// calls below a node of its own: the first below node 0, the second below node 3, and so on.
pub fn each_way(steps: &[Step], test: impl Fn(&mut Lab)) {
    for is_on_disk in [false, true] {
        for kind in [Kind::Sync, Kind::Async, Kind::Lazy] {
            let chain = |(at, step): (usize, &Step)| {
                [Step::Call(3 * at + 1), Step::Call(3 * at + 2), step.clone()].map(|step| Node {
                    kind,
                    persist: is_on_disk,
                    steps: vec![step],
                })
            };
            if cfg!(feature = "disk") || !is_on_disk {
                println!("{kind:?}, on disk: {is_on_disk}");
                let nodes = steps.iter().enumerate().flat_map(chain).collect();
                test(&mut Lab::new(nodes, is_on_disk));
            }
        }
    }
}

//! Random calls, invalidations and disasters, against a model of who must know of what.
//!
//! `MODEL_OPERATIONS` and `MODEL_SEED` choose another run.

use std::collections::HashSet;
use std::env;

use cachey::{Cache, Error, refresh};
use fastrand::Rng;
use tempfile::TempDir;

use crate::machine::patient;
use crate::server::{Server, eventually};
use crate::shop::{self, Readings, Source, copy_folder, look_around, restore_folder, scratch};

const KEYS: u32 = 6;
/// The machine of each process. The last has no folder.
const MACHINES: [usize; 5] = [0, 0, 1, 1, 2];

/// For each source and key, the time of the last invalidation that is known of.
#[derive(Clone, Copy, Default, PartialEq)]
struct Knowledge([[u64; KEYS as usize]; 4]);

impl Knowledge {
    fn learn(&mut self, other: Self) {
        let pairs = self
            .0
            .as_flattened_mut()
            .iter_mut()
            .zip(other.0.as_flattened());
        pairs.for_each(|(own, other)| *own = (*own).max(*other));
    }
}

struct Process {
    cache: Cache,
    knows: Knowledge,
}

#[derive(Clone, Default)]
struct Contents {
    knows: Knowledge,
    /// The keys of `constant` that were computed there, and so must never be again.
    constants: HashSet<u32>,
}

struct Machine {
    folder: Option<TempDir>,
    contents: Contents,
    backup: Option<(TempDir, Contents)>,
    is_cut_off: bool,
}

struct World {
    rng: Rng,
    now: u64,
    processes: [Option<Process>; 5],
    machines: [Machine; 3],
    server: Server,
    is_down: bool,
    server_knows: Knowledge,
    /// What a restart leaves the server knowing.
    snapshot: Knowledge,
    reads: u64,
    hits: u64,
}

impl World {
    fn new(seed: u64) -> Self {
        // A user for each machine, by which it can be cut off.
        let users = (0..3).map(|it| format!("--user machine{it} on nopass ~* +@all "));
        let machine = |has_folder: bool| Machine {
            folder: has_folder.then(scratch),
            contents: Contents::default(),
            backup: None,
            is_cut_off: false,
        };
        Self {
            rng: Rng::with_seed(seed),
            now: 0,
            processes: Default::default(),
            machines: [true, true, false].map(machine),
            server: Server::with(&users.collect::<String>()),
            is_down: false,
            server_knows: Knowledge::default(),
            snapshot: Knowledge::default(),
            reads: 0,
            hits: 0,
        }
    }

    fn is_connected(&self, id: usize) -> bool {
        !self.is_down && !self.machines[MACHINES[id]].is_cut_off
    }

    /// Starts the process if need be, and gives it the moment that it may take to hear the news.
    /// It then knows what its folder and the server do, and they what it does.
    fn wake(&mut self, id: usize, has_news: bool) {
        let (is_connected, machine) = (self.is_connected(id), &mut self.machines[MACHINES[id]]);
        let has_news = has_news || self.processes[id].is_none();
        let url = (self.server.url()).replace("//", &format!("//machine{}@", MACHINES[id]));
        let process = self.processes[id].get_or_insert_with(|| Process {
            cache: shop::process(
                Some(patient(&url)),
                machine.folder.as_ref().map(TempDir::path),
            ),
            knows: Knowledge::default(),
        });
        let mut all = process.knows;
        all.learn(machine.contents.knows);
        if is_connected {
            all.learn(self.server_knows);
        }
        if has_news || all != process.knows {
            eventually("it reconnects", || {
                look_around(&process.cache) || !is_connected
            });
        }
        // The server is read first, and so is not yet told of what was new in the folder.
        if has_news || (is_connected && all != self.server_knows) {
            look_around(&process.cache);
        }
        process.knows = all;
        if machine.folder.is_some() {
            machine.contents.knows = all;
        }
        if is_connected {
            self.server_knows = all;
        }
    }

    /// Twice, so that each has heard what the others had to say.
    fn wake_all(&mut self) {
        for id in (0..MACHINES.len()).chain(0..MACHINES.len()) {
            if self.processes[id].is_some() {
                self.wake(id, true);
            }
        }
    }

    fn read(&mut self, id: usize) {
        let Process { cache, knows } = self.processes[id].as_ref().unwrap();
        let functions: [fn(&Cache, u32, u64) -> Readings; 7] = [
            shop::price,
            shop::role,
            shop::stock,
            shop::rate,
            shop::quote,
            shop::order,
            shop::receipt,
        ];
        let (function, key) = (self.rng.usize(..functions.len()), self.rng.u32(..KEYS));
        for (source, key, time) in functions[function](cache, key, self.now) {
            let invalidated = knows.0[usize::from(source)][key as usize];
            assert!(
                time >= invalidated,
                "at {}, function {function} in process {id} gave source {source}, key {key} as of \
                 {time}, which was invalidated at {invalidated}",
                self.now
            );
            self.reads += 1;
            self.hits += u64::from(time < self.now);
        }
    }

    fn read_constant(&mut self, id: usize) {
        let (cache, key) = (
            &self.processes[id].as_ref().unwrap().cache,
            self.rng.u32(..500),
        );
        let machine = &mut self.machines[MACHINES[id]];
        if shop::constant(cache, key, self.now) == self.now && machine.folder.is_some() {
            let is_first = machine.contents.constants.insert(key);
            assert!(is_first, "at {}, an untouched result was lost", self.now);
        }
    }

    fn invalidate(&mut self, id: usize) {
        let (is_connected, now, key) = (self.is_connected(id), self.now, self.rng.u32(..KEYS));
        let Process { cache, knows } = self.processes[id].as_mut().unwrap();
        let check =
            |outcome: Result<(), Error>| assert_eq!(outcome.is_ok(), is_connected, "{outcome:?}");
        let one = |source| shop::reading(source, key, now);
        let all = |source| {
            (0..KEYS)
                .flat_map(|key| shop::reading(source, key, now))
                .collect()
        };
        let (outcome, covered): (_, Readings) = match self.rng.u32(..20) {
            0 => (
                Some(cache.invalidate_function(shop::PRICE).map(drop)),
                all(Source::Price),
            ),
            1 => (
                Some(cache.invalidate_function(shop::STOCK).map(drop)),
                all(Source::Stock),
            ),
            2..5 => (
                Some(cache.invalidate_tag(&("user", key))),
                one(Source::Role),
            ),
            5..7 => (
                Some(shop::stock_entry(cache, key, now).invalidate().map(drop)),
                one(Source::Stock),
            ),
            7..9 => (
                Some(shop::stock_entry(cache, key, now).set(one(Source::Stock))),
                one(Source::Stock),
            ),
            9 => (
                Some(shop::rate_entry(cache, key, now).invalidate().map(drop)),
                one(Source::Rate),
            ),
            10 | 11 => (None, refresh(|| shop::price(cache, key, now))),
            12 => (None, refresh(|| shop::receipt(cache, key, now))),
            // These move the logs on.
            _ => (Some(cache.invalidate_tag(&now)), Vec::new()),
        };
        outcome.into_iter().for_each(check);
        for (source, key, time) in covered {
            assert_eq!(time, now, "a refresh gave an old value");
            knows.0[usize::from(source)][key as usize] = now;
        }
        let (knows, machine) = (*knows, &mut self.machines[MACHINES[id]]);
        if machine.folder.is_some() {
            machine.contents.knows.learn(knows);
        }
        if is_connected {
            self.server_knows.learn(knows);
        }
    }

    /// The one thing that the manual lets a server forget is a function with no `ttl`, tag or `entry`.
    fn forget_back_to(&mut self, older: Knowledge) {
        self.server_knows.0[Source::Price as usize] = older.0[Source::Price as usize];
    }

    fn meet_disaster(&mut self) {
        self.wake_all();
        let number = self.rng.usize(..self.machines.len());
        let machine = &mut self.machines[number];
        match self.rng.u32(..10) {
            _ if self.is_down => {
                self.server.restart();
                self.is_down = false;
                self.machines
                    .iter_mut()
                    .for_each(|it| it.is_cut_off = false);
                self.forget_back_to(self.snapshot);
            }
            0 | 1 => {
                self.server.run("SAVE");
                self.snapshot = self.server_knows;
            }
            2 | 3 => {
                self.server.kill();
                self.is_down = true;
            }
            4 => {
                self.server.run("FLUSHALL");
                self.forget_back_to(Knowledge::default());
            }
            5 | 6 => {
                machine.is_cut_off ^= true;
                let state = if machine.is_cut_off { "off" } else { "on" };
                (self.server).run(&format!("ACL SETUSER machine{number} {state}"));
                (self.server).run(&format!("CLIENT KILL USER machine{number}"));
            }
            _ => match (&machine.folder, machine.backup.take()) {
                (Some(folder), Some((backup, contents))) => {
                    restore_folder(backup.path(), folder.path());
                    machine.contents = contents;
                }
                (Some(folder), None) => {
                    let backup = scratch();
                    copy_folder(folder.path(), backup.path());
                    machine.backup = Some((backup, machine.contents.clone()));
                }
                (None, _) => {}
            },
        }
        self.wake_all();
    }

    fn step(&mut self) {
        self.now += 1;
        let mut id = self.rng.usize(..MACHINES.len());
        // A process that has exited stays away for a while.
        while self.processes[id].is_none() && self.rng.u32(..60) > 0 {
            id = self.rng.usize(..MACHINES.len());
        }
        self.wake(id, false);
        match self.rng.u32(..1000) {
            0..10 => self.meet_disaster(),
            10..30 => {
                self.wake(id, true);
                self.processes[id] = None;
            }
            30..200 => self.invalidate(id),
            200..250 => self.read_constant(id),
            _ => self.read(id),
        }
    }
}

#[test]
fn no_read_is_staler_than_the_manual_allows() {
    let setting = |name, default| env::var(name).map_or(default, |it| it.parse().unwrap());
    let mut world = World::new(setting("MODEL_SEED", 1));
    (0..setting("MODEL_OPERATIONS", 4000)).for_each(|_| world.step());
    let World { reads, hits, .. } = world;
    assert!(
        hits > reads / 3,
        "only {hits} of {reads} readings were reused"
    );
}

use std::thread;
use std::time::{Duration, Instant};

use cachey::{Cache, memoize};

use crate::child::{self, Child};
use crate::support::{BUDGET, Folder, PATIENCE, computes, count_run, open, outside, runs};

/// Computes 1 for key 0, and pauses in the body.
pub const HOLDER: &str = "processes::holder";
/// Asks for key 0, computing 2, and says what it got.
const ASKER: &str = "processes::asker";
const KEYS: u32 = 40;

#[test]
#[ignore = "run by other tests"]
fn holder() {
    let Some((dir, missing)) = child::assignment() else {
        return;
    };
    lose_support_for(&missing);
    let body = || {
        child::say("holding");
        child::pause();
        1
    };
    assert_eq!(outside(&open(&dir, BUDGET), 0, &body), 1);
}

#[test]
#[ignore = "run by other tests"]
fn asker() {
    let Some((dir, missing)) = child::assignment() else {
        return;
    };
    lose_support_for(&missing);
    let cache = open(&dir, BUDGET);
    child::say("asking");
    let start = Instant::now();
    let answer = outside(&cache, 0, &|| 2);
    assert!(start.elapsed() < PATIENCE / 2);
    assert_eq!(cache.stats().disk.faults, 0);
    child::say(format_args!("{answer}, {} run", cache.stats().misses));
}

/// Makes system calls fail in this process, as they do on some file systems.
fn lose_support_for(missing: &str) {
    #[cfg(target_os = "linux")]
    if !missing.is_empty() {
        use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

        let calls = [("locks", libc::SYS_flock), ("links", libc::SYS_linkat)];
        let calls = calls.into_iter().filter(|(name, _)| missing.contains(name));
        let filter = SeccompFilter::new(
            calls.map(|(_, call)| (call, Vec::new())).collect(),
            SeccompAction::Allow,
            SeccompAction::Errno(libc::EOPNOTSUPP as u32),
            std::env::consts::ARCH.try_into().unwrap(),
        );
        seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
        let locked = tempfile::tempfile().unwrap().try_lock();
        assert_eq!(locked.is_err(), missing.contains("locks"));
    }
    assert!(cfg!(target_os = "linux") || missing.is_empty());
}

fn holder_and_asker(folder: &Folder, missing: &str) -> (Child, Child) {
    let mut holder = Child::new(HOLDER, folder.path(), missing);
    holder.hear();
    let mut asker = Child::new(ASKER, folder.path(), missing);
    asker.hear();
    (holder, asker)
}

#[test]
fn a_live_holder_is_waited_for_longer_than_a_stopped_one() {
    let folder = Folder::new();
    let (mut holder, mut asker) = holder_and_asker(&folder, "");
    let cache = folder.cache();
    (1..300).for_each(|other_key| assert_eq!(outside(&cache, other_key, &|| 3), 3));
    thread::sleep(Duration::from_secs(5));
    holder.proceed();
    assert_eq!(asker.hear(), "1, 0 run");
}

#[test]
#[cfg(target_os = "linux")]
fn a_holder_with_little_address_space_is_waited_for_until_it_dies() {
    let start = |test, folder: &Folder| {
        let mut command = child::command_after("ulimit -v 600000", test, folder.path(), "");
        let mut child = Child::spawn(&mut command);
        child.hear();
        child
    };
    let folders = [Folder::new(), Folder::new()];
    let [mut holder, doomed] = folders.each_ref().map(|folder| start(HOLDER, folder));
    let [mut asker, mut heir] = folders.each_ref().map(|folder| start(ASKER, folder));
    thread::sleep(Duration::from_secs(5));
    holder.proceed();
    drop(doomed);
    assert_eq!([asker.hear(), heir.hear()], ["1, 0 run", "2, 1 run"]);
}

#[test]
fn one_waiter_takes_over_from_a_killed_holder() {
    let folder = Folder::new();
    let (holder, first) = holder_and_asker(&folder, "");
    let mut askers = vec![first];
    for _ in 0..3 {
        askers.push(Child::new(ASKER, folder.path(), ""));
        askers.last_mut().unwrap().hear();
    }
    drop(holder);
    let mut answers: Vec<_> = askers.iter_mut().map(Child::hear).collect();
    answers.sort();
    assert_eq!(answers, ["2, 0 run", "2, 0 run", "2, 0 run", "2, 1 run"]);
    assert!(folder.running("lock").is_empty() && folder.running("tmp").is_empty());
}

#[test]
#[cfg(unix)]
fn a_stopped_holder_is_overtaken_and_can_resume() {
    use rustix::process::Signal;

    let folder = Folder::new();
    let (mut holder, mut asker) = holder_and_asker(&folder, "");
    holder.signal(Signal::STOP);
    assert_eq!(asker.hear(), "2, 1 run");
    holder.signal(Signal::CONT);
    holder.proceed();
    holder.finish();
    assert!(folder.running("lock").is_empty() && folder.running("tmp").is_empty());
}

#[test]
#[cfg(target_os = "linux")]
fn without_locks_the_heartbeat_tells_a_live_holder_from_a_killed_one() {
    let folder = Folder::new();
    let (mut holder, mut asker) = holder_and_asker(&folder, "locks");
    holder.proceed();
    assert_eq!(asker.hear(), "1, 0 run");

    let folder = Folder::new();
    let (holder, mut asker) = holder_and_asker(&folder, "locks");
    drop(holder);
    assert_eq!(asker.hear(), "2, 1 run");
    assert_eq!(outside(&folder.cache(), 0, &crate::support::never), 2);
}

#[test]
#[cfg(target_os = "linux")]
fn without_links_each_process_computes_and_stores() {
    let folder = Folder::new();
    let (_holder, mut asker) = holder_and_asker(&folder, "locks and links");
    assert_eq!(asker.hear(), "2, 1 run");
    assert_eq!(outside(&folder.cache(), 0, &crate::support::never), 2);
}

#[test]
#[cfg(unix)]
fn deep_recursion_does_not_run_out_of_descriptors() {
    let folder = Folder::new();
    let test = "processes::recurser";
    Child::spawn(&mut child::command_after(
        "ulimit -n 32",
        test,
        folder.path(),
        "",
    ))
    .finish();
    assert_eq!(folder.entries().len(), 91);
}

#[test]
#[ignore = "run by the test above"]
fn recurser() {
    #[memoize(cache = cache, skip(cache), persist)]
    fn fib(cache: &Cache, n: u64) -> u64 {
        if n < 2 {
            n
        } else {
            fib(cache, n - 1) + fib(cache, n - 2)
        }
    }
    let Some((dir, _)) = child::assignment() else {
        return;
    };
    assert_eq!(fib(&open(&dir, BUDGET), 90), 2_880_067_194_370_816_120);
}

/// One function, by name, before and after an edit.
fn answer(cache: &Cache, is_edited: bool, key: u32) {
    let got = if is_edited {
        #[memoize(cache = cache, skip(cache), persist)]
        fn edited(cache: &Cache, key: u32) -> Vec<u32> {
            count_run();
            vec![key + 1000; 2000]
        }
        edited(cache, key)
    } else {
        #[memoize(cache = cache, skip(cache), persist)]
        fn edited(cache: &Cache, key: u32) -> Vec<u32> {
            count_run();
            vec![key; 2000]
        }
        edited(cache, key)
    };
    assert_eq!(got, [key + 1000 * u32::from(is_edited); 2000]);
}

/// Waits to begin, asks for every key `rounds` times, and says how many bodies it ran.
#[test]
#[ignore = "run by other tests"]
fn worker() {
    let Some((dir, argument)) = child::assignment() else {
        return;
    };
    let (seed, rounds) = argument.split_once(' ').unwrap();
    let seed: u64 = seed.parse().unwrap();
    let cache = open(&dir, BUDGET);
    let mut keys: Vec<_> = (0..KEYS).collect();
    let mut random = fastrand::Rng::with_seed(seed);
    child::say("ready");
    child::pause();
    for _ in 0..rounds.parse().unwrap() {
        random.shuffle(&mut keys);
        keys.iter()
            .for_each(|&key| answer(&cache, seed % 2 == 1, key));
        cache.clear();
    }
    child::say(runs());
}

fn start_workers(folder: &Folder, rounds: u32) -> Vec<Child> {
    let worker = |seed| {
        Child::new(
            "processes::worker",
            folder.path(),
            format!("{seed} {rounds}"),
        )
    };
    let mut workers: Vec<_> = (0..8).map(worker).collect();
    workers.iter_mut().for_each(|worker| drop(worker.hear()));
    workers.iter_mut().for_each(Child::proceed);
    workers
}

fn total_runs(workers: Vec<Child>) -> u32 {
    let runs = |mut worker: Child| (worker.hear().parse::<u32>().unwrap(), worker.finish()).0;
    workers.into_iter().map(runs).sum()
}

#[test]
fn eight_processes_run_each_body_once_and_neither_version_wipes_the_other() {
    let folder = Folder::new();
    assert_eq!(total_runs(start_workers(&folder, 3)), 2 * KEYS);
    let cache = folder.cache();
    (0..KEYS).for_each(|key| {
        [false, true]
            .into_iter()
            .for_each(|it| answer(&cache, it, key))
    });
    assert_eq!((runs(), cache.stats().functions.len()), (0, 1));
}

#[test]
#[cfg(unix)]
fn every_call_is_right_while_one_process_clears_and_one_dies_mid_write() {
    use std::fs;

    let folder = Folder::new();
    let cache = folder.cache();
    let workers = start_workers(&folder, 8);
    thread::scope(|scope| {
        let waiting = scope.spawn(|| total_runs(workers));
        for round in (0..).take_while(|_| !waiting.is_finished()) {
            if round % 8 == 7 {
                // It fails when a file appears behind it.
                let _ = fs::remove_dir_all(folder.root());
            }
            cache
                .invalidate_function("stored::processes::answer::edited")
                .unwrap();
            if round == 2 {
                die_mid_write(&folder);
            }
            thread::sleep(Duration::from_millis(5));
        }
        assert!(waiting.join().unwrap() >= 2 * KEYS);
    });

    die_mid_write(&folder);
    let is_partial = |draft| fs::metadata(draft).unwrap().len() > 0;
    assert!(folder.running("tmp").into_iter().any(is_partial));
    let cache = folder.cache();
    assert!(computes(&cache, 0, 100_000));
    assert_eq!(
        ["tmp", "lock", "owner"].map(|it| folder.running(it).len()),
        [0, 0, 1]
    );
}

/// The kernel kills a process that writes past its limit on the size of files.
#[cfg(unix)]
fn die_mid_write(folder: &Folder) {
    let setup = "ulimit -c 0; ulimit -f 64";
    let mut command = child::command_after(setup, "processes::writer", folder.path(), "");
    let status = Child::spawn(&mut command).wait();
    let signal = std::os::unix::process::ExitStatusExt::signal(&status);
    assert_eq!(signal, Some(rustix::process::Signal::XFSZ.as_raw()));
}

#[test]
#[ignore = "run by the test above"]
fn writer() {
    let Some((dir, _)) = child::assignment() else {
        return;
    };
    assert!(computes(&open(&dir, BUDGET), 0, 100_000));
}

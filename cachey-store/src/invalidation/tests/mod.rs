//! The log in terms of bytes. Each `Stores` stands for a process.

mod earlier;
mod golden;
mod server;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::Duration,
};

use tempfile::TempDir;

use self::server::Server;
use crate::{
    Access, Address, Claim, Code, Dependencies, Disk, Encoded, Header, Heard, Lookup, NameHash,
    Outdated, Stores, Subject, SubjectDependency, Tier, sync::Mutex,
};

/// Its log has segments of 127 records.
const BUDGET: u64 = 1 << 20;

/// In memory where that can be had, since every invalidation is flushed.
fn tempdir() -> std::io::Result<TempDir> {
    tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())
}

fn open(dir: impl AsRef<Path>) -> Stores {
    let mut stores = Stores::default();
    stores.set_disk(Disk::open(dir, BUDGET).unwrap());
    stores
}

fn machine(dir: &TempDir, server: &Server) -> Stores {
    let mut stores = open(dir);
    stores.set(Arc::new(server.clone()));
    stores
}

fn listening(stores: &Stores) -> impl Fn() -> Vec<Heard> + use<> {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&heard);
    stores.subscribe(Box::new(move |it| sink.lock().push(it)));
    move || std::mem::take(&mut heard.lock())
}

fn versioned(function: &'static str, version: u8, call: u8) -> Address {
    Address {
        function,
        code: Code::default(),
        version: [version; 32],
        arguments: [call; 32],
        key: blake3::hash(&[function.as_bytes(), &[version, call]].concat()).into(),
    }
}

fn page(call: u8) -> Address {
    versioned("page", 0, call)
}

fn tag(number: u32) -> Subject {
    Subject::Tag(u128::from(number).to_le_bytes())
}

fn resting_on(subject: Subject) -> Dependencies {
    Dependencies {
        subjects: vec![SubjectDependency {
            subject,
            label: "user".into(),
            is_foreign: false,
        }],
        is_volatile: !matches!(subject, Subject::Function(_)),
        ..Dependencies::default()
    }
}

fn claim(stores: &Stores, address: &Address) -> Claim {
    match stores.look(address, Access::Alone, &mut |_, _| Ok(()), &mut Vec::new()) {
        Lookup::Miss(claim) => claim,
        _ => panic!("it is there already"),
    }
}

fn publish(stores: &Stores, claim: Claim, dependencies: Dependencies) -> bool {
    let header = Header {
        dependencies,
        ..claim.header(Duration::from_secs(1))
    };
    let encode = &mut |_| Ok(Encoded::from_bytes(1, b"value"));
    stores.publish(claim, header, encode, &mut Vec::new())
}

fn store(stores: &Stores, address: &Address, subject: Subject) {
    assert!(publish(stores, claim(stores, address), resting_on(subject)));
}

fn tier(stores: &Stores, address: &Address) -> Option<Tier> {
    match stores.look(address, Access::Alone, &mut |_, _| Ok(()), &mut Vec::new()) {
        Lookup::Hit(tier) => Some(tier),
        _ => None,
    }
}

fn hits(stores: &Stores, address: &Address) -> bool {
    let peeked = stores.peek(address, &mut |_, _| Ok(()), &mut Vec::new());
    assert_eq!(peeked, tier(stores, address));
    peeked.is_some()
}

fn segments(dir: &TempDir) -> Vec<PathBuf> {
    let files = fs::read_dir(dir.path().join("cachey-v1/invalidations")).unwrap();
    files.map(|file| file.unwrap().path()).collect()
}

/// Makes the log forget all that it holds.
fn flood(stores: &Stores) {
    let other = Subject::Function(NameHash::of("flood"));
    (0..300).for_each(|_| stores.announce(other, 0).unwrap());
}

fn set(stores: &Stores, address: &Address, cause: u64) {
    let accept = &mut |_: &Header, _| Ok(());
    let Lookup::Miss(claim) = stores.look(address, Access::Overwrite, accept, &mut Vec::new())
    else {
        panic!("it does not read");
    };
    let dependencies = Dependencies {
        cause,
        ..Dependencies::default()
    };
    assert!(publish(stores, claim, dependencies));
    let _ = stores.announce(Subject::call(address), cause);
}

#[test]
fn an_announcement_outdates_what_rests_on_its_subject_and_nothing_else() {
    let (user, name) = (|call| versioned("user", 0, call), NameHash::of("user"));
    let (seven, eight) = (Subject::call(&user(7)), Subject::call(&user(8)));
    let other = Subject::Function(NameHash::of("other"));
    for (rested_on, announced, spared) in [
        (tag(1), tag(1), tag(2)),
        (Subject::AnyTag, tag(1), seven),
        (seven, seven, eight),
        (Subject::AnyCall(name), seven, Subject::AnyTag),
        (Subject::Function(name), Subject::Function(name), other),
    ] {
        let dir = tempdir().unwrap();
        let running = open(&dir);
        store(&running, &page(7), rested_on);
        store(&running, &page(8), spared);
        open(&dir).announce(announced, 0).unwrap();
        for stores in [&running, &open(&dir)] {
            assert!(!hits(stores, &page(7)) && hits(stores, &page(8)));
        }
        let why = Outdated::Dependency(rested_on, "user".into());
        assert_eq!(claim(&running, &page(7)).outdated(), Some(&why));
        store(&running, &page(7), rested_on);
        assert!(hits(&open(&dir), &page(7)));
    }
}

#[test]
fn a_run_is_not_stored_if_what_it_rests_on_was_announced_meanwhile() {
    let dir = tempdir().unwrap();
    let stores = open(&dir);
    let claims = [1, 2].map(|call| claim(&stores, &page(call)));
    open(&dir).announce(tag(1), 0).unwrap();
    let [first, second] = claims;
    assert!(!publish(&stores, first, resting_on(tag(1))));
    assert!(publish(&stores, second, resting_on(tag(2))));
    assert!(!stores.contains(&page(1)));
}

#[test]
fn a_refresh_spares_only_its_own_results_from_only_its_own_announcements() {
    let dir = tempdir().unwrap();
    let stores = open(&dir);
    let refresh = |call, subject| {
        let dependencies = Dependencies {
            cause: 5,
            ..resting_on(subject)
        };
        assert!(publish(&stores, claim(&stores, &page(call)), dependencies));
    };
    store(&stores, &page(0), tag(1));
    refresh(1, tag(1));
    refresh(2, tag(2));
    for (number, cause) in [(1, 5), (2, 6), (2, 5)] {
        stores.announce(tag(number), cause).unwrap();
    }
    let hits = [0, 1, 2].map(|call| hits(&open(&dir), &page(call)));
    assert_eq!(hits, [false, true, false]);
}

#[test]
fn invalidating_a_call_reaches_every_code_version_in_every_store() {
    let (dir, server) = (tempdir().unwrap(), Server::default());
    let stores = machine(&dir, &server);
    let (old, new) = (versioned("user", 1, 7), versioned("user", 2, 7));
    store(&stores, &old, tag(0));
    assert!(!stores.invalidate(&new).unwrap());
    assert!(!open(&dir).contains(&old));
    assert!(!hits(&machine(&tempdir().unwrap(), &server), &old));
}

#[test]
fn a_subscriber_hears_once_of_what_others_announce_after_it_began() {
    let dir = tempdir().unwrap();
    let other = open(&dir);
    other.announce(tag(1), 0).unwrap();
    let stores = open(&dir);
    let heard = listening(&stores);
    other.announce(tag(2), 0).unwrap();
    stores.announce(tag(3), 0).unwrap();
    drop(claim(&stores, &page(0)));
    assert_eq!(heard(), [Heard::Subject(tag(2))]);
    drop(claim(&stores, &page(0)));
    assert_eq!(heard(), []);
    (0..500).for_each(|number| other.announce(tag(number), 0).unwrap());
    drop(claim(&stores, &page(0)));
    let heard = heard();
    let is_heard = |number| {
        heard.contains(&Heard::Subject(tag(number))) || heard.contains(&Heard::Tags(number as u16))
    };
    assert!((0..500).all(is_heard) && !heard.contains(&Heard::Gap));
}

#[test]
fn endless_tags_take_bounded_space_and_cost_only_results_with_tags() {
    let dir = tempdir().unwrap();
    let stores = open(&dir);
    let call = Subject::call(&versioned("user", 0, 7));
    store(&stores, &page(0), tag(0));
    store(&stores, &page(1), call);
    (0..3000).for_each(|number| stores.announce(tag(number), 0).unwrap());
    let len = |file| fs::metadata(file).unwrap().len();
    assert!(segments(&dir).into_iter().map(len).sum::<u64>() <= BUDGET / 64 + (26 << 10));
    assert!(!hits(&open(&dir), &page(0)) && hits(&open(&dir), &page(1)));
}

#[test]
fn what_the_log_has_forgotten_costs_only_what_shares_its_mark() {
    let (name, other) = (NameHash::of("user"), NameHash::of("other"));
    let call = |name, number| Subject::Call(name, [number; 16]);
    let groups = u32::from(Subject::TAG_GROUPS);
    for (announced, shares, spared) in [
        (tag(1), tag(1 + groups), tag(2)),
        (call(name, 1), call(name, 2), call(other, 1)),
        (Subject::Function(name), Subject::Function(name), tag(1)),
    ] {
        let dir = tempdir().unwrap();
        let running = open(&dir);
        for (call, subject) in (0..).zip([announced, shares, spared]) {
            store(&running, &page(call), subject);
        }
        open(&dir).announce(announced, 0).unwrap();
        flood(&open(&dir));
        for stores in [&running, &open(&dir)] {
            assert_eq!(
                [0, 1, 2].map(|it| hits(stores, &page(it))),
                [false, false, true]
            );
        }
    }
}

#[test]
fn an_old_entry_is_spared_by_a_log_that_began_after_it() {
    let dir = tempdir().unwrap();
    let user = |call| Subject::call(&versioned("user", 0, call));
    store(&open(&dir), &page(0), user(1));
    flood(&open(&dir));
    open(&dir).announce(user(2), 0).unwrap();
    assert!(hits(&open(&dir), &page(0)));
}

#[test]
fn an_entry_outlasts_other_calls_of_its_own_version_but_not_its_call_of_another() {
    let dir = tempdir().unwrap();
    let stores = open(&dir);
    let (old, new) = (
        |call| versioned("user", 1, call),
        |call| versioned("user", 2, call),
    );
    set(&stores, &old(0), 1);
    (0..200).for_each(|call| set(&stores, &new(call), 2 + u64::from(call)));
    assert!(stores.invalidate(&new(9)).unwrap());
    flood(&stores);
    let later = open(&dir);
    assert!((0..200).all(|call| hits(&later, &new(call)) == (call != 9)));
    assert!(later.contains(&old(0)) && !hits(&later, &old(0)));
}

#[test]
fn a_folders_copy_does_not_outlast_a_set_on_another_machine() {
    let (dir, server) = (tempdir().unwrap(), Server::default());
    set(&machine(&dir, &server), &page(0), 1);
    set(&machine(&tempdir().unwrap(), &server), &page(0), 2);
    flood(&machine(&dir, &server));
    assert_eq!(tier(&machine(&dir, &server), &page(0)), Some(Tier::Redis));
}

#[test]
fn a_mark_is_not_taken_for_one_that_has_had_its_place() {
    let dir = tempdir().unwrap();
    open(&dir).announce(tag(9), 0).unwrap();
    let [file] = segments(&dir).try_into().unwrap();
    let older = fs::read(&file).unwrap();
    open(&dir).announce(tag(0), 0).unwrap();
    store(&open(&dir), &page(0), tag(0));
    fs::write(file, older).unwrap();
    open(&dir).announce(tag(0), 0).unwrap();
    assert!(!hits(&open(&dir), &page(0)));
}

#[test]
fn no_announcement_is_lost_while_many_move_the_log_on() {
    let dir = tempdir().unwrap();
    let stores = open(&dir);
    let heard = listening(&stores);
    drop(claim(&stores, &page(0)));
    let writers: Vec<_> = (0..6).map(|_| open(&dir)).collect();
    for round in 0..40 {
        let tags = |writer: usize| (0..10).map(move |n| tag(round * 100 + writer as u32 * 10 + n));
        thread::scope(|scope| {
            for (writer, stores) in writers.iter().enumerate() {
                scope.spawn(move || tags(writer).for_each(|it| stores.announce(it, 0).unwrap()));
            }
            drop(claim(&stores, &page(0)));
        });
        drop(claim(&stores, &page(0)));
        let heard = heard();
        assert!(heard.iter().all(|it| matches!(it, Heard::Subject(_))));
        assert!(
            (0..6)
                .flat_map(tags)
                .all(|it| heard.contains(&Heard::Subject(it)))
        );
    }
}

#[test]
fn a_log_that_is_damaged_or_lost_drops_what_is_volatile_and_begins_again() {
    let damages: [fn(&mut Vec<u8>); 5] = [
        |bytes| bytes[10] ^= 1,
        |bytes| *bytes.last_mut().unwrap() ^= 1,
        |bytes| bytes.truncate(64),
        |bytes| bytes.truncate(100),
        Vec::clear,
    ];
    for damage in damages {
        let dir = tempdir().unwrap();
        let stores = open(&dir);
        stores.announce(tag(9), 0).unwrap();
        store(&stores, &page(0), tag(0));
        store(&stores, &page(1), Subject::Function(NameHash::of("pure")));
        stores.announce(tag(0), 0).unwrap();
        let [file] = segments(&dir).try_into().unwrap();
        let mut bytes = fs::read(&file).unwrap();
        damage(&mut bytes);
        fs::write(file, bytes).unwrap();

        let stores = open(&dir);
        assert!(!hits(&stores, &page(0)) && hits(&stores, &page(1)));
        store(&stores, &page(0), tag(0));
        assert!(hits(&open(&dir), &page(0)));
        stores.announce(tag(0), 0).unwrap();
        assert!(!hits(&open(&dir), &page(0)));
    }
}

#[test]
fn announcing_creates_no_folder() {
    let (dir, mut stores) = (tempdir().unwrap(), Stores::default());
    stores.set_disk(Disk::at(&dir.path().join("cache"), BUDGET));
    stores.set(Arc::new(Server::default()));
    stores.announce(tag(1), 0).unwrap();
    stores.invalidate_function("page").unwrap();
    assert_eq!(fs::read_dir(dir).unwrap().count(), 0);
}

#[test]
fn a_machine_that_was_away_drops_from_its_disk_what_it_missed() {
    for is_emptied in [false, true] {
        let (dir, server) = (tempdir().unwrap(), Server::default());
        let other = tempdir().unwrap();
        store(&machine(&other, &server), &page(0), tag(0));
        store(&machine(&dir, &server), &page(1), tag(1));
        let tiers = [(); 2].map(|()| tier(&machine(&dir, &server), &page(0)));
        assert_eq!(tiers, [Some(Tier::Redis), Some(Tier::Disk)]);

        machine(&other, &server).announce(tag(0), 0).unwrap();
        server.0.lock().is_down = true;
        let stores = machine(&dir, &server);
        assert!(hits(&stores, &page(0)));
        server.0.lock().is_down = false;
        if is_emptied {
            server.empty();
        }
        assert!(!hits(&stores, &page(0)) && !hits(&open(&dir), &page(0)));
        assert_eq!(hits(&open(&dir), &page(1)), !is_emptied);

        store(&stores, &page(0), tag(0));
        assert_eq!(tier(&machine(&dir, &server), &page(0)), Some(Tier::Disk));
    }
}

#[test]
fn a_failed_announcement_is_delivered_by_this_process_or_the_next_on_its_folder() {
    for is_restarted in [false, true] {
        let (dir, server) = (tempdir().unwrap(), Server::default());
        let mut stores = machine(&dir, &server);
        let elsewhere = || machine(&tempdir().unwrap(), &server);
        store(&stores, &page(0), tag(0));
        store(&stores, &page(1), tag(1));
        server.0.lock().is_down = true;
        assert!(stores.announce(tag(0), 0).is_err());
        flood(&open(&dir));
        server.0.lock().is_down = false;
        assert!(hits(&elsewhere(), &page(0)));
        if is_restarted {
            stores = machine(&dir, &server);
        }
        assert!(!hits(&stores, &page(0)));
        assert!(!hits(&elsewhere(), &page(0)) && hits(&elsewhere(), &page(1)));

        store(&elsewhere(), &page(0), tag(0));
        assert!(
            hits(&machine(&dir, &server), &page(0)),
            "it was delivered twice"
        );
    }
}

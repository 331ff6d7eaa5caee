//! Entries from before there were marks, and the invalidations that their logs hold.

use std::{fs, io::Write};

use tempfile::TempDir;

use super::{flood, hits, open, tag, tempdir, versioned};
use crate::{
    Address, Code, NameHash, Subject,
    disk::tests::golden::{FUNCTION, address, copy, golden},
    invalidation::prefix,
};

/// The only one of format 2 that is volatile. It rests on `golden::parse` and on tags.
const FULL: u8 = 1;

fn folder(format: &str) -> TempDir {
    let dir = tempdir().unwrap();
    copy(&golden().with_file_name(format), dir.path());
    dir
}

/// As release 0.1.1 wrote it.
fn record(kind: u8, subject: Option<Subject>, number: u64) -> Vec<u8> {
    let mut bytes = vec![kind];
    bytes.extend(subject.iter().flat_map(|it| it.to_bytes()));
    bytes.resize(48, 0);
    bytes.extend(number.to_le_bytes());
    [&bytes, &blake3::hash(&bytes).as_bytes()[..8]].concat()
}

fn served(dir: &TempDir) -> [bool; 3] {
    [0, FULL, 2].map(|call| hits(&open(dir), &address(FUNCTION, call)))
}

#[test]
fn what_a_format_2_log_holds_is_never_forgotten() {
    let function = |name| Subject::Function(NameHash::of(name));
    for (announced, expected) in [
        (function("unrelated"), [true, true, true]),
        (function("golden::parse"), [true, false, true]),
        (Subject::Tag([4; 16]), [true, false, true]),
        (function(FUNCTION), [false, false, false]),
    ] {
        let dir = folder("v2");
        let log = dir.path().join("cachey-v1/invalidations/0");
        let mut log = fs::File::options().append(true).open(log).unwrap();
        log.write_all(&record(2, Some(announced), 1)).unwrap();
        assert_eq!(served(&dir), expected);
        flood(&open(&dir));
        assert_eq!(served(&dir), expected);
    }
}

#[test]
fn a_format_2_log_that_was_cut_keeps_its_functions_and_puts_the_volatile_in_doubt() {
    for (carried, is_kept) in [("unrelated", true), (FUNCTION, false)] {
        let dir = folder("v2");
        let logs = dir.path().join("cachey-v1/invalidations");
        let begin = fs::read(logs.join("0")).unwrap()[..64].to_vec();
        let carried = record(3, Some(Subject::Function(NameHash::of(carried))), 1 << 32);
        fs::write(logs.join("5"), [begin, carried].concat()).unwrap();
        fs::remove_file(logs.join("0")).unwrap();
        assert_eq!(served(&dir), [is_kept, false, is_kept]);
        flood(&open(&dir));
        assert_eq!(served(&dir), [is_kept, false, is_kept]);
    }
}

#[test]
fn a_format_2_entry_outlasts_the_invalidation_of_other_calls() {
    let dir = folder("v2");
    assert!(open(&dir).invalidate(&address(FUNCTION, 2)).unwrap());
    flood(&open(&dir));
    assert_eq!(served(&dir), [true, true, false]);
}

#[test]
fn any_integer_tag_reaches_a_format_2_entry_with_a_tag() {
    use crate::{Dependencies, Position, SubjectDependency, invalidation::index::Index};
    use crate::{Heard, Mark, invalidation::Announcement, invalidation::Cursor};

    let mut entry = Dependencies {
        stamp: Some(Position { log: 1, count: 1 }),
        ..super::resting_on(tag(7))
    };
    for (announced, holds) in [(tag(8), true), (Subject::integer_tag([8; 16]), false)] {
        let (mut index, count) = (Index::starting(1, &Default::default()), 2);
        let item = Announcement::anonymous(Heard::Subject(announced));
        let head = Cursor {
            log: 1,
            count,
            check: 0,
        };
        index.extend(head, &[(Mark { count, id: 1 }, item)], 10);
        assert_eq!(index.judge_entry(&super::page(0), &entry).is_ok(), holds);
    }
    entry.widen_old_tags();
    let is_any_tag = |it: &SubjectDependency| it.subject == Subject::AnyTag;
    assert!(
        entry.subjects.iter().any(is_any_tag),
        "for what is built on it"
    );
}

#[test]
fn a_format_1_entry_is_a_miss_once_anything_that_it_may_rest_on_is_invalidated() {
    let dir = folder("v1");
    let results = dir.path().join("cachey-v1/results/491e99c18b6dfca1");
    let file = fs::read_dir(results).unwrap().next().unwrap().unwrap();
    let (name, bytes) = (file.file_name(), fs::read(file.path()).unwrap());
    let arguments = u128::from_str_radix(&name.to_str().unwrap()[17..], 16).unwrap();
    let old = Address {
        function: FUNCTION,
        code: Code::default(),
        version: prefix(&bytes[24 + 73..]),
        arguments: bytemuck::cast([arguments.to_be_bytes(); 2]),
        key: prefix(&bytes[24 + 41..]),
    };
    let sibling = Address {
        arguments: [0; 32],
        ..old.clone()
    };
    open(&dir).invalidate(&sibling).unwrap();
    assert!(hits(&open(&dir), &old));

    open(&dir).invalidate(&versioned("inner", 0, 1)).unwrap();
    assert!(!hits(&open(&dir), &old));
}

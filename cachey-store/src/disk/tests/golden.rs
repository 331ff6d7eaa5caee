//! `cachey-core/golden/v2` was written by release 0.1.1. Every later one must read it, so it never
//! changes. The core's tests pin the encodings of values.

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, UNIX_EPOCH},
};

use tempfile::TempDir;

use super::{id, open};
use crate::{
    Access, Address, ArgumentOutline, Code, Dependencies, Encoded, FileDependency, Header, Lookup,
    NameHash, Outline, Payload, Subject, SubjectDependency,
    disk::{budget::Budget, entry::USES_LEN, folder::Folder, inspect::Inspector},
};

pub(crate) const FUNCTION: &str = "golden::load";

pub(crate) fn address(function: &'static str, call: u8) -> Address {
    Address {
        function,
        code: Code {
            items: "01 load\n",
            ..Code::default()
        },
        version: [1; 32],
        arguments: [call; 32],
        key: [call + 100; 32],
    }
}

/// Each entry's header, whether it is mapped, and its payload.
fn entries() -> [(Header, bool, Vec<u8>); 4] {
    let year = |year: u64| Some(UNIX_EPOCH + Duration::from_secs((year - 1970) * 31_556_952));
    let plain = |call| Header {
        key: address(FUNCTION, call).key,
        version: address(FUNCTION, call).version,
        name: FUNCTION.to_owned(),
        cost: Duration::from_secs(1500),
        made: year(2020),
        ..Header::default()
    };
    let subject = |subject| SubjectDependency {
        subject,
        label: "src/main.rs:7".to_owned(),
        is_foreign: subject == Subject::AnyTag,
    };
    let name = NameHash::of("golden::parse");
    let subjects = [
        Subject::Function(name),
        Subject::Call(name, [3; 16]),
        Subject::Tag([4; 16]),
        Subject::AnyCall(name),
        Subject::AnyTag,
    ];
    let file = |(glob, content): (Option<&str>, _)| FileDependency {
        path: "data".into(),
        glob: glob.map(str::to_owned),
        content,
    };
    let full = Header {
        fresh_until: year(2400),
        expires: year(2500),
        dependencies: Dependencies {
            files: [(None, None), (Some("*.csv"), Some([5; 32]))]
                .map(file)
                .into(),
            subjects: subjects.map(subject).into(),
            is_volatile: true,
            origin: (6, 7),
            ..Dependencies::default()
        },
        outline: Some(Outline {
            arguments: vec![ArgumentOutline {
                name: "rows".to_owned(),
                digest: Some(8),
                holds_task: false,
            }],
            files: vec![("data/a.csv".to_owned(), 9)],
            stages: Vec::new(),
            reason: Some("it expired".to_owned()),
        }),
        ..plain(1)
    };
    [
        (plain(0), false, b"plain".into()),
        (full, false, b"with every section".into()),
        (plain(2), true, (0..=255).collect()),
        // A compressed block, and one too short to shrink.
        (plain(3), false, b"row,".repeat((1 << 16) + 1)),
    ]
}

pub(crate) fn golden() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../cachey-core/golden/v2")
}

pub(crate) fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for child in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if child.path().is_dir() {
            copy(&child.path(), &to.join(child.file_name()));
        } else {
            fs::copy(child.path(), to.join(child.file_name())).unwrap();
        }
    }
}

#[test]
fn the_golden_folder_is_read_and_its_entries_are_written_alike() {
    let dir = TempDir::new().unwrap();
    copy(&golden(), dir.path());
    let (stores, folder) = (open(dir.path(), 1000), Folder::within(dir.path()));
    for (call, (mut expected, is_mapped, bytes)) in (0..).zip(entries()) {
        let at = address(FUNCTION, call);
        let accept = &mut |header: &Header, payload: Payload| {
            // The log's identity was random.
            assert!(header.dependencies.stamp.is_some());
            expected.dependencies.stamp = header.dependencies.stamp;
            assert_eq!((header, payload.is_mapped), (&expected, is_mapped));
            assert!(payload.bytes(0..payload.len).unwrap() == bytes);
            assert_eq!(
                (payload.start % 64, payload.blocks.is_some()),
                (0, call == 3)
            );
            Ok(())
        };
        let found = stores.look(&at, Access::Share, accept, &mut Vec::new());
        assert!(matches!(found, Lookup::Hit(_)), "entry {call}");

        // Another release of the compressor may choose other bytes.
        if call != 3 {
            let value = &Encoded {
                is_mapped,
                ..Encoded::from_bytes(1, &bytes)
            };
            let file = tempfile::NamedTempFile::new().unwrap();
            let envelope = crate::envelope::Envelope {
                header: &expected,
                value,
            };
            crate::disk::entry::write(file.as_file(), &envelope).unwrap();
            let [new, old] = [file.path(), &folder.entry(id(&at))].map(|it| fs::read(it).unwrap());
            assert_eq!(new[USES_LEN..], old[USES_LEN..], "entry {call}");
        }
    }

    let books = Budget { bytes: 1 << 30 }.books(&folder);
    let indexed: Vec<_> = books
        .sample(10)
        .unwrap()
        .iter()
        .map(|it| it.charge.id)
        .collect();
    assert!((0..4).all(|call| indexed.contains(&id(&address(FUNCTION, call)))));
    let inspector = Inspector::open(dir.path()).unwrap();
    let record = inspector.read_record(&inspector.functions().unwrap()[0].records[0]);
    assert!(record.is_some_and(|record| !record.needs_executable()));

    // The log is read too: the stamps hold until a subject is announced after them.
    stores.announce(Subject::Tag([4; 16]), 0).unwrap();
    let hits = [0, 1].map(|call| {
        stores
            .peek(
                &address(FUNCTION, call),
                &mut |_, _| Ok(()),
                &mut Vec::new(),
            )
            .is_some()
    });
    assert_eq!(hits, [true, false]);
}

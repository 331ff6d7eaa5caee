//! `golden/marks` was written by release 0.2.0. Every later one must read it, so it never changes.

use std::path::Path;

use super::{Server, hits, machine, open, page, store, tag, tempdir};
use crate::{Header, VariableDependency, disk::tests::golden::copy};

#[test]
fn the_golden_folder_keeps_its_marks_its_log_and_its_debts() {
    let dir = tempdir().unwrap();
    copy(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("golden/marks"),
        dir.path(),
    );
    // Each rests on the tag of its number. The summary covers the first, and the log the third. The
    // second came after its tag.
    let stores = open(&dir);
    assert!((0..3).all(|call| stores.contains(&page(call))));
    assert_eq!(
        [0, 1, 2].map(|call| hits(&stores, &page(call))),
        [false, true, false]
    );
    let accept = &mut |header: &Header, _| {
        let variable = VariableDependency {
            name: "SCALE".into(),
            digest: Some([6; 32]),
        };
        assert_eq!(header.dependencies.variables, [variable]);
        Ok(())
    };
    assert!(stores.peek(&page(1), accept, &mut Vec::new()).is_some());

    let (server, elsewhere) = (Server::default(), tempdir().unwrap());
    store(&machine(&elsewhere, &server), &page(9), tag(9));
    assert!(!hits(&machine(&dir, &server), &page(9)), "that tag is owed");
}

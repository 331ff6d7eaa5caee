//! Files pass from a call to its callers.

use std::fs;

use cachey::InputFile;

use crate::graph::{Step, load};
use crate::lab::{Source::File, each_way};

#[test]
fn callers_run_again_when_a_file_that_an_inner_call_took_changes() {
    for has_inner_call_hit in [false, true] {
        each_way(&[Step::Load(0)], |lab| {
            for version in 1..=2 {
                lab.change(File(0));
                if has_inner_call_hit {
                    assert_eq!(load(lab, &InputFile::new(lab.path(0))), Ok(version));
                }
                lab.assert_runs(&[version]);
            }
        });
    }
}

#[test]
fn callers_run_again_when_a_file_that_a_helper_named_changes() {
    each_way(&[Step::Read(0), Step::Read(1)], |lab| {
        lab.change(File(0));
        lab.assert_runs(&[1]);
        lab.ask(3);
        lab.change(File(0));
        lab.assert_runs(&[2]);
        lab.assert_hits(3, &[0]);
    });
}

#[test]
fn a_caller_that_skipped_a_missing_file_runs_again_when_it_appears() {
    for step in [Step::Read(0), Step::Load(0)] {
        each_way(&[step], |lab| {
            lab.assert_runs(&[0]);
            lab.change(File(0));
            lab.assert_runs(&[1]);
        });
    }
}

#[test]
fn a_file_that_is_changed_back_gives_the_first_result() {
    each_way(&[Step::Load(0)], |lab| {
        for version in [1, 2, 1, 0, 1] {
            lab.set(File(0), version);
            assert_eq!(lab.ask(0).0, [version]);
        }
    });
}

#[test]
fn a_body_that_wrote_a_file_runs_again_once_it_is_deleted_or_overwritten() {
    let write = Step::custom(|lab| {
        fs::write(lab.path(0), "written").unwrap();
        let file = InputFile::new(lab.path(0));
        [(0, fs::read(file).unwrap().len() as u32)].into()
    });
    each_way(&[write], |lab| {
        lab.assert_runs(&[7]);
        lab.set(File(0), 0);
        lab.assert_runs(&[7]);
        lab.set(File(0), 1);
        lab.assert_runs(&[7]);
    });
}

#[test]
fn a_result_is_not_kept_if_its_file_changes_while_a_caller_runs() {
    let read_then_change = Step::custom(|lab| {
        let version = load(lab, &InputFile::new(lab.path(0))).unwrap();
        if version == 1 {
            lab.change(File(0));
        }
        [(0, version)].into()
    });
    each_way(&[read_then_change], |lab| {
        lab.change(File(0));
        assert_eq!(lab.ask(0).0, [1]);
        lab.assert_runs(&[2]);
    });
}

#[test]
fn a_file_under_untracked_is_no_dependency() {
    each_way(&[Step::Untracked(Step::Load(0).into())], |lab| {
        lab.change(File(0));
        lab.assert_runs(&[1]);
        lab.change(File(0));
        lab.assert_hits(0, &[1]);
    });
}

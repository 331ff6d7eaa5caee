//! A job that ends in its ninetieth run of 180 resumes from there.

use crate::support::{Service, expected, list, memory, panic_of, triple};

/// Two to a run, so run 90 begins with this one.
const STOP: u32 = 178;
const ALL: std::ops::Range<u32> = 0..360;

fn stopping<'a>(stop: impl Fn() -> Result<(), String> + Send + Sync + 'a) -> Service<'a> {
    Service::with(
        2,
        move |items| if items[0] == STOP { stop() } else { Ok(()) },
    )
}

#[track_caller]
fn assert_resumes(retry: impl FnOnce(&Service<'_>, Vec<u32>) -> Result<Vec<u64>, String>) {
    let service = Service::taking(2);
    assert_eq!(retry(&service, list(ALL)), Ok(expected(&list(ALL))));
    assert_eq!(service.runs().concat(), list(STOP..ALL.end));
}

#[test]
fn an_error_keeps_the_finished_runs() {
    let (cache, service) = (memory(), stopping(|| Err("refused".to_owned())));
    assert_eq!(
        triple(&cache, &service, &list(ALL)),
        Err("refused".to_owned())
    );
    assert_eq!(service.runs().len(), 90);
    assert_resumes(|service, items| triple(&cache, service, &items));
}

#[test]
fn a_panic_keeps_the_finished_runs() {
    let (cache, service) = (
        memory(),
        stopping(|| std::panic::panic_any("broken".to_owned())),
    );
    assert_eq!(panic_of(|| triple(&cache, &service, &list(ALL))), "broken");
    assert_resumes(|service, items| triple(&cache, service, &items));
}

#[cfg(feature = "disk")]
mod on_disk {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
    use std::task::Poll;

    use futures_lite::future::{block_on, or, poll_fn};
    use tempfile::TempDir;

    use super::*;
    use crate::child::{Child, assignment, pause, say};
    use crate::support::{on_disk, stored, stored_async};

    #[test]
    fn cancelling_keeps_the_finished_runs_and_one_that_is_being_stored() {
        let (folder, has_run) = (TempDir::new().unwrap(), AtomicBool::new(false));
        let service = Service::with(2, |items| {
            has_run.store(items[1] + 1 == STOP, SeqCst);
            Ok(())
        });
        let cancel = poll_fn(|_| {
            if has_run.load(SeqCst) {
                Poll::Ready(Ok(vec![]))
            } else {
                Poll::Pending
            }
        });
        let cache = on_disk(&folder);
        assert_eq!(
            block_on(or(stored_async(&cache, &service, 1, list(ALL)), cancel)),
            Ok(vec![])
        );
        assert_eq!(cache.stats().disk.stores, u64::from(STOP));
        assert_resumes(|service, items| {
            block_on(stored_async(&on_disk(&folder), service, 1, items))
        });
    }

    #[test]
    fn an_error_among_overlapping_runs_keeps_all_that_finished() {
        let (folder, service) = (
            TempDir::new().unwrap(),
            stopping(|| Err("refused".to_owned())),
        );
        let outcome = block_on(stored_async(&on_disk(&folder), &service, 4, list(ALL)));
        assert_eq!(outcome, Err("refused".to_owned()));
        let (mut first, again) = (service.items(), Service::taking(2));
        block_on(stored_async(&on_disk(&folder), &again, 4, list(ALL))).unwrap();
        first.retain(|item| item / 2 != STOP / 2);
        first.extend(again.items());
        first.sort_unstable();
        assert_eq!(first, list(ALL));
    }

    #[test]
    #[ignore = "run by another test"]
    fn job() {
        let Some((folder, _)) = assignment() else {
            return;
        };
        let service = stopping(|| {
            say("in run 90");
            pause();
            Ok(())
        });
        stored(&on_disk(folder), &service, &list(ALL)).unwrap();
    }

    #[test]
    fn killing_keeps_the_finished_runs() {
        let folder = TempDir::new().unwrap();
        let mut child = Child::new("interruptions::on_disk::job", folder.path(), "");
        assert_eq!(child.hear(), "in run 90");
        drop(child);
        assert_resumes(|service, items| stored(&on_disk(&folder), service, &items));
    }
}

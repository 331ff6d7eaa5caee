//! What other systems do to mapped entries, simulated by refusing system calls.

#![cfg(target_os = "linux")]

use std::{fs, thread};

use cachey::{Cache, Mapped, memoize};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use crate::support::{Folder, count_run, runs};

#[memoize(cache = cache, skip(cache), persist, entry = block_entry)]
fn block(cache: &Cache) -> Mapped<u8> {
    count_run();
    thread::sleep(std::time::Duration::from_millis(50));
    vec![7; 2 << 20].into()
}

/// Runs `work` on a thread to which `calls` are denied.
fn refusing<T: Send>(calls: &[i64], work: impl FnOnce() -> T + Send) -> T {
    let filter = SeccompFilter::new(
        calls.iter().map(|&call| (call, Vec::new())).collect(),
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EACCES as u32),
        std::env::consts::ARCH.try_into().unwrap(),
    );
    let filter = BpfProgram::try_from(filter.unwrap()).unwrap();
    let work = || seccompiler::apply_filter(&filter).map(|()| work()).unwrap();
    thread::scope(|scope| scope.spawn(work).join().unwrap())
}

fn is_mapped(folder: &Folder) -> bool {
    let mappings = fs::read_to_string("/proc/self/maps").unwrap();
    mappings.contains(folder.path().to_str().unwrap())
}

#[test]
fn a_mapped_entry_that_cannot_be_deleted_is_not_served_again() {
    let folder = Folder::new();
    block(&folder.cache());
    let held = block(&folder.cache());
    assert!(is_mapped(&folder) && runs() == 1);

    let deletions = [
        libc::SYS_unlinkat,
        #[cfg(target_arch = "x86_64")]
        libc::SYS_unlink,
    ];
    let invalidate = || block_entry(&folder.cache()).invalidate();
    assert!(refusing(&deletions, invalidate).unwrap());
    assert!(folder.entries().is_empty() && folder.running("tmp").len() == 1);

    assert!(block(&folder.cache())[..] == held[..] && runs() == 1);
    assert!(folder.running("tmp").is_empty());
}

#[test]
fn an_entry_on_a_file_system_that_is_not_known_to_be_local_is_copied() {
    let folder = Folder::new();
    let (computed, cache) = (block(&folder.cache()), folder.cache());
    let read = refusing(&[libc::SYS_fstatfs], || block(&cache));
    assert!(read[..] == computed[..] && cache.stats().disk.hits == 1 && !is_mapped(&folder));
}

#[test]
fn hits_of_one_entry_share_a_mapping() {
    let folder = Folder::new();
    block(&folder.cache());
    let hits = [(); 2].map(|()| block(&folder.cache()));
    assert_eq!(hits[0].as_ptr(), hits[1].as_ptr());
}

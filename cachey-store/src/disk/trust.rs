//! Whether a folder is believed. Whoever can write to it decides what functions return.

use std::{fs::Metadata, path::Path};

/// Why the folder at `root` must not be used, with the way to mend that.
#[cfg(unix)]
pub(super) fn objection(root: &Path, folder: &Metadata) -> Option<String> {
    use std::os::unix::fs::MetadataExt;

    use rustix::process::{getegid, geteuid, getgroups};

    let is_in_our_group = || {
        let groups = getgroups().unwrap_or_default();
        (groups.into_iter().chain([getegid()])).any(|group| group.as_raw() == folder.gid())
    };
    let user = geteuid().as_raw();
    judge(root, folder.mode(), folder.uid(), user, is_in_our_group)
}

/// Access lists are left to whoever made the folder.
#[cfg(not(unix))]
pub(super) fn objection(_root: &Path, _folder: &Metadata) -> Option<String> {
    None
}

#[cfg(unix)]
fn judge(
    root: &Path,
    mode: u32,
    owner: u32,
    user: u32,
    is_in_our_group: impl FnOnce() -> bool,
) -> Option<String> {
    const ANYONE_WRITES: u32 = 0o002;
    /// The group writes, or passes itself on to new files: either way it was chosen for sharing.
    const SHARED: u32 = 0o2020;

    if mode & ANYONE_WRITES != 0 {
        Some(format!(
            "anyone can write to {root:?}. Delete it, or run `chmod -R o-w` on it if you trust \
             what it holds"
        ))
    } else if [0, user].contains(&owner) || (mode & SHARED != 0 && is_in_our_group()) {
        None
    } else {
        Some(format!(
            "{root:?} belongs to user {owner}. Choose another folder, or have that user give it \
             a group that you are in and mode 2770"
        ))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_believed_if_it_is_the_users_or_roots_or_a_shared_groups() {
        for (mode, owner, is_in_our_group, is_believed) in [
            (0o700, 1000, false, true),
            (0o755, 0, false, true),
            (0o2770, 1001, true, true),
            (0o2750, 1001, true, true),
            (0o2770, 1001, false, false),
            (0o755, 1001, true, false),
            (0o1777, 0, true, false),
            (0o707, 1000, true, false),
        ] {
            let objection = judge(Path::new("x"), mode, owner, 1000, || is_in_our_group);
            assert_eq!(objection.is_none(), is_believed, "{mode:o} of {owner}");
        }
    }
}

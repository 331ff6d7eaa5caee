//! How much memory this process may have.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// The tightest control group around this process, as containers and services have.
static GROUP: LazyLock<Option<Group>> = LazyLock::new(|| {
    let membership = cfg!(target_os = "linux").then(|| fs::read_to_string("/proc/self/cgroup"))?;
    Group::tightest(&membership.ok()?, Path::new("/sys/fs/cgroup"))
});

/// The least of the machine's memory and the limits on this process, if any is known.
pub(crate) fn memory() -> Option<u64> {
    let group = GROUP.as_ref().map(|group| group.limit);
    system().into_iter().chain([group]).flatten().min()
}

/// What its control group has left. Such a limit refuses no allocation: it kills the process that
/// uses the pages.
pub(crate) fn room_in_group() -> Option<u64> {
    GROUP.as_ref()?.room()
}

#[cfg(unix)]
#[allow(unsafe_code, reason = "the standard library does not ask for these")]
#[allow(
    clippy::useless_conversion,
    reason = "the types differ between systems"
)]
fn system() -> [Option<u64>; 3] {
    let limit = |resource| {
        let mut limit = libc::rlimit {
            rlim_cur: 0,
            rlim_max: 0,
        };
        // SAFETY: it writes one `rlimit` through a pointer to one.
        let is_known = unsafe { libc::getrlimit(resource, &raw mut limit) } == 0;
        let is_set = is_known && limit.rlim_cur != libc::RLIM_INFINITY;
        // Linux takes a data limit of zero for none.
        (u64::try_from(limit.rlim_cur).ok()).filter(|&bytes| is_set && bytes > 0)
    };
    // SAFETY: it takes any number, and gives -1 for one that it does not know.
    let number = |name| u64::try_from(unsafe { libc::sysconf(name) }).ok();
    let pages = number(libc::_SC_PHYS_PAGES).zip(number(libc::_SC_PAGESIZE));
    #[cfg(not(target_os = "openbsd"))]
    let address_space = limit(libc::RLIMIT_AS);
    #[cfg(target_os = "openbsd")]
    let address_space = None;
    [
        pages.map(|(count, size)| count.saturating_mul(size)),
        address_space,
        limit(libc::RLIMIT_DATA),
    ]
}

#[cfg(not(unix))]
fn system() -> [Option<u64>; 0] {
    []
}

struct Group {
    folder: PathBuf,
    limit: u64,
}

impl Group {
    /// `membership` is as in `/proc/self/cgroup`. A limit may be set on any group above this
    /// process's own, and in a container the root that is mounted may be the only one to be seen.
    fn tightest(membership: &str, mount: &Path) -> Option<Self> {
        /// Version 1 says that there is none with a number just under 2^63.
        const NO_LIMIT: u64 = 1 << 62;

        let mut tightest: Option<Self> = None;
        for line in membership.lines() {
            let mut fields = line.splitn(3, ':').skip(1);
            let (root, files): (_, &[_]) = match fields.next() {
                Some("") => (mount.to_owned(), &["memory.max", "memory.high"]),
                Some(controllers) if controllers.split(',').any(|it| it == "memory") => {
                    (mount.join(controllers), &["memory.limit_in_bytes"])
                }
                _ => continue,
            };
            let own = fields.next().unwrap_or_default().trim_start_matches('/');
            for folder in Path::new(own).ancestors().map(|group| root.join(group)) {
                let read = |file| {
                    fs::read_to_string(folder.join(file))
                        .ok()?
                        .trim()
                        .parse()
                        .ok()
                };
                let least = tightest.as_ref().map_or(NO_LIMIT, |group| group.limit);
                if let Some(limit) = files.iter().filter_map(read).min().filter(|it| *it < least) {
                    tightest = Some(Self { folder, limit });
                }
            }
        }
        tightest
    }

    /// The system drops cached files to make room, so they do not count as used.
    fn room(&self) -> Option<u64> {
        const KEPT: [&str; 4] = ["anon", "shmem", "total_rss", "total_shmem"];
        let counts = fs::read_to_string(self.folder.join("memory.stat")).ok()?;
        let count = |name| {
            let mut lines = counts.lines().filter_map(|line| line.split_once(' '));
            lines.find(|line| line.0 == name)?.1.parse::<u64>().ok()
        };
        // Version 1 has `shmem` too, for the group without those below it.
        let names = if count("anon").is_some() {
            &KEPT[..2]
        } else {
            &KEPT[2..]
        };
        let used = names.iter().copied().filter_map(count);
        Some(used.fold(self.limit, u64::saturating_sub))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit_and_room(membership: &str, files: &[(&str, &str)]) -> Option<(u64, Option<u64>)> {
        let mount = tempfile::tempdir().unwrap();
        for (name, content) in files {
            let path = mount.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        Group::tightest(membership, mount.path()).map(|group| (group.limit, group.room()))
    }

    #[test]
    fn the_tightest_group_above_the_process_counts() {
        let files = [
            ("pod/memory.max", "600\n"),
            ("pod/memory.stat", "anon 100\nfile 400\nshmem 50\n"),
            ("pod/app/memory.max", "max\n"),
            ("pod/app/memory.high", "700\n"),
            ("other/memory.max", "5\n"),
        ];
        assert_eq!(
            limit_and_room("0::/pod/app\n", &files),
            Some((600, Some(450)))
        );
        assert_eq!(limit_and_room("0::/\n", &files), None);
    }

    #[test]
    fn a_container_of_version_1_sees_its_limit_at_the_root() {
        let membership = "5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f\n0::/\n";
        let with = |limit| {
            let counts = "rss 1\nshmem 2\ntotal_rss 100\ntotal_shmem 20\ntotal_cache 300\n";
            let files = [
                ("memory/memory.limit_in_bytes", limit),
                ("memory/memory.stat", counts),
            ];
            limit_and_room(membership, &files)
        };
        assert_eq!(with("600\n"), Some((600, Some(480))));
        assert_eq!(with("9223372036854771712\n"), None);
    }
}

//! What a body reads on other threads.

use crate::graph::Step;
use crate::lab::{Source::File, each_way};

#[test]
fn what_is_read_through_a_call_context_counts() {
    for handover in [Step::OnThread, Step::InTask] {
        each_way(&[handover(Step::Read(0).into())], |lab| {
            lab.assert_runs(&[0]);
            lab.change(File(0));
            lab.assert_runs(&[1]);
        });
    }
}

#[cfg(feature = "disk")]
mod in_a_pool {
    use std::fs;
    use std::path::{Path, PathBuf};
    use std::sync::Arc;

    use cachey::{Cache, Disk, InputFile, memoize};
    use rayon::prelude::*;
    use tempfile::TempDir;

    use crate::lab::BUDGET;
    use crate::rerun::stderr_of_child;

    #[memoize(persist, cache = cache, skip(cache))]
    fn number(cache: &Cache, file: &InputFile) -> u32 {
        fs::read_to_string(file).unwrap().parse().unwrap()
    }

    fn add_up(cache: &Cache, paths: &[PathBuf]) -> u32 {
        let load = |path| number(cache, &InputFile::new(path));
        paths.par_iter().map(load).sum()
    }

    #[memoize(persist, cache = cache, skip(cache))]
    fn total(cache: &Cache, paths: &[PathBuf]) -> u32 {
        add_up(cache, paths)
    }

    #[memoize(lazy, persist, cache = cache, skip(cache))]
    fn stage(cache: Arc<Cache>, path: PathBuf) -> u32 {
        let text = fs::read_to_string(InputFile::new(path));
        text.unwrap().parse().unwrap()
    }

    #[memoize(persist, cache = cache, skip(cache))]
    fn total_of_stages(cache: &Arc<Cache>, paths: &[PathBuf]) -> u32 {
        let load = |path: &PathBuf| *stage(cache.clone(), path.clone()).get();
        paths.par_iter().map(load).sum()
    }

    /// Gives the misses of a cold run, a warm one and one after a file has changed.
    fn misses(sum: fn(&Arc<Cache>, &[PathBuf]) -> u32) -> [u64; 3] {
        let folder = TempDir::new().unwrap();
        let paths: Vec<_> = (0..100)
            .map(|n| folder.path().join(n.to_string()))
            .collect();
        let write = |path: &Path, text| fs::write(path, text).unwrap();
        paths.iter().for_each(|path| write(path, "1"));
        let run = |expected| {
            let disk = Disk::open(folder.path().join("cache"), BUDGET).unwrap();
            let cache = Arc::new(Cache::builder(BUDGET).disk(disk).build());
            assert_eq!(sum(&cache, &paths), expected);
            cache.stats().misses
        };
        let (cold, warm) = (run(100), run(100));
        write(&paths[57], "2");
        [cold, warm, run(101)]
    }

    /// Each in a process of its own, since a running body hears what any other thread declares.
    #[test]
    fn one_changed_file_in_a_par_iter_reruns_its_load_and_the_body_around_it() {
        if stderr_of_child().is_some() {
            return;
        }
        assert_eq!(misses(|cache, paths| add_up(cache, paths)), [100, 0, 1]);
        assert_eq!(misses(|cache, paths| total(cache, paths)), [101, 0, 2]);
    }

    #[test]
    fn so_it_is_with_tasks_that_are_built_in_the_pool() {
        if stderr_of_child().is_some() {
            return;
        }
        assert_eq!(misses(total_of_stages), [101, 0, 2]);
    }
}

/// The analysis that finds these comes with a stored tier.
#[cfg(feature = "disk")]
mod in_memory {
    use std::path::{Path, PathBuf};
    use std::{fs, thread};

    use cachey::{Cache, InputFile, memoize};
    use rayon::prelude::*;
    use tempfile::TempDir;

    use crate::lab::BUDGET;

    fn parse(file: &InputFile) -> u32 {
        fs::read_to_string(file).unwrap().parse().unwrap()
    }

    #[memoize(cache = cache, skip(cache))]
    fn loaded(cache: &Cache, file: &InputFile) -> u32 {
        parse(file)
    }

    fn add_up(cache: &Cache, files: &[InputFile]) -> u32 {
        files.par_iter().map(|file| loaded(cache, file)).sum()
    }

    #[memoize(cache = cache, skip(cache, files))]
    fn by_a_helper(cache: &Cache, files: &[InputFile]) -> u32 {
        add_up(cache, files)
    }

    #[memoize(cache = cache, skip(cache, files))]
    fn in_a_scope(cache: &Cache, files: &[InputFile]) -> u32 {
        thread::scope(|scope| {
            let load = |file| scope.spawn(move || loaded(cache, file));
            let threads: Vec<_> = files.iter().map(load).collect();
            threads.into_iter().map(|it| it.join().unwrap()).sum()
        })
    }

    #[memoize(cache = cache, skip(cache))]
    fn with_no_inner_call(cache: &Cache, paths: &[PathBuf]) -> u32 {
        let load = |path| {
            cachey::tag(&"numbers");
            parse(&InputFile::new(path))
        };
        paths.par_iter().map(load).sum()
    }

    #[test]
    fn files_and_tags_on_other_threads_count() {
        // Other tests' threads would add their own, and may change them.
        if crate::rerun::stderr_of_child().is_some() {
            return;
        }
        let folder = TempDir::new().unwrap();
        let paths: Vec<_> = (0..8).map(|n| folder.path().join(n.to_string())).collect();
        let files: Vec<_> = paths.iter().map(InputFile::new).collect();
        let write = |path: &Path, text| fs::write(path, text).unwrap();
        let check = |sum: &dyn Fn(&Cache) -> u32, expected_misses: [u64; 3]| {
            paths.iter().for_each(|path| write(path, "1"));
            let cache = Cache::new(BUDGET);
            let misses_for = |expected| {
                assert_eq!(sum(&cache), expected);
                cache.stats().misses
            };
            let (cold, warm) = (misses_for(8), misses_for(8));
            write(&paths[5], "2");
            assert_eq!([cold, warm, misses_for(9)], expected_misses);
            cache
        };
        check(&|cache| by_a_helper(cache, &files), [9, 9, 11]);
        check(&|cache| in_a_scope(cache, &files), [9, 9, 11]);
        let cache = check(&|cache| with_no_inner_call(cache, &paths), [1, 1, 2]);
        cache.invalidate_tag(&"numbers").unwrap();
        with_no_inner_call(&cache, &paths);
        assert_eq!(cache.stats().misses, 3);
    }
}

//! What the items of a run rest on.

use std::fs;
use std::path::Path;
use std::sync::Mutex;

use cachey::{Cache, InputFile, memoize};
use tempfile::TempDir;

use crate::support::{Service, list, memory};

#[memoize(cache = cache, skip(cache, service), persist, entry = tagged_entry, batch(items, max = service.max))]
fn tagged(cache: &Cache, service: &Service<'_>, items: &[u32]) -> Vec<u64> {
    items.iter().for_each(|item| cachey::tag(&("item", item)));
    service.ask(items).unwrap()
}

#[memoize(cache = cache, skip(cache, service))]
fn total(cache: &Cache, service: &Service<'_>, count: u32) -> u64 {
    tagged(cache, service, &list(0..count)).iter().sum()
}

#[test]
fn invalidating_an_items_tag_reruns_its_run() {
    let (cache, service) = (memory(), Service::taking(3));
    tagged(&cache, &service, &list(0..9));
    service.runs();
    cache.invalidate_tag(&("item", 4_u32)).unwrap();
    tagged(&cache, &service, &list(0..9));
    assert_eq!(service.runs(), [[3, 4, 5]]);
}

#[test]
fn a_caller_depends_on_all_its_items_whether_they_hit_or_ran() {
    for item in 0..6_u32 {
        let (cache, service) = (memory(), Service::taking(2));
        tagged(&cache, &service, &[1, 4]);
        assert_eq!(total(&cache, &service, 6), 45);
        service.runs();
        cache.invalidate_tag(&("item", item)).unwrap();
        assert_eq!(total(&cache, &service, 6), 45);
        assert!(service.items().contains(&item));
        tagged_entry(&cache, &service, item).set(100).unwrap();
        assert_eq!(total(&cache, &service, 6), 145 - u64::from(item) * 3);
    }
}

#[test]
fn an_item_that_is_invalidated_during_its_run_is_not_stored() {
    let (cache, other) = (memory(), Service::taking(9));
    let service = Service::with(9, |_| {
        tagged_entry(&cache, &other, 2).invalidate().unwrap();
        Ok(())
    });
    tagged(&cache, &service, &[1, 2, 3]);
    tagged(&cache, &other, &[1, 2, 3]);
    assert_eq!(other.runs(), [[2]]);
}

#[memoize(cache = cache, skip(cache, ran), persist, batch(lines))]
fn lines_of(cache: &Cache, ran: &Mutex<usize>, path: &str, lines: &[usize]) -> Vec<String> {
    *ran.lock().unwrap() += lines.len();
    let text = fs::read_to_string(InputFile::new(path)).unwrap();
    lines
        .iter()
        .map(|&at| text.lines().nth(at).unwrap().to_owned())
        .collect()
}

fn assert_a_changed_file_is_read_again(mut cache: impl FnMut(&Path) -> std::sync::Arc<Cache>) {
    let (folder, ran) = (TempDir::new().unwrap(), Mutex::new(0));
    let path = folder.path().join("lines.txt");
    let mut read = || lines_of(&cache(folder.path()), &ran, path.to_str().unwrap(), &[1, 0]);
    fs::write(&path, "a\nb").unwrap();
    assert_eq!([read(), read()], [["b", "a"]; 2]);
    fs::write(&path, "cc\ndd").unwrap();
    assert_eq!([read(), read()], [["dd", "cc"]; 2]);
    assert_eq!(*ran.lock().unwrap(), 4);
}

#[test]
fn changing_a_file_that_the_body_read_reruns_its_items() {
    let cache = std::sync::Arc::new(memory());
    assert_a_changed_file_is_read_again(|_| cache.clone());
    #[cfg(feature = "disk")]
    assert_a_changed_file_is_read_again(|folder| crate::support::on_disk(folder).into());
}

#[cfg(feature = "disk")]
#[test]
fn a_path_counts_as_a_file_beside_the_batch_or_in_it() {
    #[memoize(cache = cache, skip(cache), persist, batch(paths))]
    fn lengths(cache: &Cache, base: &Path, paths: &[&Path]) -> Vec<usize> {
        // Another crate opens it, so only the key says that it is read.
        let len = |path: &Path| csv::Reader::from_path(path).unwrap().headers().unwrap()[0].len();
        paths.iter().map(|path| len(base) + len(path)).collect()
    }

    let folder = TempDir::new().unwrap();
    let [base, item] = ["b".repeat(250), "item".to_owned()].map(|it| folder.path().join(it));
    let ask = || lengths(&crate::support::on_disk(folder.path()), &base, &[&item]);
    fs::write(&base, "1").unwrap();
    fs::write(&item, "1").unwrap();
    assert_eq!(ask(), [2]);
    fs::write(&base, "22").unwrap();
    assert_eq!(ask(), [3]);
    fs::write(&item, "333").unwrap();
    assert_eq!(ask(), [5]);
}

#[test]
fn an_input_file_as_an_item_reruns_alone() {
    #[memoize(cache = cache, skip(cache, runs), persist, batch(files))]
    async fn texts(cache: &Cache, runs: &mut Vec<usize>, files: &[InputFile]) -> Vec<String> {
        runs.push(files.len());
        files
            .iter()
            .map(|it| fs::read_to_string(it).unwrap())
            .collect()
    }

    let (cache, folder, mut runs) = (memory(), TempDir::new().unwrap(), Vec::new());
    let files = ["a", "b", "a"].map(|name| InputFile::new(folder.path().join(name)));
    fs::write(&files[0], "one").unwrap();
    for text in ["two", "three"] {
        fs::write(&files[1], text).unwrap();
        let found = futures_lite::future::block_on(texts(&cache, &mut runs, &files));
        assert_eq!(found, ["one", text, "one"]);
    }
    assert_eq!(runs, [2, 1]);
}

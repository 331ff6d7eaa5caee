use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use cachey::{CacheKey, InputFile, memoize};
use rayon::prelude::*;

use crate::program::{Program, follows_the_file, ran};

const DATA: &str = "data/a.txt";

fn load(path: impl AsRef<Path>) -> String {
    io::read_to_string(File::open(path).unwrap()).unwrap()
}

#[test]
fn a_path_in_the_key_counts_although_another_crate_opens_it() {
    #[memoize(persist)]
    fn header(path: &Path) -> String {
        ran();
        let builder = &mut csv::ReaderBuilder::new();
        csv::ReaderBuilder::from_path(builder, path)
            .unwrap()
            .headers()
            .unwrap()[0]
            .to_owned()
    }
    follows_the_file(|| header(DATA.as_ref()));
}

#[test]
fn a_text_argument_counts_if_it_is_opened() {
    #[memoize(persist)]
    fn text(path: &str) -> String {
        ran();
        fs::read_to_string(path).unwrap()
    }
    follows_the_file(|| text(DATA));
}

#[test]
fn a_constant_that_a_helper_opens_counts_for_the_callers_too() {
    fn helper() -> String {
        load(DATA)
    }
    #[memoize(persist)]
    fn inner() -> String {
        ran();
        helper()
    }
    #[memoize(persist)]
    fn outer() -> String {
        ran();
        inner()
    }
    follows_the_file(outer);
}

#[test]
fn a_path_that_the_body_computes_counts() {
    #[memoize(persist)]
    fn text(name: char) -> String {
        ran();
        let file = OpenOptions::new()
            .read(true)
            .open(format!("data/{name}.txt"));
        io::read_to_string(file.unwrap()).unwrap()
    }
    follows_the_file(|| text('a'));
}

#[test]
fn a_computed_path_counts_when_the_body_gives_it_to_a_helper() {
    #[memoize(lazy, persist)]
    fn text(name: char) -> String {
        ran();
        load(Path::new("data").join(format!("{name}.txt")))
    }
    follows_the_file(|| text('a').get().to_string());
}

#[test]
fn a_path_in_a_field_counts() {
    #[derive(CacheKey)]
    struct Job {
        input: PathBuf,
    }
    impl Job {
        fn content(&self) -> String {
            load(&self.input)
        }
    }
    #[memoize(persist)]
    fn text(job: &Job) -> String {
        ran();
        job.content()
    }
    follows_the_file(|| text(&Job { input: DATA.into() }));
}

#[test]
fn a_file_that_an_async_body_opens_counts() {
    #[memoize(persist)]
    async fn text(name: char) -> String {
        ran();
        let read =
            tokio::task::spawn_blocking(move || fs::read_to_string(format!("data/{name}.txt")));
        read.await.unwrap().unwrap()
    }
    follows_the_file(|| {
        tokio::runtime::Builder::new_current_thread()
            .build()
            .unwrap()
            .block_on(text('a'))
    });
}

#[test]
fn a_file_that_a_pool_opens_counts() {
    #[memoize(persist)]
    fn text(names: &[char]) -> String {
        ran();
        names
            .par_iter()
            .map(|name| load(format!("data/{name}.txt")))
            .collect()
    }
    follows_the_file(|| text(&['a']));
}

#[test]
fn an_input_file_that_a_helper_makes_in_a_pool_counts() {
    fn named(name: &char) -> String {
        load(InputFile::new(format!("data/{name}.txt")))
    }
    #[memoize(persist)]
    fn text(names: &[char]) -> String {
        ran();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build();
        pool.unwrap()
            .install(|| names.par_iter().map(named).collect())
    }
    follows_the_file(|| text(&['a']));
}

#[test]
fn a_tag_that_is_set_on_another_thread_counts() {
    static CACHE: cachey::Cache = cachey::Cache::new(1 << 20);
    #[memoize(persist, cache = CACHE)]
    fn tagged() {
        std::thread::spawn(|| cachey::tag("elsewhere"))
            .join()
            .unwrap();
    }
    tagged();
    CACHE.invalidate_tag("elsewhere").unwrap();
    tagged();
    tagged();
    assert_eq!(CACHE.stats().misses, 2);
}

#[test]
fn a_file_that_was_only_asked_about_counts() {
    #[memoize(persist)]
    fn is_there(name: &str) -> bool {
        ran();
        Path::new("data").join(name).is_file()
    }
    let Some(program) = Program::new(|| is_there("a.txt")) else {
        return;
    };
    program.runs_then_hits("false");
    program.write(DATA, "");
    program.runs_then_hits("true");
    program.remove(DATA);
    assert_eq!(program.run().answer, "false");
}

#[test]
fn the_files_of_a_declared_folder_cost_no_persistence() {
    fn all(folder: &Path) -> String {
        fs::read_dir(folder)
            .unwrap()
            .map(|entry| load(entry.unwrap().path()))
            .collect()
    }
    #[memoize(persist)]
    fn text(folder: &InputFile) -> String {
        ran();
        all(folder.path())
    }
    let Some(program) = Program::new(|| text(&InputFile::new("data"))) else {
        return;
    };
    for content in ["one", "two"] {
        program.write(DATA, content);
        program.runs_then_hits(content);
    }
}

#[test]
fn text_that_nothing_opens_is_not_taken_for_a_file() {
    #[memoize(persist)]
    fn search(query: &str) -> usize {
        ran();
        query.len() + load("words.txt").len()
    }
    let Some(program) = Program::new(|| search(DATA)) else {
        return;
    };
    program.write("words.txt", "");
    program.write(DATA, "one");
    program.runs_then_hits("10");
    program.write(DATA, "two");
    program.hits("10");
    assert!(
        !program
            .stored()
            .windows(DATA.len())
            .any(|bytes| bytes == DATA.as_bytes())
    );
}

#[test]
fn a_read_that_is_left_out_does_not_count() {
    #[cachey::unversioned]
    fn aside(name: char) -> String {
        load(format!("data/{name}.txt"))
    }
    #[memoize(persist, key(path = path.as_os_str()))]
    fn texts(path: &Path) -> String {
        ran();
        load(path) + &aside('a') + &cachey::untracked(|| load(DATA))
    }
    let Some(program) = Program::new(|| texts(DATA.as_ref())) else {
        return;
    };
    program.write(DATA, "1");
    program.runs_then_hits("111");
    program.write(DATA, "2");
    program.hits("111");
}

#[test]
fn a_function_in_memory_reads_its_file_once() {
    #[memoize]
    fn text(path: &Path) -> String {
        load(path)
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    for content in ["one", "two"] {
        fs::write(&file, content).unwrap();
        assert_eq!(text(file.path()), "one");
    }
}

#[test]
fn under_a_label_only_a_path_in_the_key_counts() {
    #[memoize(persist, version = "1")]
    fn text(path: &Path) -> String {
        ran();
        load("key.txt");
        load(path)
    }
    let Some(program) = Program::new(|| text(DATA.as_ref())) else {
        return;
    };
    program.write("key.txt", "old");
    program.write(DATA, "one");
    program.runs_then_hits("one");
    program.write("key.txt", "new");
    program.hits("one");
    program.write(DATA, "two");
    program.runs_then_hits("two");
}

#[test]
fn a_stage_that_is_not_stored_follows_its_file() {
    #[memoize(lazy)]
    fn text(path: PathBuf) -> String {
        load(path)
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    for content in ["one", "three"] {
        fs::write(&file, content).unwrap();
        assert_eq!(*text(file.path().into()).get(), content);
    }
}

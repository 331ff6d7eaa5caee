//! Whole runs of the example, each with a new cache on the same folder.

use std::fs;
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;

struct Job {
    texts: TempDir,
    cache: TempDir,
}

impl Job {
    fn of(text: impl AsRef<[u8]>) -> Self {
        let [texts, cache] = [(); 2].map(|()| TempDir::new().unwrap());
        let job = Self { texts, cache };
        job.write(text);
        job
    }

    fn write(&self, text: impl AsRef<[u8]>) {
        fs::write(self.texts.path().join("notes.txt"), text).unwrap();
    }

    async fn run(&self) -> String {
        let (arguments, mut out) = ([self.texts.path().into(), "café".into()], Vec::new());
        match super::run(&arguments, self.cache.path(), &mut out).await {
            Ok(()) => String::from_utf8(out).unwrap(),
            Err(error) => format!("{error:#}"),
        }
    }
}

fn paragraphs(count: usize) -> String {
    let paragraph = |number| format!("This is the paragraph numbered {number}.\n\n");
    (0..count).map(paragraph).collect()
}

fn count_files(path: &Path) -> usize {
    let children = |all: fs::ReadDir| all.flatten().map(|it| count_files(&it.path())).sum();
    match path.ends_with("running") {
        true => 0,
        false => fs::read_dir(path).map_or(1, children),
    }
}

#[tokio::test]
async fn an_interrupted_job_resumes_and_an_edit_sends_only_what_changed() {
    let job = Job::of(paragraphs(199));
    let two_requests_are_stored = async {
        while count_files(job.cache.path()) < 128 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        biased;
        () = two_requests_are_stored => {}
        output = job.run() => panic!("it was not interrupted: {output}"),
    }
    let resumed = job.run().await;
    assert!(resumed.contains("sent: 72. Requests: 2."), "{resumed}");

    job.write(paragraphs(199).replace("numbered 7.", "about the café."));
    let edited = job.run().await;
    let expected = "Passages: 199. Texts sent: 1. Requests: 1.";
    assert_eq!(edited.lines().next(), Some(expected));
    assert!(edited.lines().nth(1).unwrap().contains("notes.txt:15 "));
}

#[tokio::test(start_paused = true)]
async fn text_gives_one_result_however_it_was_saved() {
    let text = "The café opens at nine\nand closes at five.\n\nNothing else is open on Sundays.\n";
    let expected = Job::of(text).run().await;
    assert!(expected.starts_with("Passages: 2."), "{expected}");
    let wide = format!("\u{feff}{text}");
    for saved in [
        wide.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        wide.replace('\n', "\r\n").into_bytes(),
        text.replace('é', "e\u{301}").into_bytes(),
    ] {
        assert_eq!(Job::of(saved).run().await, expected);
    }
    let refusal = Job::of(b"One line\nThe caf\xe9 opens").run().await;
    assert!(refusal.contains("line 2 is not UTF-8"), "{refusal}");
}

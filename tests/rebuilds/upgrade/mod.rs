//! Labelled results that earlier releases stored.
//!
//! Release 0.1.0 filled `format-1`, and 0.1.1 `format-2`, by running `program.txt` with the arguments
//! `a bb ccc train fit`. `digests.rows` has the rows of the latter's table of digests that are not
//! empty, each after its offset. Never change these.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;

use crate::project::{Project, files_in};

const DIGEST_TABLE_BYTES: u64 = 32 << 20;

/// The same program, with a cache of its own that an earlier release filled.
fn with_cache_in(format: u8, project: &Project) -> Project {
    let name = format!("format-{format}");
    let golden = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/rebuilds/upgrade");
    let mut project = project.clone();
    project.cache.set_file_name(&name);
    for file in files_in(&golden.join(&name)) {
        let copy = project.cache.join(&file);
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::write(copy, fs::read(golden.join(&name).join(file)).unwrap()).unwrap();
    }
    if format == 2 {
        let mut table = File::create(project.cache.join("cachey-v1/digests")).unwrap();
        table.set_len(DIGEST_TABLE_BYTES).unwrap();
        for row in include_bytes!("digests.rows").chunks(8 + 64) {
            let (offset, row) = row.split_first_chunk().unwrap();
            let offset = SeekFrom::Start(u64::from_le_bytes(*offset));
            table.seek(offset).unwrap();
            table.write_all(row).unwrap();
        }
    }
    project
}

/// How many of the results of `embed` that the earlier release stored are still there.
fn earlier_embeddings(project: &Project) -> usize {
    let files = files_in(&project.cache.join("cachey-v1/results/7e98e539d0594b17"));
    let is_earlier = |file: &&String| file.starts_with("cc7d037908a8e9ff-");
    files.iter().filter(is_earlier).count()
}

#[test]
fn labelled_results_of_earlier_releases_are_found_and_outlast_harmless_edits() {
    let project = Project::package("upgraded", "");
    project.write("src/main.rs", include_str!("program.txt"));
    project.build();
    let upgraded = [1, 2].map(|format| with_cache_in(format, &project));
    for project in &upgraded {
        let run = project.execute_with(&["a", "train"]).expect_recomputed(&[]);
        assert_eq!(run.output, "Ok(Row { length: 6 })\n4\n");
    }
    // Its input has no label, and so runs again. Only format 2 came with early cutoff.
    let run = upgraded[1].execute_with(&["fit"]);
    assert_eq!(run.expect_recomputed(&["load"]).output, "9\n");

    let replaced = &upgraded[1];
    assert_eq!(earlier_embeddings(replaced), 3);
    assert_eq!(replaced.execute_with(&["invalidate=bb"]).output, "true\n");
    replaced.execute_with(&["refresh=ccc"]);
    assert_eq!(earlier_embeddings(replaced), 1);
    replaced.execute_with(&["bb"]).expect_recomputed(&["embed"]);

    for (old, new) in [
        ("{ _Limit }", "{ _Limit, _Timeout }"),
        ("derive(CacheKey)", "derive(CacheKey, Debug)"),
        ("String }", "String, #[cache_key(skip)] _retries: u8 }"),
        (".into() }", ".into(), _retries: 3 }"),
        ("use serde::{", "use serde::de::*;\nuse serde::{"),
    ] {
        project.edit("src/main.rs", old, new);
    }
    project.build();
    for project in &upgraded {
        project.execute_with(&["a", "train"]).expect_recomputed(&[]);
    }
}

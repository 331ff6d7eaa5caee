use std::{fs, path::Path};

use cachey::{Cache, InputFile, Task, memoize};
use serde_json::json;

use crate::{
    folder::Folder,
    forge,
    functions::{SCALE, SQUARE, edited},
    program::{Run, assert_says, fields},
};

#[test]
fn a_single_version_has_nothing_to_compare() {
    let folder = Folder::filled();
    assert_says(
        &folder.cachey("why square").succeeds(),
        "nothing to compare",
    );
    let why = folder.cachey("why square --json").json();
    assert_eq!(fields(&why), "changes function latest previous");
    assert_eq!(
        fields(&why["latest"]),
        "last_run version whole_program widened"
    );
    assert_eq!(why["function"], SQUARE);
    assert_eq!(
        [&why["previous"], &why["changes"]],
        [&json!(null), &json!([])]
    );
}

#[test]
fn the_version_that_ran_last_is_the_latest() {
    let folder = Folder::new();
    let versions_after = |is_edited| {
        edited(&folder.cache(), is_edited, 1);
        let why = folder.cachey("why scale --json").json();
        ["latest", "previous"].map(|role| why[role]["version"].clone())
    };
    let [original, _] = versions_after(false);
    let [changed, previous] = versions_after(true);
    assert_ne!(changed, original);
    assert_eq!(previous, original);
    assert_eq!(versions_after(false), [original, changed]);
}

#[test]
fn a_damaged_record_is_an_error_and_not_a_guess() {
    let folder = Folder::new();
    edited(&folder.cache(), false, 1);
    let earlier = folder.records(SCALE);
    edited(&folder.cache(), true, 1);
    let mut records = folder.records(SCALE).into_iter();
    forge::flip_last_bit(&records.find(|it| !earlier.contains(it)).unwrap());
    assert_says(&folder.cachey("why scale").fails(1), "no readable record");
}

#[test]
fn an_unclear_name_lists_the_candidates() {
    let folder = Folder::filled();
    assert_says(&folder.cachey("why load").fails(1), "text::load\n");
    assert_says(&folder.cachey("why squared --json").fails(1), SQUARE);
}

#[memoize(cache = cache, skip(cache), entry = user_entry)]
fn user(cache: &Cache, name: &str) -> usize {
    name.len()
}

#[memoize(persist, cache = cache, skip(cache, dir))]
fn page(cache: &Cache, dir: &Path, password: &str, width: u8) -> usize {
    cachey::tag(&password);
    let read = |name| fs::read(InputFile::new(dir.join(name))).map_or(0, |text| text.len());
    read("rates") + read("extras") + user(cache, password) + usize::from(width)
}

#[test]
fn it_lists_what_the_latest_result_rests_on_and_names_what_changed_but_no_value() {
    let (folder, dir) = (Folder::new(), tempfile::tempdir().unwrap());
    let why = |width| {
        page(&folder.cache(), dir.path(), "hunter2", width);
        let why = folder.cachey("why page").succeeds();
        assert!(!why.contains("hunter2"), "{why}");
        why
    };
    fs::write(dir.path().join("rates"), "1").unwrap();
    assert_says(&why(1), "The latest result rests on:");
    let json = folder.cachey("why page --json").json();
    let rests_on = json["rests_on"].as_array().unwrap();
    let kinds: Vec<_> = rests_on.iter().map(|it| &it["kind"]).collect();
    assert_eq!(kinds, ["absent", "call", "file", "tag"]);
    let names = ["extras", "why::user", "rates", "why.rs:"];
    for (it, name) in rests_on.iter().zip(names) {
        assert_says(it["name"].as_str().unwrap(), name);
    }

    assert_says(&why(2), "(`width` changed)");
    fs::write(dir.path().join("rates"), "22").unwrap();
    assert_says(&why(2), "rates\" changed.");
    folder.cache().invalidate_tag(&"hunter2").unwrap();
    assert_says(&why(2), "because the tag set at ");
    user_entry(&folder.cache(), "hunter2").invalidate().unwrap();
    assert_says(&why(2), "because a call of `commands::why::user` was");
}

/// Blocks do not show in a path, so to the cache each pair is two versions of one function.
fn pipeline(cache: &'static Cache, is_first_edited: bool, is_last_edited: bool) -> u64 {
    macro_rules! stage {
        ($name:ident, $version:literal, $input:expr, $($option:ident)?) => {{
            #[memoize(lazy, $($option,)? cache = cache, skip(cache), version = $version)]
            fn $name(cache: &'static Cache, input: Task<u64>) -> u64 {
                *input.get() + 1
            }
            $name(cache, $input)
        }};
    }
    let first = match is_first_edited {
        false => stage!(parse, "cachey-cli/parse-1", Task::value(0),),
        true => stage!(parse, "cachey-cli/parse-2", Task::value(0),),
    };
    let middle = stage!(clean, "cachey-cli/clean-1", first,);
    let last = match is_last_edited {
        false => stage!(report, "cachey-cli/report-1", middle, persist),
        true => stage!(report, "cachey-cli/report-2", middle, persist),
    };
    *last.get()
}

#[test]
fn after_a_miss_that_an_earlier_stage_caused_it_names_that_stage_and_no_older_edit() {
    let folder = Folder::new();
    let why = |first, last| {
        pipeline(Box::leak(Box::new(folder.cache())), first, last);
        folder.cachey("why report").succeeds()
    };
    why(false, false);
    assert!(!why(false, true).contains("because"));
    assert_says(
        &why(true, true),
        "\n\nThe latest result was computed because the code of the earlier stage \
         `commands::why::pipeline::parse` changed.\n\n",
    );
}

#[test]
fn clearing_a_function_reaches_the_results_built_on_it() {
    #[memoize(persist, cache = cache, skip(cache))]
    fn total(cache: &Cache) -> u64 {
        crate::functions::square(cache, 3) + 1
    }

    let folder = Folder::new();
    let misses = || {
        let cache = folder.cache();
        total(&cache);
        cache.stats().misses
    };
    assert_eq!([misses(), misses()], [2, 0]);
    folder.cachey("clear square").succeeds();
    assert_eq!([misses(), misses()], [2, 0]);
    assert_says(
        &folder.cachey("why total").succeeds(),
        "square` was invalidated",
    );
}

#[memoize(persist, cache = cache, skip(cache))]
fn embed(cache: &Cache, model: &str, text: &str) -> usize {
    model.len() + text.len()
}

fn embed_all(folder: &Folder, embed: fn(&Cache, &str, &str) -> usize, model: &str, texts: &[&str]) {
    let cache = folder.cache();
    for text in texts {
        embed(&cache, model, text);
    }
}

#[test]
fn it_names_the_argument_whose_value_is_new_and_not_the_one_that_varies() {
    let folder = Folder::new();
    let why = |model, texts| {
        embed_all(&folder, embed, model, texts);
        folder.cachey("why embed").succeeds()
    };
    why("small", &["a", "b", "c"]);
    assert_says(&why("large", &["a", "b", "c"]), "(`model` changed)");
    assert_says(&why("large", &["a", "b", "c", "d"]), "(`text` changed)");
}

#[test]
fn it_blames_no_argument_for_a_function_that_was_renamed() {
    #[memoize(persist, cache = cache, skip(cache))]
    fn encode(cache: &Cache, model: &str, text: &str) -> usize {
        model.len() + text.len()
    }

    let folder = Folder::new();
    embed_all(&folder, embed, "small", &["a", "b", "c"]);
    embed_all(&folder, encode, "small", &["a", "b", "c"]);
    let why = folder.cachey("why encode").succeeds();
    assert!(!why.contains("changed"), "{why}");
    assert_says(&why, "`commands::why::embed` has a result for the same");

    embed_all(&folder, encode, "large", &["a", "b", "c"]);
    assert_says(&folder.cachey("why encode").succeeds(), "(`model` changed)");
}

//! Embeds the paragraphs of a folder of text, and finds those that are nearest to a question.
//!
//! Run `cargo run --release --example index [-- FOLDER [QUESTION [LEAST_WORDS]]]`, press Ctrl-C half
//! way, and run it again: it goes on from there. Then edit a file, and only the paragraphs that
//! changed are sent. With no folder, it reads this crate's manual. The memoized functions are in
//! `stages.rs`.

mod service;
mod stages;
#[cfg(test)]
mod tests;
mod text;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::{env, iter};

use anyhow::{Context, Result, bail, ensure};
use cachey::{Cache, Disk, InputFile, closure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use unicode_normalization::UnicodeNormalization;

use service::Service;
use text::Passage;

const USAGE: &str =
    "usage: cargo run --release --example index [-- FOLDER [QUESTION [LEAST_WORDS]]]
A paragraph with fewer than LEAST_WORDS words is left out. The default is 5";
const MANUAL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs");
const QUESTION: &str = "What happens when the disk is full?";
const MODEL: &str = "words-384";

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    if let Err(error) = run(&arguments, &cache_folder(), &mut io::stdout()).await {
        eprintln!("index: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

async fn run(arguments: &[OsString], cache: &Path, out: &mut impl Write) -> Result<()> {
    match arguments {
        [flag] if flag == "--help" || flag == "-h" => return Ok(writeln!(out, "{USAGE}")?),
        [_, _, _, _, ..] => bail!("too many arguments: put the question in quotes\n{USAGE}"),
        _ => {}
    }
    let argument = |at: usize| arguments.get(at).map(|it| it.to_string_lossy());
    let folder = arguments.first().map_or(Path::new(MANUAL), Path::new);
    let question: String = argument(1).unwrap_or(QUESTION.into()).nfc().collect();
    ensure!(
        question.contains(char::is_alphanumeric),
        "the question has no words"
    );
    let least: usize = argument(2).map_or(Ok(5), |it| {
        (it.parse()).with_context(|| format!("LEAST_WORDS is {it:?}, and must be a whole number"))
    })?;
    let files = text::files_in(folder)?
        .into_iter()
        .map(InputFile::new)
        .collect();
    let disk = Disk::open(cache, 1 << 30).context("set CACHEY_DIR to a folder you can write")?;
    let cache = Arc::new(Cache::builder(256 << 20).disk(disk).build());

    let passages = stages::read(cache.clone(), files);
    let is_long = closure!(move |passage: &Passage| passage.text.split(' ').count() >= least);
    let passages = stages::filter(cache.clone(), passages, is_long);
    let passages = stages::map(
        cache.clone(),
        passages,
        closure!(|text: &str| text.to_lowercase()),
    );
    let passages = passages.try_get()?;
    ensure!(
        !passages.is_empty(),
        "{folder:?} has no paragraph of {least} words or more"
    );

    let bar = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template(
            "embedding {bar:30} {pos}/{len}",
        )?)
        .with_finish(ProgressFinish::AndClear);
    let (service, question) = (Service::default(), question.to_lowercase());
    let texts = passages.iter().map(|passage| passage.text.as_str());
    let texts: Vec<_> = iter::once(question.as_str()).chain(texts).collect();
    let vectors = stages::embed(&cache, &service, &bar, MODEL, &texts).await?;
    drop(bar);

    let (items, requests) = (service.items.into_inner(), service.requests.into_inner());
    let count = passages.len();
    writeln!(
        out,
        "Passages: {count}. Texts sent: {items}. Requests: {requests}."
    )?;
    let nearness = |vector: &Vec<f32>| iter::zip(vector, &vectors[0]).map(|(a, b)| a * b).sum();
    let mut ranked: Vec<(f32, _)> = vectors[1..].iter().map(nearness).zip(&*passages).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (score, Passage { file, line, text }) in ranked.into_iter().take(3) {
        let file = Path::new(file)
            .strip_prefix(folder)
            .unwrap_or(file.as_ref());
        let start: String = text.chars().take(100).collect();
        let found = format!("{score:.2}  {}:{line}  {start}", file.display());
        writeln!(out, "{}", found.replace(char::is_control, " "))?;
    }
    Ok(())
}

fn cache_folder() -> PathBuf {
    let chosen = env::var_os("CACHEY_DIR").filter(|folder| !folder.is_empty());
    let default = concat!(env!("CARGO_MANIFEST_DIR"), "/target/index-cache");
    chosen.map_or_else(|| default.into(), PathBuf::from)
}

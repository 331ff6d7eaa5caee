//! The command line. The comments on its items are the program's help.

use std::{env, ffi::OsString, path::PathBuf, time::Duration};

use cachey_store::{
    Redis, default_dir,
    inspect::{Inspector, StoredFunction},
};
use clap::{
    ArgGroup, Args, CommandFactory, Parser, Subcommand,
    builder::{PathBufValueParser, TypedValueParser},
    error::ErrorKind,
};

use crate::{failure::Failure, names, text};

/// A person can wait longer for a server than a memoized call should.
const REDIS_TIMEOUT: Duration = Duration::from_secs(5);
const DEFAULT_NAMESPACE: &str = "default";
const MISPLACED_URL: &str = "a URL belongs only after --redis or --bucket";

/// Shows and tidies the results that `#[memoize(persist)]` functions have stored.
///
/// It is safe to use while programs use the cache.
#[derive(Parser)]
#[command(
    name = "cachey",
    version,
    after_help = "Exit codes: 0 done, 1 failed, 2 bad arguments, 3 `verify` found damage that is still there"
)]
pub struct Arguments {
    #[command(flatten)]
    pub place: Place,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// List what is stored for each function
    Ls(Ls),
    /// Say what changed between a function's last two code versions
    Why(Why),
    /// Remove results by size, age or code version
    Prune(Prune),
    /// Remove the results of one function, or of all
    Clear(Clear),
    /// Check every checksum
    Verify(Verify),
}

#[derive(Args)]
pub struct Place {
    /// The cache folder [default: CACHEY_DIR, or else `cachey` in your cache folder]
    #[arg(long, global = true, value_parser = PathBufValueParser::new().try_map(folder))]
    dir: Option<PathBuf>,
    /// Work on this bucket, such as s3://team-cache/reports, and on no folder
    #[arg(long, global = true, value_name = "URL")]
    pub bucket: Option<String>,
    /// Work on this namespace only [default: all of a folder's; elsewhere CACHEY_NAMESPACE, or else default]
    #[arg(long, global = true, value_name = "NAME")]
    namespace: Option<String>,
}

#[derive(Args)]
pub struct Server {
    /// Work on this Redis or Valkey server, and on no folder
    #[arg(long, value_name = "URL")]
    redis: Option<String>,
}

#[derive(Args)]
pub struct Ls {
    #[command(flatten)]
    pub server: Server,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Why {
    /// Any unambiguous end of its path, such as `load` or `Table::load`
    #[arg(value_parser = function)]
    pub function: String,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
#[command(group(ArgGroup::new("criteria").required(true).multiple(true)))]
pub struct Prune {
    /// Remove results, lowest score first, until the rest fit in SIZE, such as 2GB or "1.5 GiB"
    #[arg(long, value_name = "SIZE", group = "criteria", value_parser = size)]
    pub max_size: Option<u64>,
    /// Remove results last used longer ago than AGE, such as 30d, "30 days" or 1h30m
    #[arg(long, value_name = "AGE", group = "criteria", value_parser = age)]
    pub older_than: Option<Duration>,
    /// Remove the results of all but the code version of each function that ran last
    #[arg(long, group = "criteria")]
    pub old_versions: bool,
    /// Say what would be removed, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct Clear {
    /// Any unambiguous end of its path, such as `load` or `Table::load` [default: every function]
    #[arg(value_parser = function)]
    pub function: Option<String>,
    #[command(flatten)]
    pub server: Server,
    /// Clear every function without asking
    #[arg(long)]
    pub yes: bool,
    /// Say what would be removed, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct Verify {
    /// Remove what is damaged
    #[arg(long)]
    pub repair: bool,
    /// Say what --repair would remove, and change nothing
    #[arg(long, requires = "repair")]
    pub dry_run: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Arguments {
    pub fn read() -> Result<Self, clap::Error> {
        Self::parse_checked(env::args_os()).map_err(|error| {
            // clap quotes what it rejects, so its message is made from words that are fit to show.
            let shown = env::args_os().map(|word| fit_to_show(&word.to_string_lossy()).into());
            let retried = Self::parse_checked(shown).err();
            retried.unwrap_or_else(|| clap::Error::new(error.kind()))
        })
    }

    fn parse_checked(words: impl Iterator<Item = OsString>) -> Result<Self, clap::Error> {
        let arguments = Self::try_parse_from(words)?;
        // `conflicts_with` does not see a global option that precedes the command.
        let Self { place, command } = &arguments;
        let has_server = matches!(
            command,
            Command::Ls(Ls { server, .. }) | Command::Clear(Clear { server, .. })
                if server.redis.is_some()
        );
        let given = [
            ("--dir", place.dir.is_some()),
            ("--redis", has_server),
            ("--bucket", place.bucket.is_some()),
        ];
        let mut given = given.into_iter().filter(|&(_, is_given)| is_given);
        if let (Some((one, _)), Some((other, _))) = (given.next(), given.next()) {
            let message = format!("{one} cannot be used with {other}");
            return Err(Self::command().error(ErrorKind::ArgumentConflict, message));
        }
        Ok(arguments)
    }
}

impl Place {
    pub fn dir(&self) -> Result<PathBuf, Failure> {
        let dir = self.dir.clone().or_else(default_dir);
        let dir = dir.ok_or("you have no cache folder; give --dir or set CACHEY_DIR");
        dir.and_then(folder).map_err(Failure::new)
    }

    pub fn open(&self) -> Result<Inspector, Failure> {
        Ok(Inspector::open(&self.dir()?)?)
    }

    pub fn namespace(&self) -> String {
        let named = self.namespace.clone().or(variable("CACHEY_NAMESPACE"));
        named.unwrap_or_else(|| DEFAULT_NAMESPACE.to_owned())
    }

    /// Those of every namespace, unless `--namespace` names one.
    pub fn functions(&self, inspector: &Inspector) -> Result<Vec<StoredFunction>, Failure> {
        let mut functions = inspector.functions()?;
        functions
            .retain(|it| (self.namespace.as_ref()).is_none_or(|name| name == namespace_of(it)));
        Ok(functions)
    }

    /// Of a function that is in several namespaces, the one that a program would use.
    pub fn find<'a>(
        &self,
        typed: &str,
        functions: &'a [StoredFunction],
    ) -> Result<&'a StoredFunction, Failure> {
        let by_name: Vec<_> = functions.chunk_by(|a, b| a.name == b.name).collect();
        match *names::find(typed, &by_name, |all| &all[0].name)? {
            [only] => Ok(only),
            all => (all.iter().find(|it| namespace_of(it) == self.namespace())).ok_or_else(|| {
                Failure::listing(
                    format_args!("`{typed}` is in several namespaces; give one to --namespace:"),
                    all.iter().map(namespace_of),
                )
            }),
        }
    }
}

impl Server {
    /// Only `--redis` names a server. `CACHEY_REDIS` must never point `clear` at a shared one.
    pub fn open(&self, place: &Place) -> Result<Option<Redis>, Failure> {
        let Some(url) = &self.redis else {
            return Ok(None);
        };
        let redis = Redis::open(url)?.timeout(REDIS_TIMEOUT);
        let redis = redis.read_only(flag("CACHEY_REDIS_READ_ONLY"));
        Ok(Some(redis.namespace(&place.namespace())))
    }
}

fn namespace_of(function: &StoredFunction) -> &str {
    function.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE)
}

/// As the library reads it: trimmed, and unset when empty.
fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

pub fn flag(name: &str) -> bool {
    variable(name).is_some_and(|it| ["1", "true", "yes", "on"].contains(&&*it.to_lowercase()))
}

/// Drops whatever may be a password, wherever the URL was put, and escapes the rest.
fn fit_to_show(word: &str) -> String {
    let (option, value) = match word.split_once('=') {
        Some((option, _)) if option.starts_with("--") => word.split_at(option.len() + 1),
        _ => ("", word),
    };
    let value = match (value.split_once("://"), value.contains('@')) {
        (Some((scheme, _)), _) if !scheme.contains([':', '@']) => &format!("{scheme}://***"),
        (Some(_), _) | (None, true) => "***@***",
        (None, false) => value,
    };
    text::escape(&format!("{option}{value}"))
}

fn folder(dir: PathBuf) -> Result<PathBuf, &'static str> {
    if dir.to_string_lossy().contains("://") {
        return Err(MISPLACED_URL);
    }
    Ok(dir)
}

fn function(name: &str) -> Result<String, &'static str> {
    if name.contains("://") || name.contains('@') {
        Err(MISPLACED_URL)
    } else if name.trim().is_empty() {
        Err("the name is empty")
    } else {
        Ok(name.trim().to_owned())
    }
}

fn size(text: &str) -> Result<u64, &'static str> {
    parse_size::parse_size(text.trim()).map_err(|_| "expected a size such as 500MB or 1.5 GiB")
}

fn age(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text)
        .map_err(|_| "expected a number with a unit, such as 30d, \"30 days\" or 1h30m")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_options_are_consistent() {
        Arguments::command().debug_assert();
    }

    #[test]
    fn sizes_are_read_as_people_type_them() {
        for (text, bytes) in [
            ("2GB", 2_000_000_000),
            ("2g", 2_000_000_000),
            (" 1.5 GiB ", 3 << 29),
            ("512mb", 512_000_000),
            ("1000000", 1_000_000),
        ] {
            assert_eq!(size(text), Ok(bytes), "{text}");
        }
        for text in ["", "GB", "-1GB", "1,5GB", "2 lots", "99999999 EB"] {
            assert!(size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn ages_are_read_as_people_type_them_but_need_a_unit() {
        for (text, minutes) in [
            ("30d", 43_200),
            ("30 days", 43_200),
            ("1h30m", 90),
            ("1.5h", 90),
            ("1 week 1 day", 11_520),
        ] {
            assert_eq!(age(text), Ok(Duration::from_secs(minutes * 60)), "{text}");
        }
        for text in ["", "30", "1h30", "-1d", "d", "99999999999999999999d"] {
            assert!(age(text).is_err(), "{text}");
        }
    }
}

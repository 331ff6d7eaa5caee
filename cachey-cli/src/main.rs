//! The `cachey` program, which `docs/command.md` describes.

mod arguments;
mod commands;
mod failure;
mod history;
mod holdings;
mod latest;
mod names;
mod removal;
mod terminal;
mod text;
mod usage;

use std::process::ExitCode;

use arguments::{Arguments, Command};
use commands::{Report, clear, ls, prune, verify, why};
use failure::Failure;

/// Scripts rely on these.
#[derive(Clone, Copy, Debug)]
enum Exit {
    Done = 0,
    Failed = 1,
    BadArguments = 2,
    DamageRemains = 3,
}

fn main() -> ExitCode {
    let exit = match Arguments::read() {
        Ok(arguments) => run(&arguments).unwrap_or_else(|failure| {
            terminal::remark(&failure);
            Exit::Failed
        }),
        Err(error) => {
            // There is nowhere left to say that this failed.
            let _ = error.print();
            if error.use_stderr() {
                Exit::BadArguments
            } else {
                Exit::Done
            }
        }
    };
    ExitCode::from(exit as u8)
}

fn run(Arguments { place, command }: &Arguments) -> Result<Exit, Failure> {
    let Report { output, exit } = match (&place.bucket, command) {
        #[cfg(feature = "bucket")]
        (Some(url), _) => commands::bucket::run(url, place, command),
        #[cfg(not(feature = "bucket"))]
        (Some(_), _) => Err(Failure::new(
            "this program was built without buckets; install it with `--features bucket`",
        )),
        (None, Command::Ls(options)) => ls::run(place, options),
        (None, Command::Why(options)) => why::run(place, options),
        (None, Command::Prune(options)) => prune::run(place, options),
        (None, Command::Clear(options)) => clear::run(place, options),
        (None, Command::Verify(options)) => verify::run(place, options),
    }?;
    terminal::print(&output)?;
    Ok(exit)
}

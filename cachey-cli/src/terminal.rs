//! The standard streams. Results go to standard output, and all else to standard error.

use std::{
    fmt::Display,
    io::{self, ErrorKind, IsTerminal, Write},
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{failure::Failure, text};

/// A reader that has seen enough, such as `head`, is no failure.
pub fn print(output: &str) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(output.as_bytes());
    match written.and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => Err(Failure::new(format_args!(
            "cannot write the output: {cause}"
        ))),
        _ => Ok(()),
    }
}

/// Unlike `eprint!`, it survives a closed pipe.
pub fn remark(message: impl Display) {
    let _ = io::stderr().write_all(message.to_string().as_bytes());
}

/// Fails unless a person agrees.
pub fn confirm(question: &str) -> Result<(), Failure> {
    remark(format_args!("{} [y/N] ", text::escape(question)));
    let mut answer = String::new();
    let read = io::stdin().read_line(&mut answer);
    read.map_err(|cause| Failure::new(format_args!("cannot read the answer: {cause}")))?;
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Failure::new("not confirmed, so nothing was removed")),
    }
}

pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Drawn only on a terminal, and wiped when dropped.
pub fn progress(action: &'static str, steps: usize) -> ProgressBar {
    let bar = ProgressBar::new(steps as u64);
    styled(bar, action, "{msg} {wide_bar} {human_pos}/{human_len}")
}

/// The same, for work of unknown length.
pub fn spinner(action: &'static str) -> ProgressBar {
    let spinner = styled(ProgressBar::new_spinner(), action, "{msg} {spinner}");
    spinner.enable_steady_tick(std::time::Duration::from_millis(100));
    spinner
}

fn styled(bar: ProgressBar, action: &'static str, template: &str) -> ProgressBar {
    bar.with_style(ProgressStyle::with_template(template).expect("the templates are constant"))
        .with_message(action)
        .with_finish(ProgressFinish::AndClear)
}

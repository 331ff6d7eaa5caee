//! A value on its way into a store.

use std::{
    cell::OnceCell,
    io::{self, Write},
};

type Writer<'a> = Box<dyn Fn(&mut dyn Write) -> io::Result<()> + 'a>;

/// A value that is ready to be written as a stream.
pub struct Encoded<'a> {
    /// Tells the decoder how to read it.
    pub encoding: u8,
    /// The number of bytes that `write` gives, or an estimate, or zero if that is unknown. An exact
    /// number saves hashing them twice.
    pub len: u64,
    /// It will be read in place, so it is not compressed, and a large one is verified only once.
    pub is_mapped: bool,
    /// Called for each store, and again if one had to make room. An error of its own is a reason
    /// not to store the value.
    pub write: Writer<'a>,
}

impl<'a> Encoded<'a> {
    /// For bytes that are at hand.
    pub fn from_bytes(encoding: u8, bytes: impl AsRef<[u8]> + 'a) -> Self {
        Self {
            encoding,
            len: bytes.as_ref().len() as u64,
            is_mapped: false,
            write: Box::new(move |out| out.write_all(bytes.as_ref())),
        }
    }

    /// The same for a store that takes `limit` bytes, of which `overhead` are spoken for. A failure
    /// that is the value's and not the store's leaves its reason in `refusal`.
    pub(crate) fn limited(
        &'a self,
        limit: u64,
        overhead: u64,
        refusal: &'a OnceCell<Declined>,
    ) -> Self {
        let write = move |out: &mut dyn Write| {
            let mut out = Limited {
                out,
                limit,
                used: overhead,
                failure: None,
            };
            let outcome = (self.write)(&mut out);
            // A codec may have wrapped or swallowed either of these.
            if let Some(failure) = out.failure.take() {
                return Err(failure);
            }
            let decline = |kind: fn(String) -> Declined, error: &io::Error| {
                refusal.get_or_init(|| kind(error.to_string()));
            };
            (out.check_limit()).inspect_err(|error| decline(Declined::TooLarge, error))?;
            outcome.inspect_err(|error| decline(Declined::Unfit, error))
        };
        Self {
            write: Box::new(write),
            ..*self
        }
    }
}

/// Why the caller has no bytes to store.
#[derive(Debug)]
pub enum Declined {
    /// There are too many, for the limit or for the time that they save. Later runs need not ask.
    TooLarge(String),
    /// Any other reason, which a change to the program may mend.
    Unfit(String),
}

/// The reason not to store a value of more than `limit` bytes.
pub(crate) fn over_limit(limit: u64) -> String {
    format!("it is over the limit of {limit} bytes")
}

struct Limited<'a> {
    out: &'a mut dyn Write,
    limit: u64,
    used: u64,
    /// The store's.
    failure: Option<io::Error>,
}

impl Limited<'_> {
    fn check_limit(&self) -> io::Result<()> {
        if self.used > self.limit {
            return Err(io::Error::other(over_limit(self.limit)));
        }
        Ok(())
    }
}

impl Write for Limited<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.used += bytes.len() as u64;
        self.check_limit()?;
        match self.out.write_all(bytes) {
            Ok(()) => Ok(bytes.len()),
            Err(failure) => Err(self.failure.insert(failure).kind().into()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

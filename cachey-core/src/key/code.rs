//! What the macro learned, at compile time, about the code that a function reaches.

/// One version of a function's code.
#[derive(Debug)]
pub struct Code {
    /// Covers everything that the analysis saw.
    pub digest: [u8; 32],
    /// One line per reached item, sorted by name: a short hex hash, a space and the name.
    pub items: &'static str,
    /// Why the analysis took in more than the function reaches, if it did.
    pub widened: Option<&'static str>,
    /// The analysis could not see all of the code, so the running program counts as well.
    pub needs_executable: bool,
}

impl Code {
    pub(crate) fn version(&self) -> super::Fingerprint {
        if self.needs_executable {
            return super::Fingerprint::unique();
        }
        super::Fingerprint(self.digest)
    }
}

//! What a result depends on, as one named hash for each thing.

use std::path::Path;
use std::sync::Arc;

use super::layout::push;
use crate::build::Build;

/// Something that a result depends on: an item, a file, a variable, a library.
#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
pub(super) struct Component {
    pub(super) label: Arc<str>,
    pub(super) hash: [u8; 32],
}

impl Component {
    /// A file, under a name that does not depend on where the checkout is.
    pub(super) fn of_file(path: &Path, content: &[u8]) -> Self {
        let name = path.file_name().unwrap_or_default().display();
        Self::new(format!("the file {name}"), content)
    }

    pub(super) fn new(label: impl AsRef<str>, content: impl AsRef<[u8]>) -> Self {
        let label = label.as_ref();
        // A label is one line of a listing, and may end up on a terminal.
        let label = if label.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            label.into()
        } else {
            label.replace(char::is_control, " ").into()
        };
        Self {
            label,
            hash: blake3::hash(content.as_ref()).into(),
        }
    }
}

#[derive(Clone)]
pub(super) struct Summary {
    /// Sorted, and no two with the same label.
    components: Vec<Component>,
    pub(super) widening: Widening,
}

impl Summary {
    pub(super) fn new(mut components: Vec<&Component>, widening: Widening) -> Self {
        components.sort_unstable();
        components.dedup();
        let merge = |alike: &[&Component]| match alike {
            &[only] => only.clone(),
            _ => {
                let hashes: Vec<_> = alike.iter().map(|component| component.hash).collect();
                Component::new(&alike[0].label, hashes.as_flattened())
            }
        };
        let components = components
            .chunk_by(|one, other| one.label == other.label)
            .map(merge)
            .collect();
        Self {
            components,
            widening,
        }
    }

    /// Adds a component whose label is new.
    pub(super) fn add(&mut self, component: Component) {
        let at = self.components.partition_point(|other| *other < component);
        self.components.insert(at, component);
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        for component in &other.components {
            if !self.components.contains(component) {
                self.add(component.clone());
            }
        }
        self.widening.absorb(&other.widening);
    }

    pub(super) fn digest(&self) -> blake3::Hash {
        let mut content = Vec::new();
        for component in &self.components {
            push(&mut content, &component.label);
            content.extend_from_slice(&component.hash);
        }
        blake3::hash(&content)
    }

    pub(super) fn listing(&self) -> String {
        use std::fmt::Write;
        let mut listing = String::new();
        for Component {
            label,
            hash: [a, b, c, d, ..],
        } in &self.components
        {
            let _ = writeln!(
                listing,
                "{:08x} {label}",
                u32::from_be_bytes([*a, *b, *c, *d])
            );
        }
        listing
    }
}

/// The first reason found for each of the two steps beyond what is reached.
#[derive(Clone, Default)]
pub(super) struct Widening {
    pub(super) to_crate: Option<String>,
    pub(super) to_executable: Option<String>,
}

impl Widening {
    pub(super) fn is_none(&self) -> bool {
        self.to_crate.is_none() && self.to_executable.is_none()
    }

    pub(super) fn whole_crate(&mut self, reason: String) {
        self.to_crate.get_or_insert(reason);
    }

    pub(super) fn executable(&mut self, reason: String) {
        self.to_executable.get_or_insert(reason);
    }

    /// For what any linked code can affect. A library does not see the crates that use it.
    pub(super) fn all_linked_code(&mut self, build: &Build, reason: String) {
        if build.is_program {
            self.whole_crate(reason);
        } else {
            self.executable(reason);
        }
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        if other.is_none() {
            return;
        }
        self.to_crate = self.to_crate.take().or_else(|| other.to_crate.clone());
        self.to_executable = self
            .to_executable
            .take()
            .or_else(|| other.to_executable.clone());
    }
}

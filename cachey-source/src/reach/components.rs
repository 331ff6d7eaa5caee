//! Turns what a traversal reached into the components of a version.

use std::fs;
use std::path::Path;

use super::graph::Graph;
use super::layout::{Observed, push};
use super::summary::{Component, Summary, Widening};
use super::traversal::{Depth, Goal, Traversal};
use crate::build::{Library, LibraryId, Origin};
use crate::program::{CrateId, ItemKind, LOCAL_CRATE, Program};

/// A label outlives releases, so its digest keeps the number of the first.
const FIRST_RELEASE: &str = "0.1.0";

impl Graph {
    /// Every item of the crate and of its path dependencies, and every library, as one line.
    pub(super) fn whole(&self) -> &Summary {
        self.whole.get_or_init(|| {
            let program = &self.program;
            let mut traversal = Traversal::new(self, Goal::Version);
            for krate in 0..program.crates.len() {
                traversal.reach_crate(krate);
            }
            for &(_, library) in &program.crates[LOCAL_CRATE].externs {
                traversal.reach_library(library);
            }
            traversal.run();
            traversal.widen_for_state(&[]);
            let mut unseen = Collector::new(program);
            unseen.add_unseen(LOCAL_CRATE);
            traversal.widening.absorb(&unseen.widening);
            let summary = traversal.summary(unseen.components);
            let component = Component::new("the rest of the crate", summary.digest().as_bytes());
            Summary::new(vec![&component], summary.widening)
        })
    }
}

impl Traversal<'_> {
    pub(super) fn summary(&self, components: Vec<Component>) -> Summary {
        let program = &self.graph.program;
        let mut others = Collector {
            program,
            components,
            widening: self.widening.clone(),
        };
        others.add_compiler(self.goal);
        for (krate, &depth) in self.crates.iter().enumerate() {
            if depth != Depth::Unreached {
                others.add_crate(krate);
            }
        }
        self.libraries
            .iter()
            .for_each(|&library| others.add_library(library));

        let mut components: Vec<&Component> = others.components.iter().collect();
        for &id in &self.reached {
            let references = self.graph.references(id);
            for component in &references.components {
                components.push(component);
            }
            // Any of it may be the caller.
            if self.reads_caller && program.items[id].kind != ItemKind::Import {
                components.push(
                    references
                        .position
                        .get_or_init(|| program.position_component(id)),
                );
            }
        }
        Summary::new(components, others.widening)
    }
}

/// The components that are not items.
struct Collector<'a> {
    program: &'a Program,
    components: Vec<Component>,
    widening: Widening,
}

impl<'a> Collector<'a> {
    fn new(program: &'a Program) -> Self {
        Self {
            program,
            components: Vec::new(),
            widening: Widening::default(),
        }
    }

    fn add_compiler(&mut self, goal: Goal) {
        let (program, build) = (self.program, &self.program.build);
        let release = if program.is_frozen {
            FIRST_RELEASE
        } else {
            env!("CARGO_PKG_VERSION")
        };
        self.components
            .push(Component::new("the version of cachey", release));
        if goal == Goal::Label {
            return;
        }
        self.components.push(Component::new(
            "the compiler or its settings",
            &build.compiler,
        ));
        let name = format!("{} {}", build.name, build.edition);
        self.components
            .push(Component::new("the crate's name or edition", name));
        // Without that time, a file that is saved during the build would go unnoticed.
        if build.out_dir.is_some()
            && !build.is_doctest()
            && program.crates[LOCAL_CRATE].started.is_none()
        {
            (self.widening)
                .executable("the layout of Cargo's build folder is not known".to_owned());
        }
    }

    /// A path dependency, apart from its items.
    fn add_crate(&mut self, id: CrateId) {
        let program = self.program;
        let krate = &program.crates[id];
        let Some(library) = krate.library.map(|id| &program.libraries.all[id]) else {
            return;
        };
        // Its code names the dependencies that it uses, but not which version of two.
        let is_doubled = |name: &str| {
            let below = library.below.iter().map(|&id| &program.libraries.all[id]);
            library.is_macro
                || krate.manifest.renames.contains_key(name)
                || below.filter(|other| other.name == name).count() > 1
        };
        let settings = match krate.cfg {
            // The package's own library is built like the crate being compiled.
            Some(_) => String::new(),
            None if self.goes_by_suffix(library) => self.suffix(library),
            None => self.known(program.libraries.settings(library, &is_doubled)),
        };
        let content = format!(
            "{settings} {} {:?}",
            krate.manifest.edition, krate.manifest.renames
        );
        self.components.push(Component::new(
            format!("the dependency {}", krate.name),
            content,
        ));
        self.add_unseen(id);
    }

    fn add_unseen(&mut self, id: CrateId) {
        let krate = &self.program.crates[id];
        let mut files = Vec::from_iter(&krate.unseen);
        files.sort();
        for (index, file) in files.into_iter().enumerate() {
            match self.program.read(id, file) {
                Ok(bytes) => {
                    let Component { label, hash, .. } = Component::of_file(file, &bytes);
                    self.components.push(Component::new(
                        label,
                        format!("{} {index} {hash:?}", krate.name),
                    ));
                }
                Err(reason) => self.widening.executable(reason),
            }
        }
    }

    fn add_library(&mut self, id: LibraryId) {
        let program = self.program;
        let library = &program.libraries.all[id];
        let mut content = Vec::new();
        if library.origin == Origin::Editable {
            if !library.is_macro {
                return;
            }
            for (id, file) in program
                .files
                .iter()
                .enumerate()
                .filter(|(_, file)| file.krate == program.crate_of[&id])
            {
                program.write_tokens(id, file.source.all(), Observed::default(), &mut content);
                push(&mut content, "");
            }
        }
        if self.goes_by_suffix(library) {
            self.write_by_suffix(library, &mut content);
        } else if library.origin == Origin::Editable {
            write_variables(library, &mut content);
        } else {
            push(
                &mut content,
                &self.known(program.libraries.identity(library)),
            );
        }
        self.components.push(Component::new(
            format!("the dependency {}", library.name),
            content,
        ));
    }

    /// Release 0.1.0 knew a library by Cargo's suffix, and so a label still does. The suffix of one
    /// that is built on cachey changes with every release, so there it would keep nothing.
    fn goes_by_suffix(&self, library: &Library) -> bool {
        let is_cachey = |&id: &LibraryId| self.program.libraries.all[id].origin == Origin::Cachey;
        self.program.is_frozen && !library.below.iter().any(is_cachey)
    }

    fn write_by_suffix(&mut self, library: &Library, content: &mut Vec<u8>) {
        if let Origin::Git(revision) | Origin::Vendored(revision) = &library.origin {
            push(content, revision);
        }
        push(content, &self.suffix(library));
        write_variables(library, content);
        if library.has_hidden_sources {
            let hash = || Some(blake3::hash(&fs::read(&library.file).ok()?));
            match library.file_hash.get_or_init(hash) {
                Some(hash) => content.extend_from_slice(hash.as_bytes()),
                None => (self.widening).executable(format!("`{}` cannot be read", library.name)),
            }
        }
    }

    fn suffix(&mut self, library: &Library) -> String {
        if library.suffix.is_empty() {
            (self.widening).executable(format!("the features of `{}` are not known", library.name));
        }
        library.suffix.clone()
    }

    fn known(&mut self, identity: Result<blake3::Hash, String>) -> String {
        let text = identity.map(|hash| hash.to_string());
        text.map_err(|reason| self.widening.executable(reason))
            .unwrap_or_default()
    }
}

fn write_variables(library: &Library, content: &mut Vec<u8>) {
    for (name, value) in &library.env {
        if !Path::new(value).is_absolute() {
            push(content, &format!("{name}={value}"));
        }
    }
}

//! Loads the crate being compiled and every path dependency below it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::context::{Contents, Context, Folder};
use super::{
    Attributes, Crate, CrateId, File, Item, ItemId, ItemKind, LOCAL_CRATE, Program, Rules, Scope,
    grammar,
};
use crate::build::{Build, Libraries, LibraryId, Manifest, Origin};
use crate::external::ExternalIndex;
use crate::syntax::{Source, Symbols};

impl Program {
    pub(crate) fn load(build: Build, rules: Rules) -> Self {
        let mut program = Self {
            rules,
            libraries: Libraries::new(&build),
            external: ExternalIndex::default(),
            build,
            symbols: Symbols::new(),
            crates: Vec::new(),
            files: Vec::new(),
            scopes: Vec::new(),
            items: Vec::new(),
            written: 0,
            has_unversioned: false,
            included: HashMap::new(),
            crate_of: HashMap::new(),
            associated_types: Default::default(),
            bindings: Vec::new(),
            unexamined: Vec::new(),
        };
        program.load_local_crate();
        let mut library = 0;
        while library < program.libraries.all.len() {
            if program.libraries.all[library].origin == Origin::Editable {
                program.load_dependency(library);
            }
            library += 1;
        }
        if rules.reads_libraries {
            program.external =
                ExternalIndex::new(&program.libraries, program.build.directory.clone());
        }
        program.resolve_imports(false);
        while !program.unexamined.is_empty() {
            program.examine_invocations();
            program.resolve_imports(false);
        }
        program.resolve_imports(true);
        for krate in 0..program.crates.len() {
            program.find_unseen(krate);
        }
        program.written = program.items.len();
        program.has_unversioned = program.items.iter().any(|item| item.attributes.unversioned);
        program
    }

    /// Adds a function as its macro received it, once in the place of each of `sites`.
    pub(crate) fn add_received(&mut self, text: &str, sites: &[ItemId]) -> Option<Vec<ItemId>> {
        let source = Arc::new(Source::new(text, &mut self.symbols).ok()?);
        let start = grammar::after_attributes(&source, 0);
        let shape = grammar::item(&source, start..source.tokens.len())?;
        let attributes =
            Attributes::read(&self.crates[LOCAL_CRATE], &self.symbols, &source, 0..start);
        let path = self.files[self.items[*sites.first()?].file].path.clone();
        let file = self.files.len();
        let first = self.items.len();
        for &id in sites {
            let site = &self.items[id];
            self.items.push(Item {
                name: source.sym(shape.head + 1),
                head: shape.head,
                body: shape.body,
                visibility: shape.visibility,
                attributes: attributes.clone(),
                parent: if site.kind == ItemKind::Function {
                    site.parent
                } else {
                    Some(id)
                },
                blocks: site.blocks.clone(),
                ..Item::new(ItemKind::Function, site.scope, file, source.all())
            });
        }
        self.files.push(File {
            source,
            path,
            canonical: PathBuf::new(),
            krate: LOCAL_CRATE,
        });
        Some((first..self.items.len()).collect())
    }

    fn load_local_crate(&mut self) {
        let build = &self.build;
        let externs = (build.externs.iter())
            .map(|(name, file)| (self.symbols.intern(name), self.libraries.open_file(file)))
            .collect();
        let krate = Crate {
            name: build.name.clone(),
            package_folder: build.package_folder().to_owned(),
            manifest: Manifest {
                edition: build.edition.clone(),
                ..Manifest::default()
            },
            cfg: Some(build.cfg.clone()),
            env: build.env.clone(),
            externs,
            started: self.libraries.started(build),
            ..Crate::default()
        };
        let root = build.root.clone();
        let id = self.add_crate(krate, String::new());
        self.load_root(id, &root);
    }

    fn load_dependency(&mut self, id: LibraryId) {
        self.libraries.open_below(id);
        for below in self.libraries.all[id].below.clone() {
            self.libraries.open_below(below);
        }
        let library = &self.libraries.all[id];
        if library.origin != Origin::Editable {
            return;
        }
        let mut krate = Crate {
            name: library.name.clone(),
            library: Some(id),
            package_folder: library.package_folder.clone(),
            env: library.env.clone(),
            started: library.started,
            inputs: library
                .inputs
                .iter()
                .map(|input| self.canonical(input))
                .collect(),
            ..Crate::default()
        };
        match Manifest::read(&library.package_folder) {
            Some(manifest) if krate.inputs.is_some() => krate.manifest = manifest,
            _ => krate.unreliable = Some(format!("a file of `{}` cannot be read", krate.name)),
        }
        if self.canonical(&krate.package_folder) == self.canonical(self.build.package_folder()) {
            // The package's own library has the features and the dependencies of its other targets.
            let cfg = self.build.cfg.iter().filter(|&option| option != "test");
            krate.cfg = Some(cfg.cloned().collect());
            krate.externs.clone_from(&self.crates[LOCAL_CRATE].externs);
            krate.externs.retain(|&(_, other)| other != id);
            krate.manifest.renames.clear();
        } else {
            // A package's name need not be its library's, so a rename may mean any of them.
            for &other in &library.below {
                let names = krate
                    .manifest
                    .renames
                    .keys()
                    .chain([&self.libraries.all[other].name]);
                krate
                    .externs
                    .extend(names.map(|name| (self.symbols.intern(name), other)));
            }
        }
        let (inputs, is_macro) = (library.inputs.clone(), library.is_macro);
        let prefix = format!("{}::", krate.name);
        let krate = self.add_crate(krate, prefix);
        self.crate_of.insert(id, krate);
        if is_macro {
            for input in inputs.iter().filter(|input| is_rust(input)) {
                self.load_file(krate, input, 0);
            }
            // All of a macro's code counts, and so does all the data that it includes.
            self.crates[krate].seen.retain(|input| is_rust(input));
        } else {
            self.load_root(krate, &inputs[0]);
        }
    }

    fn add_crate(&mut self, krate: Crate, prefix: String) -> CrateId {
        self.crates.push(Crate {
            root: self.scopes.len(),
            ..krate
        });
        let krate = self.crates.len() - 1;
        self.scopes.push(Scope {
            krate,
            prefix,
            ..Scope::default()
        });
        krate
    }

    fn load_root(&mut self, krate: CrateId, root: &Path) {
        let Some(file) = self.load_file(krate, root, 0) else {
            let reason = format!(
                "the sources of `{}` were not found",
                self.crates[krate].name
            );
            return self.mark_unreliable(krate, reason);
        };
        let place = Context {
            file,
            scope: self.crates[krate].root,
            holds: Contents::Items,
            parent: None,
            within: Vec::new(),
            in_macro: false,
            folder: Arc::new(Folder::beside(root, 0)),
        };
        self.split_module(&place, self.files[file].source.all());
    }

    fn find_unseen(&mut self, id: CrateId) {
        let krate = &self.crates[id];
        let mut candidates: Vec<PathBuf> = krate.inputs.iter().flatten().cloned().collect();
        // This crate's inputs are not known until it is compiled. What a macro may take in unseen is
        // the code that the build script wrote.
        if id == LOCAL_CRATE
            && let Some(out) = krate
                .env
                .get("OUT_DIR")
                .and_then(|out| self.canonical(Path::new(out)))
        {
            rust_files_in(&out, &mut candidates);
        }
        candidates.retain(|file| !krate.seen.contains(file));
        self.crates[id].unseen = candidates;
    }
}

fn rust_files_in(folder: &Path, files: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            rust_files_in(&entry.path(), files);
        } else if is_rust(&entry.path()) {
            files.push(entry.path());
        }
    }
}

pub(crate) fn is_rust(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "rs")
}

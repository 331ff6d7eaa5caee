//! Finds and reads the files of modules and of `include!`, as the compiler does.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::context::{Contents, Context, Folder};
use super::{CrateId, File, FileId, ItemId, ItemKind, Program, Scope, Target};
use crate::build::read_unedited;
use crate::syntax::{Kind, Source, Sym, symbol as s};

/// A file that includes itself would never end.
const MAX_FILE_DEPTH: usize = 64;

impl Program {
    pub(super) fn add_module(&mut self, place: &Context, declaration: ItemId) {
        let item = &self.items[declaration];
        let (name, text) = (item.name, self.symbols.text(item.name));
        let folder = &place.folder;
        let depth = folder.depth + 1;
        // The first `#[path]` that applies wins.
        let paths = &item.attributes.paths;
        let certain = paths.iter().position(|&(_, certain)| certain);
        let paths = paths[..certain.map_or(paths.len(), |last| last + 1)].iter();
        let paths: Vec<_> = paths
            .filter_map(|(path, _)| Some(folder.base.join(path.as_ref()?)))
            .collect();

        if self.source(item).sym(item.body) == s::BRACE {
            let default = folder.children.join(text.trim_start_matches("r#"));
            let body = self.source(item).inside(item.body);
            for base in paths
                .into_iter()
                .chain(certain.is_none().then_some(default))
            {
                let folder = Arc::new(Folder::at(base, place.folder.depth));
                self.open_module(
                    &Context {
                        folder,
                        ..place.clone()
                    },
                    declaration,
                    name,
                    body.clone(),
                );
            }
            return;
        }
        let with_folder = |path: PathBuf| (path.clone(), Folder::beside(&path, depth));
        let mut candidates: Vec<_> = paths.into_iter().map(with_folder).collect();
        if certain.is_none() {
            candidates.extend(folder.candidates(text));
        }
        let is_expected = !item.attributes.conditional && !place.in_macro;
        let krate = self.scopes[place.scope].krate;
        // A dependency's files are known, and one that is not among them was not compiled.
        if !self.load_module(place, declaration, name, candidates)
            && self.crates[krate].inputs.is_none()
        {
            self.items[declaration].kind = ItemKind::Missing;
            if is_expected {
                let reason = format!("the file of `{}` was not found", self.label(declaration));
                self.mark_unreliable(krate, reason);
            }
        }
    }

    /// Loads each of the candidates that exists. Returns whether any does.
    pub(super) fn load_module(
        &mut self,
        place: &Context,
        declaration: ItemId,
        name: Sym,
        candidates: Vec<(PathBuf, Folder)>,
    ) -> bool {
        let mut found = false;
        for (path, folder) in candidates {
            if let Some(file) = self.load_file(self.scopes[place.scope].krate, &path, folder.depth)
            {
                let inner = Context {
                    file,
                    folder: Arc::new(folder),
                    in_macro: false,
                    ..place.clone()
                };
                self.open_module(&inner, declaration, name, self.files[file].source.all());
                found = true;
            }
        }
        found
    }

    fn open_module(&mut self, place: &Context, declaration: ItemId, name: Sym, body: Range<usize>) {
        let outer = &self.scopes[place.scope];
        let scope = self.scopes.len();
        self.scopes.push(Scope {
            krate: outer.krate,
            parent: Some(place.scope),
            prefix: format!("{}{}::", outer.prefix, self.symbols.text(name)),
            context: vec![declaration],
            ..Scope::default()
        });
        self.items[declaration].targets.push(Target::Module(scope));
        let inner = Context {
            scope,
            holds: Contents::Items,
            parent: None,
            within: Vec::new(),
            ..place.clone()
        };
        self.split_module(&inner, body);
    }

    /// Loads the file of the `include!` whose arguments open at `arguments`.
    pub(super) fn include(&mut self, place: &Context, arguments: usize) -> Option<Context> {
        let path = self.included_path(place.file, place.file, arguments)?;
        let folder = Folder::beside(&path, place.folder.depth + 1);
        let file = self.load_file(self.files[place.file].krate, &path, folder.depth)?;
        Some(Context {
            file,
            folder: Arc::new(folder),
            ..place.clone()
        })
    }

    /// The path in an `include!` or its kin that is written in one file and expanded in another.
    pub(crate) fn included_path(
        &self,
        written_in: FileId,
        expanded_in: FileId,
        arguments: usize,
    ) -> Option<PathBuf> {
        let source = &self.files[written_in].source;
        let file = &self.files[expanded_in];
        let argument = source.parts(source.inside(arguments)).pop()?;
        Some(
            file.path
                .parent()?
                .join(self.constant(file.krate, source, argument)?),
        )
    }

    /// The value of a literal, or of `concat!` and `env!` over literals.
    pub(crate) fn constant(
        &self,
        krate: CrateId,
        source: &Source,
        range: Range<usize>,
    ) -> Option<String> {
        if range.len() == 1 {
            return source.string(range.start);
        }
        let open = source
            .top_level(range)
            .last()
            .filter(|&at| source.is(at, Kind::Open))?;
        let parts = source.parts(source.inside(open)).into_iter();
        let mut values = parts.map(|part| self.constant(krate, source, part));
        match source.sym(open.wrapping_sub(2)) {
            s::CONCAT => values.collect(),
            s::ENV => self.crates[krate].env.get(&values.next()??).cloned(),
            _ => None,
        }
    }

    pub(super) fn load_file(
        &mut self,
        krate: CrateId,
        path: &Path,
        depth: usize,
    ) -> Option<FileId> {
        let canonical = self.canonical(path)?;
        if self.crates[krate]
            .inputs
            .as_ref()
            .is_some_and(|inputs| !inputs.contains(&canonical))
        {
            return None;
        }
        let name = path.file_name().unwrap_or_default().display();
        let source = self.read(krate, path).and_then(|bytes| {
            let text = str::from_utf8(&bytes).map_err(|_| "it is not UTF-8");
            let text = text.and_then(|text| match depth {
                ..=MAX_FILE_DEPTH => Source::new(text, &mut self.symbols),
                _ => Err("it is nested in more than 64 files"),
            });
            text.map_err(|why| format!("{name} cannot be analysed: {why}"))
        });
        let source = match source {
            // Once a crate is unreliable, nothing more is learned from it, which also ends cycles.
            Ok(_) if self.crates[krate].unreliable.is_some() => return None,
            Ok(source) => Arc::new(source),
            Err(reason) => {
                self.mark_unreliable(krate, reason);
                return None;
            }
        };
        self.crates[krate].seen.insert(canonical.clone());
        let file = self.files.len();
        self.files.push(File {
            source: Arc::clone(&source),
            path: path.to_owned(),
            canonical,
            krate,
        });
        let mut at = 0;
        while at < source.tokens.len() {
            if matches!(source.tokens[at].sym, s::INCLUDE_STR | s::INCLUDE_BYTES) {
                let data = self
                    .included_path(file, file, at + 2)
                    .and_then(|path| self.canonical(&path));
                self.crates[krate].seen.extend(data);
            }
            at += 1;
        }
        Some(file)
    }

    pub(crate) fn canonical(&self, path: &Path) -> Option<PathBuf> {
        self.build.directory.join(path).canonicalize().ok()
    }

    /// A file's content, provided that it is what the compiler saw when it built `krate`.
    pub(crate) fn read(&self, krate: CrateId, path: &Path) -> Result<Vec<u8>, String> {
        let (krate, path) = (&self.crates[krate], self.build.directory.join(path));
        match krate.library {
            Some(library) => self.libraries.all[library].read(&path),
            None => Ok(read_unedited(&path, krate.started)?.0),
        }
    }

    pub(super) fn mark_unreliable(&mut self, krate: CrateId, reason: String) {
        self.crates[krate].unreliable.get_or_insert(reason);
    }
}

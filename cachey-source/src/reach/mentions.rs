//! Where each name is written, for following references backwards.

use crate::program::{FileId, ItemId, ItemKind, Program};
use crate::syntax::{Kind, Sym};

#[derive(Clone, Copy)]
pub(super) struct Mention {
    /// The innermost item that it is in.
    pub(super) item: ItemId,
    pub(super) file: FileId,
    pub(super) at: usize,
}

pub(super) struct Mentions {
    by_name: Vec<Vec<Mention>>,
    /// Each name that is imported under another, and that other.
    renames: Vec<(Sym, Sym)>,
}

impl Mentions {
    pub(super) fn new(program: &Program) -> Self {
        let files = program.files.iter();
        let mut owners: Vec<_> = files
            .map(|file| vec![None; file.source.tokens.len()])
            .collect();
        let mut renames = Vec::new();
        for (id, item) in program.items[..program.written].iter().enumerate() {
            match item.kind {
                ItemKind::Import => {
                    let original = item.path.last().filter(|&&last| last != item.name);
                    renames.extend(original.map(|&original| (original, item.name)));
                }
                // A call in a body is part of its function.
                ItemKind::Expression | ItemKind::Module => {}
                ItemKind::Invocation if program.scopes[item.scope].block.is_some() => {}
                _ => owners[item.file][item.tokens.clone()].fill(Some(id)),
            }
        }
        let mut included = Vec::from_iter(&program.included);
        included.sort_unstable_by_key(|&(_, &inner)| inner);
        for (&(file, at), &inner) in included {
            let owner = owners[file][at];
            (owners[inner].iter_mut()).for_each(|inner| *inner = inner.or(owner));
        }
        let mut by_name = vec![Vec::new(); program.symbols.len()];
        for (file, owners) in owners.iter().enumerate() {
            let tokens = &program.files[file].source.tokens;
            for at in 0..tokens.len() {
                if let (Kind::Ident, Some(item)) = (tokens[at].kind, owners[at]) {
                    by_name[tokens[at].sym.0 as usize].push(Mention { item, file, at });
                }
            }
        }
        Self { by_name, renames }
    }

    /// Where a name is written, or any that an import gives to something of that name.
    pub(super) fn of(&self, name: Sym) -> impl Iterator<Item = Mention> {
        let mut names = vec![name];
        let mut next = 0;
        while let Some(&name) = names.get(next) {
            next += 1;
            for &(original, new) in &self.renames {
                if original == name && !names.contains(&new) {
                    names.push(new);
                }
            }
        }
        let lists = names
            .into_iter()
            .filter_map(|name| self.by_name.get(name.0 as usize));
        lists.flatten().copied()
    }
}

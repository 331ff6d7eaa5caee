//! Hashes tokens so that layout, comments and lints do not count.

use std::ops::Range;

use super::layout::{END, Observed, push, write_import};
use super::summary::Component;
use super::{canonical, first_release};
use crate::program::{FileId, ItemId, ItemKind, Program, ScopeId};

impl Program {
    /// The tokens that count: all of them, or for a function with a `version`, those before its body.
    pub(super) fn counted_tokens(&self, id: ItemId) -> Range<usize> {
        let item = &self.items[id];
        let is_labelled = item.attributes.labelled && item.kind == ItemKind::Function;
        item.tokens.start..if is_labelled {
            item.body
        } else {
            item.tokens.end
        }
    }

    /// Writes an item together with where it is, so that exchanging two bodies is a change.
    pub(super) fn write_item(&self, id: ItemId, observed: Observed, out: &mut Vec<u8>) {
        self.write_own(id, observed, out);
        if let Some(parent) = self.items[id].parent {
            match self.container(id) {
                Some(header) => self.write_own(header, Observed::default(), out),
                // A parent is always reached too, so a name for it is enough.
                None => out.extend_from_slice(self.own_hash(parent).as_bytes()),
            }
        }
        self.write_scope(self.items[id].scope, out);
    }

    pub(super) fn own_hash(&self, id: ItemId) -> blake3::Hash {
        *self.items[id].own_hash.get_or_init(|| {
            let mut out = Vec::new();
            self.write_own(id, Observed::default(), &mut out);
            blake3::hash(&out)
        })
    }

    /// Some of an item's tokens, wherever the item is.
    pub(super) fn component_of(&self, label: &str, id: ItemId, range: Range<usize>) -> Component {
        let mut content = Vec::new();
        self.write_tokens(
            self.items[id].file,
            range,
            Observed::default(),
            &mut content,
        );
        Component::new(label, content)
    }

    pub(super) fn position_component(&self, id: ItemId) -> Component {
        let observed = Observed {
            positions: true,
            path: true,
            ..Observed::default()
        };
        let mut content = Vec::new();
        self.write_tokens(
            self.items[id].file,
            self.counted_tokens(id),
            observed,
            &mut content,
        );
        Component::new("the position of the code", content)
    }

    fn write_own(&self, id: ItemId, observed: Observed, out: &mut Vec<u8>) {
        let item = &self.items[id];
        self.write_tokens(item.file, self.counted_tokens(id), observed, out);
        if item.kind == ItemKind::Import {
            write_import(&self.symbols, &item.path, item.name, out);
        }
        out.push(END);
    }

    fn write_scope(&self, scope: ScopeId, out: &mut Vec<u8>) {
        push(out, &self.scopes[scope].prefix);
        for scope in std::iter::successors(Some(&self.scopes[scope]), |scope| {
            Some(&self.scopes[scope.parent?])
        }) {
            let header = scope.block.and_then(|(owner, _)| self.container(owner));
            for &item in scope.context.iter().chain(&header) {
                out.extend_from_slice(self.own_hash(item).as_bytes());
            }
            if let Some((_, ordinal)) = scope.block {
                push(out, &ordinal.to_string());
            }
        }
    }

    pub(super) fn write_tokens(
        &self,
        file: FileId,
        range: Range<usize>,
        observed: Observed,
        out: &mut Vec<u8>,
    ) {
        let source = &*self.files[file].source;
        if observed.path {
            push(out, &self.files[file].path.to_string_lossy());
            out.extend_from_slice(self.build.path_prefixes.as_bytes());
        }
        if observed.positions && !range.is_empty() {
            // Where it starts and how it is laid out fix the position of every token.
            let (first, last) = (source.tokens[range.start], source.tokens[range.end - 1]);
            push(out, &format!("{:?}", source.position(range.start)));
            return push(out, &source.text[first.start as usize..last.end as usize]);
        }
        if !self.rules.ignores_formatting {
            return first_release::tokens::write(&self.symbols, source, range, observed, out);
        }
        canonical::write(self, source, range, observed, out);
    }
}

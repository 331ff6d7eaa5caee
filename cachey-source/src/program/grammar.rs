//! Where items start and end.

use std::ops::Range;

use super::attributes::after_root;
use super::item::{ItemKind, Visibility};
use crate::syntax::{Kind, Source, Sym, symbol as s};

/// The landmarks of one item.
pub(super) struct ItemSpan {
    pub(super) kind: ItemKind,
    pub(super) visibility: Visibility,
    pub(super) head: usize,
    pub(super) body: usize,
    pub(super) end: usize,
}

/// The index after the outer attributes at `at`.
pub(crate) fn after_attributes(source: &Source, mut at: usize) -> usize {
    while matches!(source.sym(at), s::HASH) && matches!(source.sym(at + 1), s::BRACKET) {
        at = source.after(at + 1);
    }
    at
}

/// The index after the inner attributes at `at`.
pub(super) fn after_inner_attributes(source: &Source, mut at: usize) -> usize {
    while matches!(source.sym(at), s::HASH) && source.calls_macro(at + 1) {
        at = source.after(at + 2);
    }
    at
}

/// The item that starts `range`, after its attributes, if one does.
pub(super) fn item(source: &Source, range: Range<usize>) -> Option<ItemSpan> {
    let (visibility, mut head) = match (source.sym(range.start), source.sym(range.start + 1)) {
        (s::PUB, s::PAREN) => (Visibility::Restricted, source.after(range.start + 1)),
        (s::PUB, _) => (Visibility::Public, range.start + 1),
        _ => (Visibility::Private, range.start),
    };
    while is_qualifier(source, head) {
        head += if source.is(head + 1, Kind::Str) { 2 } else { 1 };
    }
    if head >= range.end {
        return None;
    }
    let rest = head..range.end;
    let named = source.is(head + 1, Kind::Ident);
    let braced = |kind| {
        let ends = |sym| matches!(sym, s::BRACE | s::SEMICOLON);
        let body = source.find_outside_angles(rest.clone(), ends)?;
        Some(ItemSpan {
            kind,
            visibility,
            head,
            body,
            end: source.after(body),
        })
    };
    let terminated = |kind| {
        let last = source
            .top_level(rest.clone())
            .find(|&at| source.sym(at) == s::SEMICOLON);
        let end = last.map_or(range.end, |last| last + 1);
        Some(ItemSpan {
            kind,
            visibility,
            head,
            body: end,
            end,
        })
    };
    let called = |kind, body| {
        Some(ItemSpan {
            kind,
            visibility,
            head,
            body,
            end: source.after(body),
        })
    };
    match (source.sym(head), source.sym(head + 1), source.sym(head + 2)) {
        (s::FN, ..) if named => braced(ItemKind::Function),
        (s::STRUCT | s::ENUM, ..) if named => braced(ItemKind::Type),
        (s::UNION, _, s::BRACE | s::LESS | s::WHERE) if named => braced(ItemKind::Type),
        (s::TRAIT, ..) if named => braced(ItemKind::Trait),
        (s::MOD, _, s::BRACE | s::SEMICOLON) if named => braced(ItemKind::Module),
        (s::IMPL, ..) => {
            let mut shape = braced(ItemKind::InherentImpl)?;
            if impl_parts(source, head..shape.body).0.is_some() {
                shape.kind = ItemKind::TraitImpl;
            }
            Some(shape)
        }
        (s::TYPE, ..) if named => terminated(ItemKind::Alias),
        (s::CONST, _, s::COLON | s::LESS) => terminated(ItemKind::Constant),
        (s::STATIC, s::MUT | s::REF, _) | (s::STATIC, _, s::COLON) => terminated(ItemKind::Static),
        (s::USE, ..) | (s::EXTERN, s::CRATE, _) => terminated(ItemKind::Import),
        (s::EXTERN, s::BRACE, _) | (s::EXTERN, _, s::BRACE) => braced(ItemKind::ExternBlock),
        (s::MACRO_RULES, s::BANG, _) if source.is(head + 3, Kind::Open) => {
            called(ItemKind::Macro, head + 3)
        }
        _ => called(ItemKind::Invocation, macro_arguments(source, head)?),
    }
}

fn is_qualifier(source: &Source, at: usize) -> bool {
    let next = match source.sym(at) {
        s::EXTERN if source.is(at + 1, Kind::Str) => at + 2,
        s::ASYNC | s::AUTO | s::CONST | s::DEFAULT | s::EXTERN | s::SAFE | s::UNSAFE => at + 1,
        _ => return false,
    };
    matches!(
        source.sym(next),
        s::ASYNC
            | s::AUTO
            | s::CONST
            | s::EXTERN
            | s::FN
            | s::IMPL
            | s::STATIC
            | s::TRAIT
            | s::TYPE
            | s::UNSAFE
    )
}

/// Whether what is inside a block would mean the same without the braces.
pub(crate) fn is_one_expression(source: &Source, block: Range<usize>) -> bool {
    let is_item =
        |at| item(source, at..block.end).is_some_and(|shape| shape.kind != ItemKind::Invocation);
    // A formatter ends a jump with `;` when it puts one in a block.
    let jumps = matches!(source.sym(block.start), s::RETURN | s::BREAK | s::CONTINUE);
    !block.is_empty()
        && !is_item(block.start)
        && source
            .top_level(block.clone())
            .all(|at| match source.sym(at) {
                s::SEMICOLON => jumps && at + 1 == block.end,
                s::HASH | s::FAT_ARROW => false,
                s::BRACE => !is_item(source.after(at)),
                _ => true,
            })
}

/// The index after the item that starts at `at` with its attributes.
pub(crate) fn after_item(source: &Source, at: usize, end: usize) -> Option<usize> {
    Some(item(source, after_attributes(source, at)..end)?.end)
}

/// Where the arguments open, if a macro call starts at `at`.
pub(super) fn macro_arguments(source: &Source, at: usize) -> Option<usize> {
    let mut last = after_root(source, at);
    while source.starts_path(last) && matches!(source.sym(last + 1), s::PATH_SEPARATOR) {
        last += 2;
    }
    (source.is(last, Kind::Ident) && source.calls_macro(last + 1)).then_some(last + 2)
}

/// The trait and the type in `impl<..> Trait for Type where ..`.
pub(super) fn impl_parts(
    source: &Source,
    header: Range<usize>,
) -> (Option<Range<usize>>, Range<usize>) {
    let start = source.after_angles(header.start + 1, header.end);
    let find = |range, keyword| source.find_outside_angles(range, |sym| sym == keyword);
    let end = find(start..header.end, s::WHERE).unwrap_or(header.end);
    match find(start..end, s::FOR).filter(|&at| source.sym_before(at) != s::DYN) {
        Some(at) => (Some(start..at), at + 1..end),
        None => (None, start..end),
    }
}

/// The type parameters in the generics that start `range`, if any do.
pub(super) fn type_parameters(source: &Source, range: Range<usize>) -> Vec<Sym> {
    let end = source.after_angles(range.start, range.end);
    let mut names = Vec::new();
    let mut at = range.start + 1;
    while at < end {
        at = after_attributes(source, at);
        if source.is(at, Kind::Ident) {
            names.push(source.sym(at));
        }
        let comma = source.find_outside_angles(at..end, |sym| sym == s::COMMA);
        at = comma.map_or(end, |comma| comma + 1);
    }
    names
}

/// Tells a `use` declaration from the bound `use<..>`.
pub(crate) fn is_import(source: &Source, at: usize) -> bool {
    source.sym(at) == s::USE
        && source.sym(at + 1) != s::LESS
        && matches!(
            source.sym_before(at),
            s::BRACE | s::BRACE_END | s::SEMICOLON | s::BRACKET_END | s::PUB
        )
}

/// Each path that a `use` tree imports, with the name it gets. A leading `::` is a segment.
pub(crate) fn use_tree(
    source: &Source,
    tree: Range<usize>,
    mut path: Vec<Sym>,
    imports: &mut Vec<(Vec<Sym>, Sym)>,
) {
    let mut rename = None;
    for at in source.top_level(tree) {
        match source.sym(at) {
            s::BRACE => {
                for part in source.parts(source.inside(at)) {
                    use_tree(source, part, path.clone(), imports);
                }
                return;
            }
            s::STAR => rename = Some(s::STAR),
            s::AS => {
                rename = Some(source.sym(at + 1));
                break;
            }
            s::SEMICOLON => break,
            s::PATH_SEPARATOR | s::SELF if !path.is_empty() => {}
            segment => path.push(segment),
        }
    }
    if let Some(&last) = path.last() {
        imports.push((path, rename.unwrap_or(last)));
    }
}

//! How release 0.1.0 wrote tokens. It must not change.

use std::ops::Range;

use crate::program::grammar::is_import;
use crate::reach::layout::{
    END, Observed, SPACE, is_optional_comma, push, splits_operator, write_imports,
};
use crate::syntax::{Class, Kind, Source, Symbols, symbol as s};

pub(in crate::reach) fn write(
    symbols: &Symbols,
    source: &Source,
    range: Range<usize>,
    observed: Observed,
    out: &mut Vec<u8>,
) {
    let first_doc = source.docs.partition_point(|doc| doc.before < range.start);
    let mut docs = source.docs[first_doc..].iter().peekable();
    // A macro can match on any token, so inside its arguments none is left out.
    let mut verbatim_until = if observed.spacing { range.end } else { 0 };
    let mut in_where = false;
    let mut at = range.start;
    while at < range.end {
        let token = source.tokens[at];
        let verbatim = at < verbatim_until;
        while observed.docs
            && let Some(doc) = docs.next_if(|doc| doc.before <= at)
        {
            push(out, &source.text[doc.text.clone()]);
        }
        match token.sym {
            s::HASH if !verbatim => {
                let open = at + 1 + usize::from(source.sym(at + 1) == s::BANG);
                let name = source.sym(open + 1);
                if source.sym(open) == s::BRACKET
                    && symbols.is(name, Class::INERT)
                    && !(name == s::DOC && observed.docs)
                {
                    at = source.after(open);
                    continue;
                }
            }
            s::COMMA if !verbatim && is_optional_comma(source, at, in_where) => {
                at += 1;
                continue;
            }
            s::BANG if !verbatim && source.is(at.wrapping_sub(1), Kind::Ident) => {
                let name = source.sym(at - 1);
                if !symbols.is(name, Class::STD_MACRO) {
                    verbatim_until = source.after(at + 1 + usize::from(name == s::MACRO_RULES));
                }
            }
            // An attribute or `pub` belongs to one import, which then keeps its place.
            s::USE
                if !verbatim
                    && is_import(source, at)
                    && !matches!(source.sym_before(at), s::BRACKET_END | s::PUB) =>
            {
                at = write_imports(symbols, source, at..range.end, out);
                continue;
            }
            s::WHERE => in_where = true,
            s::BRACE | s::SEMICOLON => in_where = false,
            _ => {}
        }
        if at > range.start
            && source.tokens[at - 1].end != token.start
            && (observed.spacing || splits_operator(source, at, verbatim))
        {
            out.push(SPACE);
        }
        out.extend_from_slice(&source.text.as_bytes()[token.start as usize..token.end as usize]);
        out.push(END);
        at += 1;
    }
}

//! Hashes tokens, never their printed form, which changes between compilers.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};

pub(super) fn hash_tokens(streams: impl IntoIterator<Item = TokenStream>) -> [u8; 32] {
    let mut bytes = Vec::new();
    for stream in streams {
        write(stream, &mut bytes);
    }
    blake3::hash(&bytes).into()
}

fn write(stream: TokenStream, bytes: &mut Vec<u8>) {
    let mut tokens = stream.into_iter().peekable();
    while let Some(token) = tokens.next() {
        match token {
            TokenTree::Group(group) => {
                bytes.push(match group.delimiter() {
                    Delimiter::Parenthesis => b'(',
                    Delimiter::Brace => b'{',
                    Delimiter::Bracket => b'[',
                    Delimiter::None => b'_',
                });
                write(group.stream(), bytes);
            }
            TokenTree::Punct(punct) => {
                // Spacing tells `& &` from `&&`, and means nothing before other tokens.
                let is_joined = punct.spacing() == Spacing::Joint
                    && matches!(tokens.peek(), Some(TokenTree::Punct(_)));
                bytes.extend([if is_joined { b'j' } else { b'p' }, punct.as_char() as u8]);
            }
            TokenTree::Ident(ident) => write_text(b'i', &ident.to_string(), bytes),
            TokenTree::Literal(literal) => write_text(b'l', &literal.to_string(), bytes),
        }
    }
    bytes.push(b')');
}

fn write_text(kind: u8, text: &str, bytes: &mut Vec<u8>) {
    bytes.push(kind);
    bytes.extend((text.len() as u64).to_le_bytes());
    bytes.extend(text.as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hash(source: &str) -> [u8; 32] {
        hash_tokens([source.parse().unwrap()])
    }

    #[test]
    fn layout_and_comments_do_not_count() {
        assert_eq!(hash("f(a, b) + 1"), hash("f( a,\n b ) /* why */ +1"));
    }

    #[test]
    fn every_token_and_its_nesting_counts() {
        let sources = [
            "a && b", "a & &b", "(a) b", "(a b)", "[a b]", "ab", "a b", "\"a b\"", "a + 1", "a + 2",
        ];
        let hashes: std::collections::HashSet<_> = sources.map(hash).into();
        assert_eq!(hashes.len(), sources.len());
    }
}

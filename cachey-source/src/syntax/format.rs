//! The grammar of format strings, as `std::fmt` documents it.

/// The names that a format string captures: arguments, widths and precisions.
pub(crate) fn captures(mut rest: &str) -> Vec<&str> {
    let is_word = |letter: char| letter == '_' || !letter.is_ascii() || letter.is_alphanumeric();
    let mut names = Vec::new();
    while let Some((_, after)) = rest.split_once('{') {
        if let Some(after) = after.strip_prefix('{') {
            rest = after;
            continue;
        }
        let end = after.find([':', '}']).unwrap_or(after.len());
        names.push(after[..end].trim());
        rest = &after[end..];
        let Some(mut spec) = rest.strip_prefix(':') else {
            continue;
        };
        // The fill may be any character, a brace included.
        let mut letters = spec.chars();
        if matches!(letters.nth(1), Some('<' | '^' | '>')) {
            spec = letters.as_str();
        }
        (spec, rest) = spec.split_once('}').unwrap_or((spec, ""));
        for (dollar, _) in spec.match_indices('$') {
            let count = &spec[spec[..dollar].trim_end_matches(is_word).len()..dollar];
            // A leading zero is a flag.
            names.push(count.trim_start_matches(|letter: char| letter.is_ascii_digit()));
        }
    }
    names.retain(|name| name.starts_with(|letter: char| !letter.is_ascii_digit()));
    names
}

/// The value of a string literal that is not raw, from what is between its quotes.
pub(super) fn unescape(mut rest: &str) -> String {
    let mut value = String::new();
    while let Some((before, after)) = rest.split_once('\\') {
        value += before;
        let mut letters = after.chars();
        let escaped = letters.next();
        rest = letters.as_str();
        let digits = match escaped {
            Some('x') => rest.split_at_checked(2),
            Some('u') => rest.trim_start_matches('{').split_once('}'),
            _ => None,
        };
        match (escaped, digits) {
            (_, Some((digits, after))) => {
                let code = u32::from_str_radix(&digits.replace('_', ""), 16);
                value.extend(code.ok().and_then(char::from_u32));
                rest = after;
            }
            (Some('\n'), _) => rest = rest.trim_start(),
            (Some('n'), _) => value.push('\n'),
            (Some('r'), _) => value.push('\r'),
            (Some('t'), _) => value.push('\t'),
            (Some('0'), _) => value.push('\0'),
            _ => value.extend(escaped),
        }
    }
    value + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_widths_and_precisions_are_captured_and_nothing_else() {
        assert_eq!(captures("{a:0W$.P$e} {0:1$} {:#x?} {}"), ["a", "W", "P"]);
        assert_eq!(
            captures("{{no}} {{{yes }}} {:}<W$} {:x^+#0V$}"),
            ["yes", "W", "V"]
        );
    }

    #[test]
    fn escapes_can_make_a_placeholder() {
        assert_eq!(unescape("\\u{7b}A\\\n   B\\x7d\\\\\\\""), "{AB}\\\"");
    }
}

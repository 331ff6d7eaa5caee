//! Numbers as people write them.

#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Notation {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// Whether the cell says that there is no value, as people and spreadsheets do.
pub fn is_missing(cell: &str) -> bool {
    const MARKS: [&str; 14] = [
        "", "-", "?", "na", "n/a", "nan", "null", "none", "#n/a", "#div/0!", "#value!", "#ref!",
        "#num!", "#name?",
    ];
    MARKS.iter().any(|mark| cell.eq_ignore_ascii_case(mark))
}

/// The cell's value, if it is a finite number in this notation.
pub fn parse(cell: &str, notation: Notation) -> Option<f64> {
    let (decimal, thousands) = match notation {
        Notation::Point => ('.', ','),
        Notation::Comma => (',', '.'),
    };
    let (sign, unsigned) = split_sign(cell);
    let digits = unsigned.trim_matches(['$', '€', '£', ' ', '\u{a0}']);
    let (whole, fraction) = digits.split_once(decimal).unwrap_or((digits, ""));

    let mut groups = whole.split([thousands, ' ', '\u{a0}', '\u{202f}']);
    let first = groups.next()?;
    // Such as a postal code.
    let has_leading_zero =
        first.starts_with('0') && whole[1..].starts_with(|next| !matches!(next, 'e' | 'E'));
    if has_leading_zero || first.starts_with(['-', '+']) {
        return None;
    }
    let mut plain = first.to_owned();
    for group in groups {
        if group.len() != 3 || !(1..=3).contains(&first.len()) {
            return None;
        }
        plain.push_str(group);
    }
    if !fraction.is_empty() {
        plain.extend([".", fraction]);
    }
    plain
        .parse::<f64>()
        .ok()
        .filter(|value| value.is_finite())
        .map(|value| sign * value)
}

fn split_sign(cell: &str) -> (f64, &str) {
    let negative = cell
        .strip_prefix(['-', '\u{2212}'])
        .or_else(|| cell.strip_prefix('(')?.strip_suffix(')'))
        .or_else(|| cell.strip_suffix('-'));
    match negative {
        Some(unsigned) => (-1.0, unsigned),
        None => (1.0, cell.strip_prefix('+').unwrap_or(cell)),
    }
}

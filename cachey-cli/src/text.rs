//! Puts values into words, tables and JSON.

use std::{
    fmt::Write,
    time::{Duration, SystemTime},
};

use bytesize::ByteSize;
use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

/// Writes out whatever could drive a terminal, break a line or reorder it, as Rust would.
pub fn escape(text: &str) -> String {
    // Harmless, and common in paths and type names.
    const KEPT: [char; 3] = ['\'', '"', '\\'];
    let mut escaped = String::new();
    for piece in text.split_inclusive(KEPT) {
        let body = piece.strip_suffix(KEPT).unwrap_or(piece);
        escaped.extend(body.escape_debug());
        escaped.push_str(&piece[body.len()..]);
    }
    escaped
}

/// Printable ASCII alone, since JSON lets some control characters stand unescaped.
pub fn json(value: &impl Serialize) -> String {
    let json = serde_json::to_string_pretty(value).expect("reports hold only strings and numbers");
    let mut ascii = String::new();
    for unit in json.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..=b'~') => ascii.push(byte.into()),
            _ => write!(ascii, "\\u{unit:04x}").expect("a string takes any text"),
        }
    }
    ascii + "\n"
}

/// The first column is aligned to the left and the others to the right. Every cell is escaped.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| escape(&cell))));
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if index > 0 {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt() + "\n"
}

/// A function's name, with its namespace unless that is the default one.
pub fn qualified(function: &str, namespace: Option<&str>) -> String {
    namespace.map_or_else(|| function.to_owned(), |it| format!("{function} [{it}]"))
}

pub fn count(number: u64, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

pub fn entries(number: u64) -> String {
    count(number, "entry", "entries")
}

pub fn size(bytes: u64) -> String {
    ByteSize(bytes).to_string()
}

pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        _ if duration.is_zero() => "0s".to_owned(),
        ..60 => format!("{duration:.1?}"),
        seconds => largest_units(seconds, 2),
    }
}

pub fn ago(time: SystemTime) -> String {
    match time.elapsed().unwrap_or_default().as_secs() {
        0 => "just now".to_owned(),
        seconds => format!("{} ago", largest_units(seconds, 1)),
    }
}

fn largest_units(seconds: u64, units: usize) -> String {
    let exact = humantime::format_duration(Duration::from_secs(seconds)).to_string();
    exact.split(' ').take(units).collect::<Vec<_>>().join(" ")
}

/// RFC 3339, in UTC. A file's time can be set to anything, so it is held within that format's years.
pub fn timestamp(time: SystemTime) -> String {
    const END_OF_9999: Duration = Duration::from_secs(253_402_300_799);
    let time = time.clamp(SystemTime::UNIX_EPOCH, SystemTime::UNIX_EPOCH + END_OF_9999);
    humantime::format_rfc3339_seconds(time).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "a\x1b[2J\u{9b}\x7f\n\u{202e}";

    #[test]
    fn only_what_can_drive_a_terminal_is_escaped() {
        assert_eq!(escape(HOSTILE), r"a\u{1b}[2J\u{9b}\u{7f}\n\u{202e}");
        let plain = r#"C:\größe\<&'a 表 as "T">::f"#;
        assert_eq!(escape(plain), plain);
    }

    #[test]
    fn json_is_plain_ascii_and_reads_back_unchanged() {
        let name = format!("{HOSTILE}é🦀");
        let text = json(&name);
        assert!(text.trim().bytes().all(|byte| byte.is_ascii_graphic()));
        assert_eq!(serde_json::from_str::<String>(&text).unwrap(), name);
    }

    #[test]
    fn columns_line_up_beside_wide_characters() {
        let rows = [["表表", "1"], ["a", "100"]].map(|row| row.map(str::to_owned));
        assert_eq!(table(["f", "n"], rows), "f       n\n表表    1\na     100\n");
    }

    #[test]
    fn durations_show_their_largest_units() {
        assert_eq!(duration(Duration::from_micros(12_340)), "12.3ms");
        assert_eq!(duration(Duration::from_secs(3725)), "1h 2m");
        assert_eq!(ago(SystemTime::now() - Duration::from_secs(9000)), "2h ago");
        assert_eq!(
            ago(SystemTime::now() + Duration::from_secs(900)),
            "just now"
        );
    }

    #[test]
    fn any_time_has_a_timestamp() {
        let early = SystemTime::UNIX_EPOCH - Duration::from_secs(1);
        assert_eq!(timestamp(early), "1970-01-01T00:00:00Z");
        let late = SystemTime::UNIX_EPOCH + Duration::from_secs(300_000_000_000);
        assert_eq!(timestamp(late), "9999-12-31T23:59:59Z");
    }
}

//! The CSV reader of the examples.

#[path = "../../examples/table/mod.rs"]
mod table;

use cachey::Fingerprint;
use table::{Table, Values, printable};

const PLAIN: &str = "name,amount\nZoë,1234.5\nBob,-20\n";

fn parse(text: &str) -> Table {
    Table::parse(text.as_bytes()).unwrap()
}

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    Table::parse(bytes.as_ref()).unwrap_err().to_string()
}

fn numbers(table: &Table, column: usize) -> &[f64] {
    match &table.columns[column].values {
        Values::Numbers(numbers) => numbers,
        Values::Text { labels, .. } => panic!("read as text: {labels:?}"),
    }
}

#[track_caller]
fn assert_reads_as_plain(bytes: impl AsRef<[u8]>) {
    let table = Table::parse(bytes.as_ref()).unwrap();
    assert_eq!(
        format!("{:?}", table.columns),
        format!("{:?}", parse(PLAIN).columns)
    );
}

#[test]
fn columns_are_numbers_or_labels() {
    let table = parse("city,amount\nOslo,1.5\n\"Rome, GA\",2e3\nOslo,-3\n");
    assert_eq!((table.rows, table.columns[1].name.as_str()), (3, "amount"));
    assert_eq!(numbers(&table, 1), [1.5, 2000.0, -3.0]);
    let Values::Text { labels, codes } = &table.columns[0].values else {
        panic!("read as numbers")
    };
    assert_eq!(labels, &["Oslo", "Rome, GA"]);
    assert_eq!(codes, &[0, 1, 0]);
}

#[test]
fn separators_line_ends_and_blanks_make_no_difference() {
    for separator in [";", "\t", "|", " , "] {
        assert_reads_as_plain(PLAIN.replace(',', separator));
    }
    for line_end in ["\r\n", "\r", "\n\n", "\n \n", "\n,\n", ",\n"] {
        assert_reads_as_plain(PLAIN.replace('\n', line_end));
    }
    assert_reads_as_plain(PLAIN.trim_end());
}

#[test]
fn byte_order_marks_and_separate_accents_make_no_difference() {
    let marked = format!("\u{feff}{PLAIN}");
    assert_reads_as_plain(&marked);
    assert_reads_as_plain(
        marked
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    assert_reads_as_plain(PLAIN.replace('ë', "e\u{308}"));
}

#[test]
fn numbers_are_read_as_people_write_them() {
    assert_reads_as_plain("name,amount\nZoë,\"$1,234.50\"\nBob,($20)\n");
    assert_reads_as_plain("name;amount\nZoë;1.234,5\nBob;20-\n");
    assert_reads_as_plain("name;amount\nZoë;1\u{a0}234,5 €\nBob;\u{2212}20\n");
}

#[test]
fn a_number_with_two_readings_follows_the_file_or_is_refused() {
    assert_eq!(numbers(&parse("a,b\n1.234,1\n"), 0), [1.234]);
    assert_eq!(numbers(&parse("a;b\n1.234;0,5\n"), 0), [1234.0]);
    assert_eq!(numbers(&parse("a;b\n1.234;0.125\n"), 0), [1.234]);
    assert!(
        refusal("a;b\n1.234;1\n")
            .starts_with("`1.234` on line 2, in column `a`, could be 1.234 or 1234")
    );
}

#[test]
fn missing_numbers_are_nan() {
    let table = parse("a,b\nx,1\nx,\nx,n/a\nx,#DIV/0!\nx,NaN\n");
    assert_eq!(
        format!("{:?}", numbers(&table, 1)),
        "[1.0, NaN, NaN, NaN, NaN]"
    );
}

#[test]
fn a_stray_value_makes_a_column_text_and_is_named() {
    for stray in ["about 3", "inf", "01234", "1.2.3", "--1", "1 2"] {
        let table = parse(&format!("a,b\nx,1\nx,2\n\nx,{stray}\n"));
        let note =
            format!("Column `b` is read as text, because `{stray}` on line 5 is not a number.");
        assert_eq!(table.notes, [note]);
    }
}

#[test]
fn labels_that_look_alike_stay_apart_and_are_named() {
    for other in ["new york", "New York.", "New\u{a0}York"] {
        let note = format!("In column `a`, `New York` and `{other}` look alike but count apart.");
        assert_eq!(
            parse(&format!("a,b\nNew York,1\n{other},2\n")).notes,
            [note]
        );
    }
}

#[test]
fn titles_and_totals_are_left_out_with_a_note() {
    let text = format!("Accounts,\n\n{PLAIN}Total,1214.5\n");
    assert_reads_as_plain(&text);
    let notes = [
        "Line 1 (`Accounts`) is left out as a title.",
        "Line 6 (`Total`) is left out as a row of totals.",
    ];
    assert_eq!(parse(&text).notes, notes);
}

#[test]
fn a_row_of_units_is_left_out_with_a_note() {
    for (units, shown) in [
        (",USD", "USD"),
        (",-", "-"),
        ("-,[kg]", "-"),
        ("(text),%", "(text)"),
    ] {
        let text = PLAIN.replacen('\n', &format!("\n{units}\n"), 1);
        assert_reads_as_plain(&text);
        let note = format!("Line 2 (`{shown}`) is left out as a row of units.");
        assert_eq!(parse(&text).notes, [note]);
    }
    let table = parse("day,rain,wind\nyyyy-mm-dd,mm,m/s\n2024-01-01,3,4\n");
    assert_eq!((table.rows, numbers(&table, 2)), (1, &[4.0][..]));
}

#[test]
fn a_first_record_with_missing_numbers_is_not_taken_for_units() {
    for first in ["Ann,-,-", "Ann,,", ",NA,NA", ",-,5"] {
        let table = parse(&format!("name,a,b\n{first}\nBob,1,2\n"));
        assert_eq!((table.rows, table.notes.len()), (2, 0), "{first}");
    }
}

#[test]
fn a_file_that_cannot_be_used_is_refused_with_the_cause() {
    let cases: [(&[u8], &str); 9] = [
        (b"", "the file is empty"),
        (b"a,b\n", "there are no rows below"),
        (
            b"a,b\n1,2\n3\n4,5\n",
            "line 3 has 1 fields, but line 1 names 2 columns",
        ),
        (b"a,b\n1,2\n3,4,5\n", "line 3 has 3 fields"),
        (
            b"a,b\n1,2\n3,\"x\n4,y\n",
            "a quote on line 3 is never closed",
        ),
        (b"a,b\nZo\xeb,1\n", "line 2 is not UTF-8"),
        (b"1,2\n3,4\n", "line 1 holds only numbers"),
        (b"a,,c\n1,2,3\n", "line 1 has no name for column 2"),
        (b"PK\x03\x04", "it is a workbook"),
    ];
    for (bytes, cause) in cases {
        let message = refusal(bytes);
        assert!(message.starts_with(cause), "{message}");
    }
    let folder = tempfile::tempdir().unwrap();
    let error = Table::read(&folder.path().join("absent.csv")).unwrap_err();
    assert!(error.to_string().contains("absent.csv"));
    assert_eq!(
        error.downcast::<std::io::Error>().unwrap().kind(),
        std::io::ErrorKind::NotFound
    );
}

#[test]
fn text_from_a_file_cannot_drive_the_terminal() {
    assert_eq!(
        printable("\x1b[2Jé\n\u{9b}\u{202e}"),
        "\\u{1b}[2Jé\\n\\u{9b}\\u{202e}"
    );
    assert_eq!(printable(&"x".repeat(1_000)).len(), 63);
    let notes = parse("\x1b[31m\n\x1b[32m,b\n1,1\n2,1\n\x1b[33m,1\n").notes;
    assert_eq!(notes.len(), 2);
    assert!(!notes.concat().contains('\x1b'));
}

#[test]
fn the_generated_table_is_the_same_each_time() {
    let generate = || {
        let mut bytes = Vec::new();
        table::accounts::write(&mut bytes, 50).unwrap();
        Table::parse(&bytes).unwrap()
    };
    assert_eq!((generate().rows, numbers(&generate(), 3).len()), (50, 50));
    assert_eq!(Fingerprint::of(&generate()), Fingerprint::of(&generate()));
}

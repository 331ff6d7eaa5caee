use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use cachey::memoize;

use crate::program::{Program, ran};

#[track_caller]
fn the_last_call_decides(report: impl Fn(u8)) {
    let Some(program) = Program::new(|| {
        let after = |number| {
            report(number);
            fs::read_to_string("report.txt").unwrap()
        };
        [1, 2, 1, 1].map(after).concat()
    }) else {
        return;
    };
    let (first, second) = (program.run(), program.run());
    assert_eq!((&*first.answer, first.bodies), ("1211", 3));
    // The file is as the stored run of the first call left it.
    assert_eq!((&*second.answer, second.bodies), ("1211", 2));
}

#[test]
fn a_report_at_a_path_in_the_key_is_written_again() {
    #[memoize(persist)]
    fn report(number: u8, path: &Path) {
        ran();
        fs::write(path, number.to_string()).unwrap();
    }
    the_last_call_decides(|number| report(number, "report.txt".as_ref()));
}

#[test]
fn a_report_that_a_helper_writes_is_written_again() {
    fn save(number: u8) {
        write!(File::create("report.txt").unwrap(), "{number}").unwrap();
    }
    #[memoize(persist)]
    fn report(number: u8) {
        ran();
        save(number);
    }
    the_last_call_decides(report);
}

#[test]
fn a_body_that_changes_what_it_read_runs_every_time() {
    #[memoize(persist)]
    fn next() -> usize {
        let text = fs::read_to_string("count.txt").unwrap_or_default() + "+";
        fs::write("count.txt", &text).unwrap();
        text.len()
    }
    let Some(program) = Program::new(|| next() * 10 + next()) else {
        return;
    };
    assert_eq!([program.run().answer, program.run().answer], ["12", "34"]);
}

#[test]
fn a_log_or_a_scratch_file_costs_no_hit() {
    #[memoize(persist)]
    fn double(number: u8) -> u8 {
        ran();
        let log = File::options().create(true).append(true).open("log.txt");
        writeln!(log.unwrap(), "{number}").unwrap();
        fs::write("scratch", [number]).unwrap();
        let bytes = fs::read("scratch").unwrap();
        fs::remove_file("scratch").unwrap();
        bytes[0] * 2
    }
    let Some(program) = Program::new(|| double(1) + double(2)) else {
        return;
    };
    program.runs_then_hits("6");
}

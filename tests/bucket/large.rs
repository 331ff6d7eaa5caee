//! Results of many parts. `.ci/full.d/bucket` runs the first test with 2 GB.

#![cfg(target_os = "linux")]

use std::process::Stdio;
use std::sync::mpsc;
use std::{env, fs, thread};

use cachey::{Cache, GLOBAL, Mapped, memoize};

use crate::machine::{COST, Machine};
use crate::proxy::{Conduct, Proxy};
use crate::server::{PATIENCE, Place, endpoint, s3};
use crate::worker::Worker;

const MIB: usize = 1 << 20;
const PAGE: usize = 4096;

/// Every page begins with its number, so parts that changed places would show.
#[memoize(persist)]
fn pages(len: usize) -> Mapped<u8> {
    thread::sleep(4 * COST);
    let mut bytes = vec![1; len];
    for (number, page) in bytes.chunks_mut(PAGE).enumerate() {
        page[..8].copy_from_slice(&(number as u64).to_le_bytes());
    }
    bytes.into()
}

fn peak_memory() -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    line.unwrap()
        .trim_end_matches("kB")
        .trim()
        .parse::<usize>()
        .unwrap()
        << 10
}

/// A worker's job. Gives the tier that answered, and the MiB by which its memory grew.
pub fn measure(mebibytes: usize) -> String {
    let before = peak_memory();
    let (value, status) = cachey::with_status(|| pages(mebibytes * MIB));
    let growth = (peak_memory() - before) / MIB;
    assert_eq!(value.len(), mebibytes * MIB);
    for (number, page) in value.chunks(PAGE).enumerate() {
        assert_eq!(page[..8], (number as u64).to_le_bytes());
    }
    assert_eq!(GLOBAL.stats().bucket.faults, 0);
    format!("{:?} {growth}", status.tier())
}

#[track_caller]
fn run(worker: &mut Worker, mebibytes: usize) -> (String, usize) {
    let (answer, _) = worker.run(&format!("large {mebibytes}"));
    let (tier, growth) = answer.split_once(' ').unwrap();
    (tier.to_owned(), growth.parse().unwrap())
}

#[test]
fn a_large_result_goes_up_in_parts_and_down_to_the_disk_and_neither_side_holds_a_copy() {
    let size = env::var("LARGE_MIB").map_or(128, |it| it.parse().unwrap());
    let (place, proxy) = (Place::new(), Proxy::new());
    let (tier, growth) = run(&mut Worker::new(&place, &proxy.endpoint, "writer"), size);
    assert!(tier == "None" && growth < size + 100, "{tier} {growth}");
    let requests = proxy.take_requests();
    let parts = requests.iter().filter(|it| it.contains("partNumber="));
    assert_eq!(parts.count(), size / 8 + 1);

    let mut second = Worker::new(&place, endpoint(), "writer");
    for expected in ["Some(Bucket)", "Some(Disk)"] {
        let (tier, growth) = run(&mut second, size);
        assert!(tier == expected && growth < 100, "{tier} {growth}");
    }
}

#[test]
fn an_upload_that_is_killed_leaves_no_object_and_the_next_run_stores_one() {
    let (place, proxy) = (Place::new(), Proxy::new());
    let (arrive, arrived) = mpsc::channel();
    proxy.set(move |request| match request.contains("partNumber=3") {
        true => arrive.send(()).map_or(Conduct::Pass, |()| Conduct::Silence),
        false => Conduct::Pass,
    });
    let mut killed = Worker::new(&place, &proxy.endpoint, "writer");
    let mut process = killed
        .command("large 17")
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let has_arrived = arrived.recv_timeout(PATIENCE);
    process.kill().and_then(|()| process.wait()).unwrap();
    has_arrived.unwrap();

    assert_eq!(place.objects("results"), [""; 0]);
    for expected in ["None", "Some(Bucket)"] {
        assert_eq!(
            run(&mut Worker::new(&place, endpoint(), "writer"), 17).0,
            expected
        );
    }
}

/// A value that is not mapped, and is too long to be put together in memory.
#[memoize(cache = cache, skip(cache, fill), persist)]
fn filled(cache: &Cache, fill: u8) -> Vec<u8> {
    thread::sleep(40 * COST);
    let mut bytes = vec![fill; 9 * MIB];
    // A start that does not compress spares the rest.
    fastrand::Rng::with_seed(0).fill(&mut bytes[..MIB]);
    bytes
}

#[test]
fn a_refused_part_gives_up_the_upload() {
    let (place, proxy) = (Place::new(), Proxy::new());
    let (give_up, given_up) = mpsc::channel();
    proxy.set(move |request| {
        if request.starts_with("DELETE") && request.contains("uploadId=") {
            let _ = give_up.send(());
        }
        match request.contains("partNumber=2") {
            true => Conduct::Refuse("503 Service Unavailable", "SlowDown"),
            false => Conduct::Pass,
        }
    });
    let machine = Machine::new(place.bucket_in(s3(&proxy.endpoint, "writer")));
    assert_eq!(filled(&machine.cache, 1).last(), Some(&1));
    machine.assert_fault("SlowDown");
    given_up.recv_timeout(PATIENCE).unwrap();
    assert_eq!(place.objects("results"), [""; 0]);
}

#[test]
fn a_large_object_with_one_wrong_bit_is_a_miss_and_is_replaced() {
    let place = Place::new();
    let last = |fill| {
        *filled(&Machine::new(place.bucket()).cache, fill)
            .last()
            .unwrap()
    };
    assert_eq!([last(1), last(2)], [1, 1]);
    let name = place.objects("results").remove(0);
    let mut bytes = place.get(&name);
    bytes[8 * MIB] ^= 1;
    place.put(&name, bytes);
    assert_eq!([last(3), last(4)], [3, 3]);
}

#[test]
fn a_codec_that_does_not_know_its_length_is_streamed_too() {
    struct Raw;

    impl cachey::Codec<Vec<u8>> for Raw {
        fn write(value: &Vec<u8>, out: &mut dyn std::io::Write) -> std::io::Result<()> {
            out.write_all(value)
        }

        fn read(bytes: Mapped<u8>) -> std::io::Result<Vec<u8>> {
            Ok(bytes.to_vec())
        }
    }

    #[memoize(cache = cache, skip(cache, fill), persist, codec = Raw)]
    fn raw(cache: &Cache, fill: u8) -> Vec<u8> {
        thread::sleep(COST);
        vec![fill; 1000]
    }

    let place = Place::new();
    for fill in [1, 2] {
        assert_eq!(raw(&Machine::new(place.bucket()).cache, fill), [1; 1000]);
    }
}

#[cfg(feature = "arrow")]
#[test]
fn a_downloaded_arrow_table_is_validated() {
    use std::io;

    use arrow_array::{RecordBatch, record_batch};
    use cachey::{ArrowIpc, Codec};

    /// Its text is not UTF-8, under a checksum that holds.
    struct Faulty;
    impl Codec<RecordBatch> for Faulty {
        fn write(table: &RecordBatch, out: &mut dyn io::Write) -> io::Result<()> {
            let mut bytes = Vec::new();
            ArrowIpc::write(table, &mut bytes)?;
            let middle = bytes.len() / 2;
            bytes[middle] = 0xff;
            out.write_all(&bytes)
        }
        fn read(bytes: Mapped<u8>) -> io::Result<RecordBatch> {
            ArrowIpc::read(bytes)
        }
    }
    #[memoize(cache = cache, skip(cache), persist, codec = Faulty)]
    fn table(cache: &Cache) -> RecordBatch {
        thread::sleep(40 * COST);
        let text: String = (0..9 * MIB).map(|_| fastrand::alphanumeric()).collect();
        record_batch!(("word", Utf8, [text.as_str()])).unwrap()
    }

    let (place, folder) = (Place::new(), tempfile::TempDir::new().unwrap());
    let first = Machine::new(place.bucket());
    let second = Machine::with_folder(place.bucket(), &folder);
    table(&first.cache);
    table(&second.cache);
    assert_eq!((first.counts().stores, second.counts().hits), (1, 0));
    second.assert_fault("cannot use a stored result");
}

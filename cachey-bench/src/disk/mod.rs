//! Times the disk tier beside `joblib.Memory` and `cached`'s disk store.

mod contenders;
mod folders;
mod mapped;
pub mod peak;
mod values;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;

use crate::measure::Series;
use crate::table::Comparisons;
use contenders::{Times, cached, joblib, ours};
use values::Sample;

/// Calls in each round with a small value.
const SMALL_CALLS: u64 = 1000;

/// At most, since each is 10,000 stores.
const FOLDER_ROUNDS: NonZeroUsize = NonZeroUsize::new(3).unwrap();

#[derive(clap::Args)]
pub struct Options {
    /// The parts to run [default: all]
    parts: Vec<Part>,
    /// Turns that each contender gets
    #[arg(long, default_value = "5")]
    rounds: NonZeroUsize,
    /// A Python that has joblib, and for `mapped` numpy and datasets
    #[arg(long, default_value = "python3")]
    python: PathBuf,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// Stores and hits of 100 bytes
    Small,
    /// Stores and hits of 50 MB
    Large,
    /// Times and peak memory for 200 MB arrays, beside a bare `Vec`
    Arrays,
    /// Repeated hits on 1 GB as `Mapped` and as Arrow
    Mapped,
    /// Peak memory for 50 MB
    Memory,
    /// Folders of 10,000 and 100,000 entries
    Folders,
}

pub fn run(options: &Options) -> Result<()> {
    let wants = |part| options.parts.is_empty() || options.parts.contains(&part);
    let mut table = Comparisons::new();
    if wants(Part::Small) {
        small(options, &mut table)?;
    }
    if wants(Part::Large) {
        large::<Vec<u8>>(options, Some(1.25), &mut table)?;
        large::<Vec<f64>>(options, Some(1.25), &mut table)?;
        large::<values::Matrix>(options, Some(1.25), &mut table)?;
        large::<Vec<values::Record>>(options, Some(2.5), &mut table)?;
    }
    if wants(Part::Small) || wants(Part::Large) {
        println!("{table}");
    }
    if wants(Part::Arrays) {
        println!("{}\n{}", arrays(options)?, peak::arrays()?);
    }
    if wants(Part::Mapped) {
        mapped::run(options.rounds, &options.python)?;
    }
    if wants(Part::Memory) {
        println!("{}", peak::table()?);
    }
    if wants(Part::Folders) {
        println!("{}", folders::table(options.rounds.min(FOLDER_ROUNDS))?);
    }
    Ok(())
}

fn small(options: &Options, table: &mut Comparisons) -> Result<()> {
    let value = values::bytes(100);
    let with_joblib = || joblib(&options.python, value.len(), SMALL_CALLS);
    let contenders: [Entrant<'_>; 2] = [
        (&with_joblib, Some(0.5)),
        (&|| cached(&value, SMALL_CALLS), None),
    ];
    let ours = || ours(&value, SMALL_CALLS, std::time::Duration::ZERO);
    compare("100 bytes", options.rounds, &ours, &contenders, table)
}

fn large<V: Sample>(options: &Options, target: Option<f64>, table: &mut Comparisons) -> Result<()> {
    let value = V::make();
    let (with_cached, with_joblib) = (
        || cached(&value, 1),
        || joblib(&options.python, values::LARGE, 1),
    );
    let mut peers: Vec<Entrant<'_>> = vec![(&with_cached, target)];
    if V::NAME == Vec::<u8>::NAME {
        peers.push((&with_joblib, None));
    }
    compare(
        V::NAME,
        options.rounds,
        &|| ours(&value, 1, V::COST),
        &peers,
        table,
    )
}

fn arrays(options: &Options) -> Result<Comparisons> {
    fn rows<V: Sample>(options: &Options, bare: Round<'_>, table: &mut Comparisons) -> Result<()> {
        let value = V::make();
        let ours = || ours(&value, 1, V::COST);
        compare(V::NAME, options.rounds, &ours, &[(bare, Some(1.3))], table)
    }
    let (numbers, mut table) = (Vec::<f32>::make(), Comparisons::new());
    let bare = || {
        let name = "cachey, a bare `Vec`".to_owned();
        ours(&numbers, 1, Vec::<f32>::COST).map(|times| Times { name, ..times })
    };
    rows::<ndarray::Array2<f32>>(options, &bare, &mut table)?;
    rows::<values::Signal>(options, &bare, &mut table)?;
    Ok(table)
}

type Round<'a> = &'a dyn Fn() -> Result<Times>;
/// A peer, and the highest ratio to it that is aimed for.
type Entrant<'a> = (Round<'a>, Option<f64>);

/// A round gives a store's time and a hit's, since the hit needs the store.
fn compare(
    value: &str,
    rounds: NonZeroUsize,
    ours: Round<'_>,
    peers: &[Entrant<'_>],
    table: &mut Comparisons,
) -> Result<()> {
    let contenders: Vec<_> = [ours]
        .into_iter()
        .chain(peers.iter().map(|peer| peer.0))
        .collect();
    let mut times: Vec<Vec<Times>> = contenders.iter().map(|_| Vec::new()).collect();
    for round in 0..rounds.get() {
        for turn in 0..contenders.len() {
            let index = (round + turn) % contenders.len();
            times[index].push(contenders[index]()?);
        }
    }
    type Figure = fn(&Times) -> f64;
    for (work, figure) in [("Store", (|it| it.store) as Figure), ("Hit", |it| it.hit)] {
        let series =
            |times: &[Times]| Series::new(&times[0].name, times.iter().map(figure).collect());
        for (peer, &(_, target)) in times[1..].iter().zip(peers) {
            table.row(
                &format!("{work}, {value}"),
                &series(&times[0]),
                &series(peer),
                target,
            );
        }
    }
    Ok(())
}

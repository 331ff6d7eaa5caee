//! The values that are stored.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub const LARGE: usize = 50_000_000;

pub trait Value: Clone + DeserializeOwned + PartialEq + Send + Serialize + Sync + 'static {}
impl<V: Clone + DeserializeOwned + PartialEq + Send + Serialize + Sync + 'static> Value for V {}

/// A value of about [`LARGE`] bytes.
pub trait Sample: Value {
    const NAME: &str;
    /// How long its body takes: cachey stores no large value that is quicker to compute than to read.
    const COST: Duration = Duration::from_millis(200);

    fn make() -> Self;
}

pub fn bytes(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

impl Sample for Vec<u8> {
    const NAME: &str = "50 MB of bytes";

    fn make() -> Self {
        bytes(LARGE)
    }
}

impl Sample for Vec<f64> {
    const NAME: &str = "50 MB of floats";

    fn make() -> Self {
        let mut random = fastrand::Rng::with_seed(2);
        (0..LARGE / 8).map(|_| random.f64()).collect()
    }
}

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Matrix {
    columns: usize,
    cells: Vec<f64>,
}

impl Sample for Matrix {
    const NAME: &str = "50 MB of floats in a struct";

    fn make() -> Self {
        Self {
            columns: 2500,
            cells: Sample::make(),
        }
    }
}

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Record {
    id: u64,
    name: String,
    city: String,
    score: f64,
    active: bool,
}

impl Sample for Vec<Record> {
    const NAME: &str = "500,000 records with strings";
    const COST: Duration = Duration::from_millis(800);

    fn make() -> Self {
        let mut random = fastrand::Rng::with_seed(3);
        let word = |random: &mut fastrand::Rng| {
            (0..random.usize(8..24))
                .map(|_| random.lowercase())
                .collect()
        };
        let record = |id| Record {
            id,
            name: word(&mut random),
            city: word(&mut random),
            score: random.f64(),
            active: random.bool(),
        };
        (0..500_000).map(record).collect()
    }
}

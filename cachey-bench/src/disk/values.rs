//! The values that are stored.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub const LARGE: usize = 50_000_000;

pub trait Value: Clone + DeserializeOwned + PartialEq + Send + Serialize + Sync + 'static {}
impl<V: Clone + DeserializeOwned + PartialEq + Send + Serialize + Sync + 'static> Value for V {}

/// A large value.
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

impl Sample for Vec<f32> {
    const NAME: &str = "200 MB in a `Vec`";
    const COST: Duration = Duration::from_millis(400);

    /// Quick to make in a debug build, and with too long a period to compress.
    fn make() -> Self {
        let mut random = fastrand::Rng::with_seed(4);
        let period: Self = (0..1_000_000).map(|_| random.f32()).collect();
        period.repeat(50)
    }
}

impl Sample for ndarray::Array2<f32> {
    const NAME: &str = "200 MB `ndarray`";
    const COST: Duration = Vec::<f32>::COST;

    fn make() -> Self {
        Self::from_shape_vec((50_000, 1000), Sample::make()).expect("the shape fits")
    }
}

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Signal {
    name: String,
    samples: Vec<f32>,
}

impl Sample for Signal {
    const NAME: &str = "200 MB array in a struct";
    const COST: Duration = Vec::<f32>::COST;

    fn make() -> Self {
        Self {
            name: "left".to_owned(),
            samples: Sample::make(),
        }
    }
}

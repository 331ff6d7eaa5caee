//! Skewed choices: the item of rank `n` is picked in proportion to `1 / n`.

use fastrand::Rng;

pub struct Zipf {
    cumulative: Vec<f64>,
}

impl Zipf {
    /// `items` is at least one.
    pub fn new(items: usize) -> Self {
        let mut sum = 0.0;
        let add = |rank| {
            sum += 1.0 / rank as f64;
            sum
        };
        Self {
            cumulative: (1..=items).map(add).collect(),
        }
    }

    /// An index below `items`; zero is the likeliest.
    pub fn sample(&self, rng: &mut Rng) -> usize {
        let point = rng.f64() * self.cumulative[self.cumulative.len() - 1];
        self.cumulative.partition_point(|&sum| sum < point)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rank_is_picked_in_inverse_proportion() {
        let (zipf, mut rng) = (Zipf::new(3), Rng::with_seed(1));
        let mut counts = [0u32; 3];
        for _ in 0..110_000 {
            counts[zipf.sample(&mut rng)] += 1;
        }
        for (count, expected) in counts.into_iter().zip([60_000, 30_000, 20_000]) {
            assert!(count.abs_diff(expected) < 1_000, "{counts:?}");
        }
    }
}

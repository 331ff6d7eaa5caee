//! Two textbook policies, as baselines. Each returns the total cost of its misses.

use std::collections::BTreeSet;

use super::trace::{Request, Trace};

/// Evicts the least recently used entry.
pub fn lru(trace: &Trace, budget: u64) -> f64 {
    let mut now = 0.0;
    evict_lowest(trace, budget, |_, _, _| {
        now += 1.0;
        now
    })
}

/// Greedy-Dual-Size-Frequency: an entry's priority is its uses times its cost per byte, on top
/// of the priority of the last victim.
pub fn gdsf(trace: &Trace, budget: u64) -> f64 {
    evict_lowest(trace, budget, |request, uses, floor| {
        floor + uses as f64 * (request.cost_ns as f64 / request.bytes as f64)
    })
}

#[derive(Clone, Copy)]
struct Resident {
    /// The bits of a float. Those that are not negative order as their bits do.
    priority: u64,
    bytes: u64,
    uses: u64,
}

/// Adds a newcomer, then evicts by lowest priority until all fit: the newcomer may be a victim.
/// `priority` takes a request, its key's uses since it was added, and the last victim's priority.
fn evict_lowest(
    trace: &Trace,
    budget: u64,
    mut priority: impl FnMut(&Request, u64, f64) -> f64,
) -> f64 {
    let mut residents: Vec<Option<Resident>> = vec![None; trace.keys];
    let mut order = BTreeSet::new();
    let (mut used, mut floor, mut total) = (0, 0.0, 0.0);
    for request in &trace.requests {
        let (bytes, uses) = if let Some(resident) = residents[request.key] {
            order.remove(&(resident.priority, request.key));
            (resident.bytes, resident.uses + 1)
        } else {
            total += request.cost_ns as f64;
            if request.bytes > budget {
                continue;
            }
            used += request.bytes;
            (request.bytes, 1)
        };
        let priority = priority(request, uses, floor).to_bits();
        order.insert((priority, request.key));
        residents[request.key] = Some(Resident {
            priority,
            bytes,
            uses,
        });
        while used > budget {
            let (lowest, key) = order.pop_first().expect("entries hold the bytes in use");
            used -= residents[key]
                .take()
                .expect("a ranked key is resident")
                .bytes;
            floor = f64::from_bits(lowest);
        }
    }
    total
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter requests a key. `z` is three bytes; the others are one.
    fn trace(keys: &str) -> Trace {
        let rows = keys.chars().map(|key| match key {
            'a' => Ok((key, 1, 35)),
            'z' => Ok((key, 3, 1000)),
            _ => Ok((key, 1, 10)),
        });
        Trace::new("test", rows).unwrap()
    }

    #[test]
    fn lru_keeps_what_was_used_last_whatever_it_cost() {
        assert_eq!(lru(&trace("abaca"), 2), 55.0);
        assert_eq!(lru(&trace("abca"), 2), 90.0);
    }

    #[test]
    fn gdsf_keeps_a_costly_entry_until_cheap_ones_have_aged_it() {
        assert_eq!(gdsf(&trace("abcdefgha"), 2), 105.0);
        assert_eq!(gdsf(&trace("abcdefghia"), 2), 150.0);
    }

    #[test]
    fn gdsf_keeps_an_entry_that_is_used_often() {
        assert_eq!(gdsf(&trace("bbbcdb"), 2), 30.0);
    }

    #[test]
    fn a_result_larger_than_the_budget_evicts_nothing() {
        assert_eq!(lru(&trace("azaz"), 2), 2035.0);
    }
}

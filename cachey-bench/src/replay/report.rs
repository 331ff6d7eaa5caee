//! The tables that `replay` prints.

use super::policy::{Case, Policy, mean_ratio};
use crate::table::{Table, figure, verdict};

/// Each rival, and the most that our avoidable cost should be against it.
const RIVALS: [(Policy, Option<f64>); 6] = [
    (Policy::Lru, Some(0.45)),
    (Policy::QuickCache, Some(0.45)),
    (Policy::Moka, Some(0.30)),
    (Policy::Gdsf, Some(0.90)),
    (Policy::ExactHalfLife, Some(0.58)),
    (Policy::HalfLife, None),
];

/// The most that our total cost in any case should be, against that case's best rival.
const WORST_CASE: f64 = 1.03;
/// The most that threads or noise should multiply our avoidable cost by.
const DISTURBED: f64 = 1.1;

/// The geometric means against their targets.
pub fn summary(cases: &[Case<'_>]) -> Table {
    let mut table = Table::new(["Measure", "Ratio", "Target"]);
    let mut row = |measure: String, ratio: f64, target: Option<f64>| {
        let target = target.map_or_else(String::new, |target| verdict(ratio, target));
        table.row([measure, format!("{ratio:.3}"), target]);
    };
    for (rival, target) in RIVALS {
        if let Some(ratio) = mean_ratio(cases, Policy::Ours, rival) {
            row(
                format!("Avoidable cost against {}", rival.name()),
                ratio,
                target,
            );
        }
    }
    let against_best = cases.iter().map(|case| (case, against_best(case)));
    if let Some((case, (rival, ratio))) = against_best.max_by(|a, b| a.1.1.total_cmp(&b.1.1)) {
        let which = format!(
            "{} at {}%, against {}",
            case.trace.name,
            case.percent,
            rival.name()
        );
        row(
            format!("Total cost in the worst case: {which}"),
            ratio,
            Some(WORST_CASE),
        );
    }
    for (policy, measure) in [
        (
            Policy::OursOnFourThreads,
            "Avoidable cost on four threads, against one",
        ),
        (
            Policy::OursWithNoise,
            "Avoidable cost with noisy costs, against exact ones",
        ),
    ] {
        if let Some(ratio) = mean_ratio(cases, policy, Policy::Ours) {
            row(measure.to_owned(), ratio, Some(DISTURBED));
        }
    }
    table
}

/// The rival that paid least in this case, and our total cost over its.
fn against_best(case: &Case<'_>) -> (Policy, f64) {
    RIVALS
        .iter()
        .filter_map(|&(rival, _)| {
            Some((rival, case.totals[&Policy::Ours] / case.totals.get(&rival)?))
        })
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .expect("every case has a rival")
}

/// Our avoidable cost against each rival's, case by case.
pub fn each_case(cases: &[Case<'_>]) -> Table {
    let rivals: Vec<Policy> = RIVALS
        .iter()
        .map(|&(rival, _)| rival)
        .filter(|&rival| mean_ratio(cases, Policy::Ours, rival).is_some())
        .collect();
    let names = rivals.iter().map(|rival| rival.name());
    let header = ["Avoidable cost against", "Budget"]
        .into_iter()
        .chain(names);
    let mut table = Table::new(header.chain(["Total against the best"]));
    for case in cases {
        let mut row = vec![case.trace.name.clone(), format!("{}%", case.percent)];
        row.extend(
            rivals
                .iter()
                .filter_map(|&rival| case.ratio(Policy::Ours, rival))
                .map(figure),
        );
        row.push(format!("{:.3}", against_best(case).1));
        table.row(row);
    }
    table
}

/// How the `replayed` policies agree with the recorded simulation, if there is one.
pub fn cross_check(cases: &[Case<'_>], replayed: &[Policy]) -> Option<Table> {
    let mut table = Table::new([
        "Replayed, against simulated",
        "Avoidable cost",
        "Largest difference in total cost",
    ]);
    for &policy in replayed {
        let simulated = match policy {
            Policy::OursOnFourThreads | Policy::OursWithNoise => continue,
            Policy::HalfLife => Policy::ExactHalfLife,
            same => same,
        };
        let (mut logs, mut largest) = (0.0, 0.0_f64);
        for case in cases {
            let (here, there) = (case.totals[&policy], *case.recorded.get(&simulated)?);
            logs += (case.trace.avoidable(here) / case.trace.avoidable(there)).ln();
            largest = largest.max((here / there - 1.0).abs());
        }
        table.row([
            policy.name().to_owned(),
            format!("{:.3}", (logs / cases.len() as f64).exp()),
            format!("{:.2}%", 100.0 * largest),
        ]);
    }
    Some(table)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replay::policy::Totals;
    use crate::replay::trace::Trace;

    #[test]
    fn the_worst_case_is_judged_against_its_own_best_rival() {
        let trace = Trace::new("test", [Ok((0, 1, 100))]).unwrap();
        let case = |percent, lru, gdsf| Case {
            trace: &trace,
            percent,
            totals: [
                (Policy::Ours, 210.0),
                (Policy::Lru, lru),
                (Policy::Gdsf, gdsf),
            ]
            .into(),
            recorded: Totals::new(),
        };
        let text = summary(&[case(1, 208.0, 900.0), case(5, 900.0, 200.0)]).to_string();
        let last = text.lines().last().unwrap();
        assert!(
            last.contains("test at 5%, against GDSF | 1.050 | ≤ 1.03: **missed**"),
            "{text}"
        );
    }
}

//! An invalidation reaches every result that was built on its subject.

use std::sync::Arc;

use cachey::Cache;

use crate::graph::{ROW_NOTICES, Step, row, see, stored_row};
use crate::lab::Source::{File, Row, Tagged};
use crate::lab::{BUDGET, Lab, each_way};

#[test]
fn a_change_to_one_entry_reaches_its_callers_and_no_others() {
    for (notify, changed) in ROW_NOTICES[..3].iter().flat_map(|it| [(it, 6), (it, 7)]) {
        each_way(&[Step::Row(changed), Step::Row(changed + 2)], |lab| {
            lab.assert_runs(&[0]);
            lab.ask(3);
            lab.change(Row(changed));
            lab.restart();
            notify(lab, changed);
            lab.assert_runs(&[1]);
            lab.assert_hits(3, &[0]);
        });
    }
}

#[test]
fn invalidating_a_function_reaches_the_callers_of_all_its_calls() {
    for number in [0, 1] {
        each_way(&[Step::Row(number), Step::Tagged(0)], |lab| {
            lab.assert_runs(&[0]);
            lab.ask(3);
            lab.change(Row(number));
            lab.restart();
            ROW_NOTICES[3](lab, number);
            lab.assert_runs(&[1]);
            lab.assert_hits(3, &[0]);
        });
    }
}

#[test]
fn invalidating_a_tag_reaches_the_results_that_have_it_and_no_others() {
    each_way(&[Step::Tagged(7), Step::Tagged(8)], |lab| {
        lab.assert_runs(&[0]);
        lab.ask(3);
        lab.change(Tagged(7));
        lab.restart();
        lab.cache.invalidate_tag(&7_u8).unwrap();
        lab.assert_runs(&[1]);
        lab.assert_hits(3, &[0]);
    });
}

#[test]
fn an_entry_that_was_evicted_can_still_be_invalidated_for_its_callers() {
    let evicting = Step::custom(|lab| {
        let seen = row(lab, 0);
        lab.cache.resize(0);
        lab.cache.resize(BUDGET);
        seen
    });
    each_way(&[evicting], |lab| {
        lab.assert_runs(&[0]);
        lab.change(Row(0));
        assert!(!crate::graph::row_entry(lab, 0).invalidate().unwrap());
        lab.assert_runs(&[1]);
    });
}

#[test]
fn a_caller_that_was_running_during_the_invalidation_is_not_served() {
    for notify in ROW_NOTICES {
        let overtaken = Step::custom(move |lab| {
            let seen = stored_row(lab, 1);
            if seen.values().eq([&0]) {
                lab.change(Row(1));
                std::thread::scope(|scope| _ = scope.spawn(|| notify(lab, 1)));
            }
            seen
        });
        each_way(&[overtaken], |lab| {
            assert_eq!(lab.ask(0).0, [0]);
            lab.assert_runs(&[1]);
        });
    }
}

#[test]
fn a_tag_that_was_invalidated_before_the_body_set_it_stops_the_storing() {
    let late_tag = Step::custom(|lab| {
        let seen = see(lab, Tagged(0));
        if seen.values().eq([&0]) {
            lab.change(Tagged(0));
            lab.cache.invalidate_tag(&0_u8).unwrap();
        }
        cachey::tag(&0_u8);
        seen
    });
    each_way(&[late_tag], |lab| {
        assert_eq!(lab.ask(0).0, [0]);
        assert_eq!(lab.cache.stats().entries, 0);
        lab.assert_runs(&[1]);
    });
}

#[test]
fn files_and_invalidations_pass_between_caches() {
    // A stored result cannot name the other cache, so it would take any test's invalidation for that one's.
    if crate::rerun::stderr_of_child().is_some() {
        return;
    }
    let other = Arc::new(Cache::new(BUDGET));
    let elsewhere = move |lab: &Lab| {
        let mut lab = lab.clone();
        lab.cache = Arc::clone(&other);
        lab
    };
    let inner = elsewhere.clone();
    let step = Step::custom(move |lab| {
        let (lab, file) = (inner(lab), cachey::InputFile::new(lab.path(0)));
        let mut seen = row(&lab, 0);
        seen.insert(0, crate::graph::load(&lab, &file).unwrap_or(0));
        seen
    });
    each_way(&[step], |lab| {
        elsewhere(lab).cache.clear();
        lab.assert_runs(&[0, 0]);
        lab.change(Row(0));
        ROW_NOTICES[0](&elsewhere(lab), 0);
        lab.assert_runs(&[0, 1]);
        lab.change(File(0));
        lab.assert_runs(&[1, 1]);
    });
}

#[test]
fn an_integer_tag_is_its_value_in_any_width() {
    use cachey::{Cache, CacheKey, memoize};

    #[memoize(cache = cache, skip(cache, tag))]
    fn tagged(cache: &Cache, tag: &dyn CacheKey) {
        cachey::tag(tag);
    }
    let reaches = |invalidated: &dyn CacheKey, set: &dyn CacheKey| {
        let cache = Cache::new(1 << 20);
        tagged(&cache, set);
        cache.invalidate_tag(invalidated).unwrap();
        tagged(&cache, set);
        cache.stats().misses == 2
    };
    let groups: [&[&dyn CacheKey]; 8] = [
        &[
            &("user", 7_u32),
            &("user", 7),
            &("user", 7_usize),
            &("user", 7_i128),
        ],
        &[&("user", 8_u8)],
        &[&("user", "7")],
        &[&-1_i8, &-1_i64],
        &[&255_u8, &255_i16],
        &[&u128::MAX],
        &[&[1_u8, 2], &vec![1_i64, 2]],
        &[&(Some(1_u16), 1.5), &(Some(1_isize), 1.5)],
    ];
    let tags = || {
        (groups.iter().enumerate()).flat_map(|(at, tags)| tags.iter().map(move |tag| (at, *tag)))
    };
    for (group, invalidated) in tags() {
        for (other, set) in tags() {
            assert_eq!(
                reaches(invalidated, set),
                group == other,
                "{group}, {other}"
            );
        }
    }
}

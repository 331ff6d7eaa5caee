//! A slice is keyed by its place only where that is exact.

use std::cell::Cell;

use cachey::{CacheKey, memoize};

use crate::{count_run, with_runs};

#[memoize(scoped)]
fn distance<T: CacheKey + PartialEq>(one: &[T], other: &[T]) -> usize {
    count_run();
    match (one, other) {
        ([first, rest @ ..], [other_first, other_rest @ ..]) => {
            let replace = distance(rest, other_rest) + usize::from(first != other_first);
            replace
                .min(distance(rest, other) + 1)
                .min(distance(one, other_rest) + 1)
        }
        _ => one.len() + other.len(),
    }
}

#[memoize(scoped)]
fn sum(items: &[u8]) -> u64 {
    count_run();
    items.iter().copied().map(u64::from).sum()
}

#[test]
fn a_recursion_over_slices_runs_once_for_each_position() {
    assert_eq!(with_runs(|| distance(b"kitten", b"sitting")), (3, 7 * 8));
    let (one, other) = (["a", "b", "c"], ["b", "c"]);
    assert_eq!(with_runs(|| distance(&one, &other)), (1, 4 * 3));
}

#[test]
fn a_slice_of_the_outermost_argument_is_not_copied() {
    #[memoize(scoped)]
    fn suffixes(text: &str) -> usize {
        text.get(40..).map_or(0, |rest| 1 + suffixes(rest))
    }

    let (text, numbers) = ("a".repeat(8_000), [0_u64; 200]);
    let used = allocation_counter::measure(|| assert_eq!(suffixes(&text), 200));
    assert!(used.bytes_max < 200 * 64, "{used:?}");
    let used = allocation_counter::measure(|| assert_eq!(distance(&numbers, &[0]), 199));
    assert!(used.bytes_max < 2 * 200 * 64, "{used:?}");
}

#[test]
fn a_buffer_that_is_overwritten_is_keyed_by_content() {
    #[memoize(scoped)]
    fn sums(input: &[u8]) -> Vec<u64> {
        let mut buffer = [0; 2];
        let mut fill = |byte: &u8| {
            buffer.fill(*byte);
            sum(&buffer)
        };
        input.iter().map(&mut fill).collect()
    }

    assert_eq!(with_runs(|| sums(&[1, 2, 1])), (vec![2, 4, 2], 2));
}

#[test]
fn part_of_a_vec_that_the_outermost_call_owns_is_keyed_by_content() {
    #[memoize(scoped)]
    fn sums(mut owned: Vec<u8>) -> [u64; 3] {
        let first = sum(&owned[1..]);
        owned[1] = 10;
        let second = sum(&owned[1..]);
        drop(owned);
        [first, second, sum(&Vec::from([0, 7, 7])[1..])]
    }

    assert_eq!(sums(vec![0, 1, 2]), [3, 12, 14]);
}

#[test]
fn a_skipped_mutable_slice_is_keyed_by_content() {
    #[memoize(scoped, skip(items))]
    fn sums(items: &mut [u8]) -> [u64; 2] {
        let first = sum(items);
        items[0] = 10;
        [first, sum(items)]
    }

    assert_eq!(sums(&mut [1, 2]), [3, 12]);
}

#[test]
fn the_argument_of_an_inner_call_is_no_anchor_once_that_has_returned() {
    #[memoize(scoped, skip(items))]
    fn halves(items: &[u8]) -> u64 {
        sum(&items[..1]) + sum(&items[1..])
    }

    #[memoize(scoped)]
    fn outer(mut input: &[u8]) -> [u64; 3] {
        let mut buffer = input.to_vec();
        let first = halves(&buffer);
        buffer[0] = 10;
        let second = halves(&buffer);
        buffer[1] = 20;
        input = &[];
        [first, second, sum(input) + sum(&buffer)]
    }

    assert_eq!(outer(&[1, 2]), [3, 12, 30]);
}

#[test]
fn slices_that_hold_cells_are_keyed_by_content() {
    #[memoize(scoped)]
    fn read<T: CacheKey + std::fmt::Debug>(items: &[T]) -> String {
        format!("{items:?}")
    }

    #[memoize(scoped)]
    fn before_and_after(cells: &[Cell<u8>], borrowed: &[&Cell<u8>]) -> bool {
        let before = (read(cells), read(borrowed));
        cells[0].set(2);
        before.0 != read(cells) && before.1 != read(borrowed)
    }

    let cells = [Cell::new(1)];
    assert!(before_and_after(&cells, &[&cells[0]]));
}

#[test]
fn empty_slices_are_one_state_and_slices_of_nothing_differ_by_length() {
    #[memoize(scoped)]
    fn length<T: CacheKey>(items: &[T]) -> usize {
        items.len()
    }

    #[memoize(scoped)]
    fn rows(items: &[[u8; 0]]) -> usize {
        items.len()
    }

    #[memoize(scoped)]
    fn all(bytes: &[u8], units: &[()], empty_rows: &[[u8; 0]]) -> [usize; 4] {
        assert_eq!(sum(&bytes[..0]) + sum(&bytes[2..]) + sum(&Vec::new()), 0);
        [
            length(units),
            length(&units[1..]),
            rows(empty_rows),
            rows(&empty_rows[1..]),
        ]
    }

    assert_eq!(
        with_runs(|| all(&[1, 2], &[(); 3], &[[]; 5])),
        ([3, 2, 5, 4], 1)
    );
}

#[test]
fn the_same_bytes_as_another_type_are_another_state() {
    #[memoize(scoped)]
    fn length<T: CacheKey>(items: &[T]) -> usize {
        items.len()
    }

    #[memoize(scoped)]
    fn pairs(items: &[[u8; 2]]) -> [usize; 2] {
        [length(items), length(items.as_flattened())]
    }

    assert_eq!(pairs(&[[1, 2], [3, 4]]), [2, 4]);
}

#[test]
fn a_slice_by_place_and_one_by_content_cannot_trade_places() {
    #[memoize(scoped)]
    fn join(left: &str, right: &str) -> String {
        format!("{left}|{right}")
    }

    #[memoize(scoped)]
    fn all(text: &str) -> [String; 3] {
        let copy = text.to_uppercase();
        [join(text, &copy), join(&copy, text), join("", &copy)]
    }

    assert_eq!(all("a"), ["a|A", "A|a", "|A"]);
}

//! Random recursions over slices of arguments and of temporaries give the plain function's results.

use cachey::memoize;

type Recurse<'a> = &'a dyn Fn(&[u8], &str, u8) -> u64;

/// Makes calls that depend on nothing but its arguments' contents. The few letters and the reused
/// buffers make equal addresses with other contents, and the reverse, common.
fn step(bytes: &[u8], text: &str, fuel: u8, recurse: [Recurse<'_>; 2]) -> u64 {
    let contents = bytes.iter().chain(&[9]).chain(text.as_bytes());
    let mix =
        |total: u64, part: u64| (total.rotate_left(7) ^ part).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mut total = contents.fold(fuel.into(), |total, byte| mix(total, (*byte).into()));
    let Some(fuel) = fuel.checked_sub(1) else {
        return total;
    };
    let mut random = fastrand::Rng::with_seed(total);
    let (mut buffer, mut owned) = ([0; 4], bytes.to_vec());
    for _ in 0..4 {
        buffer.fill_with(|| random.u8(..2));
        owned.reverse();
        let temporary: String = text.chars().rev().collect();
        let bytes = [bytes, bytes, text.as_bytes(), &buffer, &owned][random.usize(..5)];
        let text = [text, text, &temporary, "ab"][random.usize(..4)];
        let mut cut = |length: usize| {
            let start = random.usize(..=length.min(1));
            start..length - random.usize(..=(length - start).min(1))
        };
        let (bytes, text) = (&bytes[cut(bytes.len())], &text[cut(text.len())]);
        total = mix(total, recurse[random.usize(..2)](bytes, text, fuel));
    }
    total
}

fn plain(bytes: &[u8], text: &str, fuel: u8) -> u64 {
    step(bytes, text, fuel, [&plain, &plain])
}

#[memoize(scoped)]
fn scoped(bytes: &[u8], text: &str, fuel: u8) -> u64 {
    crate::count_run();
    step(
        bytes,
        text,
        fuel,
        [&scoped, &|bytes, text, fuel| {
            skipping(text, bytes, text, fuel)
        }],
    )
}

/// Its tables end early, and have anchors of their own.
#[memoize(scoped, skip(whole))]
fn skipping(whole: &str, bytes: &[u8], text: &str, fuel: u8) -> u64 {
    crate::count_run();
    step(
        bytes,
        text,
        fuel,
        [
            &|bytes, text, fuel| skipping(whole, bytes, text, fuel),
            &scoped,
        ],
    )
}

#[test]
fn scoped_results_equal_plain_ones_over_slices_of_arguments_and_of_temporaries() {
    const FUEL: u8 = 5;
    const ROUNDS: u64 = 40;
    let mut random = fastrand::Rng::with_seed(24);
    let mut all_runs = 0;
    for _ in 0..ROUNDS {
        let bytes: Vec<u8> = (0..random.usize(..7)).map(|_| random.u8(..2)).collect();
        let text: String = (0..random.usize(..7))
            .map(|_| random.char('a'..='b'))
            .collect();
        let expected = plain(&bytes, &text, FUEL);
        let (results, runs) = crate::with_runs(|| {
            [
                scoped(&bytes, &text, FUEL),
                skipping(&text, &bytes, &text, FUEL),
            ]
        });
        assert_eq!(results, [expected; 2], "{bytes:?} {text:?}");
        all_runs += runs;
    }
    let plain_runs = 2 * ROUNDS * (4_u64.pow(u32::from(FUEL) + 1) / 3);
    assert!(
        all_runs < plain_runs * 9 / 10,
        "{all_runs} of {plain_runs} calls ran"
    );
}

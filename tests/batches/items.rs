//! Which items the body gets, and what the call returns.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use cachey::{Cache, CacheKey, Tier, memoize};

use crate::support::{Service, expected, list, memory, panic_of, triple};

#[test]
fn editing_ten_documents_is_one_run_of_their_twenty_chunks() {
    #[memoize(cache = cache, skip(cache, runs), batch(texts, max = 64))]
    fn embed(cache: &Cache, runs: &mut Vec<usize>, model: &str, texts: &[String]) -> Vec<String> {
        runs.push(texts.len());
        texts.iter().map(|text| format!("{model}:{text}")).collect()
    }

    let chunks = |edited: usize| -> Vec<String> {
        let chunk = move |document: usize, at| match document % 250 < edited && at < 2 {
            true => format!("{document}.{at}, edited"),
            false => format!("{document}.{at}"),
        };
        (0..2500)
            .flat_map(|it| (0..4).map(move |at| chunk(it, at)))
            .collect()
    };
    let (cache, mut runs) = (memory(), Vec::new());
    embed(&cache, &mut runs, "small", &chunks(0));
    assert_eq!(runs.len(), 10_000_usize.div_ceil(64));

    runs.clear();
    let plain: Vec<_> = chunks(1).iter().map(|it| format!("small:{it}")).collect();
    assert_eq!(embed(&cache, &mut runs, "small", &chunks(1)), plain);
    assert_eq!(runs, [20]);
    assert_eq!(
        embed(&cache, &mut runs, "large", &chunks(1)[..1]),
        ["large:0.0, edited"]
    );
}

#[test]
fn the_body_gets_each_missing_item_once_in_order_of_first_appearance() {
    let (cache, service) = (memory(), Service::taking(3));
    triple(&cache, &service, &[2, 4]).unwrap();
    service.runs();
    let items = [9, 2, 9, 7, 4, 1, 7, 8, 2, 9];
    assert_eq!(triple(&cache, &service, &items), Ok(expected(&items)));
    assert_eq!(service.runs(), [vec![9, 7, 1], vec![8]]);
    assert_eq!(triple(&cache, &service, &items), Ok(expected(&items)));
    assert!(service.runs().is_empty());
}

#[test]
fn an_empty_batch_does_not_run() {
    let service = Service::taking(3);
    assert_eq!(triple(&memory(), &service, &[]), Ok(Vec::new()));
    assert!(service.runs().is_empty());
}

#[test]
fn a_million_items_take_allocations_and_memory_in_proportion() {
    let cost = |count: u32| {
        let (cache, service, items) = (memory(), Service::taking(usize::MAX), list(0..count));
        let used = allocation_counter::measure(|| {
            assert!(triple(&cache, &service, &items) == Ok(expected(&items)));
        });
        assert!(service.runs() == [items]);
        [used.count_total, used.bytes_total, used.bytes_max].map(|it| it as f64 / f64::from(count))
    };
    let (few, many) = (cost(1_000_000 / 64), cost(1_000_000));
    assert!(
        few.iter().zip(many).all(|(few, many)| many < few * 1.25),
        "{few:?} {many:?}"
    );
}

#[test]
fn a_long_argument_is_not_copied_into_each_key() {
    #[memoize(cache = cache, skip(cache), entry = at_entry, batch(places))]
    fn at(cache: &Cache, text: &str, places: Vec<u32>) -> Vec<u8> {
        places
            .iter()
            .map(|&it| text.as_bytes()[it as usize])
            .collect()
    }

    let (cache, [a, b]) = (memory(), ["a", "b"].map(|it| it.repeat(4000)));
    assert_eq!(at(&cache, &a, list(0..1000)), [b'a'; 1000]);
    assert!(cache.stats().bytes < 1000 * 400, "{}", cache.stats());
    assert_eq!(at(&cache, &b, vec![5]), b"b");
    assert_eq!(at_entry(&cache, &a, 5).peek(), Some(b'a'));
}

#[test]
fn a_vec_of_the_wrong_length_panics_and_stores_nothing_of_its_run() {
    #[memoize(cache = cache, skip(cache), batch(items, max = 3))]
    fn drops_fives(cache: &Cache, items: Vec<u32>) -> Vec<u32> {
        items.into_iter().filter(|&it| it != 5).collect()
    }

    let cache = memory();
    let message = panic_of(|| drops_fives(&cache, list(0..6)));
    assert!(
        message.contains("drops_fives` returned 2 values for 3 items"),
        "{message}"
    );
    assert_eq!(cache.stats().entries, 3);
    assert_eq!(drops_fives(&cache, vec![4, 3]), [4, 3]);
}

#[test]
fn that_a_map_left_an_item_out_is_stored() {
    #[memoize(cache = cache, skip(cache, service), entry = even_entry, batch(ids))]
    fn even(
        cache: &Cache,
        service: &Service<'_>,
        ids: Vec<u32>,
    ) -> Result<HashMap<u32, u64>, String> {
        let values = service.ask(&ids)?;
        Ok(ids
            .into_iter()
            .zip(values)
            .filter(|(id, _)| id % 2 == 0)
            .collect())
    }

    let (cache, service) = (memory(), Service::taking(9));
    assert_eq!(even(&cache, &service, vec![1, 2]), Ok([(2, 6)].into()));
    assert_eq!(
        even(&cache, &service, vec![4, 1, 2, 4]),
        Ok([(2, 6), (4, 12)].into())
    );
    assert_eq!(service.runs(), [vec![1, 2], vec![4]]);
    let peeked = [1, 2, 3].map(|id| even_entry(&cache, &service, id).peek());
    assert_eq!(peeked, [Some(None), Some(Some(6)), None]);
}

#[test]
fn a_map_with_an_item_that_it_was_not_given_is_returned_and_not_stored() {
    #[memoize(cache = cache, skip(cache), batch(ids, max = 2))]
    fn with_parent(cache: &Cache, ids: &[u32]) -> BTreeMap<u32, u32> {
        let parents = ids.iter().filter(|&&id| id >= 10).map(|id| id / 10);
        ids.iter()
            .copied()
            .chain(parents)
            .map(|id| (id, id + 1))
            .collect()
    }

    let cache = memory();
    for _ in 0..2 {
        let found = with_parent(&cache, &[1, 2, 3, 70]);
        assert_eq!(found, [(1, 2), (2, 3), (3, 4), (7, 8), (70, 71)].into());
        assert_eq!(cache.stats().entries, 2);
    }
}

#[test]
fn items_that_only_the_map_takes_for_equal_are_not_stored_as_left_out() {
    #[derive(CacheKey, Clone, Debug, Eq)]
    struct Word(String);

    impl PartialEq for Word {
        fn eq(&self, other: &Self) -> bool {
            self.0.eq_ignore_ascii_case(&other.0)
        }
    }

    impl std::hash::Hash for Word {
        fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
            self.0.len().hash(state);
        }
    }

    #[memoize(cache = cache, skip(cache), batch(words))]
    fn lengths(cache: &Cache, words: &[Word]) -> HashMap<Word, usize> {
        words.iter().map(|it| (it.clone(), it.0.len())).collect()
    }

    let (cache, words) = (memory(), ["ab", "AB"].map(|it| Word(it.to_owned())));
    assert_eq!(lengths(&cache, &words)[&words[0]], 2);
    assert_eq!(lengths(&cache, &words[1..])[&words[1]], 2);
}

#[test]
fn an_items_own_error_is_not_stored() {
    #[memoize(cache = cache, skip(cache, seen), batch(texts))]
    fn parse(cache: &Cache, seen: &Mutex<usize>, texts: &[&str]) -> Vec<Result<u8, String>> {
        *seen.lock().unwrap() = texts.len();
        texts
            .iter()
            .map(|it| it.parse().map_err(|_| "no".to_owned()))
            .collect()
    }

    let (cache, seen) = (memory(), Mutex::new(0));
    for missing in [2, 1] {
        assert_eq!(
            parse(&cache, &seen, &["7", "x"]),
            [Ok(7), Err("no".to_owned())]
        );
        assert_eq!(*seen.lock().unwrap(), missing);
    }
}

#[test]
fn items_count_singly_in_the_statistics() {
    let (cache, service) = (memory(), Service::taking(4));
    triple(&cache, &service, &list(0..10)).unwrap();
    triple(&cache, &service, &list(3..12)).unwrap();
    let stats = cache.stats();
    assert_eq!((stats.hits, stats.misses, stats.entries), (7, 12, 12));
}

#[test]
fn a_batch_is_a_hit_if_it_ran_no_item() {
    let (cache, service) = (memory(), Service::taking(4));
    let tier = |items| {
        cachey::with_status(|| triple(&cache, &service, items))
            .1
            .tier()
    };
    assert_eq!(
        [tier(&[1]), tier(&[1, 2]), tier(&[2, 1])],
        [None, None, Some(Tier::Memory)]
    );
}

#[test]
fn with_no_cache_the_body_still_gets_chunks() {
    let (cache, service) = (memory(), Service::taking(2));
    let ask = || triple(&cache, &service, &[1, 2, 1, 3]);
    assert_eq!(cachey::bypass(ask), Ok(expected(&[1, 2, 1, 3])));
    cache.set_enabled(false);
    assert_eq!(ask(), Ok(expected(&[1, 2, 1, 3])));
    assert_eq!(service.runs(), [vec![1, 2], vec![3], vec![1, 2], vec![3]]);
    assert_eq!(cache.stats().entries, 0);
}

#[test]
fn a_refresh_runs_each_item_once_more() {
    let (cache, service) = (memory(), Service::taking(9));
    triple(&cache, &service, &[1, 2]).unwrap();
    cachey::refresh(|| {
        triple(&cache, &service, &[2, 3]).unwrap();
        triple(&cache, &service, &[1, 2, 3]).unwrap();
    });
    assert_eq!(service.runs(), [vec![1, 2], vec![2, 3], vec![1]]);
}

#[test]
fn a_body_may_ask_for_items_of_its_own_run() {
    #[memoize(cache = cache, skip(cache), batch(numbers))]
    fn factorials(cache: &Cache, numbers: Vec<u64>) -> Vec<u64> {
        let below = numbers.iter().filter_map(|it| it.checked_sub(1)).collect();
        let mut below = factorials(cache, below).into_iter();
        let of = |&it: &u64| {
            if it == 0 {
                1
            } else {
                it * below.next().unwrap()
            }
        };
        numbers.iter().map(of).collect()
    }

    let cache = memory();
    assert_eq!(factorials(&cache, vec![5, 4, 0]), [120, 24, 1]);
    assert_eq!(factorials(&cache, vec![3, 6]), [6, 720]);
}

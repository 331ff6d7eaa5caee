//! The forms that a batch function can take.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::sync::Arc;

use cachey::{CacheKey, Sandbox, memoize};
use futures_lite::future::{block_on, yield_now};

fn sendable<F: Future + Send>(future: F) -> F {
    future
}

#[derive(CacheKey, Clone)]
struct Model {
    scale: usize,
}

type Outcome<T> = Result<T, Box<dyn Error>>;

impl Model {
    #[memoize(entry = shared_entry, batch(texts, max = 1))]
    fn shared(&self, texts: &[&str]) -> Vec<usize> {
        texts.iter().map(|it| it.len() * self.scale).collect()
    }

    #[memoize(batch(texts, max = 1))]
    fn owned(mut self, mut texts: Vec<String>, mut extra: usize) -> Vec<usize> {
        (self.scale, extra) = (self.scale + 1, extra + 1);
        texts.iter_mut().for_each(|it| it.push('!'));
        texts
            .iter()
            .map(|it| it.len() * self.scale + extra)
            .collect()
    }

    #[memoize(skip(self), batch(texts, max = 1))]
    async fn counting(&mut self, texts: &[&str]) -> Vec<usize> {
        self.scale += 1;
        texts.iter().map(|it| it.len()).collect()
    }

    #[memoize(persist, batch(texts, max = 1, concurrency = 2, progress = |_, _| ()), cache_if = |it| *it > 0)]
    async fn counted(self: Arc<Self>, prefix: String, texts: &[&str]) -> Outcome<Vec<usize>> {
        yield_now().await;
        let prefix = prefix.into_bytes();
        Ok(texts
            .iter()
            .map(|it| (prefix.len() + it.len()) * self.scale)
            .collect())
    }
}

#[test]
fn each_run_of_a_method_gets_the_arguments_as_they_were_passed() {
    Sandbox::new().run(|| {
        let mut model = Model { scale: 2 };
        assert_eq!(model.shared(&["a", "bb"]), [2, 4]);
        assert_eq!(model.shared_entry("bb").peek(), Some(4));
        assert_eq!(Model { scale: 3 }.shared(&["a"]), [3]);
        assert_eq!(
            model.clone().owned(vec!["a".into(), "bb".into()], 0),
            [7, 10]
        );
        let counted = Arc::new(model.clone()).counted("xy".into(), &["a", "bb", "ccc"]);
        assert_eq!(block_on(sendable(counted)).unwrap(), [6, 8, 10]);
        assert_eq!(
            block_on(sendable(model.counting(&["a", "bb", "a"]))),
            [1, 2, 1]
        );
        assert_eq!(model.scale, 4);
    });
}

#[test]
fn generic_functions_and_patterns_keep_their_meaning() {
    #[memoize(entry = shown_entry, batch(items, max = 2))]
    fn shown<T: CacheKey + Clone + Ord + ToString>(
        (open, close): (String, char),
        _unused: u8,
        items: Vec<T>,
    ) -> BTreeMap<T, String> {
        let show = |it: T| (it.clone(), format!("{open}{}{close}", it.to_string()));
        items.into_iter().map(show).collect()
    }

    #[memoize(batch(texts))]
    fn lengths(texts: &[impl AsRef<str> + CacheKey + Clone]) -> Result<Vec<usize>, impl Error> {
        if texts.iter().any(|it| it.as_ref().is_empty()) {
            return Err(std::fmt::Error);
        }
        Ok(texts.iter().map(|it| it.as_ref().len()).collect())
    }

    Sandbox::new().run(|| {
        let brackets = || ("<".to_owned(), '>');
        assert_eq!(shown(brackets(), 0, vec![3, 1, 2])[&2], "<2>");
        assert_eq!(shown(brackets(), 0, vec!['x'])[&'x'], "<x>");
        assert_eq!(
            shown_entry(brackets(), 0, 1).peek(),
            Some(Some("<1>".to_owned()))
        );
        assert_eq!(lengths(&["ab"]).unwrap(), [2]);
        assert!(lengths(&[String::new()]).is_err());
    });
}

#[tokio::test]
async fn a_map_may_borrow_its_keys_in_a_spawned_task() {
    #[memoize(batch(words, max = 1, concurrency = 2))]
    async fn lengths<'a>(words: &[&'a str]) -> Outcome<HashMap<&'a str, usize>> {
        yield_now().await;
        Ok(words.iter().map(|&it| (it, it.len())).collect())
    }

    let task = tokio::spawn(async {
        let text = String::from("a bb");
        let words: Vec<_> = text.split(' ').collect();
        lengths(&words).await.unwrap()["bb"]
    });
    assert_eq!(task.await.unwrap(), 2);
}

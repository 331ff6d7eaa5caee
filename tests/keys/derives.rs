//! What the derives accept, and what they put in a key or a size.

#![forbid(unsafe_code)]
#![deny(warnings, clippy::pedantic)]

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::marker::PhantomData;
use std::sync::Arc;

use cachey::{CacheKey, CacheSize, Fingerprint, Seen};

use crate::{assert_distinct, heap};

/// Has neither trait.
struct Opaque;

#[test]
fn every_field_and_variant_counts() {
    #[derive(CacheKey)]
    enum Shape {
        Point,
        Empty {},
        Circle { radius: u8 },
        Square(u8),
        Rectangle(u8, u8),
    }

    assert_distinct(&[
        &Shape::Point,
        &Shape::Empty {},
        &Shape::Circle { radius: 1 },
        &Shape::Circle { radius: 2 },
        &Shape::Square(1),
        &Shape::Rectangle(1, 2),
        &Shape::Rectangle(2, 1),
        &1_u8,
    ]);
}

macro_rules! namesake {
    () => {{
        #[derive(CacheKey)]
        struct Id(u8);
        Id(1)
    }};
}

#[test]
fn namesakes_in_other_modules_and_blocks_differ() {
    mod users {
        #[derive(cachey::CacheKey)]
        pub struct Id(pub u8);
    }
    mod orders {
        #[derive(cachey::CacheKey)]
        pub struct Id(pub u8);
    }
    // One invocation gives both types the same line and column.
    macro_rules! twins {
        () => {
            (namesake!(), namesake!())
        };
    }

    let (first, second) = (namesake!(), namesake!());
    let twins = twins!();
    assert_distinct(&[
        &users::Id(1),
        &orders::Id(1),
        &first,
        &second,
        &twins.0,
        &twins.1,
    ]);
}

#[test]
fn marker_and_const_parameters_count_and_need_no_trait() {
    #[derive(CacheKey, CacheSize)]
    struct Id<T>(u8, PhantomData<T>);
    #[derive(CacheKey)]
    struct Hidden<T>(#[cache_key(skip)] PhantomData<T>);
    #[derive(CacheKey, CacheSize)]
    struct Modulo<const N: u8 = 7>(u8);

    assert_distinct(&[
        &Id::<Opaque>(1, PhantomData),
        &Id::<String>(1, PhantomData),
        &Hidden::<Opaque>(PhantomData),
        &Hidden::<String>(PhantomData),
        &Modulo::<5>(1),
        &Modulo::<7>(1),
    ]);
    assert_eq!(Id::<Opaque>(1, PhantomData).cache_size(), 1);
}

#[test]
fn a_generic_type_keys_owned_and_borrowed_alike() {
    #[derive(CacheKey)]
    struct Named<T: ?Sized>(T);

    let unsized_form: &Named<[u8]> = &Named([1_u8, 2]);
    assert_eq!(
        Fingerprint::of(unsized_form),
        Fingerprint::of(&Named(vec![1_u8, 2]))
    );
    assert_eq!(
        Fingerprint::of(&Named("a")),
        Fingerprint::of(&Named(String::from("a")))
    );
}

#[test]
fn bounds_go_on_what_the_fields_hold() {
    #[derive(CacheKey, CacheSize)]
    struct Mixed<'a, I: Iterator, S, B, C>
    where
        B: ToOwned + ?Sized,
    {
        items: Vec<I::Item>,
        first: Option<<I as Iterator>::Item>,
        table: HashMap<u8, I::Item, S>,
        set: HashSet<u8, S>,
        text: Cow<'a, B>,
        cell: Cell<C>,
    }

    let mixed = |item| Mixed::<std::vec::IntoIter<u16>, std::hash::RandomState, str, u8> {
        items: vec![item],
        first: None,
        table: HashMap::new(),
        set: HashSet::new(),
        text: Cow::Owned(String::from("abc")),
        cell: Cell::new(0),
    };
    assert_distinct(&[&mixed(1), &mixed(2)]);
    assert_eq!(heap(&mixed(1)), 2 + 3);
}

#[test]
fn generic_types_may_be_recursive_through_aliases_and_each_other() {
    type Link<T> = Option<Box<Branch<T>>>;
    #[derive(CacheKey, CacheSize)]
    struct Tree<T>(T, Link<T>);
    #[derive(CacheKey, CacheSize)]
    struct Branch<T>(Vec<Tree<T>>, Option<Box<Self>>);

    let tree = |leaf: u8| Tree(0, Some(Box::new(Branch(vec![Tree(leaf, None)], None))));
    assert_distinct(&[&tree(1), &tree(2)]);
    assert_eq!(
        heap(&tree(1)),
        size_of::<Branch<u8>>() + size_of::<Tree<u8>>()
    );
}

#[test]
fn a_skipped_field_is_left_out_and_needs_no_trait() {
    #[derive(CacheKey, CacheSize)]
    struct Job<T> {
        id: u8,
        #[cache_key(skip)]
        #[cache_size(skip)]
        _context: (T, String),
    }

    let job = |id, note: &str| Job {
        id,
        _context: (Opaque, note.to_owned()),
    };
    assert_eq!(Fingerprint::of(&job(1, "a")), Fingerprint::of(&job(1, "b")));
    assert_distinct(&[&job(1, "a"), &job(2, "a")]);
    assert_eq!(heap(&job(1, "a")), 0);
}

#[test]
fn a_serde_field_needs_only_serialize() {
    #[derive(serde::Serialize)]
    struct Foreign(u8);
    #[derive(CacheKey)]
    struct Request<T>(#[cache_key(serde)] Foreign, #[cache_key(serde)] Vec<T>);

    let request = |a, b| Request(Foreign(a), vec![Foreign(b)]);
    assert_distinct(&[&request(1, 1), &request(1, 2), &request(2, 1)]);
}

#[test]
fn with_takes_a_function_of_either_form() {
    struct Foreign(Arc<str>);
    fn inner(foreign: &Foreign, seen: &mut Seen) -> usize {
        foreign.0.heap_size(seen)
    }
    #[derive(CacheSize)]
    struct Holder<T> {
        #[cache_size(with = inner)]
        foreign: Foreign,
        same: Arc<str>,
        #[cache_size(with = str::len)]
        coerced: String,
        #[cache_size(with = Vec::capacity)]
        generic: Vec<T>,
    }

    let same = Arc::<str>::from("12345678");
    let holder = Holder::<u8> {
        foreign: Foreign(same.clone()),
        same,
        coerced: String::from("abc"),
        generic: Vec::with_capacity(40),
    };
    assert_eq!(heap(&holder), heap(&holder.same) + 3 + 40);
}

#[test]
fn packed_empty_and_deprecated_types_derive() {
    #[derive(CacheKey, CacheSize, Clone, Copy)]
    #[repr(C, packed)]
    struct Packed(u8, u64);
    #[derive(CacheKey, CacheSize)]
    enum Never {}
    #[derive(CacheKey, CacheSize, Default)]
    struct Old {
        #[deprecated]
        r#type: u8,
    }

    assert_distinct(&[
        &Packed(1, 2),
        &Packed(1, 3),
        &None::<Never>,
        &Old::default(),
    ]);
    assert_eq!(Packed(1, 2).cache_size(), 9);
}

#[no_implicit_prelude]
mod bare {
    use ::cachey as renamed;

    #[derive(renamed::CacheKey, renamed::CacheSize)]
    #[cache_key(crate = renamed)]
    #[cache_size(crate = self::renamed)]
    pub enum Pair<T> {
        Both { key: T, seen: T },
    }
}

#[test]
fn the_derives_need_no_prelude_and_take_a_crate_path() {
    let pair = |key: &str| bare::Pair::Both {
        key: key.to_owned(),
        seen: String::new(),
    };
    assert_distinct(&[&pair("a"), &pair("b")]);
    assert_eq!(heap(&pair("abc")), 3);
}

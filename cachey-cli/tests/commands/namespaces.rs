//! A folder that several namespaces use.

use cachey::{Cache, Disk};

use crate::{
    folder::Folder,
    functions::square,
    program::{Run, assert_says},
};

fn cache(folder: &Folder, namespace: &str) -> Cache {
    let disk = Disk::open(folder.path(), 1 << 30).unwrap();
    let disk = disk.in_namespace(namespace);
    Cache::builder(0).disk(disk).build()
}

fn shared() -> Folder {
    let folder = Folder::new();
    square(&cache(&folder, "production"), 0);
    for number in 0..2 {
        square(&cache(&folder, "staging"), number);
    }
    folder
}

#[test]
fn every_namespace_is_listed_and_verified_unless_one_is_named() {
    let folder = shared();
    assert_eq!(folder.counts(), "square=1 square=2");
    assert_says(&folder.cachey("ls").succeeds(), "square [staging]");
    assert_says(&folder.cachey("verify").succeeds(), "5 files: 0 damaged");
    let listing = folder.cachey("ls --json --namespace staging").json();
    let [only] = &listing["functions"].as_array().unwrap()[..] else {
        panic!("{listing}");
    };
    assert_eq!(only["namespace"], "staging");
}

#[test]
fn a_function_is_cleared_in_one_namespace_only() {
    let folder = shared();
    assert_says(&folder.cachey("clear square").fails(1), "  staging");
    let mut why = folder.cachey("why square");
    assert_says(
        &why.env("CACHEY_NAMESPACE", "staging").succeeds(),
        "[staging]",
    );
    folder.removes("clear square --namespace staging");
    let production = cache(&folder, "production");
    square(&production, 0);
    assert_eq!(
        (&*folder.counts(), production.stats().disk.hits),
        ("square=1", 1)
    );
}

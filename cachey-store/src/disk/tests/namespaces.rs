//! Two namespaces in one folder.

use tempfile::TempDir;

use super::{SECOND, address, hit, store};
use crate::{
    Disk, Stores,
    disk::{BLOCK, inspect::Inspector},
};

fn open(dir: &TempDir, namespace: &str) -> Stores {
    let mut stores = Stores::default();
    stores.set_disk(Disk::open(dir, 40 * BLOCK).unwrap().in_namespace(namespace));
    stores
}

#[test]
fn namespaces_share_no_entry_digest_or_invalidation() {
    let (dir, at) = (TempDir::new().unwrap(), address("f", 0));
    let names = ["default", "staging", "../production", ""];
    for name in names {
        let stores = open(&dir, name);
        assert!(stores.function_names().is_empty());
        store(&stores, &at, 1, SECOND);
        assert_eq!(stores.digests().unwrap().recall(&[1; 32]), None);
        stores.digests().unwrap().remember(&[1; 32], &[2; 32]);
    }
    hit(&super::open(dir.path(), 40), &at);
    let functions = Inspector::open(dir.path()).unwrap().functions().unwrap();
    let listed: Vec<_> = functions.iter().map(|it| it.namespace.as_deref()).collect();
    assert_eq!(listed, [None, Some(""), Some(names[2]), Some(names[1])]);

    for name in names {
        hit(&open(&dir, name), &at);
        assert_eq!(open(&dir, name).invalidate_function("f").unwrap(), 1);
    }
}

#[test]
fn namespaces_share_one_budget() {
    let dir = TempDir::new().unwrap();
    let at = address("f", 0);
    store(&open(&dir, "staging"), &at, 30, SECOND);
    assert_eq!(store(&open(&dir, "production"), &at, 30, 9 * SECOND), 1);
    assert!(!open(&dir, "staging").contains(&at));
}

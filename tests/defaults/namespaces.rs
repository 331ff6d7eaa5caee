//! Namespaces that use one folder.

use cachey::{Cache, GLOBAL, memoize};

use crate::{answer, ask};

/// Stands for a function that asks the deployment's own database.
#[memoize(persist, cache = cache, skip(cache, deployment))]
fn owner(cache: &Cache, deployment: &str) -> String {
    deployment.to_owned()
}

#[test]
#[ignore = "run by the test below"]
fn global_owner() {
    answer(|| owner(&GLOBAL, &std::env::var("DEPLOYMENT").unwrap()))
}

#[test]
fn the_variable_keeps_results_apart_with_no_server() {
    let folder = tempfile::tempdir().unwrap();
    let owner = |namespace, deployment| {
        let variables = [
            ("CACHEY_DIR", folder.path().to_str().unwrap()),
            ("CACHEY_NAMESPACE", namespace),
            ("DEPLOYMENT", deployment),
        ];
        ask("namespaces::global_owner", None, &variables)
    };
    assert_eq!(owner("", "laptop"), "laptop");
    assert_eq!(owner("staging", "staging"), "staging");
    assert_eq!(owner("production", "production"), "production");
    assert_eq!(owner("staging", "again"), "staging");
    assert_eq!(owner("default", "again"), "laptop");
}

#[test]
#[cfg(all(unix, feature = "redis"))]
fn a_servers_namespace_keeps_results_apart_in_the_folder() {
    let folder = tempfile::tempdir().unwrap();
    // No server listens there, so only the folder can answer.
    let url = format!("unix://{}/absent.sock", folder.path().display());
    let owner = |namespace, deployment| {
        let redis = cachey::Redis::open(&url).unwrap().namespace(namespace);
        let disk = cachey::Disk::open(folder.path(), 1 << 20).unwrap();
        let cache = Cache::builder(1 << 20).disk(disk).redis(redis).build();
        owner(&cache, deployment)
    };
    assert_eq!(owner("staging", "staging"), "staging");
    assert_eq!(owner("production", "production"), "production");
    assert_eq!(owner("staging", "again"), "staging");
}

//! Items in Redis.

use cachey::{Cache, Disk, Redis};
use tempfile::TempDir;

use crate::overlaps::assert_each_runs_once;
use crate::server::{Server, start_cluster};
use crate::support::{PATIENCE, Service, expected, list, stored, stored_entry};

fn builder(server: &Server) -> cachey::Builder {
    let redis = Redis::open(&server.url()).unwrap().timeout(PATIENCE);
    Cache::builder(1 << 30).redis(redis).max_wait(PATIENCE)
}

/// How often the server has written to its clients. That is at least once for each round trip.
fn writes(server: &Server) -> u64 {
    let info = server.run("INFO stats");
    let line = info
        .lines()
        .find_map(|it| it.strip_prefix("total_writes_processed:"));
    line.unwrap().trim().parse().unwrap()
}

/// The most that any node wrote during `work`. A node may take a pipeline in several parts.
fn busiest(nodes: &[Server], work: impl FnOnce()) -> u64 {
    let before: Vec<_> = nodes.iter().map(writes).collect();
    work();
    nodes
        .iter()
        .zip(before)
        .map(|(node, before)| writes(node) - before)
        .max()
        .unwrap()
}

fn assert_few_round_trips(nodes: &[Server]) {
    let (service, items) = (Service::taking(1000), list(0..1000));
    let [cold, warm] = [(); 2].map(|()| builder(&nodes[0]).build());
    let ask = |cache| assert_eq!(stored(cache, &service, &items), Ok(expected(&items)));
    let (storing, reading) = (busiest(nodes, || ask(&cold)), busiest(nodes, || ask(&warm)));
    assert!(
        storing < 250 && reading < 40,
        "{storing} and {reading} writes"
    );
    assert_eq!(
        (cold.stats().redis.stores, warm.stats().redis.hits),
        (1000, 1000)
    );
}

#[test]
fn a_batch_takes_a_few_round_trips() {
    assert_few_round_trips(&[Server::start()]);
}

#[test]
fn a_batch_takes_a_few_round_trips_to_each_node_of_a_cluster() {
    assert_few_round_trips(&start_cluster());
}

#[test]
fn machines_in_opposite_orders_run_each_item_once() {
    let server = Server::start();
    assert_each_runs_once(
        [&builder(&server).build(), &builder(&server).build()],
        stored,
    );
}

#[test]
fn items_from_the_server_are_copied_to_the_folder_and_invalidated_there() {
    let (mut server, folder, service) =
        (Server::start(), TempDir::new().unwrap(), Service::taking(9));
    let with_disk = |server: &Server| {
        builder(server)
            .disk(Disk::open(&folder, 1 << 30).unwrap())
            .build()
    };
    let other = builder(&server).build();
    stored(&other, &service, &[1, 2, 3]).unwrap();
    stored(&with_disk(&server), &service, &[1, 2, 3, 4]).unwrap();
    stored_entry(&other, &service, 2).invalidate().unwrap();
    let cache = with_disk(&server);
    assert_eq!(
        stored(&cache, &service, &[1, 2, 3, 4]),
        Ok(expected(&[1, 2, 3, 4]))
    );
    assert_eq!(service.runs(), [vec![1, 2, 3], vec![4], vec![2]]);
    assert_eq!(cache.stats().disk.hits, 3);

    server.kill();
    assert_eq!(
        stored(&cache, &service, &[5, 1, 6]),
        Ok(expected(&[5, 1, 6]))
    );
}

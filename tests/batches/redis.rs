//! Items in Redis.

use cachey::{Cache, Disk, Redis};
use tempfile::TempDir;

use crate::overlaps::assert_each_runs_once;
use crate::server::Server;
use crate::support::{PATIENCE, Service, expected, stored, stored_entry};

fn builder(server: &Server) -> cachey::Builder {
    let redis = Redis::open(&server.url()).unwrap().timeout(PATIENCE);
    Cache::builder(1 << 30).redis(redis).max_wait(PATIENCE)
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

//! Two copies of the service, and an invalidation that crosses from one to the other.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cachey::{Error, memoize};
use tokio::time::sleep;

use crate::CACHE;

const PATIENCE: Duration = Duration::from_secs(60);

static LOOKUPS: AtomicU32 = AtomicU32::new(0);

/// Kept in this copy's memory, with no `ttl`. It gives the number of its lookup.
#[memoize(cache = CACHE)]
fn role(user: u32) -> u32 {
    cachey::tag(&("user", user));
    LOOKUPS.fetch_add(1, Relaxed) + 1
}

/// Serves a role from memory until another copy invalidates it.
pub async fn watch() {
    let (cached, start) = (role(7), Instant::now());
    println!("This copy has user 7's role in memory. Run another with `-- invalidate`.");
    while start.elapsed() < PATIENCE {
        if role(7) != cached {
            return println!("Another copy invalidated user 7, so the role was looked up again.");
        }
        sleep(Duration::from_millis(5)).await;
    }
    println!("No invalidation came in {PATIENCE:?}.");
}

pub async fn invalidate() -> Result<(), Error> {
    CACHE.invalidate_tag_async(&("user", 7_u32)).await?;
    println!("Invalidated user 7 in every copy.");
    Ok(())
}

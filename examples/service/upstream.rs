//! Stands in for a pricing service across the network.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

const DELAY: Duration = Duration::from_millis(200);

pub struct Upstream {
    pub cents: AtomicU32,
    pub is_down: AtomicBool,
    pub requests: AtomicU32,
}

pub static UPSTREAM: Upstream = Upstream {
    cents: AtomicU32::new(100),
    is_down: AtomicBool::new(false),
    requests: AtomicU32::new(0),
};

#[derive(Clone, Debug)]
pub struct Unavailable;

impl Upstream {
    pub async fn price(&self, _product: &str) -> Result<u32, Unavailable> {
        self.requests.fetch_add(1, Relaxed);
        tokio::time::sleep(DELAY).await;
        if self.is_down.load(Relaxed) {
            return Err(Unavailable);
        }
        Ok(self.cents.load(Relaxed))
    }
}

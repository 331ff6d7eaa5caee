//! Twenty concurrent requests for three profiles make three slow fetches.
//!
//! `cargo run --example async`

use std::time::{Duration, Instant};

use cachey::{GLOBAL, memoize};
use tokio::task::JoinSet;

/// Stands in for a request to a slow service. An `Err` would not be stored.
#[memoize(ttl = Duration::from_secs(60))]
async fn fetch_profile(user: u32) -> std::io::Result<String> {
    println!("fetching user {user}");
    tokio::time::sleep(Duration::from_millis(200)).await;
    Ok(format!("profile of user {user}"))
}

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let started = Instant::now();
    let requests: JoinSet<_> = (0..20).map(|request| fetch_profile(request % 3)).collect();
    let profiles: Vec<String> = requests
        .join_all()
        .await
        .into_iter()
        .collect::<Result<_, _>>()?;
    println!("{} answers in {:.0?}\n", profiles.len(), started.elapsed());

    cachey::refresh_async(fetch_profile(0)).await?;
    println!("\n{}", GLOBAL.stats());
    Ok(())
}

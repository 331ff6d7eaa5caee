//! `refresh`, which the stores must hear of even if no function is `persist`.

use crate::environment::connect;

/// Runs `action` so that memoized calls inside it recompute and store their results, each key once.
///
/// Other callers get the old result until the new one is ready, and a run that fails leaves the
/// old one in place. It reaches as far as [`bypass`](crate::bypass) does.
///
/// ```
/// static CACHE: cachey::Cache = cachey::Cache::new(1 << 20);
///
/// #[cachey::memoize(cache = CACHE)]
/// fn square(n: u64) -> u64 {
///     n * n
/// }
///
/// square(3);
/// cachey::refresh(|| square(3));
/// assert_eq!(CACHE.stats().misses, 2);
/// ```
pub fn refresh<T>(action: impl FnOnce() -> T) -> T {
    connect();
    cachey_core::refresh(action)
}

/// [`refresh`] for a future, wherever it is polled. Tasks that it spawns are outside it.
///
/// ```
/// # #[cachey::memoize]
/// # async fn price(product: u64) -> u64 { product }
/// # async fn example() {
/// let price = cachey::refresh_async(price(7)).await;
/// # }
/// ```
pub fn refresh_async<F: IntoFuture>(future: F) -> impl Future<Output = F::Output> {
    connect();
    cachey_core::refresh_async(future)
}

//! `bypass`, `refresh` and `untracked`.

use super::current::{Context, Frame, Scope};
use super::refresh::Refresh;

fn setting(scope: Scope) -> impl Fn(&mut Context) {
    move |context| context.scope = Some(scope.clone())
}

/// Runs `action` so that memoized calls inside it neither read nor store results.
///
/// It reaches nested calls on this thread, and a task's stages on any thread. Where scopes nest,
/// the innermost applies.
///
/// ```
/// #[cachey::memoize]
/// fn square(n: u64) -> u64 {
///     n * n
/// }
///
/// assert_eq!(cachey::bypass(|| square(3)), 9);
/// assert_eq!(cachey::GLOBAL.stats().entries, 0);
/// ```
pub fn bypass<T>(action: impl FnOnce() -> T) -> T {
    Context::changed(setting(Scope::Bypass), action)
}

/// `cachey::refresh` wraps and documents it.
pub fn refresh<T>(action: impl FnOnce() -> T) -> T {
    Context::changed(setting(Scope::Refresh(Refresh::new())), action)
}

/// [`bypass`] for a future, wherever it is polled. Tasks that it spawns are outside it.
///
/// ```
/// # #[cachey::memoize]
/// # async fn price(product: u64) -> u64 { product }
/// # async fn example() {
/// let price = cachey::bypass_async(price(7)).await;
/// # }
/// ```
pub fn bypass_async<F: IntoFuture>(future: F) -> impl Future<Output = F::Output> {
    Context::changed_async(setting(Scope::Bypass), future)
}

/// `cachey::refresh_async` wraps and documents it.
pub fn refresh_async<F: IntoFuture>(future: F) -> impl Future<Output = F::Output> {
    Context::changed_async(setting(Scope::Refresh(Refresh::new())), future)
}

fn untrack(context: &mut Context) {
    context.run = Some(Frame::default());
}

/// Runs `action` so that the files, tags and calls inside it are no dependency of the calls around it.
///
/// ```
/// use std::time::Duration;
///
/// #[cachey::memoize(ttl = Duration::from_secs(1))]
/// fn spare_threads() -> usize {
///     4
/// }
///
/// #[cachey::memoize]
/// fn total(up_to: u64) -> u64 {
///     // It changes how fast the answer comes, and not the answer, so `total` never expires.
///     let _threads = cachey::untracked(spare_threads);
///     (1..=up_to).sum()
/// }
/// # assert_eq!(total(3), 6);
/// ```
pub fn untracked<T>(action: impl FnOnce() -> T) -> T {
    Context::changed(untrack, action)
}

/// [`untracked`] for a future, wherever it is polled.
///
/// ```
/// # #[cachey::memoize]
/// # async fn price(product: u64) -> u64 { product }
/// # async fn example() {
/// let price = cachey::untracked_async(price(7)).await;
/// # }
/// ```
pub fn untracked_async<F: IntoFuture>(future: F) -> impl Future<Output = F::Output> {
    Context::changed_async(untrack, future)
}

//! `bypass` and `refresh`.

use super::current::{Context, Scope};
use super::refresh::Refresh;

fn setting(scope: Scope) -> impl Fn(&mut Context) {
    move |context| context.scope = Some(scope.clone())
}

/// Runs `action` so that memoized calls inside it neither read nor store results.
///
/// It reaches nested calls on this thread, and a task's stages on any thread. Where scopes nest,
/// the innermost applies.
pub fn bypass<T>(action: impl FnOnce() -> T) -> T {
    Context::changed(setting(Scope::Bypass), action)
}

/// Runs `action` so that memoized calls inside it recompute and store their results, each key once.
///
/// Other callers get the old result until the new one is ready, and a run that fails leaves the
/// old one in place. It reaches as far as [`bypass`] does.
pub fn refresh<T>(action: impl FnOnce() -> T) -> T {
    Context::changed(setting(Scope::Refresh(Refresh::new())), action)
}

/// [`bypass`] for a future, wherever it is polled. Tasks that it spawns are outside it.
pub fn bypass_async<F: IntoFuture>(future: F) -> impl Future<Output = F::Output> {
    Context::changed_async(setting(Scope::Bypass), future)
}

/// [`refresh`] for a future, wherever it is polled. Tasks that it spawns are outside it.
pub fn refresh_async<F: IntoFuture>(future: F) -> impl Future<Output = F::Output> {
    Context::changed_async(setting(Scope::Refresh(Refresh::new())), future)
}

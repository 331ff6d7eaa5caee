//! A stage's error, shared by everything that reads the stage.

use std::any::Any;
use std::error::Error;
use std::fmt::{self, Debug, Display};
use std::io;
use std::ops::Deref;
use std::sync::Arc;

use super::link::Link;

/// The error that a stage returned, from `Task::try_get`.
///
/// Clones share the `E`, which needs no `Clone`. It derefs to the `E` and prints as it does. `?`
/// turns it into an [`io::Error`] of the same kind, a `Box<dyn Error>` or an `anyhow::Error`.
///
/// ```
/// use std::num::ParseIntError;
///
/// #[cachey::memoize(lazy)]
/// fn parse(text: String) -> Result<u32, ParseIntError> {
///     text.parse()
/// }
///
/// let error: cachey::TaskError<ParseIntError> = parse("ten".to_owned()).try_get().unwrap_err();
/// assert_eq!(error.to_string(), "invalid digit found in string");
/// ```
pub struct TaskError<E> {
    /// A link, since each stage of a long chain may wrap the error of the one before.
    failure: Link<Failure>,
    error: fn(&Failure) -> Option<&E>,
}

/// Looks into the `E` that it is given.
pub(super) type Inspector = for<'a> fn(&'a dyn Any) -> Option<Inspection<'a>>;

/// A stage's error, as the standard library sees it.
pub struct Inspection<'a> {
    error: &'a (dyn Error + 'static),
    /// The `TaskError<E>` of an earlier stage, if this error is nothing more than that.
    passed_on: Option<&'a dyn Any>,
}

impl<'a> Inspection<'a> {
    pub(super) fn of<E: Debug + Display + 'static>(error: &'a (dyn Error + 'static)) -> Self {
        let passed_on = match error.downcast_ref::<io::Error>() {
            // With another kind, the stage has said something of its own.
            Some(wrapper) => (wrapper.get_ref())
                .and_then(|inner| inner.downcast_ref::<TaskError<io::Error>>())
                .filter(|earlier| earlier.kind() == wrapper.kind())
                .map(|earlier| earlier as &dyn Any),
            None => (error.downcast_ref::<TaskError<E>>()).map(|earlier| earlier as &dyn Any),
        };
        Self { error, passed_on }
    }
}

struct Failure {
    /// The stage's whole `Result`, which `get` lends too.
    result: Arc<dyn Any + Send + Sync>,
    inspect: Option<Inspector>,
}

impl<E: Send + Sync + 'static> TaskError<E> {
    /// `result` is an `Err`.
    pub(super) fn new<T: Send + Sync + 'static>(
        result: Arc<Result<T, E>>,
        inspect: Option<Inspector>,
    ) -> Self {
        let own = Self {
            failure: Link::new(Failure { result, inspect }),
            error: |failure| {
                failure
                    .result
                    .downcast_ref::<Result<T, E>>()?
                    .as_ref()
                    .err()
            },
        };
        // An error that stages only pass on gains no layer, however long the chain.
        let earlier = own.inspect().and_then(|found| found.passed_on);
        match earlier.and_then(<dyn Any>::downcast_ref::<Self>) {
            Some(earlier) => earlier.clone(),
            None => own,
        }
    }
}

impl<E: 'static> TaskError<E> {
    fn inspect(&self) -> Option<Inspection<'_>> {
        self.failure.inspect?(&**self)
    }
}

impl<E> Deref for TaskError<E> {
    type Target = E;

    fn deref(&self) -> &E {
        (self.error)(&self.failure).expect("a failure holds an `Err`")
    }
}

impl<E> Clone for TaskError<E> {
    fn clone(&self) -> Self {
        Self {
            failure: self.failure.clone(),
            error: self.error,
        }
    }
}

impl<E: Debug> Debug for TaskError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        E::fmt(self, f)
    }
}

impl<E: Display> Display for TaskError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        E::fmt(self, f)
    }
}

/// `E` need not be an `Error` itself, which `anyhow::Error`, `Box<dyn Error>` and `String` are not.
impl<E: Debug + Display + 'static> Error for TaskError<E> {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.inspect()?.error.source()
    }
}

impl<E: Debug + Display + 'static> From<TaskError<E>> for io::Error {
    fn from(error: TaskError<E>) -> Self {
        let own: &dyn Any = &*error;
        let cause = own
            .downcast_ref::<Self>()
            .or_else(|| error.inspect()?.error.downcast_ref());
        Self::new(cause.map_or(io::ErrorKind::Other, Self::kind), error)
    }
}

/// For stages whose errors are messages.
impl From<TaskError<Self>> for String {
    fn from(error: TaskError<Self>) -> Self {
        Self::clone(&error)
    }
}

/// For stages that declare `TaskError<E>` as their own error.
impl<E> From<TaskError<Self>> for TaskError<E> {
    fn from(error: TaskError<Self>) -> Self {
        Self::clone(&error)
    }
}

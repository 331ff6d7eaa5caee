//! The manual. Begin with the [`guide`].
//!
//! | For | Pages |
//! |---|---|
//! | Any memoized function | [`attribute`], [`scoped`], [`keys`], [`dependencies`], [`cache`], [`waiting`], [`testing`] |
//! | Calls to a database or a service | [`services`], [`batches`], [`sharing`], [`from_cached`] |
//! | Results that outlive the program | [`persistence`], [`invalidation`], [`pipelines`], [`closures`], [`large_data`], [`buckets`] |
//! | Finding out what happened | [`explaining`], [`command`], [`scoring`] |
//! | Choosing cachey | [`performance`], [`platforms`] |
//! | Changing cachey | [`architecture`], [`format`](mod@format), [`internals`] |

/// Each page ends by defining its links as files. The first definition of a label is the one that
/// counts, so those in `links.md` take their place here.
///
/// A page's examples are tested only under the condition that follows it.
macro_rules! pages {
    ($($name:ident: $file:literal $(if $condition:meta)?,)*) => {$(
        #[cfg_attr(
            any(not(doctest), all($($condition)?)),
            doc = concat!(include_str!("manual/links.md"), "\n", include_str!($file))
        )]
        pub mod $name {}
    )*};
}

pages! {
    architecture: "../docs/architecture.md",
    attribute: "../docs/attribute.md",
    batches: "../docs/batches.md",
    buckets: "../docs/buckets.md" if feature = "bucket",
    cache: "../docs/cache.md",
    closures: "../docs/closures.md" if feature = "disk",
    command: "../docs/command.md",
    dependencies: "../docs/dependencies.md",
    explaining: "../docs/explaining.md",
    format: "../docs/format.md",
    from_cached: "../docs/from-cached.md",
    guide: "../docs/guide.md",
    invalidation: "../docs/invalidation.md",
    keys: "../docs/keys.md",
    large_data: "../docs/large-data.md",
    performance: "../docs/performance.md",
    persistence: "../docs/persistence.md" if feature = "disk",
    pipelines: "../docs/pipelines.md",
    platforms: "../docs/platforms.md",
    scoped: "../docs/scoped.md",
    scoring: "../docs/scoring.md",
    services: "../docs/services.md",
    sharing: "../docs/sharing.md" if feature = "redis",
    testing: "../docs/testing.md",
    waiting: "../docs/waiting.md",
}

/// How the parts work, for maintainers.
pub mod internals {
    pages! {
        analysis: "../docs/internals/analysis.md",
        choices: "../docs/internals/choices.md",
        invalidation_log: "../docs/internals/invalidation-log.md",
        key_encoding: "../docs/internals/key-encoding.md",
        redis: "../docs/internals/redis.md",
    }
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}

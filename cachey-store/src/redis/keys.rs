//! The names of our keys, as `docs/internals/redis.md` specifies them.

use std::fmt::Write;

use crate::Digest;

/// What a key holds.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum KeyKind {
    /// An envelope.
    Entry,
    /// The token of the run that others wait for.
    Lease,
    /// The token of each run under way, and whether it may still publish.
    Runs,
}

impl KeyKind {
    fn name(self) -> &'static str {
        match self {
            Self::Entry => "entry",
            Self::Lease => "lease",
            Self::Runs => "runs",
        }
    }
}

/// One call's place in a namespace.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) struct Call<'a> {
    pub(super) function: &'a str,
    pub(super) key: Digest,
}

/// The keys of one namespace.
#[derive(Clone, Debug)]
pub(super) struct Keyspace {
    prefix: String,
}

impl Keyspace {
    pub(super) fn new(namespace: &str) -> Self {
        let mut prefix = String::from("cachey:");
        escape(namespace, b":", &mut prefix);
        prefix.push(':');
        Self { prefix }
    }

    /// The braces put a call's keys in one slot of a cluster, and spread calls over all slots.
    pub(super) fn key(&self, kind: KeyKind, call: Call<'_>) -> String {
        let mut key = self.stem(kind, Some(call.function));
        key.push_str(&blake3::Hash::from_bytes(call.key).to_hex());
        key.push('}');
        key
    }

    /// The stream of invalidations.
    pub(super) fn log(&self) -> String {
        format!("{}log", self.prefix)
    }

    /// A `SCAN` pattern for the keys of one function, or of all.
    pub(super) fn pattern(&self, kind: KeyKind, function: Option<&str>) -> String {
        self.stem(kind, function) + "*}"
    }

    /// The function and fingerprint in `key`, or `None` if we would not have written it.
    pub(super) fn parse(&self, kind: KeyKind, key: &[u8]) -> Option<(String, Digest)> {
        let key = str::from_utf8(key).ok()?;
        let rest = key.strip_prefix(&self.prefix)?.strip_prefix(kind.name())?;
        let (function, hex) = rest.strip_prefix(':')?.split_once(":{")?;
        let function = unescape(function)?;
        let digest = blake3::Hash::from_hex(hex.strip_suffix('}')?).ok()?;
        let call = Call {
            function: &function,
            key: digest.into(),
        };
        let fingerprint = call.key;
        (self.key(kind, call) == key).then_some((function, fingerprint))
    }

    fn stem(&self, kind: KeyKind, function: Option<&str>) -> String {
        let mut stem = String::with_capacity(self.prefix.len() + function.map_or(0, str::len) + 80);
        stem.extend([&self.prefix, kind.name(), ":"]);
        match function {
            Some(function) => escape(function, b"", &mut stem),
            None => stem.push('*'),
        }
        stem + ":{"
    }
}

/// Percent-encodes whatever a pattern, a cluster or a terminal would act on, and `also`.
fn escape(text: &str, also: &[u8], out: &mut String) {
    for byte in text.bytes() {
        let special = matches!(byte, b'%' | b'*' | b'?' | b'[' | b']' | b'\\' | b'{' | b'}');
        if byte.is_ascii_graphic() && !special && !also.contains(&byte) {
            out.push(char::from(byte));
        } else {
            // Writing to a string cannot fail.
            let _ = write!(out, "%{byte:02X}");
        }
    }
}

fn unescape(text: &str) -> Option<String> {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next()?);
    for piece in pieces {
        let (hex, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(hex, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    String::from_utf8(bytes).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const KEY: Digest = [0xab; 32];

    fn entry(namespace: &str, function: &str) -> String {
        Keyspace::new(namespace).key(KeyKind::Entry, Call { function, key: KEY })
    }

    #[test]
    fn the_layout_is_frozen() {
        assert_eq!(Keyspace::new("é:ci").log(), "cachey:%C3%A9%3Aci:log");
        let hex = "ab".repeat(32);
        let call = Call {
            function: "app::sum<[u8; 2]>",
            key: KEY,
        };
        for (kind, name) in [
            (KeyKind::Entry, "entry"),
            (KeyKind::Lease, "lease"),
            (KeyKind::Runs, "runs"),
        ] {
            assert_eq!(
                Keyspace::new("é:ci").key(kind, call),
                format!("cachey:%C3%A9%3Aci:{name}:app::sum<%5Bu8;%202%5D>:{{{hex}}}")
            );
        }
    }

    #[test]
    fn a_colon_cannot_move_between_namespace_and_function() {
        assert_ne!(entry("a:b", "c"), entry("a", "b:c"));
        assert_ne!(entry("a:entry", "c"), entry("a", "entry:c"));
    }

    #[test]
    fn a_lookalike_key_is_not_ours() {
        let (keyspace, ours) = (Keyspace::new("a"), entry("a", "f"));
        for key in [
            "cachey:a:entry:f:{notes}".to_owned(),
            ours.replace("ab", "AB"),
            ours.replace(":f:", ":%66:"),
            ours.clone() + "}",
            entry("b", "f"),
        ] {
            assert_eq!(
                keyspace.parse(KeyKind::Entry, key.as_bytes()),
                None,
                "{key}"
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_names_stay_text(
            namespace in r"[a:%*?\[\]\\{}é\n]{0,6}",
            function in r"[a:%*?\[\]\\{}é\n]{0,6}",
        ) {
            let keyspace = Keyspace::new(&namespace);
            let key = entry(&namespace, &function);
            let parsed = keyspace.parse(KeyKind::Entry, key.as_bytes());
            prop_assert_eq!(parsed, Some((function.clone(), KEY)));

            let pattern = keyspace.pattern(KeyKind::Entry, Some(&function));
            let stem = pattern.strip_suffix("{*}").unwrap();
            prop_assert!(key.starts_with(stem));
            prop_assert!(!stem.contains(['*', '?', '[', '\\', '{', '\n']), "{}", stem);
        }
    }
}

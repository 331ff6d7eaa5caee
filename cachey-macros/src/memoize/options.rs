//! The attribute's options.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::parse::{ParseStream, Parser};
use syn::{Error, Expr, Ident, LitStr, Path, Token, parenthesized, parse_quote};

use super::fragments::parenthesize;
use super::from_cached;

const KNOWN: &str = "`cache`, `skip`, `key`, `ttl`, `idle`, `error_ttl`, `stale_while_revalidate`, `stale_if_error`, `background`, `cache_if`, `size`, `entry`, `persist`, `codec`, `version`, `lazy` or `crate`";

#[derive(Default)]
pub(super) struct Options {
    pub(super) cache: Option<Expr>,
    pub(super) skip: Vec<Ident>,
    pub(super) key: Vec<(Ident, Expr)>,
    pub(super) ttl: Option<Expr>,
    pub(super) idle: Option<Expr>,
    pub(super) error_ttl: Option<Expr>,
    pub(super) stale_while_revalidate: Option<Expr>,
    pub(super) stale_if_error: Option<Expr>,
    pub(super) background: Option<Ident>,
    pub(super) cache_if: Option<Expr>,
    pub(super) size: Option<Expr>,
    pub(super) entry: Option<Ident>,
    pub(super) persist: bool,
    pub(super) codec: Option<syn::Type>,
    pub(super) version: Option<LitStr>,
    pub(super) lazy: bool,
    krate: Option<Path>,
    /// All of them, as received.
    pub(super) tokens: TokenStream,
}

impl Options {
    pub(super) fn parse(tokens: TokenStream) -> syn::Result<Self> {
        let mut options = Self::default();
        let mut given: Vec<Ident> = Vec::new();
        let parser = syn::meta::parser(|meta| {
            let name = meta.path.require_ident()?;
            if given.contains(name) {
                return Err(Error::new_spanned(name, format!("`{name}` is given twice")));
            }
            given.push(name.clone());
            options.parse_one(name, &meta)
        });
        parser.parse2(parenthesize(tokens.clone()))?;
        Ok(Self { tokens, ..options })
    }

    fn parse_one(&mut self, name: &Ident, meta: &ParseNestedMeta<'_>) -> syn::Result<()> {
        let value = |example: &str| {
            meta.value()
                .map_err(|_| Error::new_spanned(name, format!("write `{name} = {example}`")))
        };
        let duration = || value("Duration::from_secs(60)")?.parse().map(Some);
        if let Some(advice) = from_cached::advice(name, meta.input) {
            return Err(Error::new_spanned(name, advice));
        }
        match name.to_string().as_str() {
            "cache" => self.cache = Some(value("CACHE")?.parse()?),
            "skip" => self.skip = list(meta, "skip(a, b)", Ident::parse_any)?,
            "key" => self.key = list(meta, "key(name = EXPR)", key_part)?,
            "ttl" => self.ttl = duration()?,
            "idle" => self.idle = duration()?,
            "error_ttl" => self.error_ttl = duration()?,
            "stale_while_revalidate" => self.stale_while_revalidate = duration()?,
            "stale_if_error" => self.stale_if_error = duration()?,
            "background" => self.background = flag(meta)?.then(|| name.clone()),
            "cache_if" => self.cache_if = Some(value("|value| EXPR")?.parse()?),
            "size" => self.size = Some(value("|value| EXPR")?.parse()?),
            "entry" => self.entry = Some(value("NAME")?.parse()?),
            "persist" => self.persist = flag(meta)?,
            "codec" => self.codec = Some(value("TYPE")?.parse()?),
            "version" => self.version = Some(value("\"LABEL\"")?.parse()?),
            "lazy" => self.lazy = flag(meta)?,
            "crate" => self.krate = Some(value("PATH")?.call(Path::parse_mod_style)?),
            _ => {
                let message = format!("unknown option `{name}`: expected {KNOWN}");
                return Err(Error::new_spanned(name, message));
            }
        }
        Ok(())
    }

    /// Where `cachey` is.
    pub(super) fn krate(&self) -> Path {
        self.krate.clone().unwrap_or_else(|| parse_quote!(::cachey))
    }

    /// The code that the options run.
    pub(super) fn expressions(&self) -> TokenStream {
        let single = [&self.cache, &self.ttl, &self.cache_if, &self.size]
            .into_iter()
            .flatten()
            .chain(self.durations().map(|(_, value)| value));
        let parts = self.key.iter().map(|(_, value)| value);
        single.chain(parts).map(ToTokens::to_token_stream).collect()
    }

    /// The options on time other than `ttl`, by name.
    pub(super) fn durations(&self) -> impl Iterator<Item = (&'static str, &Expr)> {
        let all = [
            ("idle", &self.idle),
            ("error_ttl", &self.error_ttl),
            ("stale_while_revalidate", &self.stale_while_revalidate),
            ("stale_if_error", &self.stale_if_error),
        ];
        all.into_iter()
            .filter_map(|(name, value)| Some((name, value.as_ref()?)))
    }

    /// The `ttl`, if it is chosen from the value.
    pub(super) fn ttl_closure(&self) -> Option<&Expr> {
        let mut ttl = self.ttl.as_ref()?;
        loop {
            ttl = match ttl {
                Expr::Group(group) => &group.expr,
                Expr::Paren(parentheses) => &parentheses.expr,
                Expr::Closure(_) => return Some(ttl),
                _ => return None,
            };
        }
    }

    pub(super) fn skips(&self, argument: &Ident) -> bool {
        self.skip.iter().any(|name| same_name(name, argument))
    }

    pub(super) fn replaces(&self, argument: &Ident) -> bool {
        self.key.iter().any(|(name, _)| same_name(name, argument))
    }
}

pub(super) fn same_name(one: &Ident, other: &Ident) -> bool {
    one.unraw() == other.unraw()
}

fn flag(meta: &ParseNestedMeta<'_>) -> syn::Result<bool> {
    if meta.input.is_empty() || meta.input.peek(Token![,]) {
        Ok(true)
    } else {
        Err(Error::new_spanned(&meta.path, "this option takes no value"))
    }
}

fn list<T>(
    meta: &ParseNestedMeta<'_>,
    example: &str,
    item: fn(ParseStream<'_>) -> syn::Result<T>,
) -> syn::Result<Vec<T>> {
    if !meta.input.peek(syn::token::Paren) {
        return Err(Error::new_spanned(&meta.path, format!("write `{example}`")));
    }
    let items;
    parenthesized!(items in meta.input);
    Ok(items
        .parse_terminated(item, Token![,])?
        .into_iter()
        .collect())
}

fn key_part(input: ParseStream<'_>) -> syn::Result<(Ident, Expr)> {
    let name = Ident::parse_any(input)?;
    if input.parse::<Token![=]>().is_err() {
        return Err(Error::new_spanned(&name, format!("write `{name} = EXPR`")));
    }
    Ok((name, input.parse()?))
}

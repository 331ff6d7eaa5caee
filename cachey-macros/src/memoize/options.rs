//! The attribute's options.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::discouraged::Speculative;
use syn::parse::{ParseStream, Parser};
use syn::token::Paren;
use syn::{Error, Expr, Ident, Lit, LitStr, Path, Token, parenthesized, parse_quote};

use super::errors::Errors;
use super::fragments::parenthesize;
use super::other_crates;

const KNOWN: &str = "`cache`, `skip`, `key`, `ttl`, `idle`, `error_ttl`, `stale_while_revalidate`, `stale_if_error`, `background`, `cache_if`, `size`, `max_entries`, `entry`, `persist`, `codec`, `version`, `lazy`, `batch`, `scoped` or `crate`";

#[derive(Clone, Default)]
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
    pub(super) max_entries: Option<Expr>,
    pub(super) entry: Option<Ident>,
    pub(super) persist: bool,
    pub(super) codec: Option<syn::Type>,
    pub(super) version: Option<LitStr>,
    pub(super) lazy: bool,
    pub(super) batch: Option<Batch>,
    pub(super) scoped: bool,
    krate: Option<Path>,
    /// The name of each that was given.
    pub(super) given: Vec<Ident>,
    /// All of them, as received.
    pub(super) tokens: TokenStream,
}

/// `batch(argument, max = .., concurrency = .., progress = ..)`.
#[derive(Clone)]
pub(super) struct Batch {
    pub(super) argument: Ident,
    pub(super) max: Option<Expr>,
    pub(super) concurrency: Option<Expr>,
    pub(super) progress: Option<Expr>,
}

impl Options {
    /// Reports every option that is wrong.
    pub(super) fn parse(tokens: TokenStream) -> syn::Result<Self> {
        let (mut options, mut errors) = (Self::default(), Errors::default());
        let parser = |input: ParseStream<'_>| {
            while !input.is_empty() {
                let attempt = input.fork();
                match options.parse_one(&attempt).and_then(|()| comma(&attempt)) {
                    Ok(()) => input.advance_to(&attempt),
                    Err(error) => {
                        errors.push(error);
                        skip_option(input)?;
                    }
                }
            }
            Ok(())
        };
        parser.parse2(parenthesize(tokens.clone()))?;
        errors.into_result()?;
        Ok(Self { tokens, ..options })
    }

    fn parse_one(&mut self, input: ParseStream<'_>) -> syn::Result<()> {
        let name = &Ident::parse_any(input)?;
        if let Some(advice) = other_crates::advice(name, input) {
            return Err(Error::new_spanned(name, advice));
        }
        if self.given.contains(name) {
            return Err(given_twice(name));
        }
        self.given.push(name.clone());
        let value = |example| value(name, input, example);
        let duration = || duration(name, input).map(Some);
        match name.to_string().as_str() {
            "cache" => self.cache = Some(value("CACHE")?.parse()?),
            "skip" => self.skip = list(name, input, "skip(a, b)", Ident::parse_any)?,
            "key" => self.key = list(name, input, "key(name = EXPR)", named_value)?,
            "ttl" => self.ttl = duration()?,
            "idle" => self.idle = duration()?,
            "error_ttl" => self.error_ttl = duration()?,
            "stale_while_revalidate" => self.stale_while_revalidate = duration()?,
            "stale_if_error" => self.stale_if_error = duration()?,
            "background" => self.background = flag(name, input)?.then(|| name.clone()),
            "cache_if" => self.cache_if = Some(value("|value| EXPR")?.parse()?),
            "size" => self.size = Some(value("|value| EXPR")?.parse()?),
            "max_entries" => self.max_entries = Some(value("COUNT")?.parse()?),
            "entry" => self.entry = Some(value("NAME")?.parse()?),
            "persist" => self.persist = flag(name, input)?,
            "codec" => self.codec = Some(value("TYPE")?.parse()?),
            "version" => self.version = Some(value("\"LABEL\"")?.parse()?),
            "lazy" => self.lazy = flag(name, input)?,
            "batch" => self.batch = Some(Batch::parse(name, input)?),
            "scoped" => self.scoped = flag(name, input)?,
            "crate" => self.krate = Some(value("PATH")?.call(Path::parse_mod_style)?),
            "max" | "concurrency" | "progress" => {
                let message = format!("write `batch(ARGUMENT, {name} = ..)`");
                return Err(Error::new_spanned(name, message));
            }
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
        let single = [
            &self.cache,
            &self.ttl,
            &self.idle,
            &self.error_ttl,
            &self.stale_while_revalidate,
            &self.stale_if_error,
            &self.cache_if,
            &self.size,
            &self.max_entries,
        ];
        let of_batch = (self.batch.iter()).flat_map(|it| [&it.max, &it.concurrency, &it.progress]);
        let parts = self.key.iter().map(|(_, value)| value);
        let all = single.into_iter().chain(of_batch).flatten().chain(parts);
        all.map(ToTokens::to_token_stream).collect()
    }

    /// The tokens, less those on how a batch is run, which cannot change a result.
    pub(super) fn versioned(&self) -> TokenStream {
        let Some(Batch { argument, .. }) = &self.batch else {
            return self.tokens.clone();
        };
        let tokens: Vec<TokenTree> = self.tokens.clone().into_iter().collect();
        let shorten = |(at, token): (usize, &TokenTree)| match &tokens[..at] {
            [TokenTree::Ident(name)] if name == "batch" => quote!((#argument)),
            [.., TokenTree::Punct(sign), TokenTree::Ident(name)]
                if sign.as_char() == ',' && name == "batch" =>
            {
                quote!((#argument))
            }
            _ => token.to_token_stream(),
        };
        tokens.iter().enumerate().map(shorten).collect()
    }

    /// The options on time other than `ttl`, by name, unless they are closures.
    pub(super) fn durations(&self) -> impl Iterator<Item = (&'static str, &Expr)> {
        let all = [
            ("idle", &self.idle),
            ("error_ttl", &self.error_ttl),
            ("stale_while_revalidate", &self.stale_while_revalidate),
            ("stale_if_error", &self.stale_if_error),
        ];
        all.into_iter()
            .filter_map(|(name, value)| Some((name, value.as_ref()?)))
            .filter(|(_, value)| as_closure(value).is_none())
    }

    /// The `ttl`, if it is chosen from the value.
    pub(super) fn ttl_closure(&self) -> Option<&Expr> {
        as_closure(self.ttl.as_ref()?)
    }

    /// The `stale_if_error`, if it is chosen from the error.
    pub(super) fn stale_if_error_closure(&self) -> Option<&Expr> {
        as_closure(self.stale_if_error.as_ref()?)
    }

    pub(super) fn skips(&self, argument: &Ident) -> bool {
        self.skip.iter().any(|name| same_name(name, argument))
    }

    pub(super) fn replaces(&self, argument: &Ident) -> bool {
        self.key.iter().any(|(name, _)| same_name(name, argument))
    }
}

impl Batch {
    fn parse(name: &Ident, input: ParseStream<'_>) -> syn::Result<Self> {
        let misuse = || {
            let message = "write `batch(ARGUMENT)`, with the name of the slice or `Vec` first";
            Error::new_spanned(name, message)
        };
        if !input.peek(Paren) {
            return Err(misuse());
        }
        let inside;
        parenthesized!(inside in input);
        let mut batch = Self {
            argument: Ident::parse_any(&inside).map_err(|_| misuse())?,
            max: None,
            concurrency: None,
            progress: None,
        };
        comma(&inside).map_err(|_| misuse())?;
        while !inside.is_empty() {
            let name = &Ident::parse_any(&inside)?;
            let (setting, example) = match name.to_string().as_str() {
                "max" => (&mut batch.max, "64"),
                "concurrency" => (&mut batch.concurrency, "4"),
                "progress" => (&mut batch.progress, "|done, total| EXPR"),
                _ if !inside.peek(Token![=]) => {
                    let message =
                        "one argument is the batch: put each item's parts in a tuple or a struct";
                    return Err(Error::new_spanned(name, message));
                }
                _ => {
                    let message = format!(
                        "`batch` has no setting `{name}`: expected `max`, `concurrency` or `progress`"
                    );
                    return Err(Error::new_spanned(name, message));
                }
            };
            let value = value(name, &inside, example)?.parse()?;
            if setting.replace(value).is_some() {
                return Err(given_twice(name));
            }
            comma(&inside)?;
        }
        Ok(batch)
    }
}

pub(super) fn same_name(one: &Ident, other: &Ident) -> bool {
    one.unraw() == other.unraw()
}

/// Looks through parentheses, and the invisible group around a `macro_rules!` fragment.
pub(super) fn bare(value: &Expr) -> &Expr {
    match value {
        Expr::Group(group) => bare(&group.expr),
        Expr::Paren(parentheses) => bare(&parentheses.expr),
        _ => value,
    }
}

fn as_closure(value: &Expr) -> Option<&Expr> {
    Some(bare(value)).filter(|value| matches!(value, Expr::Closure(_)))
}

fn given_twice(name: &Ident) -> Error {
    Error::new_spanned(name, format!("`{name}` is given twice"))
}

fn comma(input: ParseStream<'_>) -> syn::Result<()> {
    if !input.is_empty() {
        input.parse::<Token![,]>()?;
    }
    Ok(())
}

/// Moves to the next option. A comma may also lie in a type or in a closure's parameters.
fn skip_option(input: ParseStream<'_>) -> syn::Result<()> {
    let is_at_option = || {
        let rest = input.fork();
        rest.call(Ident::parse_any).is_ok()
            && (rest.is_empty()
                || rest.peek(Token![,])
                || rest.peek(Token![=])
                || rest.peek(Paren)
                || (rest.peek(Token![:]) && !rest.peek(Token![::])))
    };
    while !input.is_empty() {
        let token: TokenTree = input.parse()?;
        if matches!(token, TokenTree::Punct(sign) if sign.as_char() == ',') && is_at_option() {
            break;
        }
    }
    Ok(())
}

/// Moves past the `=`.
fn value<'a>(name: &Ident, input: ParseStream<'a>, example: &str) -> syn::Result<ParseStream<'a>> {
    match input.parse::<Token![=]>() {
        Ok(_) => Ok(input),
        Err(_) => Err(Error::new_spanned(
            name,
            format!("write `{name} = {example}`"),
        )),
    }
}

fn duration(name: &Ident, input: ParseStream<'_>) -> syn::Result<Expr> {
    let value: Expr = value(name, input, "Duration::from_secs(60)")?.parse()?;
    let written = match bare(&value) {
        Expr::Lit(literal) => match &literal.lit {
            Lit::Int(seconds) => format!("Duration::from_secs({})", seconds.base10_digits()),
            Lit::Float(seconds) => format!("Duration::from_secs_f64({})", seconds.base10_digits()),
            Lit::Str(text) if text.value().contains("Duration") => text.value(),
            _ => "Duration::from_secs(60)".to_owned(),
        },
        _ if as_closure(&value).is_some() && name != "ttl" && name != "stale_if_error" => {
            "Duration::from_secs(60)".to_owned()
        }
        _ => return Ok(value),
    };
    let message = format!("`{name}` is a `Duration`: write `{name} = {written}`");
    Err(Error::new_spanned(value, message))
}

fn flag(name: &Ident, input: ParseStream<'_>) -> syn::Result<bool> {
    if input.is_empty() || input.peek(Token![,]) {
        Ok(true)
    } else {
        Err(Error::new_spanned(name, "this option takes no value"))
    }
}

fn list<T>(
    name: &Ident,
    input: ParseStream<'_>,
    example: &str,
    item: fn(ParseStream<'_>) -> syn::Result<T>,
) -> syn::Result<Vec<T>> {
    if !input.peek(Paren) {
        return Err(Error::new_spanned(name, format!("write `{example}`")));
    }
    let items;
    parenthesized!(items in input);
    Ok(items
        .parse_terminated(item, Token![,])?
        .into_iter()
        .collect())
}

fn named_value(input: ParseStream<'_>) -> syn::Result<(Ident, Expr)> {
    let name = Ident::parse_any(input)?;
    let value = value(&name, input, "EXPR")?.parse()?;
    Ok((name, value))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn versioned(options: &str) -> String {
        let options = Options::parse(options.parse().unwrap()).unwrap();
        options.versioned().to_string()
    }

    #[test]
    fn how_a_batch_is_run_is_no_part_of_the_version() {
        let tuned = "persist, batch(a, max = 8, concurrency = 2, progress = |x, y| show(x, y))";
        assert_eq!(versioned(tuned), versioned("persist, batch(a)"));
        assert_ne!(versioned(tuned), versioned("persist, batch(b)"));
    }

    #[test]
    fn a_call_of_a_function_named_batch_is_part_of_the_version() {
        assert_ne!(
            versioned("batch(a), key(b = batch(a, 1))"),
            versioned("batch(a), key(b = batch(a, 2))")
        );
        assert_ne!(
            versioned("batch(a), ttl = batch(a, 1)"),
            versioned("batch(a), ttl = batch(a, 2)")
        );
    }
}

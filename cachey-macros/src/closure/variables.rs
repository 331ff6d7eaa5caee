//! Finds the names that a closure takes from around it, and has it use its captures through references.
//!
//! A capture that this overlooks is caught by the compiler, so a guess here never gives a wrong result.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Arm, BinOp, Block, Expr, ExprClosure, ExprLit, FieldValue, Ident, Item, Lit, LitStr, Local,
    Macro, Pat, PatIdent, Stmt, Token, parse_quote, parse_quote_spanned,
};

use crate::memoize::generated_at;

/// Methods whose last argument is a function.
const ADAPTERS: &str = "all and_then any filter filter_map find find_map flat_map fold for_each inspect \
    is_none_or is_ok_and is_some_and map map_err map_or map_or_else map_while max_by max_by_key min_by \
    min_by_key ok_or_else or_else position reduce retain skip_while sort_by sort_by_key take_while then \
    unwrap_or_else";
/// Macros that evaluate nothing.
const QUOTING_MACROS: &str = "cfg concat env offset_of option_env stringify";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Usage {
    Whole,
    Field,
    Change,
    /// It is called, or given to an adapter, so it is most likely an item.
    Function,
}

pub(super) struct Variables<'a> {
    captures: &'a [Ident],
    /// The closure's own names that are in force.
    bound: Vec<Ident>,
    uses: Vec<(Ident, Usage)>,
}

fn lists(words: &str, word: &Ident) -> bool {
    words.split(' ').any(|listed| word == listed)
}

/// The variable that refers to a capture inside the closure.
pub(super) fn stand_in(name: &Ident) -> Ident {
    match name == "self" {
        true => Ident::new("this", Span::mixed_site().located_at(name.span())),
        false => name.clone(),
    }
}

pub(super) fn binds<'a>(patterns: impl IntoIterator<Item = &'a Pat>, name: &Ident) -> bool {
    struct Search<'a>(&'a Ident, bool);
    impl Visit<'_> for Search<'_> {
        fn visit_pat_ident(&mut self, pattern: &PatIdent) {
            self.1 |= pattern.ident == *self.0;
        }
    }
    let mut search = Search(name, false);
    patterns
        .into_iter()
        .for_each(|pattern| search.visit_pat(pattern));
    search.1
}

impl<'a> Variables<'a> {
    /// Each use of a name from outside that may be a variable. Those of `captures` become `(*name)`.
    pub(super) fn of(closure: &mut ExprClosure, captures: &'a [Ident]) -> Vec<(Ident, Usage)> {
        let mut variables = Self {
            captures,
            bound: Vec::new(),
            uses: Vec::new(),
        };
        variables.visit_expr_closure_mut(closure);
        variables.uses
    }

    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = self.bound.len();
        visit(self);
        self.bound.truncate(outer);
    }

    /// Returns whether it is a capture.
    fn note(&mut self, name: &Ident, usage: Usage) -> bool {
        let is_capture = self.captures.contains(name);
        let is_variable = is_capture || !name.to_string().starts_with(char::is_uppercase);
        let is_outside = is_variable && !self.bound.contains(name);
        self.uses.extend(is_outside.then(|| (name.clone(), usage)));
        is_outside && is_capture
    }

    fn used(&mut self, expression: &mut Expr, usage: Usage) {
        match (&mut *expression, usage) {
            (Expr::Path(path), _) if path.qself.is_none() => {
                if let Some(name) = path.path.get_ident().filter(|name| self.note(name, usage)) {
                    let name = stand_in(name);
                    *expression = parse_quote_spanned!(generated_at(name.span())=> (*#name));
                }
            }
            (Expr::Group(inner), _) => self.used(&mut inner.expr, usage),
            (Expr::Field(field), Usage::Change) => self.used(&mut field.base, usage),
            (Expr::Field(field), _) => self.used(&mut field.base, Usage::Field),
            (Expr::Index(index), Usage::Change) => {
                self.used(&mut index.expr, usage);
                self.visit_expr_mut(&mut index.index);
            }
            (other, _) => self.compound(other),
        }
    }

    fn compound(&mut self, expression: &mut Expr) {
        match expression {
            Expr::Assign(assignment) => {
                self.used(&mut assignment.left, Usage::Change);
                self.visit_expr_mut(&mut assignment.right);
            }
            Expr::Binary(binary) if assigns(&binary.op) => {
                self.used(&mut binary.left, Usage::Change);
                self.visit_expr_mut(&mut binary.right);
            }
            Expr::Reference(reference) if reference.mutability.is_some() => {
                self.used(&mut reference.expr, Usage::Change);
            }
            Expr::Call(call) => {
                self.used(&mut call.func, Usage::Function);
                call.args
                    .iter_mut()
                    .for_each(|argument| self.visit_expr_mut(argument));
            }
            Expr::MethodCall(call) if lists(ADAPTERS, &call.method) => {
                self.visit_expr_mut(&mut call.receiver);
                let count = call.args.len();
                for (index, argument) in call.args.iter_mut().enumerate() {
                    let is_last = index + 1 == count;
                    self.used(
                        argument,
                        if is_last {
                            Usage::Function
                        } else {
                            Usage::Whole
                        },
                    );
                }
            }
            Expr::Let(condition) => {
                self.visit_expr_mut(&mut condition.expr);
                self.visit_pat_mut(&mut condition.pat);
            }
            Expr::If(choice) => {
                self.scoped(|this| {
                    this.visit_expr_mut(&mut choice.cond);
                    this.visit_block_mut(&mut choice.then_branch);
                });
                choice
                    .else_branch
                    .iter_mut()
                    .for_each(|(_, other)| self.visit_expr_mut(other));
            }
            Expr::While(repeat) => self.scoped(|this| this.visit_expr_while_mut(repeat)),
            Expr::ForLoop(repeat) => {
                self.visit_expr_mut(&mut repeat.expr);
                self.scoped(|this| {
                    this.visit_pat_mut(&mut repeat.pat);
                    this.visit_block_mut(&mut repeat.body);
                });
            }
            Expr::Closure(ExprClosure {
                capture: Some(_), ..
            }) => self.moving(expression),
            Expr::Async(block) if block.capture.is_some() => self.moving(expression),
            other => visit_mut::visit_expr_mut(self, other),
        }
    }

    /// A `move` closure or block may outlive the call, so it gets a copy of a capture, as it would have.
    fn moving(&mut self, expression: &mut Expr) {
        let earlier = self.uses.len();
        visit_mut::visit_expr_mut(self, expression);
        let is_copied = |name: &&Ident| {
            (self.uses[earlier..].iter())
                .any(|(used, usage)| used == *name && *usage != Usage::Field)
        };
        let names = Vec::from_iter(self.captures.iter().filter(is_copied).map(stand_in));
        if names.is_empty() {
            return;
        }
        let lend: Stmt = parse_quote!(let (#(#names,)*) = (#(&#names,)*););
        match expression {
            Expr::Async(inner) => inner.block.stmts.insert(0, lend),
            Expr::Closure(inner) => match &mut *inner.body {
                Expr::Block(body) => body.block.stmts.insert(0, lend),
                body => *body = parse_quote!({ #lend #body }),
            },
            _ => {}
        }
        *expression = parse_quote!({ let (#(#names,)*) = (#(*#names,)*); #expression });
    }

    /// A macro's arguments, if they are expressions.
    fn arguments(&mut self, input: ParseStream, has_pattern: bool) -> syn::Result<TokenStream> {
        let (mut out, mut template, mut named) = (TokenStream::new(), None, Vec::new());
        while !input.is_empty() {
            if has_pattern && !out.is_empty() {
                let rest: TokenStream = input.parse()?;
                let mut tokens = Vec::from_iter(rest);
                tokens.pop_if(|last| last.to_string() == ",");
                let mut arm: Arm = syn::parse2(quote!(#(#tokens)* => {}))?;
                self.visit_arm_mut(&mut arm);
                arm.pat.to_tokens(&mut out);
                break;
            }
            let mut argument: Expr = input.parse()?;
            match &mut argument {
                Expr::Assign(assignment) => {
                    named.push(assignment.left.to_token_stream().to_string());
                    self.visit_expr_mut(&mut assignment.right);
                }
                Expr::Lit(ExprLit {
                    lit: Lit::Str(text),
                    ..
                }) => _ = template.get_or_insert(text.clone()),
                other => self.visit_expr_mut(other),
            }
            argument.to_tokens(&mut out);
            match input.parse::<Option<Token![;]>>()? {
                Some(semicolon) => semicolon.to_tokens(&mut out),
                None if input.is_empty() => {}
                None => input.parse::<Token![,]>()?.to_tokens(&mut out),
            }
        }
        for name in template.iter().flat_map(formatted) {
            if !named.contains(&name.to_string()) {
                self.note(&name, Usage::Whole);
            }
        }
        Ok(out)
    }
}

impl VisitMut for Variables<'_> {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        self.used(expression, Usage::Whole);
    }

    fn visit_pat_ident_mut(&mut self, pattern: &mut PatIdent) {
        self.bound.push(pattern.ident.clone());
        visit_mut::visit_pat_ident_mut(self, pattern);
    }

    fn visit_expr_closure_mut(&mut self, closure: &mut ExprClosure) {
        self.scoped(|this| visit_mut::visit_expr_closure_mut(this, closure));
    }

    fn visit_arm_mut(&mut self, arm: &mut Arm) {
        self.scoped(|this| visit_mut::visit_arm_mut(this, arm));
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        self.scoped(|this| {
            this.bound
                .extend(block.stmts.iter().filter_map(|statement| match statement {
                    Stmt::Item(Item::Fn(function)) => Some(function.sig.ident.clone()),
                    _ => None,
                }));
            visit_mut::visit_block_mut(this, block);
        });
    }

    fn visit_local_mut(&mut self, local: &mut Local) {
        local
            .init
            .iter_mut()
            .for_each(|value| self.visit_local_init_mut(value));
        self.visit_pat_mut(&mut local.pat);
    }

    fn visit_field_value_mut(&mut self, field: &mut FieldValue) {
        self.visit_expr_mut(&mut field.expr);
        if !matches!(field.expr, Expr::Path(_)) {
            field.colon_token.get_or_insert_default();
        }
    }

    /// Arguments that are left as they are see a capture as a reference.
    fn visit_macro_mut(&mut self, call: &mut Macro) {
        let Some(name) = call.path.segments.last().map(|last| last.ident.clone()) else {
            return;
        };
        if lists(QUOTING_MACROS, &name) {
            return;
        }
        let earlier = self.uses.len();
        let parser = |input: ParseStream| self.arguments(input, name == "matches");
        match parser.parse2(call.tokens.clone()) {
            Ok(tokens) if name != "closure" => call.tokens = tokens,
            Ok(_) => {}
            Err(_) => self.uses.truncate(earlier),
        }
    }

    // None of these can use a variable.
    fn visit_item_mut(&mut self, _: &mut Item) {}
    fn visit_type_mut(&mut self, _: &mut syn::Type) {}
    fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {}
}

fn assigns(operator: &BinOp) -> bool {
    let text = operator.to_token_stream().to_string();
    text.ends_with('=') && !["==", "!=", "<=", ">="].contains(&&*text)
}

/// The variables that a format string names, as in `"{name:width$}"`.
fn formatted(template: &LitStr) -> Vec<Ident> {
    let text = template.value().replace("{{", "");
    let mut names = Vec::new();
    for (field, _) in text
        .split('{')
        .skip(1)
        .filter_map(|rest| rest.split_once('}'))
    {
        let (name, format) = field.split_once(':').unwrap_or((field, ""));
        names.push(name.trim_end());
        for (dollar, _) in format.match_indices('$') {
            let before = format[..dollar].rsplit(|it: char| !it.is_alphanumeric() && it != '_');
            names.extend(before.take(1).map(|word| word.trim_start_matches('0')));
        }
    }
    let parsed = names
        .into_iter()
        .filter_map(|name| syn::parse_str::<Ident>(name).ok());
    let mut names = Vec::from_iter(parsed);
    names
        .iter_mut()
        .for_each(|name| name.set_span(template.span()));
    names
}

//! What can be told about a type from how it is written.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{
    GenericArgument, Generics, Lifetime, ParenthesizedGenericArguments, PathArguments, PathSegment,
    TraitBound, Type, TypeFnPtr, TypeParamBound, TypePath, TypeReference, WherePredicate,
    parse_quote,
};

/// Looks through the invisible group that `macro_rules!` puts around a type.
pub(super) fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        _ => ty,
    }
}

/// Whether `ty` or a type within it passes `test`. A function type's parameters are not within it.
fn contains(ty: &Type, test: impl Fn(&Type) -> bool) -> bool {
    struct Search<F>(F, bool);
    impl<F: Fn(&Type) -> bool> Visit<'_> for Search<F> {
        fn visit_type(&mut self, ty: &Type) {
            self.1 |= self.0(ty);
            visit::visit_type(self, ty);
        }
        fn visit_type_fn_ptr(&mut self, _: &TypeFnPtr) {}
        fn visit_parenthesized_generic_arguments(&mut self, _: &ParenthesizedGenericArguments) {}
    }
    let mut search = Search(test, false);
    search.visit_type(ty);
    search.1
}

pub(super) fn has_mutable_reference(ty: &Type) -> bool {
    contains(
        ty,
        |ty| matches!(ty, Type::Reference(reference) if reference.mutability.is_some()),
    )
}

pub(super) fn has_impl_trait(ty: &Type) -> bool {
    contains(ty, |ty| matches!(ty, Type::ImplTrait(_)))
}

fn any_trait<'a>(bounds: impl IntoIterator<Item = &'a TypeParamBound>, names: &[&str]) -> bool {
    bounds.into_iter().any(|bound| {
        matches!(bound, TypeParamBound::Trait(TraitBound { path, .. })
            if path.segments.last().is_some_and(|last| names.iter().any(|name| last.ident == name)))
    })
}

fn is_bounded_by(ty: &Type, names: &[&str]) -> bool {
    match ty {
        Type::ImplTrait(opaque) => any_trait(&opaque.bounds, names),
        Type::TraitObject(object) => any_trait(&object.bounds, names),
        _ => false,
    }
}

pub(super) fn has_closure(ty: &Type, generics: &Generics) -> bool {
    const CALLABLE: &[&str] = &[
        "Fn",
        "FnMut",
        "FnOnce",
        "AsyncFn",
        "AsyncFnMut",
        "AsyncFnOnce",
    ];
    let inline = generics
        .type_params()
        .filter(|parameter| any_trait(&parameter.bounds, CALLABLE))
        .map(|parameter| &parameter.ident);
    let predicates = generics
        .where_clause
        .iter()
        .flat_map(|clause| &clause.predicates);
    let in_where = predicates.filter_map(|predicate| match predicate {
        WherePredicate::Type(predicate) if any_trait(&predicate.bounds, CALLABLE) => {
            match &predicate.bounded_ty {
                Type::Path(bounded) => bounded.path.get_ident(),
                _ => None,
            }
        }
        _ => None,
    });
    let parameters: Vec<_> = inline.chain(in_where).collect();
    // Only through pointers: a user's own type may hold a closure and still have a key.
    let mut ty = bare(ty);
    loop {
        ty = match ty {
            Type::FnPtr(_) => return true,
            Type::Reference(reference) => bare(&reference.elem),
            Type::Path(path) if parameters.iter().any(|name| path.path.is_ident(*name)) => {
                return true;
            }
            Type::Path(path) => match last_segment(path).and_then(pointee) {
                Some(inner) => bare(inner),
                None => return false,
            },
            _ => return is_bounded_by(ty, CALLABLE) && !is_bounded_by(ty, &["CacheKey"]),
        };
    }
}

fn last_segment(path: &TypePath) -> Option<&PathSegment> {
    path.path.segments.last()
}

fn type_arguments(segment: &PathSegment) -> impl Iterator<Item = &Type> {
    let arguments = match &segment.arguments {
        PathArguments::AngleBracketed(angled) => Some(&angled.args),
        _ => None,
    };
    arguments
        .into_iter()
        .flatten()
        .filter_map(|argument| match argument {
            GenericArgument::Type(ty) => Some(ty),
            _ => None,
        })
}

fn pointee(segment: &PathSegment) -> Option<&Type> {
    let is_pointer = ["Box", "Rc", "Arc", "Option", "Pin"]
        .iter()
        .any(|name| segment.ident == name);
    type_arguments(segment).next().filter(|_| is_pointer)
}

/// Whether it is written as a reference, an `Rc` or an `Arc`, or an `Option` of one.
pub(super) fn is_pointer(ty: &Type) -> bool {
    match bare(ty) {
        Type::Reference(_) => true,
        Type::Path(path) => last_segment(path).is_some_and(|last| {
            last.ident == "Rc"
                || last.ident == "Arc"
                || (last.ident == "Option" && pointee(last).is_some_and(is_pointer))
        }),
        _ => false,
    }
}

/// `impl Future`, or a boxed future as `#[async_trait]` writes it.
pub(super) fn is_future(ty: &Type) -> bool {
    match bare(ty) {
        Type::Path(path) => last_segment(path).is_some_and(|last| {
            last.ident == "BoxFuture"
                || last.ident == "LocalBoxFuture"
                || pointee(last).is_some_and(is_future)
        }),
        other => is_bounded_by(other, &["Future"]),
    }
}

/// Whether it is a `&mut` map, as a hand-written table is.
pub(super) fn is_mutable_map(ty: &Type) -> bool {
    let Type::Reference(reference) = bare(ty) else {
        return false;
    };
    let is_map = |last: &PathSegment| last.ident.to_string().ends_with("Map");
    reference.mutability.is_some()
        && matches!(bare(&reference.elem), Type::Path(path) if last_segment(path).is_some_and(is_map))
}

/// The first borrow in `ty` that is not `'static`.
pub(super) fn borrow(ty: &Type) -> Option<TokenStream> {
    struct Search(Option<TokenStream>);
    impl Visit<'_> for Search {
        fn visit_type_reference(&mut self, reference: &TypeReference) {
            if reference
                .lifetime
                .as_ref()
                .is_none_or(|lifetime| lifetime.ident != "static")
            {
                self.0.get_or_insert_with(|| reference.to_token_stream());
            }
            self.visit_type(&reference.elem);
        }
        fn visit_lifetime(&mut self, lifetime: &Lifetime) {
            if lifetime.ident != "static" {
                self.0.get_or_insert_with(|| lifetime.to_token_stream());
            }
        }
        fn visit_trait_bound(&mut self, bound: &TraitBound) {
            if bound.lifetimes.is_none() {
                visit::visit_trait_bound(self, bound);
            }
        }
        fn visit_type_fn_ptr(&mut self, _: &TypeFnPtr) {}
        fn visit_parenthesized_generic_arguments(&mut self, _: &ParenthesizedGenericArguments) {}
    }
    let mut search = Search(None);
    search.visit_type(ty);
    search.0
}

/// The first borrow in the stored part of a return type. An error is not stored, so it may borrow.
pub(super) fn stored_borrow(returned: &Type) -> Option<TokenStream> {
    let stored = match bare(returned) {
        Type::Path(path) => match last_segment(path) {
            Some(last) if may_be_result(last) => type_arguments(last).next()?,
            _ => returned,
        },
        _ => returned,
    };
    borrow(stored)
}

/// `ty` as it can be written in a body: with `_` for each `impl Trait`.
pub(super) fn inferable(ty: &Type) -> Type {
    struct Erase;
    impl VisitMut for Erase {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            match ty {
                Type::ImplTrait(_) => *ty = parse_quote!(_),
                _ => visit_mut::visit_type_mut(self, ty),
            }
        }
    }
    let mut ty = ty.clone();
    Erase.visit_type_mut(&mut ty);
    ty
}

/// An alias such as `Parsed<'a, T>` may lend to its error alone. If it does not, the compiler says so.
fn may_be_result(segment: &PathSegment) -> bool {
    let has_lifetime = matches!(&segment.arguments, PathArguments::AngleBracketed(angled)
        if matches!(angled.args.first(), Some(GenericArgument::Lifetime(_))));
    segment.ident.to_string().ends_with("Result")
        || (has_lifetime && segment.ident != "Cow" && type_arguments(segment).next().is_some())
}

/// Whether it is written as a type that is `Copy` and borrows nothing.
pub(super) fn is_plain_copy(ty: &Type) -> bool {
    const NAMES: &str =
        "u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 bool char Duration";
    let Type::Path(path) = bare(ty) else {
        return false;
    };
    last_segment(path).is_some_and(|last| NAMES.split(' ').any(|name| last.ident == name))
}

/// Whether it is spelt as numbers or text, or as a slice or reference of those, and so holds no cell.
pub(super) fn is_plain_data(ty: &Type) -> bool {
    match bare(ty) {
        Type::Reference(reference) => is_plain_data(&reference.elem),
        Type::Slice(slice) => is_plain_data(&slice.elem),
        Type::Path(path) if path.path.is_ident("str") || path.path.is_ident("String") => true,
        _ => is_plain_copy(ty),
    }
}

/// Anything but a shared reference to a type that does not look as if it changed behind one.
pub(super) fn may_hold_state(ty: &Type) -> bool {
    let text = ty.to_token_stream().to_string();
    !matches!(bare(ty), Type::Reference(it) if it.mutability.is_none())
        || ["Cell", "Mutex", "RwLock", "Atomic", "Dash", "Set"]
            .iter()
            .any(|word| text.contains(word))
}

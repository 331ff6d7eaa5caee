//! The `lazy` option: a function that returns a `Task` in place of its result.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Path, Signature, Type, parse_quote};

use super::expand::{Expansion, ends, generated_at, local};
use super::function::Function;
use super::options::Options;
use super::types;

fn returning_task(signature: Signature, krate: &Path, returned: &Type) -> Signature {
    Signature {
        output: parse_quote!(-> #krate::Task<#returned>),
        ..signature
    }
}

/// For a `lazy` function that was refused, one whose callers still get a `Task`.
pub(super) fn stand_in(options: &TokenStream, item: &TokenStream) -> Option<TokenStream> {
    let options = Options::parse(options.clone()).ok()?;
    let function = Function::parse(item.clone()).ok()?;
    if !options.lazy || function.signature.asyncness.is_some() {
        return None;
    }
    let (krate, returned) = (options.krate(), function.return_type());
    let signature = Signature {
        constness: None,
        ..returning_task(function.signature.clone(), &krate, &returned)
    };
    let (block, returned) = (&function.body, types::inferable(&returned));
    let body = quote!(#krate::__private::refused(|| -> #returned #block));
    Some(function.rewritten(&signature, &body))
}

impl Expansion<'_> {
    pub(super) fn lazy(&self) -> TokenStream {
        let instance = self.instance();
        let signature = returning_task(self.signature(), &self.krate, &self.returned);
        let (span, _) = ends(&self.returned);
        let (private, stage) = (self.private(span), local("stage"));
        let (cache, key, shape, body) = (self.cache(), self.key(), self.shape(), self.stage_body());
        let (size, codec, abilities) = (self.size(), self.codec(), self.abilities());
        let statements = quote_spanned! {span=>
            let #stage = #private::key_stage(#cache, #instance, #key);
            #stage.task(#shape, #body, #size, #codec, #abilities)
        };
        self.function.rewritten(&signature, &statements)
    }

    /// A closure that owns the arguments, which is the one way to keep `self` under its own name.
    fn stage_body(&self) -> TokenStream {
        let (span, block) = (
            generated_at(self.function.body.span()),
            self.owning_block(&TokenStream::new()),
        );
        let returned = types::inferable(&self.returned);
        quote_spanned!(span=> move || -> #returned #block)
    }

    fn abilities(&self) -> TokenStream {
        let (returned, (span, _)) = (&self.returned, ends(&self.returned));
        let private = self.private(span);
        if types::has_impl_trait(returned) {
            return quote_spanned!(span=> #private::Abilities::NONE);
        }
        let shape = self.shape();
        let value = quote_spanned!(span=> #private::probe_value(#shape));
        let probe = quote_spanned!(span=> #private::Probe::<#returned>::NEW);
        quote_spanned!(span=> #private::Abilities::new(#probe.copier(), #probe.inspector(), #value.digester(), #value.measurer()))
    }
}

//! The derive macro of [`relayout`](https://docs.rs/relayout), which re-exports and documents it.
//!
//! The macro parses the type, checks it, and then generates code. That code only describes the type and calls the
//! library, so that the logic is compiled once and not for every type.

mod adapters;
mod archived;
mod attributes;
mod bounds;
mod check;
mod methods;
mod model;
mod serde;
mod shape;

use proc_macro2::TokenStream;
use quote::quote;

use model::Item;

#[allow(missing_docs, reason = "documented where it is re-exported")]
#[proc_macro_derive(Relayout, attributes(relayout))]
pub fn derive(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = syn::parse_macro_input!(input as syn::DeriveInput);
    let mut errors = Errors::default();
    let item = Item::parse(&input, &mut errors);
    check::item(&item, &input, &mut errors);
    let mut output = generate(&item, errors.0.is_some());
    output.extend(errors.0.map(syn::Error::into_compile_error));
    output.into()
}

/// Every mistake found so far, so that all are reported at once.
#[derive(Default)]
struct Errors(Option<syn::Error>);

impl Errors {
    fn push(&mut self, error: syn::Error) {
        match &mut self.0 {
            Some(errors) => errors.combine(error),
            None => self.0 = Some(error),
        }
    }

    fn at(&mut self, tokens: impl quote::ToTokens, message: impl std::fmt::Display) {
        self.push(syn::Error::new_spanned(tokens, message));
    }
}

fn generate(item: &Item, refused: bool) -> TokenStream {
    let generics = bounds::generics(item);
    let (parameters, _, bounds) = generics.split_for_impl();
    let (ty, library) = (&item.ty, &item.library);
    let (items, body) = match &item.attributes.adapter() {
        _ if refused => (None, methods::refused()),
        Some(adapter) => (Some(adapters::of_type(item, adapter, &generics)), methods::adapted(item, adapter)),
        None => {
            let (archived_item, archived) = archived::generate(item, &generics);
            let (shape, methods) = (shape::generate(item), methods::generate(item));
            let variants = item.is_enum.then(|| shape::variants(item));
            let body = quote! {
                type Archived = #archived;
                const SHAPE: &'static __p::Shape = &#shape;
                #variants
                #methods
            };
            (Some(archived_item), body)
        }
    };
    let remote = match item.attributes.remote.as_ref().map(|remote| &remote.value) {
        Some(syn::Type::Path(remote)) if !refused => Some(adapters::for_remote(item, &remote.path, &generics)),
        _ => None,
    };
    let probes = item.fields().any(|field| field.is_skipped() || field.attributes.with.is_some()).then(|| {
        quote!(
            use __p::{HasPart as _, HasShape as _, IsOpaque as _, MayNotStartEmpty as _, StartsEmpty as _};
        )
    });
    quote! {
        #[allow(deprecated, private_bounds, clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]
        const _: () = {
            use #library as __r;
            use __r::__private::{self as __p, HasDefault as _, NoDefault as _, NotStorable as _};
            #probes

            #items
            #remote

            #[automatically_derived]
            unsafe impl #parameters __r::Relayout for #ty #bounds {
                #body

                #[inline]
                fn __default() -> __p::Option<fn() -> Self> {
                    (&__p::Probe::<Self>::NEW).__relayout_default_fn()
                }
            }
        };
    }
}

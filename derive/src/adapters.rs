//! Generates the adapters that `from`, `try_from`, `into` and `remote` stand for.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Generics, PathArguments, Type};

use crate::methods;
use crate::model::Item;

/// For a type with an adapter: the impls that name its adapter, and that convert it if it has `from` or `into`.
///
/// An associated type of a public type may not mention a private one. A `where` clause may, so the adapter is
/// bound to a parameter there, and the type's `Archived` mentions only that parameter.
pub fn of_type(item: &Item, adapter: &Type, generics: &Generics) -> TokenStream {
    let (ty, mut naming) = (&item.ty, generics.clone());
    naming.params.push(syn::parse_quote!(__A));
    naming.make_where_clause().predicates.push(syn::parse_quote!(#adapter: __p::Is<Type = __A>));
    let (parameters, _, bounds) = naming.split_for_impl();
    let conversion = item.attributes.stored_as().map(|stored| conversion(item, stored, generics));
    quote! {
        impl #parameters __p::HasAdapter for #ty #bounds {
            type Adapter = __A;
        }
        #conversion
    }
}

fn conversion(item: &Item, stored: &Type, generics: &Generics) -> TokenStream {
    let (ty, (parameters, _, bounds)) = (&item.ty, generics.split_for_impl());
    let load = match (&item.attributes.try_from, &item.attributes.from) {
        (Some(from), _) => {
            let from = &from.value;
            quote!(__p::try_convert::<#from, #ty>(__stored))
        }
        (_, from) => {
            let from = from.as_ref().map_or(stored, |from| &from.value);
            quote!(__p::Ok(<#from as ::core::convert::Into<#ty>>::into(__stored)))
        }
    };
    let store = quote!(<#ty as ::core::convert::Into<#stored>>::into(::core::clone::Clone::clone(__value)));
    quote! {
        enum __Conversion {}

        impl #parameters __r::Adapter<#ty> for __Conversion #bounds {
            type Stored = #stored;

            #[inline]
            fn store(__value: &#ty, _: &__r::Context<'_>) -> __r::Result<#stored> {
                __p::Ok(#store)
            }

            #[inline]
            fn load(__stored: #stored, _: &__r::Context<'_>) -> __r::Result<#ty> {
                #load
            }
        }
    }
}

/// Makes the type an adapter for the `remote` one, which has the same fields or variants.
pub fn for_remote(item: &Item, remote: &syn::Path, generics: &Generics) -> TokenStream {
    let (ty, (parameters, _, bounds)) = (&item.ty, generics.split_for_impl());
    // Patterns name the type without its arguments. A bare name takes those of the derived type.
    let mut bare = remote.clone();
    let has_arguments = bare
        .segments
        .last_mut()
        .is_some_and(|last| !std::mem::replace(&mut last.arguments, PathArguments::None).is_none());
    let arguments = (!has_arguments).then(|| item.generics.split_for_impl().1);
    let remote = quote!(#remote #arguments);

    let copies = item.bodies.iter().map(|body| {
        let (pattern, path) = (body.pattern(&bare, 'a'), body.path(quote!(Self)));
        let fields = body.fields.iter().map(|field| {
            let (member, ty, handled, variable) = (&field.member, &field.ty, field.handled(), field.variable('a'));
            if field.is_skipped() {
                let default = field.explicit_default(&quote!(__context));
                let default = default.unwrap_or_else(|| quote!(<#ty as __p::SkippedDefault>::make()));
                return quote!(#member: #default);
            }
            let (borrowed, unwrapped) = (field.wrap_ref(&variable), field.unwrap(quote!(__copy)));
            quote!(#member: match (&__p::Probe::<#ty>::NEW).__relayout_clone(#variable) {
                __p::Some(__clone) => __clone,
                __p::None => { let __copy = __p::copy_stored::<#handled>(#borrowed, __context)?; #unwrapped }
            })
        });
        quote!(#pattern => #path { #(#fields),* })
    });
    let moves = item.bodies.iter().map(|body| {
        let (from, to) = (body.path(quote!(Self)), body.path(&bare));
        let fields = body.fields.iter().map(|field| {
            let (member, variable) = (&field.member, field.variable('f'));
            quote!(#member: #variable)
        });
        let fields = quote!({ #(#fields),* });
        quote!(#from #fields => #to #fields)
    });
    let write = methods::write(item, &quote!(#bare));
    // The write is sound since it is the type's own `__write`: each field is written as the type that this one
    // declares, from a safe reference to that type.
    quote! {
        #[automatically_derived]
        impl #parameters __r::Adapter<#remote> for #ty #bounds {
            type Stored = Self;

            const __WRITE: __p::Option<__p::DirectWrite<#remote, Self>> = {
                let __write: __p::WriteFn<#remote> = |__this, __slot, __out| { #write };
                __p::Some(unsafe { __p::DirectWrite::new(__write) })
            };

            #[inline]
            fn store(__value: &#remote, __context: &__r::Context<'_>) -> __r::Result<Self> {
                use __p::{CannotClone as _, CanClone as _};
                __p::Ok(match __value { #(#copies,)* })
            }

            #[inline]
            fn load(__stored: Self, _: &__r::Context<'_>) -> __r::Result<#remote> {
                __p::Ok(match __stored { #(#moves,)* })
            }
        }
    }
}

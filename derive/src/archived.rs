//! Generates the archived type: the same fields or variants, in their stored forms.

use proc_macro2::TokenStream;
use quote::quote;
use syn::Generics;

use crate::model::{Body, Item, Syntax};

/// Returns the items that declare the archived type, and the tokens that name that type.
pub fn generate(item: &Item, generics: &Generics) -> (TokenStream, TokenStream) {
    if item.bodies.is_empty() {
        return (TokenStream::new(), quote!(__p::NoVariant));
    }
    let (ident, visibility) = (item.archived_ident(), &item.visibility);
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let declaration = if item.is_enum {
        let (tag, _) = item.tag();
        let variants = item.bodies.iter().map(|body| {
            let (variant, fields) = (&body.variant, fields(body));
            quote!(#variant #fields)
        });
        quote!(#[repr(#tag)] #visibility enum #ident #parameters #bounds { #(#variants),* })
    } else {
        let (body, fields) = (&item.bodies[0], fields(&item.bodies[0]));
        match body.syntax {
            Syntax::Named => quote!(#[repr(C)] #visibility struct #ident #parameters #bounds #fields),
            _ => quote!(#[repr(C)] #visibility struct #ident #parameters #fields #bounds;),
        }
    };
    // An enum with no fields holds no relative pointer, so its archived value stays valid when it is copied
    // out of the blob. Only such an enum may be `Copy`.
    let derives = (item.is_enum && item.fields().next().is_none() && item.generics.params.is_empty()).then(
        || quote!(#[derive(::core::clone::Clone, ::core::marker::Copy, ::core::cmp::PartialEq, ::core::cmp::Eq)]),
    );
    let arms = item.bodies.iter().map(|body| {
        let (pattern, name) = (body.pattern(quote!(Self), 'a'), &body.name);
        let names = body.stored().filter(|_| body.syntax == Syntax::Named).map(|field| &field.name);
        let values = body.stored().map(|field| field.variable('a'));
        quote!(#pattern => __p::debug(__f, #name, &[#(#names),*], &[#(#values),*]))
    });
    let items = quote! {
        #[doc(hidden)]
        #[allow(dead_code, non_snake_case, non_camel_case_types, private_interfaces, unreachable_pub)]
        #derives
        #declaration

        #[automatically_derived]
        impl #parameters ::core::fmt::Debug for #ident #arguments #bounds {
            #[inline]
            fn fmt(&self, __f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                match self { #(#arms,)* }
            }
        }
    };
    (items, quote!(#ident #arguments))
}

/// Declares the fields of an archived struct or variant, with their brackets.
fn fields(body: &Body) -> TokenStream {
    let fields = body.fields.iter().map(|field| {
        let (visibility, ty) = (&field.visibility, &field.ty);
        let ty = if field.is_skipped() { quote!(__p::Skipped<#ty>) } else { field.archived() };
        match &field.member {
            syn::Member::Named(name) => quote!(#visibility #name: #ty),
            syn::Member::Unnamed(_) => quote!(#visibility #ty),
        }
    });
    match body.syntax {
        Syntax::Named => quote!({ #(#fields),* }),
        Syntax::Unnamed => quote!((#(#fields),*)),
        Syntax::Unit => TokenStream::new(),
    }
}

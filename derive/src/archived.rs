//! Generates the archived type: the same fields or variants, in their stored forms.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Generics, parse_quote};

use crate::model::{Body, Field, Item, Syntax};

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
            let (variant, fields) = (&body.variant, fields(item, body));
            quote!(#variant #fields)
        });
        quote!(#[repr(#tag)] #visibility enum #ident #parameters #bounds { #(#variants),* })
    } else {
        let (body, fields) = (&item.bodies[0], fields(item, &item.bodies[0]));
        match body.syntax {
            Syntax::Named => quote!(#[repr(C)] #visibility struct #ident #parameters #bounds #fields),
            _ => quote!(#[repr(C)] #visibility struct #ident #parameters #fields #bounds;),
        }
    };
    let (derives, traits) = (
        item.is_bare_enum().then(
            || quote!(#[derive(::core::clone::Clone, ::core::marker::Copy, ::core::cmp::PartialEq, ::core::cmp::Eq)]),
        ),
        traits(item, generics),
    );
    let arms = item.bodies.iter().map(|body| {
        let (pattern, name) = (body.pattern(quote!(Self), 'a'), &body.name);
        let names = body.stored().filter(|_| body.syntax == Syntax::Named).map(|field| &field.name);
        let values = body.stored().map(|field| field.variable('a'));
        quote!(#pattern => __p::debug(__f, #name, &[#(#names),*], &[#(#values),*]))
    });
    let named = name_types(item);
    let items = quote! {
        #[doc(hidden)]
        #[allow(dead_code, non_snake_case, non_camel_case_types, private_interfaces, unreachable_pub)]
        #derives
        #declaration
        #traits

        #[automatically_derived]
        impl #parameters ::core::fmt::Debug for #ident #arguments #bounds {
            #[inline]
            fn fmt(&self, __f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                #named
                match self { #(#arms,)* }
            }
        }
    };
    (items, quote!(#ident #arguments))
}

/// Lets the archived type be a key, and gives it the traits that the attributes ask for. Those are not given unasked,
/// because they would clash with any impls that the user has written for the archived type.
fn traits(item: &Item, generics: &Generics) -> TokenStream {
    let (ty, ident) = (&item.ty, item.archived_ident());
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let compare = item.attributes.compare.is_some().then(|| {
        let mut generics = generics.clone();
        // An enum with no fields has a derived `PartialEq` already, which lets its constants be patterns.
        let other = if item.is_bare_enum() {
            quote!(#ty)
        } else {
            generics.params.push(parse_quote!(__Other: ?::core::marker::Sized + __p::Key<#ty>));
            quote!(__Other)
        };
        let parameters = generics.split_for_impl().0;
        quote! {
            #[automatically_derived]
            impl #parameters ::core::cmp::PartialEq<#other> for #ident #arguments #bounds {
                #[inline]
                fn eq(&self, __other: &#other) -> ::core::primitive::bool {
                    __p::is_stored_alike::<#ty, #other>(self, __other)
                }
            }
        }
    });
    // The archived types that hold a relative pointer are not `Copy`, so a value that is stays valid outside its blob.
    let copy = (item.attributes.copy.is_some() && !item.is_bare_enum()).then(|| {
        let parts = item.bodies.iter().flat_map(Body::stored).filter(|_| !item.generics.params.is_empty());
        let (parts, predicates) = (parts.map(Field::archived), bounds.iter().flat_map(|bounds| &bounds.predicates));
        let bounds = quote!(where #(#predicates,)* #(#parts: ::core::marker::Copy,)*);
        quote! {
            #[automatically_derived]
            impl #parameters ::core::marker::Copy for #ident #arguments #bounds {}
            #[automatically_derived]
            impl #parameters ::core::clone::Clone for #ident #arguments #bounds {
                #[inline]
                fn clone(&self) -> Self { *self }
            }
        }
    });
    quote!(impl #parameters __p::Search<#ty> for #ident #arguments #bounds {} #compare #copy)
}

/// Declares the fields of an archived struct or variant, with their brackets.
fn fields(item: &Item, body: &Body) -> TokenStream {
    let fields = body.fields.iter().map(|field| {
        let (visibility, ty) = (&field.visibility, &field.ty);
        let ty = match field.is_skipped() {
            true => quote!(__p::Skipped<#ty>),
            false if is_guarded_tail(item, field) => tail(field),
            false => field.archived(),
        };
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

/// The stored type of a struct's last field, or `()` if the field's type is not `Relayout`.
///
/// The compiler looks at the last field whenever it checks that a struct is `Sized`. So it would report a
/// missing derive again for this struct, and for each one that holds it. The methods report it once.
fn tail(field: &Field) -> TokenStream {
    let handled = field.handled();
    quote!(<__p::IfStorable<{ <__p::Probe<#handled>>::__RELAYOUT_IS_STORABLE }> as __p::ArchivedOf<#handled>>::Archived)
}

/// Whether the field's stored type is declared by [`tail`]. That takes a constant, which cannot use a type
/// parameter, and which is not worth its compile time for the commonest types.
fn is_guarded_tail(item: &Item, field: &Field) -> bool {
    if item.is_enum || !item.generics.params.is_empty() || field.index + 1 < item.bodies[0].fields.len() {
        return false;
    }
    // A macro could expand to one type in the archived struct and to another in the methods, through `Self`.
    !field.spelled.contains('!') && !field.spelled.contains("Self") && !field.is_built_in()
}

/// The variable that a pattern over the archived type has bound a field to, as a reference to its stored type.
pub fn bound(item: &Item, field: &Field, prefix: char) -> TokenStream {
    let variable = field.variable(prefix);
    let (first, last) = field.ends;
    if field.is_built_in() {
        return quote!(#variable);
    } else if !is_guarded_tail(item, field) {
        return quote_spanned!(first=> &*#variable);
    }
    // The field's type is written the same in both places, with no macro and no `Self`. So in a program that compiles
    // the cast is from a type to itself. In any other, it prevents a second error.
    let archived = field.archived();
    let cast = quote!(let __tail = ::core::ptr::from_ref(#variable) as *const #archived; unsafe { &*__tail });
    let cast = quote_spanned!(last=> { #cast });
    quote_spanned!(first=> &*#cast)
}

/// Generates a statement that names the stored type of each field. Within a function, rustc reports only the first
/// use of a type that is not `Relayout`, and it merges equal reports from different functions. So starting each
/// method with these statements gives the user one error instead of several.
pub fn name_types(item: &Item) -> TokenStream {
    let types = item.bodies.iter().flat_map(Body::stored).filter(|field| !field.is_built_in()).map(Field::archived);
    quote!(#(let _: #types;)*)
}

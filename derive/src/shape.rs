//! Generates the constant that describes the type to the library.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use crate::check::sibling;
use crate::model::{Body, Field, Item};

pub fn generate(item: &Item) -> TokenStream {
    let name = item.ident.unraw().to_string();
    let mut shape = if item.is_enum {
        let variants = item.bodies.iter().map(|body| {
            let (name, style, fields) = (&body.name, body.style(), fields(body));
            let (aliases, other) = (&body.attributes.aliases, body.attributes.other.is_some());
            quote!(__p::Variant::new(#name, #style, #fields, &[#(#aliases),*], #other))
        });
        quote!(__p::Shape::choice::<Self>(#name, const { &[#(#variants),*] }))
    } else {
        let body = &item.bodies[0];
        let (style, fields) = (body.style(), fields(body));
        let (whole, generic) = (!body.fields.iter().any(Field::is_skipped), !item.generics.params.is_empty());
        quote!(__p::Shape::record::<Self>(#name, #style, #fields, #whole).lending_default(#generic))
    };
    if item.fields().any(|field| field.is_skipped() && field.attributes.from_context.is_some()) {
        shape.extend(quote!(.fallible()));
    }
    if let Some(revision) = &item.attributes.revision {
        let revision = revision.value;
        let migrate = optional(item.attributes.migrate.as_ref().map(|hook| {
            let hook = typed(&hook.value, quote!(fn(&mut Self, __r::Value<'_>, __p::u32) -> __r::Result<()>));
            quote!(|__value, __old, __revision| #hook(__p::migrated(__value), __old, __revision))
        }));
        let from_old = optional(item.attributes.from_old.as_ref().map(|hook| {
            let hook = typed(&hook.value, quote!(fn(__r::Value<'_>, __p::u32) -> __r::Result<Self>));
            quote!(|__fill, __old, __revision| __fill.with(|_| #hook(__old, __revision)))
        }));
        shape.extend(quote!(.revised(#revision, #migrate, #from_old)));
    }
    shape
}

fn fields(body: &Body) -> TokenStream {
    let fields = body.stored().map(|field| self::field(body, field));
    quote!(const { &[#(#fields),*] })
}

fn field(body: &Body, field: &Field) -> TokenStream {
    let Field { name, member, ty, attributes, .. } = field;
    let relayout = field.as_relayout();
    let offset = if body.variant.is_some() { quote!(0) } else { quote!(__p::offset_of!(Self, #member)) };
    let mut tokens = quote!(__p::Field::new(#name, #relayout::SHAPE, #offset));
    let value = field.wrap(quote!(__value));
    let default = field.explicit_default(&quote!(__context));
    let probe = |ty: &TokenStream| quote!((&__p::Probe::<#ty>::NEW).default_fn());

    if !attributes.aliases.is_empty() {
        let aliases = &attributes.aliases;
        tokens.extend(quote!(.aliases(&[#(#aliases),*])));
    }
    if let Some(sibling) = sibling(body, field) {
        let element = quote!(<#ty as ::core::iter::IntoIterator>::Item);
        let element = match default {
            Some(default) => quote!({ let __element: #element = #default; __p::Ok(__element) }),
            None if attributes.with.is_some() => {
                let probe = probe(&element);
                quote!(__p::Fill::default_of(#probe))
            }
            None => quote!(__p::Fill::default_of(<#element as __r::Relayout>::__default())),
        };
        tokens.extend(quote!(.len_of(#sibling, |__fill| __fill.column(|__value: #ty| #value, |__context| #element))));
    } else if let Some(default) = default {
        tokens.extend(
            quote!(.default(|__fill| __fill.with(|__context| { let __value: #ty = #default; __p::Ok(#value) }))),
        );
    }
    if attributes.with.is_some() {
        let probe = probe(&quote!(#ty));
        let make = quote!(|__fill| __fill.with(|_| __p::Fill::default_of(#probe).map(|__value| #value)));
        tokens.extend(quote!(.type_default(|| #probe.is_some(), #make)));
    }
    if let Some(hook) = &attributes.from_old {
        let hook = typed(&hook.value, quote!(fn(__r::Value<'_>) -> __r::Result<#ty>));
        tokens.extend(quote!(.hook(|__fill, __old, _| __fill.with(|_| #hook(__old).map(|__value| #value)))));
    }
    if let Some(step) = &attributes.step {
        let step = &step.value;
        tokens.extend(
            quote_spanned!(Span::call_site().located_at(step.span())=> .step((#step) as ::core::primitive::f64)),
        );
    }
    tokens
}

/// A hook as a function pointer, so that a wrong signature is reported at the hook's name.
fn typed(hook: &syn::Expr, signature: TokenStream) -> TokenStream {
    quote!(({ let __hook: #signature = #hook; __hook }))
}

fn optional(value: Option<TokenStream>) -> TokenStream {
    value.map_or_else(|| quote!(__p::None), |value| quote!(__p::Some(#value)))
}

//! Generates the constant that describes the type to the library.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use crate::check::sibling;
use crate::model::{Body, Field, Item};

pub fn generate(item: &Item) -> TokenStream {
    let name = item.ident.unraw().to_string();
    let mut shape = if item.is_bare_enum() {
        let values = item.bodies.iter().map(|body| body.path(quote!(Self)));
        // The values are the enum's variants in their order, as `with_tags` requires.
        quote!(unsafe { __p::Shape::with_tags::<Self>(__p::Shape::choice::<Self>(#name), const { &[#(#values {}),*] }) })
    } else if item.is_enum {
        quote!(__p::Shape::choice::<Self>(#name))
    } else {
        let body = &item.bodies[0];
        let (style, fields) = (body.style(), fields(body));
        let (whole, generic) = (!body.fields.iter().any(Field::is_skipped), !item.generics.params.is_empty());
        let shape =
            quote!(__p::Shape::lending_default(__p::Shape::record::<Self>(#name, #style, #fields, #whole), #generic));
        match item.removed(body) {
            [] => shape,
            removed => quote!(__p::Shape::removed(#shape, &[#(#removed),*])),
        }
    };
    if item.fields().any(|field| field.is_skipped() && field.attributes.from_context.is_some()) {
        shape = quote!(__p::Shape::fallible(#shape));
    }
    if item.fields().any(Field::is_skipped) {
        shape = holding(&quote!(&#shape), item.fields().filter(|field| field.is_skipped()));
    }
    if let Some(revision) = &item.attributes.revision {
        let revision = revision.value;
        let migrate = optional(item.attributes.migrate.as_ref().map(|hook| {
            let hook = typed(&hook.value, quote!(fn(&mut Self, __r::Value<'_>, __p::u32) -> __r::Result<()>));
            quote!(|__value, __old, __revision| #hook(__p::migrated(__value), __old, __revision))
        }));
        let from_old = optional(item.attributes.from_old.as_ref().map(|hook| {
            let hook = typed(&hook.value, quote!(fn(__r::Value<'_>, __p::u32) -> __r::Result<Self>));
            quote!(|__fill, __old, __revision| __p::Fill::with(__fill, |_| #hook(__old, __revision)))
        }));
        shape = quote!(__p::Shape::revised(#shape, #revision, #migrate, #from_old));
    }
    finish(item, shape)
}

/// Adds what a type's shape says whether or not the type has an adapter.
pub fn finish(item: &Item, shape: TokenStream) -> TokenStream {
    if item.attributes.after_load.is_some() { quote!(__p::Shape::after_load(#shape)) } else { shape }
}

/// The constant that lists the variants of an enum.
pub fn variants(item: &Item) -> TokenStream {
    let variants = item.bodies.iter().map(|body| {
        let (name, style, fields) = (&body.name, body.style(), fields(body));
        let (aliases, other) = (&body.attributes.aliases, body.attributes.other.is_some());
        let variant = quote!(__p::Variant::new(#name, #style, #fields, &[#(#aliases),*], #other));
        let variant = match body.attributes.takes_old {
            Some(_) => quote!(__p::Variant::taking_old(#variant)),
            None => variant,
        };
        match item.removed(body) {
            [] => variant,
            removed => quote!(__p::Variant::removed(#variant, &[#(#removed),*])),
        }
    });
    quote!(const __VARIANTS: &'static [__p::Variant] = &[#(#variants),*];)
}

fn fields(body: &Body) -> TokenStream {
    let fields = body.stored().map(|field| self::field(body, field));
    quote!(const { &[#(#fields),*] })
}

fn field(body: &Body, field: &Field) -> TokenStream {
    let Field { name, member, ty, attributes, .. } = field;
    let relayout = field.as_relayout();
    let offset = if body.variant.is_some() { quote!(0) } else { quote!(__p::offset_of!(Self, #member)) };
    let mut shape = quote!(#relayout::SHAPE);
    if attributes.with.is_some() {
        let holding = holding(&shape, [field].into_iter());
        shape = quote!(const { &#holding });
    }
    let mut tokens = quote!(__p::Field::new(#name, #shape, #offset));
    let value = field.wrap(quote!(__value));
    let default = field.explicit_default(&quote!(__context));
    let probe = |ty: &TokenStream| quote!((&__p::Probe::<#ty>::NEW).__relayout_default_fn());

    if !attributes.aliases.is_empty() {
        let aliases = &attributes.aliases;
        let has_path = aliases.iter().any(|alias| alias.value().contains('.'));
        tokens = quote!(__p::Field::aliases(#tokens, &[#(#aliases),*], #has_path));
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
        let make = quote!(|__fill| __p::Fill::column(__fill, |__value: #ty| #value, |__context| #element));
        tokens = quote!(__p::Field::len_of(#tokens, #sibling, #make));
    } else if let Some(default) = default {
        let make = quote!(|__context| { let __value: #ty = #default; __p::Ok(#value) });
        let setter = if field.has_constant_default() { quote!(constant_default) } else { quote!(default) };
        tokens = quote!(__p::Field::#setter(#tokens, |__fill| __p::Fill::with(__fill, #make)));
    }
    // Turns a result of the field's type into one of the type that the library handles.
    let fill_with = |result| quote!(__p::Fill::with(__fill, |_| __p::Result::map(#result, |__value| #value)));
    if attributes.with.is_some() {
        let (probe, is_empty) = (probe(&quote!(#ty)), quote!((&__p::Probe::<#ty>::NEW).__relayout_starts_empty()));
        let make = fill_with(quote!(__p::Fill::default_of(#probe)));
        tokens =
            quote!(__p::Field::type_default(#tokens, || __p::Option::is_some(&#probe), || #is_empty, |__fill| #make));
    }
    if let Some(hook) = &attributes.from_old {
        let hook = typed(&hook.value, quote!(fn(__r::Value<'_>) -> __r::Result<#ty>));
        let make = fill_with(quote!(#hook(__old)));
        tokens = quote!(__p::Field::hook(#tokens, |__fill, __old, _| #make));
    }
    if let Some(step) = &attributes.step {
        let step = &step.value;
        let step = quote_spanned!(Span::call_site().located_at(step.span())=> (#step) as ::core::primitive::f64);
        tokens = quote!(__p::Field::step(#tokens, #step));
    }
    tokens
}

/// Adds the types of fields that are not stored as themselves to a shape, each with its parts three levels down.
fn holding<'a>(shape: &TokenStream, fields: impl Iterator<Item = &'a Field>) -> TokenStream {
    let part = quote!(let __probe = (&__probe).__relayout_part(); __each((&__probe).__relayout_unstored()););
    let types = fields.map(|field| &field.ty);
    quote!(__p::Shape::holding(#shape, |__each| {
        #(let __probe = __p::Probe::<#types>::NEW; __each((&__probe).__relayout_unstored()); #part #part #part)*
    }))
}

/// A hook as a function pointer, so that a wrong signature is reported at the hook's name.
pub fn typed(hook: &syn::Expr, signature: TokenStream) -> TokenStream {
    quote!(({ let __hook: #signature = #hook; __hook }))
}

fn optional(value: Option<TokenStream>) -> TokenStream {
    value.map_or_else(|| quote!(__p::None), |value| quote!(__p::Some(#value)))
}

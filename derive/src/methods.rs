//! Generates the trait's methods. A struct is treated as an enum of one variant with no tag.
//!
//! Every call is by its full path, since a trait in the user's scope can capture a method call. No
//! expression of the user's stands in an `unsafe` block. The `unsafe` calls are sound because they
//! name each field by the type and the position that the type's shape gives it.

use proc_macro2::{Literal, TokenStream};
use quote::quote;

use crate::archived::{bound, name_types};
use crate::model::{Body, Field, Item, with};
use crate::shape;

/// The body of each method.
struct Bodies {
    write: TokenStream,
    check: TokenStream,
    read: TokenStream,
    read_into: Option<TokenStream>,
    compare: TokenStream,
    upgrade: TokenStream,
    visit: TokenStream,
}

pub fn generate(item: &Item) -> TokenStream {
    let old = old();
    declare(
        item,
        if item.bodies.is_empty() {
            Bodies {
                write: quote!(match *__this {}),
                check: quote!(__p::Err(__p::Invalid)),
                read: quote!(::core::unreachable!("validation accepts no value of an enum with no variants")),
                read_into: None,
                compare: quote!(__p::Ordering::Equal),
                upgrade: quote!(__p::Err(__p::Old::unplanned(&#old))),
                visit: quote!(match *__this {}),
            }
        } else {
            let named = name_types(item);
            let after_naming = |body| quote!(#named #body);
            Bodies {
                write: after_naming(write(item, &quote!(Self))),
                check: check(item),
                read: after_naming(read(item)),
                read_into: read_into(item).map(after_naming),
                compare: after_naming(compare(item)),
                upgrade: after_naming(upgrade(item)),
                visit: after_naming(visit(item)),
            }
        },
    )
}

/// Generates the impl's items for a type that is stored through an adapter.
pub fn adapted(item: &Item, adapter: &syn::Type) -> TokenStream {
    let old = old();
    let with = with(&item.ty, adapter);
    let inner = quote!(<#with as __r::Relayout>);
    let methods = declare(
        item,
        Bodies {
            write: quote!(unsafe { #inner::__write(<#with>::from_ref(__this), __slot, __out) }),
            check: quote!(unsafe { #inner::__check(__at, __validator) }),
            read: quote!(__p::Ok(#inner::__read(__stored, __reader)?.0)),
            read_into: None,
            compare: quote!(#inner::__compare(__a, __b)),
            upgrade: quote!(__p::Ok(unsafe { __p::Old::inner::<#with>(&#old) }?.0)),
            visit: quote!(#inner::__visit(<#with>::from_ref(__this), __walk)),
        },
    );
    let shape = shape::finish(item, quote!(__p::Shape::via::<Self>(#inner::SHAPE)));
    quote! {
        type Archived = <__p::With<Self, <Self as __p::HasAdapter>::Adapter> as __r::Relayout>::Archived;
        const SHAPE: &'static __p::Shape = &#shape;
        #methods
    }
}

/// Generates the impl's items for a type with a mistake. They never run, since the build fails, but they keep the
/// mistake from being reported again wherever the type is used.
pub fn refused() -> TokenStream {
    let never = || quote!(::core::unreachable!());
    let methods = signatures(Bodies {
        write: never(),
        check: never(),
        read: never(),
        read_into: None,
        compare: never(),
        upgrade: never(),
        visit: never(),
    });
    quote! {
        type Archived = ();
        const SHAPE: &'static __p::Shape = <() as __r::Relayout>::SHAPE;
        #methods
    }
}

/// Declares the methods, and adds the type's `after_load` hook to its reading.
fn declare(item: &Item, bodies: Bodies) -> TokenStream {
    let Some(hook) = &item.attributes.after_load else { return signatures(bodies) };
    let hook = shape::typed(&hook.value, quote!(fn(&mut Self, &__r::Context<'_>) -> __r::Result<()>));
    let read = bodies.read;
    let read = quote!(__p::Reader::finish::<Self>(__reader, { #read }));
    let methods = signatures(Bodies { read, read_into: None, ..bodies });
    quote! {
        #methods
        #[inline]
        fn __after_load(__this: &mut Self, __context: &__r::Context<'_>) -> __r::Result<()> { #hook(__this, __context) }
    }
}

/// Declares the methods. All are `#[inline]`, so that none is compiled unless it is used.
///
/// `__upgrade` evaluates the user's defaults for skipped fields. The body of an `unsafe fn` may call
/// unsafe code with no `unsafe` block, so the lint against that is made an error there.
fn signatures(Bodies { write, check, read, read_into, compare, upgrade, visit }: Bodies) -> TokenStream {
    let old = old();
    let archived = quote!(<Self as __r::Relayout>::Archived);
    let read_into = read_into.into_iter();
    quote! {
        #[inline]
        unsafe fn __write(__this: &Self, __slot: *mut __p::u8, __out: &mut __p::Serializer<'_>) -> __r::Result<()> { #write }
        #[inline]
        unsafe fn __check(__at: *const __p::u8, __validator: &mut __p::Validator<'_>) -> __p::Checked { #check }
        #[inline]
        fn __read(__stored: &#archived, __reader: &__p::Reader<'_>) -> __r::Result<Self> { #read }
        #(#[inline]
        fn __read_into(__this: &mut Self, __stored: &#archived, __reader: &__p::Reader<'_>) -> __r::Result<()> { #read_into })*
        #[inline]
        fn __compare(__a: &#archived, __b: &#archived) -> __p::Ordering { #compare }
        #[inline]
        #[forbid(unsafe_op_in_unsafe_fn)]
        unsafe fn __upgrade(#old: __p::Old<'_>) -> __r::Result<Self> { #upgrade }
        #[inline]
        fn __visit<__V: __r::Visitor + ?::core::marker::Sized>(__this: &Self, __walk: &mut __p::LiveWalk<'_, __V>) -> __r::Result<()> { #visit }
    }
}

/// The name of the upgrade's argument, which the user's expressions cannot refer to.
fn old() -> syn::Ident {
    syn::Ident::new("__old", proc_macro2::Span::mixed_site())
}

fn numbered(item: &Item) -> impl Iterator<Item = (Literal, &Body)> {
    item.bodies.iter().enumerate().map(|(index, body)| (Literal::usize_unsuffixed(index), body))
}

/// Generates what `?` does, without its two trait calls, which cost compile time and stack in a dev build.
fn attempt(call: TokenStream) -> TokenStream {
    quote!(match #call { __p::Ok(__value) => __value, __p::Err(__error) => return __p::Err(__error) })
}

/// Generates code that makes each call in turn, and returns the first error.
fn in_turn(calls: impl Iterator<Item = TokenStream>) -> TokenStream {
    let mut calls: Vec<_> = calls.collect();
    let last = calls.pop().unwrap_or_else(|| quote!(__p::Ok(())));
    quote!(#(if let __error @ __p::Err(_) = #calls { return __error; })* #last)
}

/// Writes `__this`, whose type is `owner`: the type itself, or a remote one with the same fields.
pub fn write(item: &Item, owner: &TokenStream) -> TokenStream {
    let (tag, tag_size) = item.tag();
    let arms = numbered(item).map(|(index, body)| {
        let pattern = body.pattern(owner, 'a');
        let write_tag = item.is_enum.then(|| quote!(::core::ptr::write_unaligned(__slot as *mut __p::#tag, #index);));
        let fields = in_turn(body.stored().map(|field| {
            let (handled, value, label) = (field.handled(), field.wrap_ref(field.variable('a')), body.label(field));
            quote!(__p::Serializer::field::<#handled>(__out, #value, __p::Cursor::field::<#handled>(__cursor), #label))
        }));
        quote!(#pattern => { #write_tag #fields })
    });
    quote! {
        let __cursor = &mut __p::Cursor::new(__slot, #tag_size);
        unsafe { match __this { #(#arms)* } }
    }
}

fn check(item: &Item) -> TokenStream {
    let (tag, tag_size) = item.tag();
    let fields = |body: &Body| {
        in_turn(body.stored().map(|field| {
            let (handled, relayout) = (field.handled(), field.as_relayout());
            quote!(#relayout::__check(__p::Cursor::field::<#handled>(__cursor), __validator))
        }))
    };
    let checks = if item.is_enum {
        let last = Literal::usize_unsuffixed(item.bodies.len() - 1);
        let arms = numbered(item).filter(|(_, body)| body.stored().next().is_some()).map(|(index, body)| {
            let fields = fields(body);
            quote!(#index => { #fields })
        });
        quote!(match *(__at as *const __p::#tag) as __p::u32 {
            #(#arms)*
            __tag => if __tag > #last { __p::Err(__p::Invalid) } else { __p::Ok(()) },
        })
    } else {
        fields(&item.bodies[0])
    };
    quote! {
        let __cursor = &mut __p::Cursor::new(__at, #tag_size);
        unsafe { #checks }
    }
}

fn read(item: &Item) -> TokenStream {
    let arms = item.bodies.iter().map(|body| {
        let pattern = body.pattern(item.archived_ident(), 'a');
        let fields = body.stored().map(|field| {
            let (read, stored, label) = (field.reader(), bound(item, field, 'a'), body.label(field));
            let (variable, value) = (field.variable('f'), attempt(quote!(#read(__reader, #stored, #label))));
            quote!(let #variable = #value;)
        });
        let value = assemble(body, &quote!(__p::Reader::context(__reader)), false);
        quote!(#pattern => { #(#fields)* #value })
    });
    quote!(__p::Ok(match __stored { #(#arms)* }))
}

/// Generates `__read_into`, which reads field by field if the value already has the stored variant. The library
/// calls it only for a type whose reading cannot fail, so a type with an adapter needs none.
fn read_into(item: &Item) -> Option<TokenStream> {
    if item.fields().any(|field| field.attributes.with.is_some()) {
        return None;
    }
    let arms = item.bodies.iter().filter(|body| body.stored().next().is_some()).map(|body| {
        let (path, stored) = (body.path(quote!(Self)), body.pattern(item.archived_ident(), 'a'));
        let (members, variables) = (body.fields.iter().map(|field| &field.member), body.fields.iter().map(|field| field.variable('f')));
        let lent = body.fields.iter().filter(|field| is_lent(body, field));
        let (lent_members, lent_variables) = (lent.clone().map(|field| &field.member), lent.map(|field| field.variable('f')));
        let own: Vec<_> = body.fields.iter().filter(|field| is_lent(body, field)).map(|field| reset(body, field)).collect();
        let lent = (!own.is_empty()).then(|| {
            quote!(match <Self as __r::Relayout>::__default() {
                __p::Some(__make) => { let mut __base = __make(); #(__p::swap(#lent_variables, &mut __base.#lent_members);)* }
                __p::None => { #(#own)* }
            })
        });
        let skipped = body.fields.iter().filter(|field| field.is_skipped() && !is_lent(body, field)).map(|field| reset(body, field));
        let fields = in_turn(body.stored().map(|field| {
            let (read_into, value, stored) = (field.method("__read_into"), field.variable('f'), bound(item, field, 'a'));
            quote!(#read_into(#value, #stored, __reader))
        }));
        quote!((#path { #(#members: #variables),* }, #stored) => { #lent #(#skipped)* #fields })
    });
    let arms: Vec<_> = arms.collect();
    let otherwise = (item.bodies.len() > 1).then(
        || quote!((__this, _) => { *__this = <Self as __r::Relayout>::__read(__stored, __reader)?; __p::Ok(()) }),
    );
    (!arms.is_empty()).then(|| quote!(match (__this, __stored) { #(#arms)* #otherwise }))
}

fn reset(body: &Body, field: &Field) -> TokenStream {
    let (variable, value) = (field.variable('f'), skipped(body, field, &quote!(__p::Reader::context(__reader))));
    quote!(*#variable = #value;)
}

fn compare(item: &Item) -> TokenStream {
    let arms = item.bodies.iter().filter(|body| !item.is_enum || body.stored().next().is_some()).map(|body| {
        let (a, b) = (body.pattern(item.archived_ident(), 'a'), body.pattern(item.archived_ident(), 'b'));
        let fields = body.stored().map(|field| {
            let (compare, a, b) = (field.method("__compare"), bound(item, field, 'a'), bound(item, field, 'b'));
            quote!(#compare(#a, #b))
        });
        let mut fields: Vec<_> = fields.collect();
        let last = fields.pop().unwrap_or_else(|| quote!(__p::Ordering::Equal));
        quote!((#a, #b) => { #(match #fields { __p::Ordering::Equal => {} __order => return __order })* #last })
    });
    let (tag, _) = item.tag();
    // A `repr(u8)` or `repr(u16)` enum starts with its tag.
    let by_tag = (item.is_enum && (item.bodies.len() > 1 || item.bodies[0].stored().next().is_none())).then(|| {
        let tag_of = |value| quote!(unsafe { &*(::core::ptr::from_ref(#value) as *const __p::#tag) });
        let (a, b) = (tag_of(quote!(__a)), tag_of(quote!(__b)));
        quote!(_ => ::core::cmp::Ord::cmp(#a, #b))
    });
    quote!(match (__a, __b) { #(#arms)* #by_tag })
}

fn upgrade(item: &Item) -> TokenStream {
    let old = old();
    let build = |body: &Body| {
        let mut fields: Vec<_> = body.stored().enumerate().collect();
        // Hooks run first, so that a nested field that one has read does not count as dropped.
        fields.sort_by_key(|(_, field)| field.attributes.from_old.is_none());
        let method = if item.is_enum { quote!(field) } else { quote!(field_or_lent) };
        let fields = fields.iter().map(|(index, field)| {
            let (handled, variable) = (field.handled(), field.variable('f'));
            let value = attempt(quote!(unsafe { __p::Old::#method::<#handled>(&#old, #index) }));
            quote!(let #variable = #value;)
        });
        let value = assemble(body, &quote!(__p::Old::context(&#old)), !item.is_enum);
        // The value is assembled in a closure, so that a dev build does not hold its temporaries on the stack while
        // the fields recurse.
        quote!({ #(#fields)* (move || __p::Ok::<Self, __r::Error>(#value))() })
    };
    if !item.is_enum {
        return build(&item.bodies[0]);
    }
    let arms = numbered(item).map(|(index, body)| {
        let build = build(body);
        quote!(#index => #build)
    });
    quote!(match __p::Old::variant(&#old) { #(#arms)* _ => __p::Err(__p::Old::unplanned(&#old)) })
}

fn visit(item: &Item) -> TokenStream {
    let arms = numbered(item).map(|(index, body)| {
        let (pattern, style, name, len) =
            (body.pattern(quote!(Self), 'a'), body.style(), &body.name, body.stored().count());
        let begin = if item.is_enum {
            quote!(__p::LiveWalk::variant(__walk, #name, #index, #style, #len))
        } else {
            quote!(__p::LiveWalk::record(__walk, #style, #len))
        };
        let fields = body.stored().map(|field| {
            let (handled, name, value) = (field.handled(), &field.name, field.wrap_ref(field.variable('a')));
            quote!(__p::LiveWalk::field::<#handled>(__walk, #style, #name, #value))
        });
        let events = in_turn([begin].into_iter().chain(fields).chain([quote!(__p::LiveWalk::end(__walk))]));
        quote!(#pattern => { #events })
    });
    quote!(match __this { #(#arms)* })
}

/// Whether a field is skipped, and comes from its struct's `Default` if there is one.
fn is_lent(body: &Body, field: &Field) -> bool {
    body.variant.is_none() && field.is_skipped() && field.explicit_default(&TokenStream::new()).is_none()
}

/// Generates the value of a skipped field that is not taken from its struct's `Default`.
fn skipped(body: &Body, field: &Field, context: &TokenStream) -> TokenStream {
    let ty = &field.ty;
    match field.explicit_default(context) {
        Some(default) => quote!({ let __value: #ty = #default; __value }),
        None if body.variant.is_some() => quote!(<#ty as __p::SkippedDefault>::make()),
        None => quote!((&__p::Probe::<Self>::NEW).__relayout_skipped::<#ty>()),
    }
}

/// Builds the value from the stored fields' variables, which are `Option`s if `optional`.
///
/// A struct that needs its `Default` starts as that and has its other fields assigned, since
/// fields cannot be moved out of a type with `Drop`.
fn assemble(body: &Body, context: &TokenStream, optional: bool) -> TokenStream {
    let path = body.path(quote!(Self));
    let members = body.fields.iter().map(|field| &field.member);
    let value = |field: &Field| {
        let variable = field.variable('f');
        if field.is_skipped() { skipped(body, field, context) } else { field.unwrap(quote!(#variable)) }
    };
    let values = body.fields.iter().map(value);
    let direct = quote!(#path { #(#members: #values),* });
    let lends = body.fields.iter().any(|field| is_lent(body, field));
    let optional = optional && body.stored().next().is_some();
    if !optional && !lends {
        return direct;
    }

    let assigned = body.fields.iter().filter(|field| !is_lent(body, field)).map(|field| {
        let (member, variable, value) = (&field.member, field.variable('f'), value(field));
        match optional && !field.is_skipped() {
            true if field.attributes.with.is_some() => {
                quote!(__p::put(&mut __base.#member, __p::Option::map(#variable, |__with| __with.0));)
            }
            true => quote!(__p::put(&mut __base.#member, #variable);),
            false => quote!(__base.#member = #value;),
        }
    });
    let variables: Vec<_> = body.stored().map(|field| field.variable('f')).collect();
    let present = if optional { quote!(#(__p::Some(#variables),)*) } else { quote!(#(#variables,)*) };
    let default = quote!(<Self as __r::Relayout>::__default());
    let guard = lends.then(|| quote!(if __p::Option::is_none(&#default)));
    quote!(match (#(#variables,)*) {
        (#present) #guard => #direct,
        (#(#variables,)*) => {
            let mut __base = __p::Fill::default_of(#default)?;
            #(#assigned)*
            __base
        }
    })
}

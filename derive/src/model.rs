//! A struct or enum, as the generators see it.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Data, DeriveInput, Generics, Ident, LitStr, Member, Path, Type, Visibility, parse_quote};

use crate::attributes::{Attributes, Site};
use crate::{Errors, serde};

pub struct Item {
    pub ident: Ident,
    pub visibility: Visibility,
    pub generics: Generics,
    /// The type with its parameters.
    pub ty: Type,
    /// The path of the `relayout` crate.
    pub library: Path,
    pub attributes: Attributes,
    pub is_enum: bool,
    /// The variants of an enum, or the one body of a struct.
    pub bodies: Vec<Body>,
}

/// A struct or a variant.
pub struct Body {
    /// The name of the variant, or `None` for a struct.
    pub variant: Option<Ident>,
    pub name: String,
    pub attributes: Attributes,
    pub syntax: Syntax,
    pub fields: Vec<Field>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Unit,
    Unnamed,
    Named,
}

pub struct Field {
    pub member: Member,
    pub visibility: Visibility,
    pub ty: Type,
    /// Its stored name. For an unnamed field, that is its position among the stored fields.
    pub name: String,
    pub attributes: Attributes,
    /// Its position among all the fields.
    pub index: usize,
    /// The [handled](Field::handled) type as tokens and as text, and the spans of its first and last token. Every method
    /// needs these for every field, so they are worked out once.
    handled: TokenStream,
    pub spelled: String,
    is_built_in: bool,
    pub ends: (Span, Span),
}

impl Item {
    pub fn parse(input: &DeriveInput, errors: &mut Errors) -> Item {
        let (ident, (_, arguments, _)) = (&input.ident, input.generics.split_for_impl());
        let ty: Type = parse_quote!(#ident #arguments);
        let mut attributes = Attributes::parse(&input.attrs, Site::Type, errors);
        let serde = attributes.serde.is_some().then(|| serde::on_type(&input.attrs, &mut attributes, errors));
        // The fields of a type with an adapter are not stored, so serde's attributes on them do not matter.
        let serde = serde.filter(|_| attributes.adapter().is_none());
        let bodies = match &input.data {
            Data::Struct(data) => {
                vec![Body::parse(None, ident, (Attributes::default(), serde), &data.fields, &ty, errors)]
            }
            Data::Enum(data) => Vec::from_iter(data.variants.iter().map(|variant| {
                let mut attributes = Attributes::parse(&variant.attrs, Site::Variant, errors);
                let serde = serde.as_ref().map(|owner| serde::on_variant(variant, owner, &mut attributes, errors));
                Body::parse(
                    Some(variant.ident.clone()),
                    &variant.ident,
                    (attributes, serde),
                    &variant.fields,
                    &ty,
                    errors,
                )
            })),
            Data::Union(_) => Vec::new(),
        };
        let mut generics = input.generics.clone();
        ReplaceSelf(&ty).visit_generics_mut(&mut generics);
        Item {
            ident: ident.clone(),
            visibility: input.vis.clone(),
            generics,
            library: attributes.library.as_ref().map_or_else(|| parse_quote!(::relayout), |path| path.value.clone()),
            is_enum: matches!(input.data, Data::Enum(_)),
            ty,
            attributes,
            bodies,
        }
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.bodies.iter().flat_map(|body| &body.fields)
    }

    /// Whether it is an enum with no fields and no parameters.
    pub fn is_bare_enum(&self) -> bool {
        self.is_enum && !self.bodies.is_empty() && self.fields().next().is_none() && self.generics.params.is_empty()
    }

    /// The names that a struct or one of an enum's variants declares as removed.
    pub fn removed<'a>(&'a self, body: &'a Body) -> &'a [LitStr] {
        if self.is_enum { &body.attributes.removed } else { &self.attributes.removed }
    }

    pub fn archived_ident(&self) -> Ident {
        format_ident!("__Archived{}", self.ident.unraw(), span = Span::call_site())
    }

    /// Returns the type of the stored tag, and its size. A struct has no tag, so the size is 0.
    pub fn tag(&self) -> (Ident, usize) {
        let size = if !self.is_enum {
            0
        } else if self.bodies.len() <= 256 {
            1
        } else {
            2
        };
        (Ident::new(if size == 2 { "u16" } else { "u8" }, Span::call_site()), size)
    }
}

impl Body {
    fn parse(
        variant: Option<Ident>,
        ident: &Ident,
        (attributes, serde): (Attributes, Option<serde::Inherited>),
        fields: &syn::Fields,
        this: &Type,
        errors: &mut Errors,
    ) -> Body {
        let mut stored = 0;
        let parsed = fields.iter().zip(fields.members()).enumerate().map(|(index, (field, member))| {
            let mut attributes = Attributes::parse(&field.attrs, Site::Field, errors);
            if let Some(owner) = &serde {
                serde::on_field(field, &member, owner, &mut attributes, errors);
            }
            let name = field.ident.as_ref().map_or_else(|| stored.to_string(), |ident| stored_name(ident, &attributes));
            stored += usize::from(attributes.skip.is_none());
            let mut ty = field.ty.clone();
            ReplaceSelf(this).visit_type_mut(&mut ty);
            attributes.with.iter_mut().for_each(|adapter| ReplaceSelf(this).visit_type_mut(&mut adapter.value));
            let handled = attributes.with.as_ref().map_or_else(|| quote!(#ty), |adapter| with(&ty, &adapter.value));
            let (visibility, spelled, ends) = (field.vis.clone(), handled.to_string(), ends(&handled));
            Field {
                member,
                visibility,
                ty,
                name,
                attributes,
                index,
                handled,
                is_built_in: is_built_in(&spelled),
                spelled,
                ends,
            }
        });
        let syntax = match fields {
            syn::Fields::Named(_) => Syntax::Named,
            syn::Fields::Unnamed(_) => Syntax::Unnamed,
            syn::Fields::Unit => Syntax::Unit,
        };
        Body { variant, name: stored_name(ident, &attributes), attributes, syntax, fields: parsed.collect() }
    }

    pub fn stored(&self) -> impl Iterator<Item = &Field> + Clone {
        self.fields.iter().filter(|field| !field.is_skipped())
    }

    /// The library's `Style` of the stored fields.
    pub fn style(&self) -> TokenStream {
        match (self.syntax, self.stored().count()) {
            (Syntax::Unit, _) => quote!(__p::Style::Unit),
            (Syntax::Unnamed, 1) => quote!(__p::Style::Newtype),
            (Syntax::Unnamed, _) => quote!(__p::Style::Tuple),
            (Syntax::Named, _) => quote!(__p::Style::Named),
        }
    }

    /// Returns the path `owner` for a struct, or `owner::Variant` for a variant.
    pub fn path(&self, owner: impl quote::ToTokens) -> TokenStream {
        let variant = self.variant.iter();
        quote!(#owner #(::#variant)*)
    }

    /// A pattern that binds the stored fields to their [`variable`](Field::variable)s.
    pub fn pattern(&self, owner: impl quote::ToTokens, prefix: char) -> TokenStream {
        let path = self.path(owner);
        // Each binding covers the same tokens as its field's type, so that a missing derive is reported only once.
        let bindings = self.stored().map(|field| {
            let (mut member, variable, first) = (field.member.clone(), field.variable(prefix), field.ends.0);
            match &mut member {
                Member::Named(name) => name.set_span(first),
                Member::Unnamed(index) => index.span = first,
            }
            quote_spanned!(first=> #member: #variable)
        });
        quote!(#path { #(#bindings,)* .. })
    }

    /// What a field is called in the path of an error.
    pub fn label(&self, field: &Field) -> String {
        if self.variant.is_some() { format!("{}.{}", self.name, field.name) } else { field.name.clone() }
    }
}

impl Field {
    pub fn is_skipped(&self) -> bool {
        self.attributes.skip.is_some()
    }

    pub fn variable(&self, prefix: char) -> Ident {
        format_ident!("__{prefix}{}", self.index, span = self.ends.1)
    }

    /// Returns the type that the library sees the field as: its own type, or `With<…>` if it has an adapter.
    pub fn handled(&self) -> &TokenStream {
        &self.handled
    }

    /// Whether the field's type is surely `Relayout`, so that no compile time need go into a good error for it.
    pub fn is_built_in(&self) -> bool {
        self.is_built_in
    }

    /// Returns `<Handled as Relayout>`, with a span that makes an error about a missing impl point at the field's
    /// type.
    pub fn as_relayout(&self) -> TokenStream {
        // The path keeps the macro's span, so that a user's lints pass over it.
        let (handled, relayout) = (self.handled(), quote!(__r::Relayout));
        quote_spanned!(self.ends.0=> <#handled as #relayout>)
    }

    /// Returns the field's stored type, with a span that covers the field's own type.
    pub fn archived(&self) -> TokenStream {
        let relayout = self.as_relayout();
        quote_spanned!(self.ends.1=> #relayout::Archived)
    }

    /// The path of one of the field type's methods. Like [`archived`](Field::archived), it covers the same tokens as
    /// the type, so that the compiler reports a missing derive only once.
    pub fn method(&self, name: &str) -> TokenStream {
        let (relayout, last) = (self.as_relayout(), self.ends.1);
        let name = Ident::new(name, last);
        quote_spanned!(last=> #relayout::#name)
    }

    /// The path of the function that reads the field, which covers those tokens too.
    pub fn reader(&self) -> TokenStream {
        let (handled, reader) = (self.handled(), quote!(__p::Reader));
        let (first, last) = self.ends;
        let open = quote_spanned!(first=> <#reader>::field::<#handled);
        quote_spanned!(last=> #open>)
    }

    /// Converts a value of the field's type to the [`handled`](Field::handled) type.
    pub fn wrap(&self, value: TokenStream) -> TokenStream {
        let handled = self.handled();
        if self.attributes.with.is_some() { quote!(<#handled>::new(#value)) } else { value }
    }

    /// Converts a reference to the field to a reference to the handled type.
    pub fn wrap_ref(&self, reference: impl quote::ToTokens) -> TokenStream {
        let handled = self.handled();
        if self.attributes.with.is_some() { quote!(<#handled>::from_ref(#reference)) } else { quote!(#reference) }
    }

    /// Converts a value of the handled type to the field's type.
    pub fn unwrap(&self, value: TokenStream) -> TokenStream {
        if self.attributes.with.is_some() { quote!(#value.0) } else { value }
    }

    /// The default that an attribute gives, as an expression that may use `?` and `context`.
    pub fn explicit_default(&self, context: &TokenStream) -> Option<TokenStream> {
        match (&self.attributes.default, &self.attributes.from_context) {
            (Some(default), _) => Some(match &default.value {
                Some(expression) => quote!(#expression),
                None => quote_spanned!(default.name.span()=> ::core::default::Default::default()),
            }),
            (_, Some(function)) => {
                let function = &function.value;
                Some(quote_spanned!(function.span()=> __p::with_context(#function, #context)?))
            }
            _ => None,
        }
    }

    /// Whether `default` stands alone, or gives a literal.
    pub fn has_constant_default(&self) -> bool {
        self.attributes.default.as_ref().is_some_and(|default| default.value.as_ref().is_none_or(is_literal))
    }
}

/// Whether an expression is a literal, perhaps negated, or an array of such.
fn is_literal(expression: &syn::Expr) -> bool {
    match expression {
        syn::Expr::Lit(_) => true,
        syn::Expr::Unary(unary) => matches!(unary.op, syn::UnOp::Neg(_)) && is_literal(&unary.expr),
        syn::Expr::Array(array) => array.elems.iter().all(is_literal),
        syn::Expr::Repeat(repeat) => is_literal(&repeat.expr),
        syn::Expr::Group(group) => is_literal(&group.expr),
        _ => false,
    }
}

fn is_built_in(spelled: &str) -> bool {
    const BUILT_IN: [&str; 15] = [
        "bool", "f32", "f64", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "usize", "String", "Option", "Vec",
    ];
    let mut words = spelled.split([' ', '<', '>', '[', ']', ';']);
    words.all(|word| BUILT_IN.contains(&word) || word.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Returns `With<ty, adapter>`, with a span that makes errors point at the adapter.
pub fn with(ty: &Type, adapter: &Type) -> TokenStream {
    let (first, last) = ends(adapter);
    let open = quote_spanned!(first=> __p::With<#ty, #adapter);
    quote_spanned!(last=> #open>)
}

/// The spans of the first and last token. Stable Rust cannot join them.
pub fn ends(tokens: impl quote::ToTokens) -> (Span, Span) {
    let mut spans = tokens.into_token_stream().into_iter().map(|token| token.span());
    let first = spans.next().unwrap_or_else(Span::call_site);
    (first, spans.last().unwrap_or(first))
}

fn stored_name(ident: &Ident, attributes: &Attributes) -> String {
    attributes.rename.as_ref().map_or_else(|| ident.unraw().to_string(), |name| name.value.value())
}

/// Replaces `Self` by the type's name. Inside the archived type, `Self` would mean the archived type.
struct ReplaceSelf<'a>(&'a Type);

impl VisitMut for ReplaceSelf<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::Path(path) if path.qself.is_none() && path.path.is_ident("Self") => *ty = self.0.clone(),
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }

    fn visit_expr_path_mut(&mut self, expression: &mut syn::ExprPath) {
        let (this, mut segments) = (self.0, expression.path.segments.iter());
        if segments.next().is_some_and(|first| first.ident == "Self") && segments.len() > 0 {
            *expression = parse_quote!(<#this> #(::#segments)*);
        } else {
            visit_mut::visit_expr_path_mut(self, expression);
        }
    }
}

//! Works out the bounds that the impl for a generic type needs on its parameters.
//!
//! A bound on each field's whole type would be exact, but the compiler cannot prove such a bound for a
//! recursive type. So, as in serde, the bounds go on the parameters that the stored fields mention.

use std::collections::BTreeSet;

use proc_macro2::TokenTree;
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{GenericArgument, GenericParam, Generics, Ident, PathArguments, Type, WherePredicate, parse_quote};

use crate::model::Item;

/// Returns the type's generics, with every bound that the impl needs added to the `where` clause.
pub fn generics(item: &Item) -> Generics {
    let mut generics = item.generics.clone();
    let mut finder = Finder {
        parameters: generics.type_params().map(|parameter| parameter.ident.clone()).collect(),
        own_name: item.ident.clone(),
        maybe_unsized: maybe_unsized(&generics),
        bounds: Vec::new(),
    };
    for parameter in &generics.params {
        match parameter {
            GenericParam::Type(syn::TypeParam { ident, .. }) => finder.bounds.push(parse_quote!(#ident: 'static)),
            GenericParam::Lifetime(syn::LifetimeParam { lifetime, .. }) => {
                finder.bounds.push(parse_quote!(#lifetime: 'static))
            }
            GenericParam::Const(_) => {}
        }
    }
    let ty = &item.ty;
    if let Some(default) = &item.attributes.default {
        let span = default.name.span();
        // The bound takes the position of the attribute, so that a missing `Default` is reported there.
        let ty = ty.to_token_stream().into_iter().map(|mut token| {
            token.set_span(token.span().located_at(span));
            token
        });
        finder.bounds.push(syn::parse_quote_spanned!(span=> #(#ty)*: ::core::default::Default));
    }
    match (&item.attributes.bound, &item.attributes.with) {
        (Some(bounds), _) => finder.bounds.extend(bounds.value.iter().cloned()),
        (_, Some(adapter)) => finder.adapter(ty, &adapter.value),
        _ if finder.parameters.is_empty() => {}
        _ if item.attributes.stored_as().is_some() => finder.conversion(item),
        _ => finder.fields(item),
    }
    let mut seen = BTreeSet::new();
    finder.bounds.retain(|bound| seen.insert(bound.to_token_stream().to_string()));
    generics.make_where_clause().predicates.extend(finder.bounds);
    generics
}

/// Returns the names of the parameters that are `?Sized`.
fn maybe_unsized(generics: &Generics) -> BTreeSet<String> {
    let inline = generics.type_params().map(|parameter| (parameter.ident.to_string(), &parameter.bounds));
    let clauses = generics.where_clause.iter().flat_map(|clause| &clause.predicates).filter_map(|bound| match bound {
        WherePredicate::Type(bound) => Some((bound.bounded_ty.to_token_stream().to_string(), &bound.bounds)),
        _ => None,
    });
    let is_maybe = |bound: &syn::TypeParamBound| {
        matches!(bound, syn::TypeParamBound::Trait(syn::TraitBound { modifier: syn::TraitBoundModifier::Maybe(_), .. }))
    };
    inline.chain(clauses).filter(|(_, bounds)| bounds.iter().any(is_maybe)).map(|(name, _)| name).collect()
}

/// Walks the types of fields, and collects the bounds that they need.
struct Finder {
    parameters: Vec<Ident>,
    /// The name of the type itself.
    own_name: Ident,
    maybe_unsized: BTreeSet<String>,
    bounds: Vec<WherePredicate>,
}

impl Finder {
    fn fields(&mut self, item: &Item) {
        for field in item.fields() {
            let (ty, attributes) = (&field.ty, &field.attributes);
            let needs_default = match &attributes.default {
                Some(default) => default.value.is_none() && attributes.len_of.is_none(),
                None => {
                    field.is_skipped()
                        && attributes.from_context.is_none()
                        && (item.is_enum || item.attributes.default.is_none())
                }
            };
            if needs_default {
                self.require(ty, quote!(__p::Default));
            }
            match &attributes.with {
                Some(adapter) => self.adapter(ty, &adapter.value),
                None if field.is_skipped() => {}
                None => self.visit_type(ty),
            }
        }
    }

    fn conversion(&mut self, item: &Item) {
        let (ty, Some(stored)) = (&item.ty, item.attributes.stored_as()) else { return };
        self.visit_type(stored);
        self.require(ty, quote!(::core::clone::Clone + ::core::convert::Into<#stored>));
        self.bounds.push(match item.attributes.try_from {
            Some(_) => parse_quote!(#stored: ::core::convert::TryInto<#ty, Error: ::core::fmt::Display>),
            None => parse_quote!(#stored: ::core::convert::Into<#ty>),
        });
    }

    fn adapter(&mut self, ty: &Type, adapter: &Type) {
        if self.is_generic(quote!(#ty #adapter)) {
            self.bounds.push(parse_quote!(#adapter: __r::Adapter<#ty>));
        }
    }

    /// Adds a bound on `ty`, if `ty` mentions a type parameter.
    fn require(&mut self, ty: &Type, bound: proc_macro2::TokenStream) {
        if self.is_generic(ty.to_token_stream()) {
            self.bounds.push(parse_quote!(#ty: #bound));
        }
    }

    /// Whether the tokens mention a type parameter.
    fn is_generic(&self, tokens: proc_macro2::TokenStream) -> bool {
        tokens.into_iter().any(|token| match token {
            TokenTree::Ident(ident) => self.parameters.contains(&ident),
            TokenTree::Group(group) => self.is_generic(group.stream()),
            _ => false,
        })
    }
}

impl Visit<'_> for Finder {
    fn visit_type(&mut self, ty: &Type) {
        let Type::Path(syn::TypePath { qself, path }) = ty else { return visit::visit_type(self, ty) };
        let (Some(first), Some(last)) = (path.segments.first(), path.segments.last()) else { return };
        if qself.is_some() || (path.leading_colon.is_none() && self.parameters.contains(&first.ident)) {
            return self.require(ty, quote!(__r::Relayout));
        }
        let PathArguments::AngleBracketed(arguments) = &last.arguments else { return };
        let types = arguments.args.iter().filter_map(|argument| match argument {
            GenericArgument::Type(ty) => Some(ty),
            _ => None,
        });
        let is_local =
            path.leading_colon.is_none() && path.segments.iter().rev().skip(1).all(|part| part.ident == "self");
        if is_local && last.ident == self.own_name {
            // A parameter that the type passes on to itself needs only the bounds that its other uses give it.
            for (argument, parameter) in types.zip(self.parameters.clone()) {
                if !matches!(argument, Type::Path(own) if own.qself.is_none() && own.path.is_ident(&parameter)) {
                    self.visit_type(argument);
                }
            }
            return;
        }
        let (hashed, ordered) = (quote!(__p::Hash + ::core::cmp::Eq), quote!(::core::cmp::Ord));
        // `of_first` is a further bound that the first type argument needs, as the key of a map does.
        // `stored` is the number of type arguments that are stored. An argument after those is a hasher.
        let (of_first, stored) = match &*last.ident.to_string() {
            "PhantomData" => return,
            // For a `?Sized` parameter the bound goes on the pointer, because `Box<str>` is `Relayout`
            // although `str` is not.
            "Box" | "Rc" | "Arc"
                if types.clone().all(|held| self.maybe_unsized.contains(&held.to_token_stream().to_string())) =>
            {
                return self.require(ty, quote!(__r::Relayout));
            }
            "HashMap" | "IndexMap" => (Some(hashed), 2),
            "HashSet" | "IndexSet" => (Some(hashed), 1),
            "SparseSecondaryMap" => (None, 2),
            "BTreeMap" | "BTreeSet" | "BinaryHeap" => (Some(ordered), usize::MAX),
            "Cell" => (Some(quote!(::core::marker::Copy)), usize::MAX),
            _ => (None, usize::MAX),
        };
        for (position, argument) in types.enumerate() {
            if let (0, Some(bound)) = (position, &of_first) {
                self.require(argument, bound.clone());
            }
            if position < stored {
                self.visit_type(argument);
            } else {
                self.require(argument, quote!(__p::BuildHasher + __p::Default));
            }
        }
    }
}

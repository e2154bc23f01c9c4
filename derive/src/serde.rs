//! Reads serde's attributes, for a type with `#[relayout(serde)]`.
//!
//! Each is turned into the attribute of ours that means the same, unless that one is written too. The others
//! concern only serde's formats, and are passed over.

use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::{Attribute, Expr, Ident, LitStr, Member, Token, parse_quote};

use crate::Errors;
use crate::attributes::{Attributes, Set};

/// What a type's or a variant's serde attributes say about its parts.
#[derive(Clone, Default)]
pub struct Inherited {
    /// The case of the names of its fields, or of an enum's variants.
    case: Option<LitStr>,
    /// The case of the names of the fields in an enum's variants.
    field_case: Option<LitStr>,
    /// Whether missing fields come from the struct's default, and the function for that if it is not `Default`.
    default: Option<Option<Expr>>,
}

/// Honours the attributes on a type.
pub fn on_type(written: &[Attribute], ours: &mut Attributes, errors: &mut Errors) -> Inherited {
    let mut inherited = Inherited::default();
    each(written, errors, |name, meta| {
        match name {
            "rename_all" => inherited.case = names(meta)?.into_iter().next(),
            "rename_all_fields" => inherited.field_case = names(meta)?.into_iter().next(),
            "default" => inherited.default = Some(function_call(meta)?),
            "from" | "try_from" | "into" | "remote" if ours.with.is_none() => {
                let slot = match name {
                    "from" => &mut ours.from,
                    "try_from" => &mut ours.try_from,
                    "into" => &mut ours.into,
                    _ => &mut ours.remote,
                };
                fill(slot, meta, text(meta)?.parse()?);
            }
            _ => pass_over(meta)?,
        }
        Ok(())
    });
    if let Some(None) = inherited.default {
        ours.default.get_or_insert(Set { name: parse_quote!(default), value: None });
    }
    inherited
}

/// Honours the attributes on a variant.
pub fn on_variant(variant: &syn::Variant, owner: &Inherited, ours: &mut Attributes, errors: &mut Errors) -> Inherited {
    let mut inherited = Inherited { case: owner.field_case.clone(), ..Inherited::default() };
    each(&variant.attrs, errors, |name, meta| {
        match name {
            "rename_all" => inherited.case = names(meta)?.into_iter().next(),
            "other" => fill(&mut ours.other, meta, ()),
            _ => naming(name, meta, ours)?,
        }
        Ok(())
    });
    apply_case(&variant.ident, true, owner, ours, errors);
    inherited
}

/// Honours the attributes on a field.
pub fn on_field(field: &syn::Field, member: &Member, owner: &Inherited, ours: &mut Attributes, errors: &mut Errors) {
    let (mut named, mut default, mut skip) = (Attributes::default(), None, None);
    each(&field.attrs, errors, |name, meta| {
        match name {
            "skip" | "skip_serializing" | "skip_deserializing" => fill(&mut skip, meta, ()),
            "default" => fill(&mut default, meta, function_call(meta)?),
            _ => naming(name, meta, &mut named)?,
        }
        Ok(())
    });
    // A field with an attribute about its storage is meant to be stored, although serde skips it.
    if let Some(skip) = skip.filter(|_| ours.skip.is_none() && ours.about_storage().next().is_none()) {
        // Unlike ours, serde's `skip` uses the struct's default only if it is told to.
        if owner.default.is_none() {
            default.get_or_insert(Set { name: skip.name.clone(), value: None });
        }
        ours.skip = Some(skip);
    }
    if let Some(Some(call)) = &owner.default {
        default.get_or_insert(Set { name: parse_quote!(default), value: Some(parse_quote!(#call.#member)) });
    }
    if ours.default.is_none() && ours.from_context.is_none() && ours.len_of.is_none() {
        ours.default = default;
    }
    if let Some(ident) = field.ident.as_ref().filter(|_| ours.skip.is_none()) {
        ours.rename = ours.rename.take().or(named.rename);
        named.aliases.into_iter().for_each(|alias| add_alias(ours, alias));
        apply_case(ident, false, owner, ours, errors);
    }
}

fn each(
    written: &[Attribute],
    errors: &mut Errors,
    mut read: impl FnMut(&str, &ParseNestedMeta<'_>) -> syn::Result<()>,
) {
    for attribute in written.iter().filter(|attribute| attribute.path().is_ident("serde")) {
        let name = |meta: &ParseNestedMeta<'_>| meta.path.get_ident().map(Ident::to_string).unwrap_or_default();
        if let Err(error) = attribute.parse_nested_meta(|meta| read(&name(&meta), &meta)) {
            errors.push(error);
        }
    }
}

/// Reads `rename` or `alias`, and passes over anything else.
fn naming(name: &str, meta: &ParseNestedMeta<'_>, ours: &mut Attributes) -> syn::Result<()> {
    match name {
        "alias" => add_alias(ours, text(meta)?),
        "rename" => {
            let mut names = names(meta)?.into_iter();
            names.next().into_iter().for_each(|stored| fill(&mut ours.rename, meta, stored));
            names.for_each(|alias| add_alias(ours, alias));
        }
        _ => pass_over(meta)?,
    }
    Ok(())
}

fn add_alias(ours: &mut Attributes, alias: LitStr) {
    if ours.aliases.iter().all(|known| known.value() != alias.value()) {
        ours.aliases.push(alias);
    }
}

fn fill<T>(slot: &mut Option<Set<T>>, meta: &ParseNestedMeta<'_>, value: T) {
    slot.get_or_insert(Set { name: meta.path.clone(), value });
}

fn text(meta: &ParseNestedMeta<'_>) -> syn::Result<LitStr> {
    meta.value()?.parse()
}

/// Reads `= "name"`, or a name for each direction. The one for serializing comes first.
fn names(meta: &ParseNestedMeta<'_>) -> syn::Result<Vec<LitStr>> {
    if meta.input.peek(Token![=]) {
        return Ok(vec![text(meta)?]);
    }
    let mut names = Vec::new();
    meta.parse_nested_meta(|direction| {
        let position = if direction.path.is_ident("serialize") { 0 } else { names.len() };
        text(&direction).map(|name| names.insert(position, name))
    })?;
    Ok(names)
}

/// Reads the function in `default = "function"`, if one is named, and returns a call of it.
fn function_call(meta: &ParseNestedMeta<'_>) -> syn::Result<Option<Expr>> {
    let function = meta.input.peek(Token![=]).then(|| text(meta)?.parse::<syn::ExprPath>()).transpose()?;
    Ok(function.map(|function| parse_quote!(#function())))
}

fn pass_over(meta: &ParseNestedMeta<'_>) -> syn::Result<()> {
    while !meta.input.is_empty() && !meta.input.peek(Token![,]) {
        meta.input.parse::<proc_macro2::TokenTree>()?;
    }
    Ok(())
}

/// Gives a field or a variant the name that its owner's `rename_all` makes of `ident`.
fn apply_case(ident: &Ident, is_variant: bool, owner: &Inherited, ours: &mut Attributes, errors: &mut Errors) {
    let Some(case) = owner.case.as_ref().filter(|_| ours.rename.is_none()) else { return };
    match in_case(&ident.unraw().to_string(), is_variant, &case.value()) {
        Some(name) => ours.rename = Some(Set { name: parse_quote!(rename), value: LitStr::new(&name, ident.span()) }),
        None => errors.at(case, "this is not one of serde's cases"),
    }
}

fn in_case(name: &str, is_variant: bool, case: &str) -> Option<String> {
    let with_first = |word: &str, change: fn(&char) -> char| {
        String::from_iter(word.chars().take(1).map(|first| change(&first)).chain(word.chars().skip(1)))
    };
    let (pascal, snake) = if is_variant {
        let letters = name.chars().enumerate().flat_map(|(position, letter)| {
            (position > 0 && letter.is_uppercase()).then_some('_').into_iter().chain([letter.to_ascii_lowercase()])
        });
        (name.to_owned(), String::from_iter(letters))
    } else {
        (String::from_iter(name.split('_').map(|word| with_first(word, char::to_ascii_uppercase))), name.to_owned())
    };
    Some(match case {
        "lowercase" if is_variant => name.to_ascii_lowercase(),
        "UPPERCASE" => name.to_ascii_uppercase(),
        "PascalCase" => pascal,
        "camelCase" => with_first(&pascal, char::to_ascii_lowercase),
        "lowercase" | "snake_case" => snake,
        "SCREAMING_SNAKE_CASE" => snake.to_ascii_uppercase(),
        "kebab-case" => snake.replace('_', "-"),
        "SCREAMING-KEBAB-CASE" => snake.replace('_', "-").to_ascii_uppercase(),
        _ => return None,
    })
}

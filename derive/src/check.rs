//! Finds the mistakes that parsing lets through.

use std::collections::BTreeSet;

use quote::ToTokens;
use syn::{Data, DeriveInput, Expr, GenericArgument, Lit, LitStr, PathArguments, Type, UnOp};

use crate::Errors;
use crate::attributes::name;
use crate::model::{Body, Field, Item, Syntax};

/// The format sets these two limits.
const MAX_NAME_BYTES: usize = 255;
const MAX_VARIANTS: usize = 1 << 16;

pub fn item(item: &Item, input: &DeriveInput, errors: &mut Errors) {
    let attributes = &item.attributes;
    if let Some(expression) = attributes.default.as_ref().and_then(|default| default.value.as_ref()) {
        errors.at(expression, "on a type, write just `default`, and implement `Default`");
    }
    conversions(item, errors);
    if attributes.adapter().is_some() {
        let of_upgrades = [name(&attributes.revision), name(&attributes.migrate), name(&attributes.from_old)];
        for name in of_upgrades.into_iter().chain([name(&attributes.compare), name(&attributes.copy)]).flatten() {
            errors.at(name, "this type is stored as its adapter's `Stored` type; put the attribute there");
        }
        for name in attributes.removed.iter().chain(item.bodies.iter().flat_map(|body| &body.attributes.removed)) {
            errors.at(name, "this type is stored as its adapter's `Stored` type; put `removed` there");
        }
        let fields = item.fields().flat_map(|field| {
            let skip = name(&field.attributes.skip).or(name(&field.attributes.default));
            field.attributes.about_storage().chain(skip.map(ToTokens::to_token_stream))
        });
        fields.for_each(|name| errors.at(name, "the adapter stores this type, so its fields' attributes do nothing"));
        return;
    }

    if let Data::Union(data) = &input.data {
        errors.at(
            data.union_token,
            "a union cannot be stored; use an enum, or `#[relayout(with = Adapter)]` on the union",
        );
    }
    for attribute in input.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")) {
        let words = attribute.meta.require_list().into_iter().flat_map(|list| list.tokens.clone());
        for word in words.filter(|word| word.to_string() == "packed") {
            errors.at(word, "a packed struct cannot be stored; remove `packed`, or use `#[relayout(with = Adapter)]`");
        }
    }
    if attributes.revision.as_ref().is_none_or(|revision| revision.value == 0) {
        for hook in name(&attributes.migrate).into_iter().chain(name(&attributes.from_old)) {
            errors.at(hook, "this hook runs on data of a lower revision; add `revision = 1` or higher");
        }
    }
    if item.bodies.len() > MAX_VARIANTS {
        errors.at(&item.ident, "an enum may have at most 65,536 variants");
    }
    if item.ident.to_string().len() > MAX_NAME_BYTES {
        errors.at(&item.ident, "a stored type's name may take at most 255 bytes");
    }
    variants(item, errors);
    for name in attributes.removed.iter().filter(|_| item.is_enum) {
        errors.at(name, "`removed` names a field, so put it on the variant that had the field; a removed variant is replaced by the one marked `other`");
    }
    for body in &item.bodies {
        fields(body, errors);
        removed(item.removed(body), body, errors);
    }
}

/// A type is stored in one way: by its fields, through an adapter, or as the type that it converts to.
fn conversions(item: &Item, errors: &mut Errors) {
    let attributes = &item.attributes;
    if let (Some(_), Some(second)) = (&attributes.from, &attributes.try_from) {
        errors.at(&second.name, "`from` and `try_from` both say how the type is loaded; keep one");
    }
    if let Some(with) = attributes.with.as_ref().filter(|_| attributes.stored_as().is_some()) {
        errors
            .at(&with.name, "this type is stored as the one that it converts to; keep either `with` or the conversion");
    }
    match &attributes.remote {
        Some(remote) if attributes.adapter().is_some() => {
            errors.at(&remote.name, "`remote` stores the other type's fields; to convert it, implement `Adapter`");
        }
        Some(remote) if !matches!(remote.value, Type::Path(_)) || item.bodies.is_empty() => {
            errors.at(
                &remote.value,
                "`remote` must name a struct or an enum with the same fields or variants as this one",
            );
        }
        _ => {}
    }
}

/// Checks that no removed name is still in use. A stored field of that name could otherwise be either kept or
/// dropped.
fn removed(names: &[LitStr], body: &Body, errors: &mut Errors) {
    let mut seen = BTreeSet::new();
    let may_be_added = |field: &Field| field.attributes.default.is_some() || field.attributes.from_context.is_some();
    if let Some(name) = names.first().filter(|_| body.syntax == Syntax::Unnamed && body.stored().any(may_be_added)) {
        errors.at(name, "unnamed fields cannot be both removed and added, since positions could not tell old data from new; raise the `revision`, and convert old data in a `from_old` hook");
    }
    for name in names {
        let text = name.value();
        let has_alias = |field: &Field| field.attributes.aliases.iter().any(|alias| alias.value() == text);
        if body.stored().any(|field| (body.syntax == Syntax::Named && field.name == text) || has_alias(field)) {
            errors.at(name, format!("`{text}` is the stored name or an alias of a field, so it is not removed; give a new field another stored name with `rename`"));
        } else {
            stored_name(&text, name, &mut seen, errors);
        }
    }
}

fn variants(item: &Item, errors: &mut Errors) {
    let takers = item.bodies.iter().filter_map(|body| Some((body, name(&body.attributes.takes_old)?)));
    for (position, (body, name)) in takers.enumerate() {
        if position > 0 {
            errors.at(name, "only one variant can be `from_old`; to choose among several, write a hook on the enum");
        } else if body.stored().next().is_none() {
            errors.at(name, "`from_old` goes on a variant with a field that the old value can go into");
        }
    }
    let (mut names, mut aliases, mut others) = (BTreeSet::new(), BTreeSet::new(), 0);
    for body in item.bodies.iter().filter(|body| body.variant.is_some()) {
        let at =
            body.attributes.rename.as_ref().map_or(body.variant.to_token_stream(), |name| name.value.to_token_stream());
        stored_name(&body.name, at, &mut names, errors);
        for alias in body.attributes.aliases.iter().filter(|alias| !aliases.insert(alias.value())) {
            errors.at(alias, "this alias is given twice; a stored variant becomes one variant");
        }
        if let Some(other) = name(&body.attributes.other) {
            others += 1;
            if others > 1 {
                errors.at(other, "only one variant can be `other`");
            } else if body.stored().next().is_some() {
                errors.at(other, "`other` goes on a unit variant, since nothing could fill its fields");
            }
        }
    }
}

fn fields(body: &Body, errors: &mut Errors) {
    let mut names = BTreeSet::new();
    for field in &body.fields {
        let attributes = &field.attributes;
        if let (Some(_), Some(second)) = (&attributes.default, &attributes.from_context) {
            errors.at(&second.name, "`default` and `from_context` both give the default; keep one");
        }
        if field.is_skipped() {
            attributes
                .about_storage()
                .for_each(|name| errors.at(name, "a skipped field is not stored; remove this or `skip`"));
            continue;
        }
        if attributes.with.is_none() {
            pointers(&field.ty, errors);
        }
        match &attributes.rename {
            Some(rename) if body.syntax == Syntax::Unnamed => {
                errors.at(&rename.name, "an unnamed field is stored by its position; name it, or remove `rename`");
            }
            Some(rename) => stored_name(&field.name, &rename.value, &mut names, errors),
            None => stored_name(&field.name, &field.member, &mut names, errors),
        }
        if let Some(len_of) = &attributes.len_of
            && sibling(body, field).is_none()
        {
            errors.at(&len_of.value, "`len_of` must name another stored field beside this one");
        }
        if let Some(step) = attributes.step.as_ref().filter(|step| !may_be_positive(&step.value)) {
            errors.at(&step.value, "`step` must be a number above zero, such as `0.01`");
        }
    }
}

/// Reports a field type that cannot be stored. It looks only inside types that are known to store what they hold,
/// so `PhantomData<&T>` is accepted.
fn pointers(ty: &Type, errors: &mut Errors) {
    match ty {
        Type::Reference(_) => errors.at(
            ty,
            "a reference cannot be loaded; own the value (`String`, `Vec<T>`, `Arc<T>`), or add `#[relayout(skip)]`",
        ),
        Type::Ptr(_) | Type::BareFn(_) => errors.at(
            ty,
            "an address means nothing in an archive; store an id with `#[relayout(with = Adapter)]`, or add `#[relayout(skip)]`",
        ),
        Type::Array(syn::TypeArray { elem, .. })
        | Type::Group(syn::TypeGroup { elem, .. })
        | Type::Paren(syn::TypeParen { elem, .. }) => pointers(elem, errors),
        Type::Tuple(tuple) => tuple.elems.iter().for_each(|element| pointers(element, errors)),
        Type::Path(path) => {
            if let Some(last) = path.path.segments.last()
                && ["Box", "Option", "Vec"].iter().any(|holder| last.ident == holder)
                && let PathArguments::AngleBracketed(arguments) = &last.arguments
                && let Some(GenericArgument::Type(held)) = arguments.args.first()
            {
                pointers(held, errors);
            }
        }
        _ => {}
    }
}

/// The position, among the stored fields, of the one that `len_of` names.
pub fn sibling(body: &Body, field: &Field) -> Option<usize> {
    let wanted = &field.attributes.len_of.as_ref()?.value;
    body.stored().position(|other| other.member == *wanted && other.member != field.member)
}

fn stored_name(name: &str, at: impl ToTokens, taken: &mut BTreeSet<String>, errors: &mut Errors) {
    if name.is_empty() || name.len() > MAX_NAME_BYTES {
        errors.at(at, "a stored name must take from 1 to 255 bytes");
    } else if !taken.insert(name.to_owned()) {
        errors.at(at, format!("`{name}` is already the stored name of another; change a `rename`"));
    }
}

/// Only a literal can be checked here. Any other expression is checked when it is evaluated.
fn may_be_positive(step: &Expr) -> bool {
    match step {
        Expr::Lit(literal) => match &literal.lit {
            Lit::Float(number) => number.base10_parse::<f64>().is_ok_and(|step| step > 0.0),
            Lit::Int(number) => number.base10_parse::<u64>().is_ok_and(|step| step > 0),
            _ => false,
        },
        Expr::Group(group) => may_be_positive(&group.expr),
        Expr::Unary(unary) => !matches!(unary.op, UnOp::Neg(_)),
        _ => true,
    }
}

/// Tests the limits whose examples are too large to write out in a compile-fail test.
#[cfg(test)]
mod tests {
    use super::*;

    fn first_error(source: &str) -> Option<String> {
        let (input, mut errors) = (syn::parse_str(source).unwrap(), Errors::default());
        item(&Item::parse(&input, &mut errors), &input, &mut errors);
        errors.0.map(|error| error.to_string())
    }

    #[test]
    fn too_many_variants() {
        let variants: String = (0..=MAX_VARIANTS).map(|index| format!("V{index},")).collect();
        assert_eq!(
            first_error(&format!("enum E {{ {variants} }}")).unwrap(),
            "an enum may have at most 65,536 variants"
        );
    }

    #[test]
    fn too_long_a_name() {
        let named = |len| first_error(&format!("struct {};", "A".repeat(len)));
        assert_eq!(named(255), None);
        assert_eq!(named(256).unwrap(), "a stored type's name may take at most 255 bytes");
    }
}

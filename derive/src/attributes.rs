//! Reads `#[relayout(…)]`.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::meta::ParseNestedMeta;
use syn::parse::Parse;
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, LitInt, LitStr, Member, Path, Token, Type, WherePredicate};

use crate::Errors;

/// The kind of item that an attribute is written on.
#[derive(Clone, Copy, PartialEq)]
pub enum Site {
    Type,
    Field,
    Variant,
}

/// An attribute's value, and its name, which an error can point at.
pub struct Set<T> {
    pub name: Path,
    pub value: T,
}

#[derive(Default)]
pub struct Attributes {
    pub after_load: Option<Set<Expr>>,
    pub aliases: Vec<LitStr>,
    pub bound: Option<Set<Vec<WherePredicate>>>,
    pub compare: Option<Set<()>>,
    pub copy: Option<Set<()>>,
    pub default: Option<Set<Option<Expr>>>,
    pub from: Option<Set<Type>>,
    pub from_context: Option<Set<Expr>>,
    pub from_old: Option<Set<Expr>>,
    pub into: Option<Set<Type>>,
    pub len_of: Option<Set<Member>>,
    pub library: Option<Set<Path>>,
    pub migrate: Option<Set<Expr>>,
    pub other: Option<Set<()>>,
    pub remote: Option<Set<Type>>,
    pub removed: Vec<LitStr>,
    pub rename: Option<Set<LitStr>>,
    pub revision: Option<Set<u32>>,
    pub serde: Option<Set<()>>,
    pub skip: Option<Set<()>>,
    pub step: Option<Set<Expr>>,
    /// A bare `from_old` on a variant.
    pub takes_old: Option<Set<()>>,
    pub try_from: Option<Set<Type>>,
    pub with: Option<Set<Type>>,
}

impl Site {
    fn allowed(self) -> &'static [&'static str] {
        match self {
            Site::Type => &[
                "after_load",
                "bound",
                "compare",
                "copy",
                "crate",
                "default",
                "from",
                "from_old",
                "into",
                "migrate",
                "remote",
                "removed",
                "revision",
                "serde",
                "try_from",
                "with",
            ],
            Site::Field => {
                &["alias", "default", "from_context", "from_old", "len_of", "rename", "skip", "step", "with"]
            }
            Site::Variant => &["alias", "from_old", "other", "removed", "rename"],
        }
    }

    fn takes(self) -> String {
        format!("{} takes `{}`", self.name(), self.allowed().join("`, `"))
    }

    fn name(self) -> &'static str {
        match self {
            Site::Type => "a type",
            Site::Field => "a field",
            Site::Variant => "a variant",
        }
    }
}

impl Attributes {
    pub fn parse(attributes: &[Attribute], site: Site, errors: &mut Errors) -> Attributes {
        let mut parsed = Attributes::default();
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("relayout")) {
            if attribute.meta.require_list().is_err() {
                errors.at(attribute, format!("write this as `#[relayout(…)]`; {}", site.takes()));
            } else if let Err(error) = attribute.parse_nested_meta(|meta| parsed.add(&meta, site)) {
                errors.push(error);
            }
        }
        parsed
    }

    fn add(&mut self, meta: &ParseNestedMeta<'_>, site: Site) -> syn::Result<()> {
        let name = meta.path.to_token_stream().to_string();
        if !site.allowed().contains(&&*name) {
            let sites = [Site::Type, Site::Field, Site::Variant].into_iter();
            let right = Vec::from_iter(sites.filter(|site| site.allowed().contains(&&*name)).map(Site::name));
            let message = if right.is_empty() {
                format!("unknown attribute `{name}`; {}", site.takes())
            } else {
                format!("`{name}` goes on {}, not on {}", right.join(" or "), site.name())
            };
            return Err(syn::Error::new_spanned(&meta.path, message));
        }
        match &*name {
            "after_load" => set(&mut self.after_load, meta, function(meta)?),
            "alias" => value(meta, "alias = \"old name\"").map(|alias| self.aliases.push(alias)),
            "bound" => {
                let text: LitStr = value(meta, "bound = \"T: Relayout\"")?;
                let bounds = text.parse_with(Punctuated::<WherePredicate, Token![,]>::parse_terminated)?;
                set(&mut self.bound, meta, bounds.into_iter().collect())
            }
            "compare" => set(&mut self.compare, meta, flag(meta)?),
            "copy" => set(&mut self.copy, meta, flag(meta)?),
            "crate" => set(&mut self.library, meta, value(meta, "crate = path::to::relayout")?),
            "default" if meta.input.peek(Token![=]) => {
                set(&mut self.default, meta, Some(value(meta, "default = 1.0")?))
            }
            "default" if at_end(meta) => set(&mut self.default, meta, None),
            "default" => Err(meta.input.error("write this as `default`, or as `default = 1.0`")),
            "from_context" => set(&mut self.from_context, meta, function(meta)?),
            "from" => set(&mut self.from, meta, other_type(meta)?),
            "from_old" if site == Site::Variant => set(&mut self.takes_old, meta, flag(meta)?),
            "into" => set(&mut self.into, meta, other_type(meta)?),
            "remote" => set(&mut self.remote, meta, other_type(meta)?),
            "serde" => set(&mut self.serde, meta, flag(meta)?),
            "try_from" => set(&mut self.try_from, meta, other_type(meta)?),
            "from_old" => set(&mut self.from_old, meta, function(meta)?),
            "len_of" => set(&mut self.len_of, meta, value(meta, "len_of = sibling")?),
            "migrate" => set(&mut self.migrate, meta, function(meta)?),
            "other" => set(&mut self.other, meta, flag(meta)?),
            "removed" => value(meta, "removed = \"old name\"").map(|name| self.removed.push(name)),
            "rename" => set(&mut self.rename, meta, value(meta, "rename = \"stored name\"")?),
            "revision" => set(&mut self.revision, meta, revision(meta)?),
            "skip" => set(&mut self.skip, meta, flag(meta)?),
            "step" => set(&mut self.step, meta, value(meta, "step = 0.01")?),
            _ => set(&mut self.with, meta, value(meta, "with = Adapter")?),
        }
    }

    /// The type that `into`, `from` or `try_from` says that this one is stored as.
    pub fn stored_as(&self) -> Option<&Type> {
        [&self.into, &self.from, &self.try_from].into_iter().flatten().map(|set| &set.value).next()
    }

    /// The type's adapter: the one that `with` names, or the one that is generated for a conversion.
    pub fn adapter(&self) -> Option<Type> {
        let named = self.with.as_ref().map(|adapter| adapter.value.clone());
        named.or_else(|| self.stored_as().map(|_| syn::parse_quote!(__Conversion)))
    }

    /// The attributes that only make sense on a field that is stored.
    pub fn about_storage(&self) -> impl Iterator<Item = TokenStream> {
        let names = [name(&self.from_old), name(&self.len_of), name(&self.rename), name(&self.step), name(&self.with)];
        names.into_iter().flatten().map(Path::to_token_stream).chain(self.aliases.iter().map(LitStr::to_token_stream))
    }
}

pub fn name<T>(attribute: &Option<Set<T>>) -> Option<&Path> {
    attribute.as_ref().map(|set| &set.name)
}

fn set<T>(slot: &mut Option<Set<T>>, meta: &ParseNestedMeta<'_>, value: T) -> syn::Result<()> {
    match slot.replace(Set { name: meta.path.clone(), value }) {
        Some(_) => Err(syn::Error::new_spanned(&meta.path, "this attribute is given twice; remove one")),
        None => Ok(()),
    }
}

fn value<T: Parse>(meta: &ParseNestedMeta<'_>, example: &str) -> syn::Result<T> {
    let message = format!("write this as `{example}`");
    let input = meta.value().map_err(|_| syn::Error::new_spanned(&meta.path, &message))?;
    input.parse().map_err(|error| syn::Error::new(error.span(), message))
}

fn function(meta: &ParseNestedMeta<'_>) -> syn::Result<Expr> {
    match value(meta, &format!("{} = function", meta.path.to_token_stream()))? {
        Expr::Lit(literal) => Err(syn::Error::new_spanned(literal, "name the function without quotes")),
        function => Ok(function),
    }
}

/// Reads a type, which may be in quotes as it is in serde's attribute of the same name.
fn other_type(meta: &ParseNestedMeta<'_>) -> syn::Result<Type> {
    let example = format!("{} = path::to::Type", meta.path.to_token_stream());
    if meta.input.peek2(LitStr) { value::<LitStr>(meta, &example)?.parse() } else { value(meta, &example) }
}

fn revision(meta: &ParseNestedMeta<'_>) -> syn::Result<u32> {
    let number: LitInt = value(meta, "revision = 2")?;
    number.base10_parse().map_err(|_| syn::Error::new_spanned(number, "a revision must fit in a `u32`"))
}

fn at_end(meta: &ParseNestedMeta<'_>) -> bool {
    meta.input.is_empty() || meta.input.peek(Token![,])
}

fn flag(meta: &ParseNestedMeta<'_>) -> syn::Result<()> {
    if at_end(meta) {
        Ok(())
    } else {
        Err(meta.input.error(format!("`{}` takes no value; remove this", meta.path.to_token_stream())))
    }
}

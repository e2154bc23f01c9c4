//! Decides whether stored values can be used as native ones where they lie, and says why not.

use std::mem::needs_drop;

use super::{Form, Shape};
use crate::stored::Leaf;
use crate::typed::Relayout;

/// What keeps a type from being [castable](Shape::castable).
#[derive(Clone, Copy)]
pub(crate) enum Obstacle {
    /// It has the right parts, but the compiler has laid them out in another way than the format does.
    Layout,
    /// It holds a pointer, has a tag beside data, or needs code to run when it is loaded or dropped.
    NotPlain,
}

impl Shape {
    /// Marks an enum as castable if the compiler has given each variant its stored tag and nothing else.
    ///
    /// # Safety
    /// This must be the shape of `T`, which must be an enum with no fields. `variants` must hold each of its variants
    /// once, in the order of their declaration.
    pub const unsafe fn with_tags<T: Relayout>(self, variants: &[T]) -> Shape {
        let mut castable = size_of::<T>() == self.stored.size && !needs_drop::<T>();
        let mut index = 0;
        while castable && index < variants.len() {
            let variant = std::ptr::from_ref(&variants[index]);
            // SAFETY: `variant` has as many bytes as the stored tag, which is the smallest integer that can tell the
            // variants apart. An enum with no fields keeps its own tag in at least as many, so none is padding.
            let tag = unsafe {
                if size_of::<T>() == 1 {
                    variant.cast::<u8>().read() as u16
                } else {
                    variant.cast::<u16>().read_unaligned()
                }
            };
            castable = tag as usize == index;
            index += 1;
        }
        Shape { castable, dense: true, ..self }
    }

    /// Finds the part that keeps this type from being castable, and appends the way to it to `path`. A part that no
    /// attribute can mend is preferred, so that nobody follows advice in vain.
    pub(crate) fn obstacle(&self, path: &mut String) -> Obstacle {
        let is_inert = self.is_inert();
        let is_at_fault = |part: &Shape| if is_inert { !part.castable } else { !part.is_inert() };
        match self.form {
            Form::Array(element, _) => {
                path.push_str("[]");
                return element.obstacle(path);
            }
            Form::Struct(_, fields) => {
                if let Some(field) = fields.iter().find(|field| is_at_fault(field.shape)) {
                    path.extend([".", field.name]);
                    return field.shape.obstacle(path);
                }
            }
            _ => {}
        }
        if is_inert { Obstacle::Layout } else { Obstacle::NotPlain }
    }

    /// Whether the type would be castable, if it and its parts had the right `repr`.
    fn is_inert(&self) -> bool {
        match self.form {
            _ if self.castable => true,
            _ if self.fallible || self.has_drop || !self.stored.flat => false,
            Form::Leaf(leaf) => !matches!(leaf, Leaf::Duration),
            Form::Array(element, _) => element.is_inert(),
            Form::Struct(_, fields) => self.whole && fields.iter().all(|field| field.shape.is_inert()),
            Form::Enum(variants) => self.unstored.is_none() && variants().iter().all(|case| case.fields.is_empty()),
            _ => false,
        }
    }
}

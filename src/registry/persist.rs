//! The trait through which a registry saves and loads managers without knowing their types.

use std::any::{Any, type_name};
use std::slice;

use crate::archive::{Archive, Writer};
use crate::context::Context;
use crate::error::Result;
use crate::stored::Visitor;
use crate::typed::{Relayout, Shape, visit_with, with_room_for_default};
use crate::upgrade::Report;

/// A manager that can be saved, restored and visited through a trait object.
///
/// Every type that is [`Relayout`] and [`Default`] has it. Make it a supertrait of your engine's
/// own trait, and keep those trait objects in a [`Registry`](crate::Registry).
pub trait Persist: Any + sealed::Sealed {
    /// Adds it to an archive, as [`Writer::add`] does.
    fn save_as(&self, name: &str, writer: &mut Writer<'_>) -> Result<()>;

    /// Walks it, as [`visit`](crate::visit::visit) does.
    fn accept(&self, visitor: &mut dyn Visitor) -> Result<()> {
        self.accept_with(visitor, &Context::default())
    }

    /// Walks it, as [`visit_with`] does.
    fn accept_with(&self, visitor: &mut dyn Visitor, context: &Context<'_>) -> Result<()>;
}

impl<T: Relayout + Default> Persist for T {
    fn save_as(&self, name: &str, writer: &mut Writer<'_>) -> Result<()> {
        writer.add(name, self)
    }

    fn accept_with(&self, visitor: &mut dyn Visitor, context: &Context<'_>) -> Result<()> {
        visit_with(self, visitor, context)
    }
}

mod sealed {
    use super::{Any, Archive, Report, Result, Shape};

    /// The names have a prefix so that they never clash with those of a user's subtrait.
    pub trait Sealed {
        fn __type_name(&self) -> &'static str;
        fn __as_any(&self) -> &dyn Any;
        fn __as_any_mut(&mut self) -> &mut dyn Any;
        fn __shape(&self) -> &'static Shape;
        /// Makes the default value of this type.
        fn __new(&self) -> Result<Box<dyn Any>>;
        /// Loads the manager `name` as another value of this type.
        fn __load(&self, archive: &Archive<'_>, name: &str) -> Result<(Box<dyn Any>, Report)>;
        /// Swaps this value with one that `__new` or `__load` returned.
        fn __swap(&mut self, loaded: &mut dyn Any);
    }
}

impl<T: Relayout + Default> sealed::Sealed for T {
    fn __type_name(&self) -> &'static str {
        type_name::<T>()
    }

    fn __as_any(&self) -> &dyn Any {
        self
    }

    fn __as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn __shape(&self) -> &'static Shape {
        T::SHAPE
    }

    fn __new(&self) -> Result<Box<dyn Any>> {
        with_room_for_default::<T, Box<dyn Any>>(|| Box::<T>::default())
    }

    fn __load(&self, archive: &Archive<'_>, name: &str) -> Result<(Box<dyn Any>, Report)> {
        let mut value = with_room_for_default::<T, _>(Box::<T>::default)?;
        let report = archive.load_into(name, &mut *value)?;
        Ok((value, report))
    }

    fn __swap(&mut self, loaded: &mut dyn Any) {
        let loaded = loaded.downcast_mut().expect("`__new` and `__load` return a value of this type");
        // Unlike `mem::swap` in a dev build, this does not copy the whole value to the stack.
        slice::from_mut(self).swap_with_slice(slice::from_mut(loaded));
    }
}

//! Probes that look into the type of a field that is skipped or has an adapter. It need not be `Relayout`.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::rc::Rc;
use std::sync::{Arc, Mutex, OnceLock, RwLock};

use super::Probe;
use crate::typed::{Relayout, Unstored};

/// The answer for a type that is known to be `Relayout`.
pub trait HasShape {
    /// Its size and its shape.
    fn __relayout_unstored(&self) -> Unstored;
}

impl<T: Relayout> HasShape for Probe<T> {
    fn __relayout_unstored(&self) -> Unstored {
        Unstored { size: size_of::<T>(), shape: Some(T::SHAPE) }
    }
}

/// The answer for a pointer, cell or collection of std.
pub trait HasPart {
    /// The type that it holds.
    type Part;

    /// The probe for that type.
    fn __relayout_part(&self) -> Probe<Self::Part> {
        Probe::NEW
    }
}

macro_rules! has_part {
    ($($holder:ty $(where $($more:ident),*)?;)*) => {$(
        impl<T $($(, $more)*)?> HasPart for Probe<$holder> {
            type Part = T;
        }
    )*};
}

has_part! {
    Box<T>; Rc<T>; Arc<T>; Box<[T]>; Rc<[T]>; Arc<[T]>; Option<T>; Vec<T>; VecDeque<T>;
    RefCell<T>; OnceCell<T>; Mutex<T>; RwLock<T>; OnceLock<T>;
    BTreeMap<K, T> where K; HashMap<K, T, S> where K, S;
}

impl<T, const N: usize> HasPart for Probe<[T; N]> {
    type Part = T;
}

/// The answers for any other type.
pub trait IsOpaque<T> {
    /// Its size alone.
    fn __relayout_unstored(&self) -> Unstored {
        Unstored { size: size_of::<T>(), shape: None }
    }

    /// A probe that finds nothing.
    fn __relayout_part(&self) -> Probe<()> {
        Probe::NEW
    }
}

impl<T> IsOpaque<T> for &Probe<T> {}

//! The events that a visitor receives, which are the same for a live value and a stored one.

use std::time::Duration;

use super::schema::{Num, Style};
use crate::error::Result;

/// Receives a value as events. An error from any method stops the walk and is returned.
///
/// A value is one [`scalar`](Visitor::scalar), or a [`begin`](Visitor::begin), its contents and an
/// [`end`](Visitor::end). A live value and its stored [`Value`](crate::Value) give the same
/// events: boxes and cells are not seen, skipped fields are left out, an adapter's stored type
/// stands in for its value, and sets and maps come in stored order.
///
/// ```
/// use relayout::visit::{Scalar, Visitor, visit};
///
/// struct Strings(Vec<String>);
///
/// impl Visitor for Strings {
///     fn scalar(&mut self, value: Scalar<'_>) -> relayout::Result<()> {
///         if let Scalar::Str(text) = value {
///             self.0.push(text.to_owned());
///         }
///         Ok(())
///     }
/// }
///
/// let mut found = Strings(Vec::new());
/// visit(&(7u8, Some("Ada".to_owned())), &mut found)?;
/// assert_eq!(found.0, ["Ada"]);
/// # Ok::<(), relayout::Error>(())
/// ```
pub trait Visitor {
    /// Receives a value that has no parts.
    fn scalar(&mut self, value: Scalar<'_>) -> Result<()>;

    /// Receives all the elements of a list or array of numbers, between its `begin` and `end`. Unless you
    /// override it, it calls [`scalar`](Visitor::scalar) for each number.
    fn numbers(&mut self, values: Numbers<'_>) -> Result<()> {
        values.try_for_each(|value| self.scalar(value))
    }

    /// Marks the start of a value that has parts.
    fn begin(&mut self, group: Group<'_>) -> Result<()> {
        let _ = group;
        Ok(())
    }

    /// Receives the name of the field whose value comes next. It is not called for unnamed fields.
    fn field(&mut self, name: &str) -> Result<()> {
        let _ = name;
        Ok(())
    }

    /// Marks the end of the value that began last and has not yet ended.
    fn end(&mut self) -> Result<()> {
        Ok(())
    }
}

macro_rules! forward {
    ($($pointer:ty),*) => {$(
        impl<V: Visitor + ?Sized> Visitor for $pointer {
            #[inline]
            fn scalar(&mut self, value: Scalar<'_>) -> Result<()> {
                (**self).scalar(value)
            }

            #[inline]
            fn numbers(&mut self, values: Numbers<'_>) -> Result<()> {
                (**self).numbers(values)
            }

            #[inline]
            fn begin(&mut self, group: Group<'_>) -> Result<()> {
                (**self).begin(group)
            }

            #[inline]
            fn field(&mut self, name: &str) -> Result<()> {
                (**self).field(name)
            }

            #[inline]
            fn end(&mut self) -> Result<()> {
                (**self).end()
            }
        }
    )*};
}

forward!(&mut V, Box<V>);

macro_rules! numbers {
    ($($name:ident $type:ident),*) => {
        /// A value with no parts. A `usize` or a `NonZero` is given as the plain integer that is stored for
        /// it.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Scalar<'a> {
            $(#[doc = concat!("A `", stringify!($type), "`.")] $name($type),)*
            /// A `bool`.
            Bool(bool),
            /// A `char`.
            Char(char),
            /// A string or a path.
            Str(&'a str),
            /// A `Duration`.
            Duration(Duration),
            /// An `Option` that is `None`.
            None,
        }

        /// The elements of a list or array of numbers.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Numbers<'a> {
            $(#[doc = concat!("`", stringify!($type), "`s.")] $name(&'a [$type]),)*
        }

        impl<'a> Numbers<'a> {
            /// How many numbers there are.
            #[inline]
            pub fn len(self) -> usize {
                match self {
                    $(Numbers::$name(values) => values.len(),)*
                }
            }

            /// Whether there are none.
            #[inline]
            pub fn is_empty(self) -> bool {
                self.len() == 0
            }

            /// The numbers as little-endian bytes, so that a visitor for a binary format can copy them all at
            /// once.
            #[inline]
            #[allow(unsafe_code)]
            pub fn as_bytes(self) -> &'a [u8] {
                match self {
                    // SAFETY: the pointer and the size are those of `values`, which is borrowed immutably for
                    // `'a`. Numbers have no padding, so every byte is initialised, and bytes need no
                    // alignment.
                    $(Numbers::$name(values) => unsafe {
                        std::slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values))
                    },)*
                }
            }

            /// Calls `each` with every number, until it fails.
            #[inline]
            pub fn try_for_each(self, mut each: impl FnMut(Scalar<'a>) -> Result<()>) -> Result<()> {
                match self {
                    $(Numbers::$name(values) => values.iter().try_for_each(|&value| each(Scalar::$name(value))),)*
                }
            }

            /// Views bytes as numbers of the type `num`, and ignores any bytes after the last whole number.
            /// Panics if `bytes` is not aligned for that type.
            #[inline(always)]
            #[allow(unsafe_code)]
            pub(crate) fn from_bytes(num: Num, bytes: &'a [u8]) -> Numbers<'a> {
                match num {
                    $(Num::$name => {
                        let first = bytes.as_ptr().cast::<$type>();
                        assert!(first.is_aligned());
                        // SAFETY: `first` was just checked to be aligned. The count is rounded down, so the
                        // numbers lie within `bytes`, which is initialised and borrowed immutably for `'a`.
                        // Any bits are a valid number.
                        Numbers::$name(unsafe { std::slice::from_raw_parts(first, bytes.len() / size_of::<$type>()) })
                    })*
                }
            }
        }
    };
}

numbers!(U8 u8, U16 u16, U32 u32, U64 u64, U128 u128, I8 i8, I16 i16, I32 i32, I64 i64, I128 i128, F32 f32, F64 f64);

/// A value with parts. It has no type name, because types with the same layout are stored as one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Group<'a> {
    /// A struct or a tuple; its fields follow.
    Struct(Fields),
    /// A value of an enum; its fields follow.
    Variant {
        /// The stored name of the variant.
        name: &'a str,
        /// Its position in the enum.
        index: u32,
        /// How many fields follow, and of what sort.
        fields: Fields,
    },
    /// An `Option` that is `Some`; the value follows.
    Some,
    /// An array; its elements follow.
    Array {
        /// The number of elements.
        len: usize,
    },
    /// A list; its elements follow.
    List {
        /// The number of elements.
        len: usize,
    },
    /// A set; its elements follow.
    Set {
        /// The number of elements.
        len: usize,
    },
    /// A map; a key and then its value follow, for each entry.
    Map {
        /// The number of entries.
        len: usize,
    },
}

/// The fields of a struct or variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fields {
    /// No fields, as in `()` or a unit struct.
    Unit,
    /// The one unnamed field of a tuple struct or variant.
    Newtype,
    /// This many unnamed fields.
    Tuple(usize),
    /// This many named fields.
    Named(usize),
}

impl Fields {
    #[inline(always)]
    pub(crate) fn new(style: Style, len: usize) -> Fields {
        match style {
            Style::Unit => Fields::Unit,
            Style::Newtype => Fields::Newtype,
            Style::Tuple => Fields::Tuple(len),
            Style::Named | Style::Inclusive => Fields::Named(len),
        }
    }
}

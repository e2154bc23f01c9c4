//! The part of `growing!` that its versions share.

/// Declares a struct, and a `new` that takes the fields in order and gives the added one its value.
macro_rules! declare {
    (
        $(#[$attribute:meta])* pub struct $name:ident { $($field:ident: $type:ty),* }
        $(adds #[$default:meta] $added:ident: $added_type:ty = $value:expr)?
    ) => {
        storable! {
            $(#[$attribute])*
            pub struct $name { $($field: $type,)* $(#[$default] $added: $added_type)? }
        }

        impl $name {
            #[allow(clippy::too_many_arguments, reason = "there is one for each field")]
            fn new($($field: $type),*) -> $name {
                $name { $($field,)* $($added: $value)? }
            }
        }
    };
}

/// Declares the struct without its added field.
macro_rules! growing {
    ($(#[$attribute:meta])* pub struct $name:ident $fields:tt adds $($added:tt)*) => {
        declare! { $(#[$attribute])* pub struct $name $fields }
    };
}

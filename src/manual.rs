//! Runs the examples of the manual as doctests.

macro_rules! pages {
    ($($(#[$only:meta])* $name:ident $path:literal;)*) => {$(
        $(#[$only])*
        #[doc = include_str!(concat!("../docs/", $path))]
        mod $name {}
    )*};
}

pages! {
    archives "archives.md";
    types "types.md";
}

#[doc = include_str!("../README.md")]
mod readme {}

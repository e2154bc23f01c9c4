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
    #[cfg(feature = "bevy-0_20")] bevy "bevy.md";
    #[cfg(feature = "hecs-0_11")] hecs "hecs.md";
    hot_reload "hot-reload.md";
    #[cfg(feature = "packet")] packets "packets.md";
    safety "safety.md";
    #[cfg(feature = "serde")]
    serde "serde.md";
    testing "testing.md";
    types "types.md";
    upgrading "upgrading.md";
    visitors "visitors.md";
}

#[doc = include_str!("../README.md")]
mod readme {}

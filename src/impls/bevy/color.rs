//! Colours. Each stays in its own colour space, because a conversion would round it.

use bevy_color_0_20::{self as bevy, Hsla, Hsva, Hwba, Laba, Lcha, LinearRgba, Srgba, Xyza};
use bevy_color_0_20::{Okhsla, Okhsva, Okhwba, Oklaba, Oklcha};

use super::public_fields;
use crate::impls::glam::upgraded;
use crate::impls::prelude::*;
use crate::impls::transparent::converted;

macro_rules! spaces {
    ($($space:ident $archived:ident: $a:ident $b:ident $c:ident;)*) => {
        public_fields! { $($space $archived { $a 0: f32, $b 1: f32, $c 2: f32, alpha 3: f32 })* }

        /// What Bevy's `Color` is stored as.
        #[derive(relayout_derive::Relayout)]
        #[relayout(crate = crate)]
        pub enum Color {
            $($space($space)),*
        }

        converted!([] bevy::Color, Color, <Color as Relayout>::Archived,
            |this| &match *this { $(bevy::Color::$space(color) => Color::$space(color)),* },
            |stored| Ok(match stored { $(Color::$space(color) => bevy::Color::$space(color)),* }),
            fallible: false, default: Some(bevy::Color::default));
    };
}

spaces! {
    Srgba ArchivedSrgba: red green blue;
    LinearRgba ArchivedLinearRgba: red green blue;
    Hsla ArchivedHsla: hue saturation lightness;
    Hsva ArchivedHsva: hue saturation value;
    Hwba ArchivedHwba: hue whiteness blackness;
    Laba ArchivedLaba: lightness a b;
    Lcha ArchivedLcha: lightness chroma hue;
    Oklaba ArchivedOklaba: lightness a b;
    Oklcha ArchivedOklcha: lightness chroma hue;
    Xyza ArchivedXyza: x y z;
    Okhsla ArchivedOkhsla: hue saturation lightness;
    Okhsva ArchivedOkhsva: hue saturation value;
    Okhwba ArchivedOkhwba: hue whiteness blackness;
}

//! Holds `format-spec/`, the golden archives and the library to one another.

mod golden_values;
mod goldens;
mod reader;
mod rkyv_layout;
mod rules;

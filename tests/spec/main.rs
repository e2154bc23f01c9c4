//! Holds `format-spec/`, the golden archives and the library to one another.

#[cfg(feature = "zstd")]
mod columns;
#[cfg(feature = "zstd")]
mod columns_generated;
mod exchange;
mod golden_values;
mod goldens;
mod portable;
mod reader;
mod rkyv_layout;
mod rules;

//! The configuration of wincode.

use wincode::config::{Configuration, PREALLOCATION_SIZE_LIMIT_DISABLED};

/// wincode's defaults, with no limit on the size of a list. Shorter lengths and tags make it no faster.
pub type Wincode = Configuration<true, PREALLOCATION_SIZE_LIMIT_DISABLED>;

//! The manual, with one page in each module. These modules exist only in the documentation.
//!
//! | Page | What it covers |
//! | --- | --- |
//! | [Tutorial](tutorial) | A small game, from its first save through an edit and autosave to a test of old saves |
//! | [Archives](archives) | Writing, opening, mapping, viewing and loading; errors |
//! | [Autosave and backups](autosave) | Saving in the background; keeping earlier saves, and falling back to them |
//! | [Views and slices](views) | Running a game on stored data: native slices, resuming from a mapped file, single rows |
//! | [Upgrading](upgrading) | What happens to old data after you edit a struct, and what to write |
//! | [The derive](macro@crate::Relayout) | Every attribute; generics |
//! | [Types](types) | What can be stored, and how it looks in a view |
//! | [Coming from serde](from_serde) | serde's attributes and habits beside ours; converting bincode saves |
//! | [Slot maps](slotmap) | The maps and keys of the crate `slotmap` |
//! | [Testing](testing) | Round trips, old saves and layout snapshots in your own tests |
//! | [Safety](safety) | Damage, forged files, crashes, limits and compression |
//! | [Platforms](platforms) | What is tested where; Windows; cross-compiling |
//! | [Hot reload](hot_reload) | Keeping the game's state while its code is replaced |
//! | [Hot patching](hot_patching) | Editing structs under subsecond |
//! | [hecs], [Bevy](bevy) | Saving and loading whole worlds |
//! | [Rollback](rollback) | Restoring a world in place, and comparing worlds |
//! | [The Bevy plugin](bevy_plugin) | Saving and loading an `App` with two events |
//! | [Bevy's types](bevy_types) | Transforms, timers, clocks, colours and directions |
//! | [Visitors](visitors), [serde] | Writing values to other targets, and loading edited dumps |
//! | [The command](cli) | Looking inside a save, comparing, repairing and editing it with `relayout` |
//! | [Packets](packets) | Prioritised messages in full network packets |
//! | [Replication](replication) | Entity state that reaches every client despite loss |
//! | [Performance](performance) | Times beside other formats, and how to get them |
//! | [Design](design) | Why the library is built this way |
//! | [Format](mod@format) | The bytes, for writing another reader |

/// Makes a module of each page, so that rustdoc shows the page and runs its examples.
///
/// Each page defines its links at its foot as paths of files, so that it works as Markdown. `docs/rustdoc-links.md`
/// defines the same labels for rustdoc. It goes before the page, because the first definition of a label wins. It is
/// left out of doctests, so that they report true line numbers.
///
/// A page whose examples need a feature names it after `if`. The page is shown without the feature too, so that the
/// links to it always resolve.
macro_rules! pages {
    ($($name:ident $path:literal $(if $feature:literal)? { $($subpages:tt)* })*) => {$(
        $(#[cfg(any(not(doctest), feature = $feature))])?
        #[cfg_attr(not(doctest), doc = include_str!("../docs/rustdoc-links.md"))]
        #[doc = include_str!(concat!("../", $path))]
        pub mod $name {
            pages! { $($subpages)* }
        }
    )*};
}

pages! {
    archives "docs/archives.md" {}
    autosave "docs/autosave.md" {}
    bevy "docs/bevy.md" if "bevy-0_20" {}
    bevy_plugin "docs/bevy-plugin.md" if "bevy-app-0_20" {}
    bevy_types "docs/bevy-types.md" if "bevy-app-0_20" {}
    cli "docs/cli.md" {}
    design "docs/design.md" {}
    from_serde "docs/from-serde.md" {}
    hecs "docs/hecs.md" if "hecs-0_11" {}
    hot_patching "docs/hot-patching.md" if "hecs-0_11" {}
    hot_reload "docs/hot-reload.md" {}
    packets "docs/packets.md" if "packet" {}
    replication "docs/replication.md" if "packet" {}
    performance "docs/performance.md" {}
    platforms "docs/platforms.md" {}
    rollback "docs/rollback.md" if "hecs-0_11" {}
    safety "docs/safety.md" {}
    serde "docs/serde.md" if "serde" {}
    slotmap "docs/slotmap.md" if "slotmap-1" {}
    testing "docs/testing.md" {}
    tutorial "docs/tutorial.md" {}
    types "docs/types.md" {}
    upgrading "docs/upgrading.md" {}
    views "docs/views.md" {}
    visitors "docs/visitors.md" {}
    format "format-spec/README.md" {
        blob "format-spec/blob.md" {}
        columns "format-spec/columns.md" {}
        container "format-spec/container.md" {}
        example "format-spec/example.md" {}
        limits "format-spec/limits.md" {}
        packets "format-spec/packets.md" {}
        replication "format-spec/replication.md" {}
        rust_types "format-spec/rust-types.md" {}
        schema "format-spec/schema.md" {}
        serde "format-spec/serde.md" {}
        worlds "format-spec/worlds.md" {}
    }
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}

//! A world that was saved under some limits loads under them.

use relayout::ecs::Unknown;
use relayout::{Archive, Compression, ErrorKind, Limits, Relayout, Result, SaveSlot, Saver, Writer};

/// Saves a world under ever larger limits, in memory and to a file, with each compression. Checks that
/// a save either fails cleanly or gives an archive that `load` accepts, and that both things happen.
fn assert_saved_worlds_load(
    save: impl Fn(Compression, &mut Writer<'_>) -> Result<()>,
    load: impl Fn(&Archive<'_>) -> Result<()>,
) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("world.rly");
    for compression in [
        Compression::None,
        #[cfg(feature = "lz4")]
        Compression::Lz4,
        #[cfg(feature = "zstd")]
        Compression::Zstd(3),
        #[cfg(feature = "zstd")]
        Compression::Columns,
    ] {
        let mut saved = Vec::new();
        for (kib, factor) in [16, 64, 128, 160, 1024].into_iter().flat_map(|kib| [(kib, 0), (kib, 4)]) {
            let limits = Limits::new().memory(kib << 10, factor);
            let [in_memory, _] = [Writer::new(), Writer::create(&path).unwrap()].map(|writer| {
                let mut writer = writer.limits(limits);
                writer.add("before", &1u8).unwrap();
                let error = save(compression, &mut writer).err();
                assert!(error.iter().all(|error| error.kind() == ErrorKind::Limit), "{error:?}");
                (error.is_none(), writer.finish().unwrap())
            });
            assert!(std::fs::read(&path).unwrap() == *in_memory.1);
            let archive = Archive::from_bytes(&in_memory.1).unwrap().limits(limits);
            archive.verify().unwrap();
            match in_memory.0 {
                true => load(&archive).unwrap_or_else(|error| panic!("{compression:?}, {limits:?}: {error}")),
                false => assert_eq!(archive.managers().len(), 1),
            }
            assert!(in_memory.0 || factor == 0, "an uncompressed world fits {limits:?}");
            saved.push(in_memory.0);

            // The world may also be compressed after it was saved.
            let saver = Saver::new().compression(move |_| compression);
            let mut writer = saver.writer().limits(limits);
            if save(Compression::None, &mut writer).is_ok() {
                saver.save(&SaveSlot::new(&path), writer).wait().unwrap();
                let (autosaved, mut again) =
                    (Archive::open(&path).unwrap().limits(limits), Writer::new().limits(limits));
                load(&autosaved).unwrap();
                assert!(kib < 1024 || (compression == Compression::None) == (autosaved.as_bytes().len() > 100_000));
                again.reencode(&autosaved, |_| compression).unwrap();
                load(&Archive::from_owned(again.finish().unwrap()).unwrap().limits(limits)).unwrap();
            }
        }
        assert!(saved.contains(&true) && saved.contains(&false));
    }
}

/// Each layer takes 50 KiB in a world of 100 entities, and compresses to almost nothing.
#[derive(Relayout)]
struct Layer<const N: u8>([u8; 512]);

fn layers() -> (Layer<0>, Layer<1>, Layer<2>, Layer<3>) {
    (Layer([0; 512]), Layer([0; 512]), Layer([0; 512]), Layer([0; 512]))
}

#[cfg(feature = "hecs-0_11")]
mod hecs {
    use hecs_0_11::World;
    use relayout::ecs::hecs_0_11::Registry;

    use super::*;
    use crate::tools::{archived, open};

    #[test]
    fn a_saved_world_loads() {
        let mut registry = Registry::new();
        registry.component::<Layer<0>>("a").unwrap().component::<Layer<1>>("b").unwrap();
        registry.component::<Layer<2>>("c").unwrap().component::<Layer<3>>("d").unwrap();
        let world = || World::from_iter((0..100).map(|_| layers()));
        assert_saved_worlds_load(
            |compression, writer| {
                registry.clone().compression(compression).save(&mut world(), &Unknown::default(), writer)
            },
            |archive| registry.load(&mut World::new(), archive).map(drop),
        );
    }

    #[test]
    fn entities_count_against_the_memory_limit() {
        let mut world = World::from_iter([(); 1000]);
        let bytes = archived(|writer| Registry::new().save(&mut world, &Unknown::default(), writer));
        let archive = open(&bytes).limits(Limits::new().memory(20_000, 0));
        assert_eq!(Registry::new().load(&mut world, &archive).unwrap_err().kind(), ErrorKind::Limit);
    }
}

#[cfg(feature = "bevy-0_20")]
mod bevy {
    use bevy_ecs::prelude::*;
    use bevy_ecs_0_20 as bevy_ecs;
    use relayout::ecs::bevy_0_20::Registry;

    use super::*;

    #[derive(Component, Relayout)]
    struct Inline<const N: u8>(Layer<N>);

    /// Its bytes are on the heap, so they count only for a build that must search them for entities.
    #[derive(Component, Relayout)]
    struct Listed<const N: u8>(Vec<Layer<N>>);

    #[test]
    fn a_saved_world_loads() {
        let (mut registry, mut world) = (Registry::new(), World::new());
        registry.component::<Inline<0>>("a").unwrap().component::<Inline<1>>("b").unwrap();
        registry.component::<Listed<2>>("c").unwrap().component::<Listed<3>>("d").unwrap();
        for (a, b, c, d) in (0..100).map(|_| layers()) {
            world.spawn((Inline(a), Inline(b), Listed(vec![c]), Listed(vec![d])));
        }
        assert_saved_worlds_load(
            |compression, writer| {
                registry.clone().compression(compression).save(&world, |_| true, &Unknown::default(), writer)
            },
            |archive| registry.load(&mut World::new(), archive).map(drop),
        );
    }

    #[cfg(feature = "lz4")]
    #[test]
    fn a_compressed_world_loads_in_a_build_that_lacks_its_types() {
        let (mut registry, mut world) = (Registry::new(), World::new());
        registry.component::<Listed<0>>("a").unwrap().component::<Listed<1>>("b").unwrap();
        registry.component::<Listed<2>>("c").unwrap().component::<Listed<3>>("d").unwrap();
        for (a, b, c, d) in (0..100).map(|_| layers()) {
            world.spawn((Listed(vec![a]), Listed(vec![b]), Listed(vec![c]), Listed(vec![d])));
        }
        let limits = Limits::new().memory(128 << 10, 4);
        let mut writer = Writer::new().limits(limits);
        registry.compression(Compression::Lz4).save(&world, |_| true, &Unknown::default(), &mut writer).unwrap();
        let archive = Archive::from_owned(writer.finish().unwrap()).unwrap().limits(limits);
        assert_eq!(archive.manager("d").unwrap().compression(), Some("lz4"));
        assert_eq!(Registry::new().load(&mut World::new(), &archive).unwrap().unknown.names().len(), 4);
    }
}

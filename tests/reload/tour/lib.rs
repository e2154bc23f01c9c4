//! A `cdylib` that calls every part of relayout's public API, to show that none of them leaves a
//! thread-local behind. Its features are those that relayout is being tested with.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use relayout::reload::Host;
use relayout::testing::{OldSaves, assert_layout, assert_round_trip};
use relayout::visit::Scalar;
use relayout::{Archive, Compression, Limits, Policy, Registry, Relayout, Result, Schema, Visitor, Writer};

#[derive(Relayout, Clone, Debug, Default, PartialEq)]
struct Old {
    id: u16,
    mana: u8,
    tags: HashSet<String>,
    debts: HashMap<u8, i32>,
}

#[derive(Relayout, Debug, Default, PartialEq)]
struct New {
    debts: BTreeMap<u16, i64>,
    id: u32,
    tags: HashSet<String>,
    #[relayout(default = 1.0)]
    scale: f32,
}

fn sample() -> Vec<Old> {
    vec![Old { id: 7, mana: 3, tags: ["elf".to_owned()].into(), debts: [(1, -5), (2, 6)].into() }; 20]
}

/// Each part of the API, by name. A part may write to the folder that it is given.
const PARTS: &[(&str, fn(&Path) -> Result<()>)] = &[
    ("memory", memory),
    ("files", files),
    ("autosave", autosave),
    ("compression", compression),
    ("values", values),
    ("registry", registry),
    ("testing", testing),
    ("large", large),
    #[cfg(feature = "packet")]
    ("packets", packets),
    #[cfg(feature = "serde")]
    ("serde", documents),
    #[cfg(feature = "hecs-0_11")]
    ("hecs", hecs_world),
    #[cfg(feature = "bevy-0_20")]
    ("bevy", bevy_world),
    ("other_crates", other_crates),
];

fn memory(_: &Path) -> Result<()> {
    let bytes = relayout::to_bytes(&sample())?;
    assert_eq!(relayout::from_bytes::<Vec<New>>(&bytes)?[0].id, 7);
    let archive = Archive::from_bytes(&bytes)?.limits(Limits::new().depth(16)).context(&1u8);
    archive.verify()?;
    assert!(archive.view::<Vec<Old>>("root")?.is_in_place());
    assert!(archive.view::<Vec<New>>("root")?.report().to_string().contains("mana"));
    assert!(archive.load_into("root", &mut sample())?.is_empty());
    assert!(archive.load_with::<Vec<New>>("root", Policy::Strict).unwrap_err().to_string().contains("mana"));
    assert!(Archive::from_bytes(b"{}").is_err());
    relayout::clear_cache();
    Ok(())
}

fn files(folder: &Path) -> Result<()> {
    let path = folder.join("save.rly");
    relayout::save(&path, &sample())?;
    assert_eq!(relayout::load::<Vec<Old>>(&path)?, sample());
    // SAFETY: nothing writes to the file while it is mapped.
    let mapped = unsafe { Archive::map(&path)? };
    Writer::create(&path)?.keep_rest(&mapped)?;
    assert!(relayout::save(folder.join("no/such/folder"), &0u8).is_err());
    Ok(())
}

fn autosave(folder: &Path) -> Result<()> {
    let (saver, slot) = (relayout::Saver::new(), relayout::SaveSlot::new(folder.join("auto.rly")).backups(1));
    let mut writer = saver.writer();
    writer.add("rows", &sample())?;
    saver.save(&slot, writer).wait()?;
    slot.save(slot.open()?.archive.as_bytes())?;
    slot.delete()?;

    // This is large enough for a second thread to be started.
    let bytes = relayout::to_bytes(&vec![7u64; 1 << 20])?;
    assert_eq!(relayout::Archive::from_bytes(&bytes)?.threads(2).load::<Vec<u64>>("root")?[5], 7);
    Ok(())
}

fn compression(_: &Path) -> Result<()> {
    for compression in [
        Compression::None,
        #[cfg(feature = "lz4")]
        Compression::Lz4,
        #[cfg(feature = "zstd")]
        Compression::Zstd(3),
    ] {
        let mut writer = Writer::new();
        writer.add_compressed("rows", &sample(), compression)?;
        assert_eq!(Archive::from_owned(writer.finish()?)?.load::<Vec<Old>>("rows")?, sample());
    }
    Ok(())
}

fn values(_: &Path) -> Result<()> {
    struct Count(usize);
    impl Visitor for Count {
        fn scalar(&mut self, _: Scalar<'_>) -> Result<()> {
            self.0 += 1;
            Ok(())
        }
    }
    let archive = Archive::from_owned(relayout::to_bytes(&sample()[0])?)?;
    let (value, mut count) = (archive.value("root")?, Count(0));
    value.visit(&mut count)?;
    relayout::visit::visit(&sample()[0], &mut count)?;
    assert_eq!((count.0, value.field("id")?.load::<u64>()?), (14, 7));
    assert_eq!(archive.manager("root")?.schema()?.to_string(), Schema::of::<Old>()?.to_string());
    assert_eq!(archive.manager("root")?.digest(), relayout::digest::<Old>());
    Ok(())
}

fn registry(_: &Path) -> Result<()> {
    let (mut old, mut new): (Registry, Registry) = Default::default();
    old.insert("units", Box::new(sample()))?;
    new.insert("troops", Box::new(Vec::<New>::new()))?;
    let archive = Archive::from_owned(old.snapshot()?)?;
    assert!(new.restore(&archive)?.has_loss());
    new.alias("troops", "units")?.restore(&archive)?;
    assert_eq!(new.get::<Vec<New>>("troops")?.len(), 20);

    let mut host = Host::new();
    // SAFETY: the function is part of this library, which stays loaded while the host lives.
    unsafe { host.load((), relayout_reload)? };
    host.unload()
}

fn testing(folder: &Path) -> Result<()> {
    assert_round_trip(&sample());
    // The test sets `RELAYOUT_ACCEPT`, so the second call describes a change and writes the file again.
    assert_layout::<Old>(folder.join("layout.txt"));
    assert_layout::<New>(folder.join("layout.txt"));
    std::fs::create_dir_all(folder.join("saves"))?;
    std::fs::write(folder.join("saves/old.rly"), relayout::to_bytes(&sample())?)?;
    OldSaves::new(folder.join("saves")).manager::<Vec<New>>("root").assert_load(Policy::Standard);
    Ok(())
}

/// A value this large makes relayout find more room than the stack has.
fn large(_: &Path) -> Result<()> {
    const LEN: usize = 256 << 10;
    let tiles: Box<[u8; LEN]> = vec![7; LEN].into_boxed_slice().try_into().unwrap();
    assert_eq!(relayout::from_bytes::<Box<[u8; LEN]>>(&relayout::to_bytes(&tiles)?)?[9], 7);
    Ok(())
}

#[cfg(feature = "packet")]
fn packets(_: &Path) -> Result<()> {
    use relayout::packet::{Config, Options, Receiver, Sender};
    let mut sender = Sender::<(u16, String)>::new(Config::default())?;
    sender.push_with(0, 1.0, &(1, "keyed".to_owned()), Options::default().key(1))?;
    let prepared = sender.prepare(&(2, (0..1000).map(|number| format!("{number} ")).collect()))?;
    sender.push_prepared(0, 1.0, &prepared, Options::default())?;
    let mut receiver = Receiver::<(u32, String)>::for_peer(Config::default(), sender.description())?;
    let mut received = 0;
    for packet in sender.flush(20_000) {
        received += receiver.receive(packet.bytes())?.len();
    }
    assert_eq!(received, 2);
    Ok(())
}

#[cfg(feature = "serde")]
fn documents(_: &Path) -> Result<()> {
    #[derive(Relayout, Debug, PartialEq)]
    struct Foreign(#[relayout(with = relayout::Serde)] HashMap<String, u8>);
    assert_round_trip(&Foreign([("gold".to_owned(), 1), ("gems".to_owned(), 2)].into()));
    let archive = Archive::from_owned(relayout::to_bytes(&sample())?)?;
    let json = serde_json::to_string(&archive.value("root")?).unwrap();
    assert_eq!(relayout::from_serde::<Vec<Old>>(&mut serde_json::Deserializer::from_str(&json))?, sample());
    Ok(())
}

#[cfg(feature = "hecs-0_11")]
fn hecs_world(_: &Path) -> Result<()> {
    use relayout::ecs::{Unknown, hecs_0_11::Registry};
    let (mut registry, mut writer) = (Registry::new(), Writer::new());
    let mut world = hecs::World::from_iter(sample().into_iter().map(|old| (old,)));
    registry.component::<Old>("old")?.save(&mut world, &Unknown::default(), &mut writer)?;
    let archive = Archive::from_owned(writer.finish()?)?;
    assert_eq!(relayout::ecs::owners(&archive, "old")?.len(), 20);
    assert!(Registry::new().component::<New>("old")?.load(&mut world, &archive)?.report.has_loss());
    let unknown = Registry::new().load(&mut world, &archive)?.unknown;
    Registry::new().save(&mut world, &unknown, &mut Writer::new())
}

#[cfg(feature = "bevy-0_20")]
fn bevy_world(_: &Path) -> Result<()> {
    use bevy_ecs::prelude::{Name, World};
    use relayout::ecs::{Unknown, bevy_0_20::Registry};
    let (mut registry, mut writer, mut world) = (Registry::new(), Writer::new(), World::new());
    world.spawn(Name::new("cart")).with_child(Name::new("wheel"));
    registry.component::<Name>("name")?.save(&world, |it| it.contains::<Name>(), &Unknown::default(), &mut writer)?;
    let archive = Archive::from_owned(writer.finish()?)?;
    assert_eq!(registry.load(&mut world, &archive)?.entities.iter().len(), 2);
    let unknown = Registry::new().load(&mut world, &archive)?.unknown;
    Registry::new().save(&world, |_| true, &unknown, &mut Writer::new())
}

fn other_crates(_: &Path) -> Result<()> {
    #[cfg(feature = "glam-0_33")]
    assert_round_trip(&glam_0_33::Vec3::X);
    #[cfg(feature = "glam-0_34")]
    assert_round_trip(&glam_0_34::Vec3::X);
    #[cfg(feature = "indexmap-2")]
    assert_round_trip(&indexmap::IndexMap::from([(2u8, 1u8), (1, 2)]));
    #[cfg(feature = "smallvec-1")]
    assert_round_trip(&smallvec::SmallVec::<[u8; 2]>::from_slice(&[1, 2, 3]));
    #[cfg(feature = "uuid-1")]
    assert_round_trip(&uuid::Uuid::from_u128(7));
    Ok(())
}

/// With no input, this lists the parts. Otherwise the input is a part's name, a space and a folder.
fn obey(_: &mut Registry, input: &[u8], output: &mut Vec<u8>) -> Result<()> {
    let Some((name, folder)) = str::from_utf8(input).unwrap().split_once(' ') else {
        output.extend(PARTS.iter().flat_map(|(name, _)| format!("{name}\n").into_bytes()));
        return Ok(());
    };
    let (_, part) = PARTS.iter().find(|(known, _)| *known == name).unwrap();
    part(Path::new(folder))
}

relayout::export_game!(|| Ok(<Registry>::new()), obey);

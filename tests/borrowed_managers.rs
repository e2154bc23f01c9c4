//! Managers that are a slice, or another crate's type with an adapter.

use relayout::{
    Adapted, Adapter, Archive, Bytes, Compression, Context, Error, ErrorKind, Limits, Registry, Relayout, Result,
    Storable, Writer, digest,
};

const COMPRESSIONS: &[Compression] = &[
    Compression::None,
    #[cfg(feature = "lz4")]
    Compression::Lz4,
    #[cfg(feature = "zstd")]
    Compression::Zstd(3),
];

fn saved(value: &(impl Storable + ?Sized), compression: Compression) -> Bytes {
    let mut writer = Writer::new();
    writer.add_compressed("root", value, compression).unwrap();
    writer.finish().unwrap()
}

/// Checks that `value` is saved exactly as `twin` is: in memory, compressed, and in a file.
#[track_caller]
fn assert_saved_as(value: &(impl Storable + ?Sized), twin: &impl Relayout) {
    for &compression in COMPRESSIONS {
        assert!(saved(value, compression) == saved(twin, compression), "{compression:?}");
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("save.rly");
    relayout::save(&path, value).unwrap();
    assert!(std::fs::read(path).unwrap() == *relayout::to_bytes(twin).unwrap());
}

/// It stands for another crate's type, and cannot be cloned.
#[derive(Debug, Default, PartialEq)]
struct Colour(u32);

struct Hex;

impl Adapter<Colour> for Hex {
    type Stored = String;

    fn store(colour: &Colour, _: &Context) -> Result<String> {
        if colour.0 > 0xff_ffff { Err(Error::custom("too bright")) } else { Ok(format!("{:06x}", colour.0)) }
    }

    fn load(text: String, _: &Context) -> Result<Colour> {
        u32::from_str_radix(&text, 16).map(Colour).map_err(Error::custom)
    }
}

#[test]
fn a_slice_is_saved_as_a_vec() {
    #[derive(Relayout, Clone)]
    struct Padded(u8, u64, u16);

    fn check<T: Relayout + Clone>(row: impl Fn(u32) -> T) {
        let rows: Vec<T> = (0..1000).map(row).collect();
        for part in [&rows[..0], &rows[7..8], &rows[3..]] {
            assert_saved_as(part, &part.to_vec());
        }
    }
    check(|index| index);
    check(|index| Padded(1, index.into(), 2));
    check(|index| index % 3 == 0);
    check(|index| vec![format!("row number {index}"); 2]);
    check(|_| ());
}

#[test]
fn a_slice_keeps_to_the_limits_of_a_vec() {
    let rows = vec![vec![1u32; 100]; 3];
    for limits in [Limits::new().manager_bytes(1000), Limits::new().depth(1), Limits::new().memory(1000, 0)] {
        let error = Writer::new().limits(limits).add("rows", &rows[..]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert_eq!(error.to_string(), Writer::new().limits(limits).add("rows", &rows).unwrap_err().to_string());
    }
}

#[test]
fn an_adapted_value_is_saved_as_its_stored_type_and_loads_back() {
    let colour = Colour(0xff8800);
    let adapted = Adapted::<_, Hex>::from_ref(&colour);
    assert!(std::ptr::eq(&**adapted, &colour));
    assert_saved_as(adapted, &String::from("ff8800"));
    assert_eq!(digest::<Adapted<Colour, Hex>>(), digest::<String>());

    let archive = Archive::from_owned(relayout::to_bytes(adapted).unwrap()).unwrap();
    assert_eq!(archive.load::<Adapted<Colour, Hex>>("root").unwrap().into_inner(), colour);
    assert_eq!(archive.view::<Adapted<Colour, Hex>>("root").unwrap().as_str(), "ff8800");

    let older = relayout::to_bytes(&'c').unwrap();
    assert_eq!(*relayout::from_bytes::<Adapted<Colour, Hex>>(&older).unwrap(), Colour(12));
}

#[test]
fn an_adapted_slice_loads_as_an_adapted_vec() {
    let colours: Vec<_> = (0..1000).map(|index| Colour(index % 4)).collect();
    let adapted = Adapted::<_, Hex>::from_slice(&colours);
    assert_saved_as(adapted, Adapted::<_, Vec<Hex>>::from_ref(&colours));
    for &compression in COMPRESSIONS {
        let bytes = saved(adapted, compression);
        assert_eq!(bytes.len() < 8000, compression != Compression::None);
        assert_eq!(*relayout::from_bytes::<Adapted<Vec<Colour>, Vec<Hex>>>(&bytes).unwrap(), colours);
    }
}

#[test]
fn an_adapters_error_has_its_path() {
    let error = Writer::new().add("sky", Adapted::<_, Hex>::from_slice(&[Colour(1), Colour(u32::MAX)])).unwrap_err();
    assert_eq!(error.to_string(), "sky[1]: too bright");

    let archive = Archive::from_owned(relayout::to_bytes(&["01", "no"].map(String::from)[..]).unwrap()).unwrap();
    let mut colours = Adapted::<_, Vec<Hex>>::new(vec![Colour(9)]);
    assert_eq!(archive.load_into("root", &mut colours).unwrap_err().path(), "root[1]");
    assert_eq!(*colours, [Colour(9)]);
}

#[test]
fn a_registry_holds_an_adapted_manager() {
    type Sky = Adapted<Colour, Hex>;
    let mut registry = <Registry>::new();
    registry.insert("sky", Box::new(Sky::new(Colour(5)))).unwrap();
    let snapshot = Archive::from_owned(registry.snapshot().unwrap()).unwrap();
    **registry.get_mut::<Sky>("sky").unwrap() = Colour(6);
    assert_eq!(format!("{:?}", registry.get::<Sky>("sky").unwrap()), "Colour(6)");
    registry.restore(&snapshot).unwrap();
    assert_eq!(**registry.get::<Sky>("sky").unwrap(), Colour(5));
}

#[cfg(feature = "serde")]
#[test]
fn a_manager_can_gain_and_lose_the_serde_adapter() {
    use relayout::{Policy, Serde};

    #[derive(Relayout, serde::Serialize, serde::Deserialize)]
    struct Old {
        id: u8,
        mana: u8,
    }
    #[derive(Relayout, serde::Serialize, serde::Deserialize)]
    struct New {
        id: u32,
    }

    fn check<T: Relayout>(bytes: &[u8], id: impl Fn(T) -> u32) {
        let archive = Archive::from_bytes(bytes).unwrap();
        let (loaded, report) = archive.load_with::<T>("root", Policy::Standard).unwrap();
        assert_eq!((id(loaded), report.losses().map(|loss| &*loss.path).collect()), (7, vec!["root.mana"]));
    }
    let old = Old { id: 7, mana: 3 };
    for bytes in [relayout::to_bytes(&old), relayout::to_bytes(Adapted::<_, Serde>::from_ref(&old))] {
        let bytes = bytes.unwrap();
        check(&bytes, |new: New| new.id);
        check(&bytes, |new: Adapted<New, Serde>| new.id);
    }
}

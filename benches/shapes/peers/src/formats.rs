//! How each peer saves and loads, in its fastest honest set-up.

use std::fs::File;
use std::io::BufReader;

use std::rc::Rc;

use rkyv::api::high::{HighDeserializer, HighSerializer, HighValidator};
use rkyv::bytecheck::CheckBytes;
use rkyv::rancor::Failure;
use rkyv::ser::allocator::ArenaHandle;
use rkyv::util::AlignedVec;

use crate::cached::{map, write};
use crate::wincode_setup::Wincode;
use crate::{Race, Work};

/// The names of the contenders that this crate adds.
pub const PEERS: &[&str] = &["rkyv", "bitcode", "wincode", "savefile"];

pub fn enter<T>(race: &mut Race<'_>, work: Work<'_>, make: impl Fn() -> T)
where
    T: PartialEq + 'static,
    T: rkyv::Archive + for<'a> rkyv::Serialize<HighSerializer<AlignedVec, ArenaHandle<'a>, Failure>>,
    T::Archived: rkyv::Deserialize<T, HighDeserializer<Failure>> + for<'a> CheckBytes<HighValidator<'a, Failure>>,
    T: bitcode::Encode + bitcode::DecodeOwned + savefile::Serialize + savefile::Deserialize,
    T: wincode::SchemaWrite<Wincode, Src = T> + wincode::SchemaReadOwned<Wincode, Dst = T>,
{
    let load_rkyv = |bytes: &[u8]| rkyv::from_bytes::<T, Failure>(bytes).unwrap();
    let load_wincode = |bytes: &[u8]| wincode::config::deserialize::<T, _>(bytes, Wincode::new()).unwrap();
    let load_savefile = |mut bytes: &[u8]| savefile::load_noschema::<T>(&mut bytes, 0).unwrap();

    let value = make();
    let (rkyv, bitcode) = (rkyv::to_bytes::<Failure>(&value).unwrap(), bitcode::encode(&value));
    let (wincode, mut savefile) = (wincode::config::serialize(&value, Wincode::new()).unwrap(), Vec::new());
    savefile::save_noschema(&mut savefile, 0, &value).unwrap();

    // The race owns its contenders, and their checks share the value.
    let value = Rc::new(value);
    let is_right = || {
        let value = Rc::clone(&value);
        move |loaded: &T| *loaded == *value
    };
    match work {
        // Each peer has its own rows, as relayout has, so that none finds them in the cache through a neighbour.
        Work::Save => {
            let (rows, right) = (make(), is_right());
            let save = move |buffer: &mut AlignedVec| {
                buffer.clear();
                *buffer = rkyv::api::high::to_bytes_in::<_, Failure>(&rows, std::mem::take(buffer)).unwrap();
            };
            race.add_reusing("rkyv", AlignedVec::new(), save, move |buffer, ()| right(&load_rkyv(buffer)));

            // bitcode only lends its output, so the race checks the length, and this checks the content.
            let (rows, mut buffer) = (make(), bitcode::Buffer::new());
            assert!(bitcode::decode::<T>(buffer.encode(&rows)).unwrap() == rows);
            race.add_reusing(
                "bitcode",
                buffer,
                move |buffer| buffer.encode(&rows).len(),
                move |_, len| *len == bitcode.len(),
            );

            let (rows, right) = (make(), is_right());
            let save = move |buffer: &mut Vec<u8>| {
                wincode::config::serialize_into(&mut buffer[..], &rows, Wincode::new()).unwrap()
            };
            race.add_reusing("wincode", vec![0; wincode.len()], save, move |buffer, ()| right(&load_wincode(buffer)));

            let (rows, right) = (make(), is_right());
            let save = move |buffer: &mut Vec<u8>| {
                buffer.clear();
                savefile::save_noschema(buffer, 0, &rows).unwrap();
            };
            race.add_reusing("savefile", Vec::new(), save, move |buffer, ()| right(&load_savefile(buffer)));
        }
        Work::Load => {
            race.add("rkyv", move || load_rkyv(&rkyv), is_right());
            let (load, right) = (move |buffer: &mut bitcode::Buffer| buffer.decode(&bitcode).unwrap(), is_right());
            race.add_reusing("bitcode", bitcode::Buffer::new(), load, move |_, loaded| right(loaded));
            race.add("wincode", move || load_wincode(&wincode), is_right());
            race.add("savefile", move || load_savefile(&savefile), is_right());
        }
        // savefile reads plain rows straight into their `Vec`, and the others map their files.
        Work::LoadFile(folder) => {
            let write = |name: &str, bytes: &[u8]| {
                write(&folder.join(name), bytes);
                folder.join(name)
            };
            let path = write("rkyv", &rkyv);
            race.add("rkyv", move || load_rkyv(&map(&path)), is_right());
            let (path, right) = (write("bitcode", &bitcode), is_right());
            let load = move |buffer: &mut bitcode::Buffer| buffer.decode(&map(&path)).unwrap();
            race.add_reusing("bitcode", bitcode::Buffer::new(), load, move |_, loaded| right(loaded));
            let path = write("wincode", &wincode);
            race.add("wincode", move || load_wincode(&map(&path)), is_right());
            let path = write("savefile", &savefile);
            let load = move || savefile::load_noschema(&mut BufReader::new(File::open(&path).unwrap()), 0).unwrap();
            race.add("savefile", load, is_right());
        }
    }
}

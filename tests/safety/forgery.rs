//! Archives with right checksums and false claims.

use relayout::{Archive, ErrorKind, Limits, Relayout};

use crate::limits::{assert_reads, new, old};
use crate::support::assert_fails;

/// The parts of an archive of one manager.
#[derive(Clone)]
struct Forgery {
    schema: Vec<u8>,
    /// The schema without its type names.
    digested: usize,
    content: Vec<u8>,
    encoding: u16,
    blob_len: usize,
}

impl Forgery {
    /// `sample` gives the schema, in which the type names are `names`.
    fn new(sample: &impl Relayout, names: &[&str], blob: Vec<u8>) -> Forgery {
        let bytes = relayout::to_bytes(sample).unwrap();
        let schema_len = u32::from_le_bytes(*bytes[bytes.len() - 18..].first_chunk().unwrap()) as usize;
        let digested = schema_len - names.iter().map(|name| 1 + name.len()).sum::<usize>();
        Forgery {
            schema: bytes[72..][..schema_len].to_vec(),
            digested,
            encoding: 0,
            blob_len: blob.len(),
            content: blob,
        }
    }

    fn bytes(&self) -> Vec<u8> {
        let long = |number: usize| (number as u64).to_le_bytes();
        let crc = |bytes: &[u8]| crc32fast::hash(bytes).to_le_bytes();
        let digest = *blake3::hash(&[b"relayout layout 1", &self.schema[..self.digested]].concat()).as_bytes();
        let whole = *blake3::hash(&[&b"relayout archive 1\x04\0root"[..], &digest].concat()).as_bytes();

        let mut body = self.schema.clone();
        body.resize((72 + body.len()).next_multiple_of(16) - 72, 0);
        body.extend(&self.content);
        let lengths = [long(self.content.len()), long(self.blob_len)].concat();
        let checks = [crc(&self.content), (self.schema.len() as u32).to_le_bytes(), crc(&self.schema)].concat();
        let entry = [&digest[..], &lengths, &checks, &self.encoding.to_le_bytes(), b"\0\x01\x04\0root"].concat();
        let places = [long(72 + body.len() + entry.len()), long(72 + body.len())].concat();
        let header = [&b"\x89RLY\r\n\x1a\n\x01\0\x01\x04\x01\0\0\0"[..], &places, &whole, &crc(&entry)].concat();
        [&header[..], &crc(&header), &body, &entry].concat()
    }
}

/// A small archive with `claim` at `at` in its header.
fn with_header(at: usize, claim: &[u8]) -> Vec<u8> {
    let mut bytes = relayout::to_bytes(&0u8).unwrap().to_vec();
    bytes[at..][..claim.len()].copy_from_slice(claim);
    let checksum = crc32fast::hash(&bytes[..68]);
    bytes[68..72].copy_from_slice(&checksum.to_le_bytes());
    bytes
}

/// A list that claims `len` rows and has none.
fn rows<T: Relayout>(names: &[&str], len: u32) -> Forgery {
    Forgery::new(&Vec::<T>::new(), names, [0, len].map(u32::to_le_bytes).concat())
}

fn chain(boxes: usize) -> Vec<u8> {
    let link = [1, -16, 0].map(i32::to_le_bytes).concat();
    Forgery::new(&old::Link::nested(0), &["Link"], [vec![0; 12], link.repeat(boxes)].concat()).bytes()
}

#[derive(Relayout)]
struct Nothing {}

#[derive(Relayout)]
struct Grown {
    #[relayout(default = [0; 512])]
    added: [u64; 512],
}

#[test]
fn huge_claims_are_refused_within_a_gibibyte() {
    // Only Linux has the cap, and an emulator does not fit under it.
    if cfg!(all(target_os = "linux", not(emulated))) && crate::support::child::argument().is_none() {
        use crate::support::child::{assert_passes, command};
        let capped = ["sh", "-c", "ulimit -v 1048576 && exec \"$@\"", "sh"];
        return assert_passes(&mut command(&capped, "forgery::huge_claims_are_refused_within_a_gibibyte", "capped"));
    }
    // The words tell a refusal from an allocation that the cap made fail.
    let (limits, memory) = (Limits::new(), Some((ErrorKind::Limit, "Limits::memory")));
    assert_eq!(chain(256), *relayout::to_bytes(&old::Link::nested(256)).unwrap());
    assert_reads::<old::Link, new::Link>(&chain(200_000), limits, Some((ErrorKind::Limit, "Limits::depth")));

    let damaged = Some((ErrorKind::Damaged, "root"));
    assert_reads::<Vec<u8>, Vec<u16>>(&rows::<u8>(&[], 0).bytes(), limits, None);
    for len in [2_000_000_000, u32::MAX] {
        assert_reads::<Vec<u8>, Vec<u16>>(&rows::<u8>(&[], len).bytes(), limits, damaged);
        assert_reads::<Vec<String>, Vec<Option<String>>>(&rows::<String>(&[], len).bytes(), limits, damaged);
        assert_reads::<Vec<Nothing>, Vec<Grown>>(&rows::<Nothing>(&["Nothing"], len).bytes(), limits, memory);
    }
    // Few enough to view, but 120 GB once upgraded.
    let grows = rows::<Nothing>(&["Nothing"], 30_000_000).bytes();
    assert_fails(relayout::from_bytes::<Vec<Grown>>(&grows), ErrorKind::Limit, "Limits::memory");

    for (encoding, _) in [(1, cfg!(feature = "lz4")), (2, cfg!(feature = "zstd"))].into_iter().filter(|&(_, on)| on) {
        let bomb = |blob_len| Forgery { encoding, blob_len, ..rows::<u8>(&[], 0) }.bytes();
        assert_reads::<Vec<u8>, Vec<u16>>(&bomb(Limits::MAX_MANAGER_BYTES), limits, memory);
        let too_big = Some((ErrorKind::Limit, "at most 2147483647 bytes"));
        assert_reads::<Vec<u8>, Vec<u16>>(&bomb(Limits::MAX_MANAGER_BYTES + 1), limits, too_big);
        // Even with no memory limit, 8 bytes cannot unpack to that many.
        assert_reads::<Vec<u8>, Vec<u16>>(&bomb(Limits::MAX_MANAGER_BYTES), limits.memory(u64::MAX, 0), damaged);
    }

    let (_folder, path) = crate::support::slot();
    std::fs::write(&path, with_header(16, &(1u64 << 40).to_le_bytes())).unwrap();
    assert_fails(Archive::open(&path), ErrorKind::Damaged, "cut short");
}

#[test]
fn a_header_may_claim_65535_managers() {
    assert_fails(Archive::from_bytes(&with_header(12, &65_535u32.to_le_bytes())), ErrorKind::Damaged, "directory");
    assert_fails(Archive::from_bytes(&with_header(12, &65_536u32.to_le_bytes())), ErrorKind::Limit, "65535");
}

#[test]
fn a_schema_may_take_four_mebibytes() {
    // A `u8`, and unused nodes: more of those, and unit structs with long names.
    let of_len = |len: usize| {
        let (unit, name) = ([40, 0, 0, 0, 0, 0, 0, 0, 0, 0], [&[255][..], &[b'n'; 255]].concat());
        let structs = 15_000;
        let leaves = len - 4 - structs * (unit.len() + name.len());
        let nodes = [&((leaves + structs) as u32).to_le_bytes()[..], &vec![1; leaves], &unit.repeat(structs)].concat();
        let schema = [&nodes[..], &name.repeat(structs)].concat();
        Forgery { schema, digested: nodes.len(), content: vec![9], encoding: 0, blob_len: 1 }.bytes()
    };
    assert_eq!(relayout::from_bytes::<u8>(&of_len(4 << 20)).unwrap(), 9);
    assert_fails(relayout::from_bytes::<u8>(&of_len((4 << 20) + 1)), ErrorKind::Limit, "Limits::schema_bytes");
}

#[test]
fn an_encoding_that_the_build_lacks_is_named() {
    let encodings = [(1, cfg!(feature = "lz4"), "`lz4`"), (2, cfg!(feature = "zstd"), "`zstd`"), (4, false, "newer")];
    for (encoding, built, words) in encodings {
        let expected = if built { (ErrorKind::Damaged, "does not unpack") } else { (ErrorKind::TooNew, words) };
        let bytes = Forgery { encoding, ..rows::<u8>(&[], 0) }.bytes();
        assert_reads::<Vec<u8>, Vec<u16>>(&bytes, Limits::new(), Some(expected));
    }
}

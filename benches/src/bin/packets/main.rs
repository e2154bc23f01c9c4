//! Packets, beside postcard and two ways of using bitcode.
//!
//! `packets [FOLDER [replication]]`: with a folder that holds `crowd.csv` and `cars.csv`, those streams run too.
//! With `replication`, they go through a table and its links instead.

mod packers;
mod replication;
mod streams;

use std::error::Error;
use std::path::Path;

use packers::{OUR_HEADER, Ours, PEER_HEADER, Peer, read_postcard, receive};
use relayout::packet::{Config, Receiver};
use relayout_bench::{Race, Results, Table};
use streams::Message;

const OURS: &str = "relayout";
const POSTCARD: &str = "postcard";
const BISECTION: &str = "A, bisection";

type Packer<M> = (&'static str, fn(&mut Peer, &[<M as Message>::Rounded]));

fn peers<M: Message>() -> [Packer<M>; 4] {
    [
        (POSTCARD, Peer::postcard::<M>),
        ("B", Peer::each::<M>),
        (BISECTION, Peer::bisect::<M>),
        ("A, guess", Peer::guess::<M>),
    ]
}

fn main() -> Result<(), Box<dyn Error>> {
    let (arguments, mut table) = (Vec::from_iter(std::env::args_os().skip(1)), Table::default());
    match &arguments[..] {
        [] => run("events", &streams::events(), 0.90, &mut table),
        [folder] => {
            let (crowd, cars) = (streams::crowd(folder.as_ref())?, streams::cars(folder.as_ref())?);
            run("events", &streams::events(), 0.90, &mut table);
            run("crowd", &crowd, 0.95, &mut table);
            run("cars", &cars, 0.75, &mut table);
        }
        [folder, mode] if mode == "replication" => {
            let folder = Path::new(folder);
            replicate("crowd", &streams::frames(&folder.join("crowd.csv"))?, &streams::crowd(folder)?, &mut table);
            replicate("cars", &streams::frames(&folder.join("cars.csv"))?, &streams::cars(folder)?, &mut table);
        }
        _ => return Err("usage: packets [FOLDER [replication]]".into()),
    }
    println!("\n{table}");
    Ok(())
}

fn replicate<M: Message>(name: &str, frames: &[u32], stream: &[M], table: &mut Table) {
    // The recordings have 25 and 30 frames a second, so these are 100 and 200 ms or a little more.
    replication::sizes(name, frames, stream, 3, table);
    replication::sizes(name, frames, stream, 6, table);
    for budget in [1200, 4800, usize::MAX] {
        replication::ticks(name, stream, budget, table);
    }
}

fn run<M: Message>(name: &str, measured: &[M], target: f64, table: &mut Table) {
    let stream = Vec::from_iter(measured.iter().map(M::on_the_grid));
    sizes(name, &stream, &stream, target, table);
    if measured != stream {
        sizes(&format!("{name}, not rounded beforehand"), measured, &stream, target, table);
    }
    // A form sees only the range of a column and the row before. So an entity can gain from its
    // own earlier message only where that is the row before, and here those rows are left out.
    let mut apart = stream.clone();
    apart.dedup_by(|a, b| a.entity().is_some() && a.entity() == b.entity());
    if apart.len() < stream.len() {
        let name = format!("{name}, less {} that follow their own entity", stream.len() - apart.len());
        sizes(&name, &apart, &apart, target, table);
    }
    ticks(name, &stream, table);
    times(name, &stream, table);
}

fn sizes<M: Message>(name: &str, ours: &[M], theirs: &[M], target: f64, table: &mut Table) {
    println!("\n{name}: body bytes per message, and how full the packets are");
    let show = |packer: &str, bytes: usize, fullness: f64| {
        let each = bytes as f64 / ours.len() as f64;
        println!("  {packer:<16} {each:>6.2} {:>6.1}%", 100.0 * fullness);
        each
    };
    let mut sender = Ours::new();
    sender.pack(ours);
    let wire = &sender.wire;
    let bytes = show(OURS, wire.bytes.len() - wire.ends.len() * OUR_HEADER, wire.fullness(0));
    let rounded = Vec::from_iter(theirs.iter().map(M::rounded));
    let peers = peers::<M>().map(|(packer, pack)| {
        let mut peer = Peer::new();
        pack(&mut peer, &rounded);
        (packer, show(packer, peer.wire.bytes.len(), peer.wire.fullness(PEER_HEADER)))
    });
    let (best, least) = peers.into_iter().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
    let (work, theirs) = (format!("{name}: bytes"), format!("{best}: {least:.2}"));
    table.add(&work, &format!("{bytes:.2}"), &theirs, bytes / least, Some(target));
}

fn ticks<M: Message>(name: &str, stream: &[M], table: &mut Table) {
    let (mut ours, mut peer) = (Ours::new(), Peer::new());
    peer.postcard::<M>(&Vec::from_iter(stream.iter().map(M::rounded)));
    let theirs = peer.wire.bytes.len() as f64 / stream.len() as f64;
    for size in [1, 5, 20] {
        let bytes = stream.chunks(size).map(|tick| ours.tick(tick)).sum::<usize>() as f64 / stream.len() as f64;
        let work = format!("{name}: bytes, in ticks of {size}");
        table.add(&work, &format!("{bytes:.2}"), &format!("{POSTCARD}: {theirs:.2}"), bytes / theirs, Some(1.0));
    }
}

fn times<M: Message>(name: &str, stream: &[M], table: &mut Table) {
    let rounded = &Vec::from_iter(stream.iter().map(M::rounded));
    let mut ours = Ours::new();
    let expected = &Vec::from_iter(ours.order(stream).into_iter().map(|position| stream[position].clone()));
    assert_eq!(expected.len(), stream.len());
    let receiver = || Receiver::<M>::new(Config::default()).unwrap();
    let wires = peers::<M>().map(|(_, pack)| {
        let mut peer = Peer::new();
        pack(&mut peer, rounded);
        peer.wire
    });
    let mut add = |results: &Results, theirs: &str, target: Option<f64>| {
        let [a, b] = [OURS, theirs].map(|name| results.seconds(name) * 1e9 / stream.len() as f64);
        table.add(&results.title, &format!("{a:.0} ns"), &format!("{theirs}: {b:.0} ns"), a / b, target);
    };

    // Checks that these packets hold the stream, too.
    let mut race = Race::new(format!("{name}: decode"));
    let read = |(receiver, out): &mut (_, _)| receive(receiver, &ours.wire, out);
    race.add_reusing(OURS, (receiver(), Vec::new()), read, |(_, out), ()| out == expected);
    race.add_reusing(POSTCARD, Vec::new(), |out| read_postcard::<M>(&wires[0], out), |out, ()| out == rounded);
    let read = |(peer, out): &mut (Peer, _)| peer.read_batches::<M>(&wires[2], out);
    race.add_reusing("A", (Peer::new(), Vec::new()), read, |(_, out), ()| out == rounded);
    add(&race.run(), "A", None);

    let mut race = Race::new(format!("{name}: push and flush"));
    race.add_reusing(
        OURS,
        Ours::new(),
        |ours| ours.pack(stream),
        |ours, ()| {
            let mut out = Vec::new();
            receive(&mut receiver(), &ours.wire, &mut out);
            out.len() == stream.len()
        },
    );
    for ((packer, pack), wire) in peers::<M>().into_iter().zip(&wires) {
        race.add_reusing(
            packer,
            Peer::new(),
            move |peer| pack(peer, rounded),
            |peer, ()| peer.wire.bytes == wire.bytes,
        );
    }
    let results = race.run();
    add(&results, BISECTION, Some(1.0));
    println!("  the warm sender allocated {} times", results.usage(OURS).calls);
}

//! A table with its links, beside a sender for each client.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::{Duration, Instant};

use relayout::packet::{Config, Link, Options, Receiver, Replica, Sender, Table as State};
use relayout_bench::Table;
use relayout_bench::allocator::held_by;

use crate::streams::Message;

const LOSS: f64 = 0.05;
const CLIENTS: usize = 64;
const ENTITIES: usize = 2000;
/// The ticks from a flush to the first flush that knows whether it arrived: 100 ms at 60 ticks a second.
const ROUND_TRIP: usize = 6;

/// Replays a recording tick by tick, with loss in both directions, and adds the bytes that an update takes.
/// `late` is the number of whole flushes that pass before an acknowledgement arrives.
pub fn sizes<M: Message>(name: &str, frames: &[u32], stream: &[M], late: usize, table: &mut Table) {
    let key = |message: &M| u64::from(message.entity().unwrap());
    let last_seen = HashMap::<_, _>::from_iter(stream.iter().map(key).zip(frames.iter().copied()));
    let (mut state, mut link) = (State::new().unwrap(), Link::new(Config::default()).unwrap());
    let (mut replica, mut sender) =
        (Replica::<M>::new(Config::default()).unwrap(), Sender::new(Config::default()).unwrap());
    let (mut rng, mut answers) = (fastrand::Rng::with_seed(1), VecDeque::from(vec![None; late]));
    let (mut rows, mut now) = (frames.iter().zip(stream).peekable(), BTreeMap::new());
    let (mut ours, mut theirs, mut upstream, mut ticks) = (0, 0, 0, 0);
    for frame in frames[0]..=frames[frames.len() - 1] {
        now.retain(|key, _| last_seen[key] >= frame || !state.remove(*key));
        while let Some((_, message)) = rows.next_if(|(at, _)| **at <= frame) {
            state.set(key(message), message).unwrap();
            sender.push(0, 1.0, message).unwrap();
            now.insert(key(message), message);
        }
        theirs += sender.flush(usize::MAX).map(|packet| packet.bytes().len()).sum::<usize>();
        for packet in link.flush(&state, usize::MAX, |_| 1.0) {
            ours += packet.bytes().len();
            if rng.f64() >= LOSS {
                replica.receive(packet.bytes()).unwrap();
            }
        }
        let answer = replica.acknowledgement();
        (upstream, ticks) = (upstream + answer.len(), ticks + 1);
        answers.push_back(Some(answer).filter(|_| rng.f64() >= LOSS));
        answers.pop_front().flatten().into_iter().for_each(|answer| link.acknowledge(&answer).unwrap());
    }
    for _ in 0..100 {
        link.flush(&state, usize::MAX, |_| 1.0).for_each(|packet| _ = replica.receive(packet.bytes()).unwrap());
    }
    let mut rounding = Sender::<M>::new(Config::default().round_ties(true)).unwrap();
    let mut receiver = Receiver::<M>::new(Config::default()).unwrap();
    assert!(replica.iter().map(|(key, _)| key).eq(now.keys().copied()));
    for (&key, sent) in &now {
        rounding.push(0, 1.0, sent).unwrap();
        let rounded = receiver.receive(rounding.flush(1200).next().unwrap().bytes()).unwrap();
        assert!(replica.get(key) == Some(&rounded[0].1));
    }

    let [ours, theirs] = [ours, theirs].map(|bytes| bytes as f64 / stream.len() as f64);
    println!("{name}: an acknowledgement takes {:.1} bytes", upstream as f64 / f64::from(ticks));
    let work = format!("{name}: bytes an update, answered {late} ticks late");
    table.add(&work, &format!("{ours:.2}"), &format!("Sender: {theirs:.2}"), ours / theirs, None);
}

/// The time of one contender's ticks.
#[derive(Default)]
struct Ticks(Vec<Duration>);

impl Ticks {
    fn time<R>(&mut self, work: impl FnOnce() -> R) -> R {
        let start = Instant::now();
        let result = work();
        self.0.push(start.elapsed());
        result
    }

    /// The median of the later half, when buffers have grown and baselines are in place.
    fn milliseconds(mut self) -> f64 {
        let later = &mut self.0.split_off(self.0.len() / 2)[..];
        later.sort();
        later[later.len() / 2].as_secs_f64() * 1e3
    }
}

/// Times the server's tick for many clients. Each entity follows a track of the recording from a start of its own.
pub fn ticks<M: Message>(name: &str, stream: &[M], budget: usize, table: &mut Table) {
    const TICKS: usize = 80;
    let mut tracks = BTreeMap::<_, Vec<&M>>::new();
    stream.iter().for_each(|message| tracks.entry(message.entity()).or_default().push(message));
    let windows = Vec::from_iter(tracks.values().flat_map(|track| track.windows(TICKS)));
    let mut rng = fastrand::Rng::with_seed(2);
    let entities = Vec::from_iter((0..ENTITIES).map(|_| windows[rng.usize(..windows.len())]));
    let priority = |client: usize, key: u64| 1.0 + ((client as u64 + key) % 4) as f32;

    let mut state = State::new().unwrap();
    let mut links = Vec::from_iter((0..CLIENTS).map(|_| Link::new(Config::default()).unwrap()));
    let mut replicas = Vec::from_iter((0..CLIENTS).map(|_| Replica::<M>::new(Config::default()).unwrap()));
    let mut senders = Vec::from_iter((0..CLIENTS).map(|_| Sender::new(Config::default()).unwrap()));
    let mut answers = VecDeque::from(vec![Vec::<Vec<u8>>::new(); ROUND_TRIP]);
    let (mut ours, mut theirs, mut client) = (Ticks::default(), Ticks::default(), Ticks::default());
    let (mut sent, mut rows) = (vec![Vec::<Vec<u8>>::new(); CLIENTS], [0; 2]);
    for tick in 0..TICKS {
        let arrived = answers.pop_front().unwrap();
        ours.time(|| {
            (0..).zip(&entities).for_each(|(key, track)| state.set(key, track[tick]).unwrap());
            links.iter_mut().zip(&arrived).for_each(|(link, answer)| link.acknowledge(answer).unwrap());
            for (client, (link, sent)) in links.iter_mut().zip(&mut sent).enumerate() {
                *sent = link
                    .flush(&state, budget, |key| priority(client, key))
                    .map(|packet| packet.bytes().to_vec())
                    .collect();
            }
        });
        sent.iter_mut().for_each(|packets| packets.retain(|_| rng.f64() >= LOSS));
        rows[0] = client.time(|| {
            let packets = replicas.iter_mut().zip(&sent);
            packets.flat_map(|(replica, sent)| sent.iter().map(|packet| replica.receive(packet).unwrap().len())).sum()
        });
        answers.push_back(replicas.iter().map(Replica::acknowledgement).collect());

        rows[1] = theirs.time(|| {
            let prepared = Vec::from_iter(entities.iter().map(|track| senders[0].prepare(track[tick]).unwrap()));
            let mut messages = 0;
            for (client, (sender, sent)) in senders.iter_mut().zip(&mut sent).enumerate() {
                for (key, message) in (0..).zip(&prepared) {
                    sender.push_prepared(0, priority(client, key), message, Options::default().key(key)).unwrap();
                }
                let packets = sender.flush(budget).inspect(|packet| messages += packet.messages().len());
                *sent = packets.map(|packet| packet.bytes().to_vec()).collect();
            }
            messages
        });
    }
    let (ours, theirs) = (ours.milliseconds(), theirs.milliseconds());
    let budget = if budget == usize::MAX { "no budget".to_owned() } else { format!("{budget} bytes") };
    let (of_links, of_table) = (held_by(links) / CLIENTS / 1024, held_by(state) / 1024);
    let each = client.milliseconds() * 1e6 / rows[0] as f64;
    let [rows, messages] = rows.map(|rows: usize| rows / CLIENTS);
    println!("{name}, {budget}: a link holds {of_links} KiB, and the table {of_table} KiB");
    println!("  a client gets {rows} rows a tick, in {each:.0} ns each; a sender sends {messages}");
    let work = format!("{name}: a tick of {CLIENTS} clients, {budget}");
    table.add(&work, &format!("{ours:.1} ms"), &format!("Senders: {theirs:.1} ms"), ours / theirs, Some(0.2));
}

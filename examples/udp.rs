//! A server and three clients over UDP on loopback, with one packet in five lost on purpose.
//!
//! Positions are never sent again, since an old one would overwrite a newer one. That is enough only
//! because every entity moves on every tick and none is removed. Other state belongs in a `Table`, as in
//! the example `renet`.
//!
//! The level and the chat must arrive: clients acknowledge packets, and the server pushes again what a
//! lost one held. So they may arrive twice or out of order. A real game sends them on the reliable
//! channel of its transport.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::error::Error;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, UdpSocket};
use std::rc::Rc;
use std::time::Duration;

use relayout::Relayout;
use relayout::packet::{Config, MessageId, Options, Prepared, Receiver, Sender};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const STATE: u8 = 0;
const RELIABLE: u8 = 1;
const ENTITIES: u32 = 300;
const LINES: u32 = 10;
const LEVEL_BYTES: usize = 3000;
/// Each client's bytes for a tick.
const BUDGETS: [usize; 3] = [600, 1200, 4000];
const MIN_TICKS: u32 = 60;
const MAX_TICKS: u32 = 1000;
/// A packet that is not acknowledged within this many ticks is taken for lost.
const TIMEOUT: u32 = 3;
/// The transport's own header: the number of the packet.
const NUMBER: usize = 4;

#[derive(Relayout)]
enum Message {
    Moved {
        entity: u32,
        #[relayout(step = 0.01)]
        position: [f32; 2],
    },
    Chat(String),
    Level(Vec<u8>),
}

/// The server's side of one connection.
struct Connection {
    socket: UdpSocket,
    sender: Sender<Message>,
    budget: usize,
    /// The messages that must arrive, by their latest push.
    reliable: HashMap<MessageId, Rc<Prepared<Message>>>,
    /// The tick and the messages of each packet that is not acknowledged.
    in_flight: BTreeMap<u32, (u32, Vec<MessageId>)>,
    packets: u32,
    bytes: usize,
}

impl Connection {
    fn push_reliably(&mut self, message: Rc<Prepared<Message>>) -> Result<()> {
        let id = self.sender.push_prepared(RELIABLE, 1.0, &message, Options::default())?;
        self.reliable.insert(id, message);
        Ok(())
    }

    fn tick(&mut self, now: u32, rng: &mut fastrand::Rng) -> Result<()> {
        let mut number = [0; NUMBER];
        while receive(&self.socket, &mut number)?.is_some() {
            self.in_flight.remove(&u32::from_le_bytes(number));
        }
        let lost = Vec::from_iter(self.in_flight.extract_if(.., |_, (sent, _)| now - *sent >= TIMEOUT));
        for id in lost.into_iter().flat_map(|(_, (_, messages))| messages) {
            if let Some(message) = self.reliable.remove(&id) {
                self.push_reliably(message)?;
            }
        }
        for packet in self.sender.flush(self.budget) {
            if rng.u8(..5) != 0 {
                self.socket.send(&[&self.packets.to_le_bytes(), packet.bytes()].concat())?;
            }
            self.in_flight.insert(self.packets, (now, packet.messages().to_vec()));
            self.packets += 1;
            self.bytes += packet.bytes().len();
        }
        Ok(())
    }
}

struct Client {
    socket: UdpSocket,
    receiver: Receiver<Message>,
    positions: HashMap<u32, [f32; 2]>,
    chat: BTreeSet<String>,
    level: Vec<u8>,
    messages: usize,
}

impl Client {
    fn tick(&mut self) -> Result<()> {
        let mut buffer = [0; 1500];
        while let Some(datagram) = receive(&self.socket, &mut buffer)? {
            let Some((number, packet)) = datagram.split_at_checked(NUMBER) else { continue };
            // A bad packet is as good as a lost one.
            let Ok(messages) = self.receiver.receive(packet) else { continue };
            self.socket.send(number)?;
            self.messages += messages.len();
            for (_channel, message) in messages {
                match message {
                    Message::Moved { entity, position } => _ = self.positions.insert(entity, position),
                    Message::Chat(line) => _ = self.chat.insert(line),
                    Message::Level(tiles) => self.level = tiles,
                }
            }
        }
        Ok(())
    }
}

fn receive<'a>(socket: &UdpSocket, buffer: &'a mut [u8]) -> Result<Option<&'a [u8]>> {
    match socket.recv(buffer) {
        Ok(len) => Ok(Some(&buffer[..len])),
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Two sockets on loopback that hear only each other.
fn connect(budget: usize) -> Result<(Connection, Client)> {
    let (near, far) = (UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?, UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?);
    for (socket, peer) in [(&near, &far), (&far, &near)] {
        socket.connect(peer.local_addr()?)?;
        socket.set_nonblocking(true)?;
    }
    let config = Config::default().mtu(1200 - NUMBER).weight(RELIABLE, 4.0);
    let (sender, receiver) = (Sender::new(config.clone())?, Receiver::new(config)?);
    let (reliable, in_flight, positions, chat, level) = Default::default();
    Ok((
        Connection { socket: near, sender, budget, reliable, in_flight, packets: 0, bytes: 0 },
        Client { socket: far, receiver, positions, chat, level, messages: 0 },
    ))
}

fn main() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let level = Vec::from_iter((0..LEVEL_BYTES).map(|_| rng.u8(..40)));
    let mut links = BUDGETS.into_iter().map(connect).collect::<Result<Vec<_>>>()?;
    let mut preparer = Sender::<Message>::new(Config::default())?;

    for now in 0..MAX_TICKS {
        let news = match now {
            0 => Some(Message::Level(level.clone())),
            1..=LINES => Some(Message::Chat(format!("line {now}"))),
            _ => None,
        };
        if let Some(news) = news {
            let news = Rc::new(preparer.prepare(&news)?);
            links.iter_mut().try_for_each(|(connection, _)| connection.push_reliably(Rc::clone(&news)))?;
        }
        for entity in 0..ENTITIES {
            let (radius, angle) = (entity as f32 / 10.0, entity as f32 + now as f32 / 30.0);
            let moved = Message::Moved { entity, position: [radius * angle.cos(), radius * angle.sin()] };
            let (moved, newest) = (preparer.prepare(&moved)?, Options::default().key(entity.into()));
            for (connection, _) in &mut links {
                // What is near the centre matters more.
                connection.sender.push_prepared(STATE, 3.0 - radius / 10.0, &moved, newest)?;
            }
        }
        links.iter_mut().try_for_each(|(connection, _)| connection.tick(now, &mut rng))?;
        std::thread::sleep(Duration::from_millis(2));
        links.iter_mut().try_for_each(|(_, client)| client.tick())?;

        let has_all = |client: &Client| {
            client.level == level && client.chat.len() == LINES as usize && client.positions.len() == ENTITIES as usize
        };
        if now + 1 >= MIN_TICKS && links.iter().all(|(_, client)| has_all(client)) {
            println!("after {} ticks, every client has the level, the chat and all {ENTITIES} entities", now + 1);
            for (Connection { budget, packets, bytes, .. }, Client { messages, .. }) in &links {
                println!(
                    "  {budget:>4} bytes a tick: {packets} packets of {bytes} bytes sent, {messages} messages received"
                );
            }
            return Ok(());
        }
    }
    Err(format!("some client still lacks something after {MAX_TICKS} ticks").into())
}

//! A server and three clients over renet on loopback, with one datagram in five lost on purpose in each direction.
//!
//! Ships are in a `Table`, whose packets and acknowledgements go on renet's unreliable channel. Each client sees only
//! the ships near its camera. Chat is packed by a `Sender`, and goes on the reliable ordered channel. A real game also
//! needs a handshake and encryption, such as those of `renet_netcode`.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, UdpSocket};
use std::time::Duration;

use relayout::Relayout;
use relayout::packet::{Config, Link, Receiver, Replica, Sender, Table};
use renet::DefaultChannel::{ReliableOrdered, Unreliable};
use renet::{ClientId, ConnectionConfig, RenetClient, RenetServer};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// renet cuts a message of over 1200 bytes into slices, and loses it if one slice is lost. It fills a datagram with up
/// to 1200 bytes of smaller messages, counting 2 bytes for the length of each. So 1198 bytes fill one exactly, while 1199
/// or 1200 can make renet send an empty datagram first.
const MTU: usize = 1198;
/// Each client's bytes of state, and of chat, for a tick.
const BUDGET: usize = 2 * MTU;
const TICK: Duration = Duration::from_millis(33);
/// The world stands still after this many ticks, and the clients have the rest to catch up.
const BUSY_TICKS: u32 = 150;
const TICKS: u32 = 300;
const SHIPS: usize = 300;
const CAMERAS: [[f32; 2]; 3] = [[0.0, 0.0], [60.0, 0.0], [-50.0, 50.0]];
const SIGHT: f32 = 60.0;
const CHAT: u8 = 0;

#[derive(Relayout, PartialEq)]
struct Ship {
    /// Ships move by whole steps here, so that the replicas can be compared exactly.
    #[relayout(step = 0.25)]
    position: [f32; 2],
    #[relayout(step = 0.25)]
    velocity: [f32; 2],
    /// The tick of the last move, which shows whether a replica goes back in time.
    moved_at: u32,
}

impl Ship {
    /// Nearer ships matter more, and a priority of zero hides those that are out of sight.
    fn priority(&self, camera: [f32; 2]) -> f32 {
        let distance = (self.position[0] - camera[0]).hypot(self.position[1] - camera[1]);
        if distance < SIGHT { 2.0 - distance / SIGHT } else { 0.0 }
    }
}

/// The server's side of one connection.
struct Connection {
    id: ClientId,
    socket: LossySocket,
    camera: [f32; 2],
    link: Link<Ship>,
    chat: Sender<String>,
}

impl Connection {
    fn tick(&mut self, server: &mut RenetServer, table: &Table<Ship>, ships: &BTreeMap<u64, Ship>) -> Result<()> {
        while let Some(datagram) = self.socket.receive()? {
            server.process_packet_from(&datagram, self.id)?;
        }
        while let Some(acknowledgement) = server.receive_message(self.id, Unreliable) {
            self.link.acknowledge(&acknowledgement)?;
        }
        for packet in self.link.flush(table, BUDGET, |key| ships[&key].priority(self.camera)) {
            server.send_message(self.id, Unreliable, packet.bytes().to_vec());
        }
        for packet in self.chat.flush(BUDGET) {
            server.send_message(self.id, ReliableOrdered, packet.bytes().to_vec());
        }
        self.socket.send(server.get_packets_to_send(self.id)?)
    }
}

struct Client {
    renet: RenetClient,
    socket: LossySocket,
    replica: Replica<Ship>,
    chat: Receiver<String>,
    lines: Vec<String>,
    /// The latest `moved_at` that each key has had.
    latest: HashMap<u64, u32>,
}

impl Client {
    fn tick(&mut self) -> Result<()> {
        self.renet.update(TICK);
        while let Some(datagram) = self.socket.receive()? {
            self.renet.process_packet(&datagram);
        }
        while let Some(packet) = self.renet.receive_message(Unreliable) {
            // A real game logs an error here and goes on. It spawns, moves or despawns a sprite for each change.
            for change in self.replica.receive(&packet)? {
                let Some(ship) = self.replica.get(change.key()) else { continue };
                if self.latest.insert(change.key(), ship.moved_at) > Some(ship.moved_at) {
                    return Err(format!("ship {} went back in time", change.key()).into());
                }
            }
        }
        while let Some(packet) = self.renet.receive_message(ReliableOrdered) {
            self.lines.extend(self.chat.receive(&packet)?.into_iter().map(|(_channel, line)| line));
        }
        self.renet.send_message(Unreliable, self.replica.acknowledgement());
        self.socket.send(self.renet.get_packets_to_send())
    }
}

struct LossySocket(UdpSocket, fastrand::Rng);

impl LossySocket {
    /// Two sockets on loopback that hear only each other.
    fn pair(rng: &mut fastrand::Rng) -> Result<(LossySocket, LossySocket)> {
        let bind = || UdpSocket::bind((Ipv4Addr::LOCALHOST, 0));
        let (near, far) = (bind()?, bind()?);
        for (socket, peer) in [(&near, &far), (&far, &near)] {
            socket.connect(peer.local_addr()?)?;
            socket.set_nonblocking(true)?;
        }
        Ok((LossySocket(near, rng.fork()), LossySocket(far, rng.fork())))
    }

    fn send(&mut self, datagrams: Vec<Vec<u8>>) -> Result<()> {
        for datagram in datagrams.iter().filter(|_| self.1.u8(..5) != 0) {
            self.0.send(datagram)?;
        }
        Ok(())
    }

    fn receive(&self) -> Result<Option<Vec<u8>>> {
        let mut buffer = [0; 1500];
        match self.0.recv(&mut buffer) {
            Ok(len) => Ok(Some(buffer[..len].to_vec())),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}

fn connect(server: &mut RenetServer, camera: [f32; 2], rng: &mut fastrand::Rng) -> Result<(Connection, Client)> {
    // A client that reconnects must get a new id, since the id is the epoch.
    let id: ClientId = rng.u64(..);
    let config = || Config::default().mtu(MTU).epoch(id).ordered(CHAT);
    let (near, far) = LossySocket::pair(rng)?;
    let mut renet = RenetClient::new(ConnectionConfig::default());
    server.add_connection(id);
    renet.set_connected();
    let (replica, chat) = (Replica::new(config())?, Receiver::new(config())?);
    Ok((
        Connection { id, socket: near, camera, link: Link::new(config())?, chat: Sender::new(config())? },
        Client { renet, socket: far, replica, chat, lines: Vec::new(), latest: HashMap::new() },
    ))
}

/// Despawns a few ships, spawns others, and moves them all.
fn play(now: u32, ships: &mut BTreeMap<u64, Ship>, table: &mut Table<Ship>, rng: &mut fastrand::Rng) -> Result<()> {
    for (key, _) in ships.extract_if(.., |_, _| rng.u8(..100) == 0) {
        table.remove(key);
    }
    while ships.len() < SHIPS {
        let mut vector = |steps: i16| [(); 2].map(|()| f32::from(rng.i16(-steps..=steps)) * 0.25);
        let ship = Ship { position: vector(400), velocity: vector(4), moved_at: now };
        ships.insert(u64::from(now) * SHIPS as u64 + ships.len() as u64, ship);
    }
    for (&key, ship) in ships {
        ship.position = [0, 1].map(|axis| ship.position[axis] + ship.velocity[axis]);
        ship.moved_at = now;
        table.set(key, ship)?;
    }
    Ok(())
}

fn main() -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut server = RenetServer::new(ConnectionConfig::default());
    let mut peers = CAMERAS.into_iter().map(|at| connect(&mut server, at, &mut rng)).collect::<Result<Vec<_>>>()?;
    let (mut ships, mut table, mut lines) = (BTreeMap::new(), Table::new()?, Vec::new());

    for now in 0..TICKS {
        server.update(TICK);
        if now < BUSY_TICKS {
            play(now, &mut ships, &mut table, &mut rng)?;
            let line = format!("line {now}");
            for (connection, _) in &mut peers {
                connection.chat.push(CHAT, 1.0, &line)?;
            }
            lines.push(line);
        }
        for (connection, client) in &mut peers {
            connection.tick(&mut server, &table, &ships)?;
            client.tick()?;
        }
    }

    for (number, (connection, client)) in peers.iter().enumerate() {
        let visible = ships.iter().filter(|(_, ship)| ship.priority(connection.camera) > 0.0);
        if !client.replica.iter().eq(visible.map(|(&key, ship)| (key, ship))) {
            return Err(format!("client {number} does not have exactly the ships in its sight").into());
        }
        if client.lines != lines {
            return Err(format!("client {number} did not get the chat once and in order").into());
        }
        println!("client {number} has seen {} ships, and now sees {}", client.latest.len(), client.replica.len());
    }
    println!("every client has the ships in its sight, and all {} lines of chat in order", lines.len());
    Ok(())
}

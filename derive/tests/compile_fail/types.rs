use relayout::{Adapter, Context, Relayout, Result};

struct Socket;

#[derive(Relayout)]
struct NotStorable {
    id: u32,
    socket: Socket,
}

#[derive(Relayout)]
enum Nested {
    Many(Vec<Option<Socket>>),
}

#[derive(Relayout)]
struct NoDefault {
    id: u32,
    #[relayout(skip)]
    socket: Socket,
}

#[derive(Relayout)]
enum NoDefaultInVariant {
    Open(u32, #[relayout(skip)] Socket),
}

#[derive(Relayout)]
#[relayout(default)]
struct NoOwnDefault;

struct Port;

impl Adapter<Socket> for Port {
    type Stored = u16;

    fn store(_: &Socket, _: &Context) -> Result<u16> {
        Ok(80)
    }

    fn load(_: u16, _: &Context) -> Result<Socket> {
        Ok(Socket)
    }
}

#[derive(Relayout)]
struct WrongAdapter {
    #[relayout(with = Port)]
    sockets: Vec<Socket>,
}

#[derive(Relayout)]
struct HoldsOneThatIsNotStorable(NotStorable);

fn main() {}

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use relayout::{Compression, Relayout, Writer};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_relayout");

#[derive(Relayout, Clone)]
pub struct Actor {
    pub name: String,
    pub mood: Mood,
    pub leader: Option<Id>,
    pub items: Vec<u16>,
}

#[derive(Relayout, Clone)]
pub struct Id(pub u32);

#[derive(Relayout, Clone)]
pub enum Mood {
    Calm,
    Hunting { target: u32 },
}

pub fn actors() -> Vec<Actor> {
    vec![
        Actor { name: "Ada".into(), mood: Mood::Calm, leader: None, items: vec![1, 2, 3] },
        Actor { name: "Bo".into(), mood: Mood::Hunting { target: 7 }, leader: Some(Id(4)), items: vec![] },
    ]
}

/// A folder that the command runs in. It starts with `world.rly`.
pub struct Folder(pub TempDir);

/// How a run ended.
pub struct Ran {
    pub code: i32,
    pub bytes: Vec<u8>,
    pub out: String,
    pub err: String,
}

impl Folder {
    pub fn new() -> Folder {
        let folder = Folder(TempDir::new().unwrap());
        folder.save("world.rly", |writer| {
            writer.add("actors", &actors())?;
            writer.add("ui.scores[0]", &BTreeMap::from([("a.b".to_owned(), BTreeMap::from([(-5i8, 1u8)]))]))?;
            writer.add_compressed("tiles", &vec![7u8; 100_000], Compression::Lz4)
        });
        folder
    }

    pub fn save(&self, file: &str, fill: impl FnOnce(&mut Writer<'_>) -> relayout::Result<()>) {
        let mut writer = Writer::new();
        fill(&mut writer).unwrap();
        self.write(file, &writer.finish().unwrap());
    }

    pub fn read(&self, file: &str) -> Vec<u8> {
        fs::read(self.0.path().join(file)).unwrap()
    }

    pub fn write(&self, file: &str, bytes: &[u8]) {
        fs::write(self.0.path().join(file), bytes).unwrap();
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = crate::process::command(BINARY);
        command
            .current_dir(&self.0)
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.feed(arguments, &[])
    }

    pub fn feed(&self, arguments: &[&str], input: &[u8]) -> Ran {
        let mut child = self.command(arguments).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let output = child.wait_with_output().unwrap();
        let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        Ran { code: output.status.code().unwrap(), bytes: output.stdout, out, err }
    }
}

impl Ran {
    /// The output of a run that ended with this status, and said nothing on standard error.
    #[track_caller]
    pub fn output(self, code: i32) -> String {
        assert_eq!((self.code, &*self.err), (code, ""));
        self.out
    }

    /// The message of a run that ended with this status, and had no output.
    #[track_caller]
    pub fn message(self, code: i32) -> String {
        assert_eq!((self.code, &*self.out), (code, ""), "{}", self.err);
        self.err
    }
}

//! Runs the game in `logic`, and swaps in a new build whenever its source is saved.

mod builder;

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;
use std::{env, fs, thread};

use builder::Builder;
use libloading::Library;
use minifb::{Key, Window, WindowOptions};
use relayout::reload::{Entry, Host, SYMBOL, Summary};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const USAGE: &str = "usage: relayout-game [--headless] [--frames COUNT]";
const SIDE: u16 = 480;
const PIXELS: usize = SIDE as usize * SIDE as usize;
const FRAMES_A_SECOND: u32 = 60;

fn main() -> ExitCode {
    run().inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run() -> Result<()> {
    let (mut headless, mut frames) = (false, u64::MAX);
    let mut arguments = env::args_os().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.to_str() {
            Some("--headless") => headless = true,
            Some("--frames") => {
                frames = arguments.next().and_then(|count| count.to_str()?.parse().ok()).ok_or(USAGE)?
            }
            Some("--help" | "-h") => {
                println!("{USAGE}");
                return Ok(());
            }
            _ => return Err(USAGE.into()),
        }
    }

    let mut window = if headless { None } else { Some(open_window()?) };
    let builder = Builder::start()?;
    let mut host = Host::new();
    println!("{}", load(&mut host, &builder.wait()??)?);
    println!("now edit and save {}", builder::source().join("lib.rs").display());

    let input = relayout::to_bytes(&SIDE)?;
    let (mut screen, mut caption, mut paused) = (vec![0; PIXELS], String::new(), false);
    for tick in 1..=frames {
        match builder.poll().map(|built| load(&mut host, &built?)) {
            Some(Ok(summary)) => {
                println!("reloaded after {caption}\n{summary}");
                paused = false;
            }
            Some(Err(error)) => eprintln!("still on the old build: {error}"),
            None => {}
        }
        if !paused && let Err(error) = draw(&mut host, &input, &mut screen, &mut caption) {
            eprintln!("paused until the next build: {error}");
            paused = true;
        }
        match &mut window {
            Some(window) if !window.is_open() || window.is_key_down(Key::Escape) => break,
            Some(window) => {
                window.set_title(&caption);
                window.update_with_buffer(&screen, SIDE.into(), SIDE.into()).map_err(|error| error.to_string())?;
            }
            None => {
                if tick.is_multiple_of(FRAMES_A_SECOND.into()) || tick == frames {
                    println!("{caption}");
                }
                thread::sleep(Duration::from_secs(1) / FRAMES_A_SECOND);
            }
        }
    }
    Ok(())
}

#[allow(unsafe_code)]
fn load(host: &mut Host<Library>, path: &Path) -> Result<Summary> {
    // SAFETY: the file is a build of `logic`, which runs no code on loading.
    let library = unsafe { Library::new(path) }?;
    // A loaded file needs no name. Windows disagrees, and there it goes with its folder on exit.
    let _ = fs::remove_file(path);
    // SAFETY: `export_game!` gives this symbol this type.
    let entry = *unsafe { library.get::<Entry>(SYMBOL) }?;
    // SAFETY: `library` keeps `entry` loaded, and `logic` starts no thread and lends no callback.
    Ok(unsafe { host.load(library, entry) }?)
}

fn draw(host: &mut Host<Library>, input: &[u8], screen: &mut [u32], caption: &mut String) -> Result<()> {
    let (pixels, text) = host.call(input)?.split_at_checked(PIXELS * 3).ok_or("the frame has too few pixels")?;
    for (shown, &[red, green, blue]) in screen.iter_mut().zip(pixels.as_chunks().0) {
        *shown = u32::from_be_bytes([0, red, green, blue]);
    }
    *caption = String::from_utf8_lossy(text).into_owned();
    Ok(())
}

fn open_window() -> Result<Window> {
    let mut window = Window::new("building", SIDE.into(), SIDE.into(), WindowOptions::default())
        .map_err(|error| format!("{error}; to run without a window, pass --headless"))?;
    window.set_target_fps(FRAMES_A_SECOND as usize);
    Ok(window)
}

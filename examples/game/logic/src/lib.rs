//! The game's state and rules. Edit this file and save it while `cargo run -p relayout-game` runs.

use std::f32::consts::TAU;

use relayout::{Registry, Relayout, Result};

const STARS: u32 = 100_000;

/// To give the stars a colour that changes, add the field
///
/// ```text
/// #[relayout(default = 1.0)]
/// heat: f32,
/// ```
///
/// and use it in `update` and `colour`. `Star::new` needs it too, but a reload keeps the old stars.
#[derive(Relayout)]
struct Star {
    position: [f32; 2],
    velocity: [f32; 2],
}

impl Star {
    /// On one of three arms, in a circular orbit.
    fn new(index: u32) -> Star {
        let radius = 0.08 + 0.87 * noise(index, 1);
        let scatter = (noise(index, 2) - 0.5) * noise(index, 3);
        let (sin, cos) = (((index % 3) as f32 + scatter) * TAU / 3.0 - 3.0 * radius).sin_cos();
        let speed = radius * pull(radius).sqrt();
        Star { position: [radius * cos, radius * sin], velocity: [-speed * sin, speed * cos] }
    }

    fn update(&mut self, seconds: f32) {
        let pull = pull(self.radius());
        for (position, velocity) in self.position.iter_mut().zip(&mut self.velocity) {
            *velocity -= *position * pull * seconds;
            *position += *velocity * seconds;
        }
    }

    fn colour(&self) -> [u8; 3] {
        [70, 70, 70]
    }

    fn radius(&self) -> f32 {
        self.position[0].hypot(self.position[1])
    }
}

fn managers() -> Result<Registry> {
    let mut registry: Registry = Registry::new();
    registry.insert("frame", Box::new(0u64))?;
    registry.insert("stars", Box::new((0..STARS).map(Star::new).collect::<Vec<_>>()))?;
    Ok(registry)
}

/// Takes the side of the window, and answers with its pixels and then a caption.
fn frame(registry: &mut Registry, input: &[u8], output: &mut Vec<u8>) -> Result<()> {
    let side = usize::from(relayout::from_bytes::<u16>(input)?);
    let (frame, stars) = registry.get_pair_mut::<u64, Vec<Star>>("frame", "stars")?;
    *frame += 1;

    output.resize(side * side * 3, 0);
    let (pixels, _) = output.as_chunks_mut::<3>();
    for star in stars.iter_mut() {
        star.update(1.0 / 60.0);
        if star.position.iter().all(|at| at.abs() < 0.999) {
            let [x, y] = star.position.map(|at| ((at + 1.0) / 2.0 * side as f32) as usize);
            for (channel, light) in pixels[y * side + x].iter_mut().zip(star.colour()) {
                *channel = channel.saturating_add(light);
            }
        }
    }
    let first = stars.first().map_or([0.0; 2], |star| star.position);
    output.extend(format!("frame {frame}, {} stars, the first at {first:.3?}", stars.len()).bytes());
    Ok(())
}

relayout::export_game!(managers, frame);

/// The acceleration towards the centre, for each unit of distance from it.
fn pull(radius: f32) -> f32 {
    0.2 / (radius + 4.0)
}

/// A number from 0 to 1 that depends only on its arguments.
fn noise(index: u32, stream: u32) -> f32 {
    let mix = |bits: u32| (bits ^ (bits >> 15)).wrapping_mul(0x9e37_79b1);
    mix(mix(mix(index * 4 + stream))) as f32 / u32::MAX as f32
}

//! Compares a type's layout with a snapshot file.

use std::any::type_name;
use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::path::Path;
use std::{env, fs};

use super::diff;
use super::snapshot::{self, Fault};
use crate::archive::{TemporaryPath, retry_while_held};
use crate::error::Escaped;
use crate::stored::Schema;
use crate::typed::{Relayout, Shape, described};
use crate::upgrade::{Finding, Verdict, forecast};

const ACCEPT: &str = "RELAYOUT_ACCEPT";

/// Asserts that `T` has the layout in a snapshot file, which you commit so that a pull request shows
/// each change of layout. Renaming or moving a type is no change.
///
/// With the environment variable `RELAYOUT_ACCEPT=1` it writes the file instead, and any folders
/// that it needs. A file that is not a snapshot is never overwritten.
///
/// # Panics
/// If the file is missing or unreadable, or the layouts differ. The message then has the
/// difference, and says whether data of the old layout would load, load with loss, depend on its
/// values, or be refused, under [`Policy::Standard`](crate::Policy::Standard).
///
/// ```no_run
/// # #[derive(relayout::Relayout)]
/// # struct Actor { health: u16 }
/// relayout::testing::assert_layout::<Vec<Actor>>("tests/layouts/actors.txt");
/// ```
#[track_caller]
pub fn assert_layout<T: Relayout>(path: impl AsRef<Path>) {
    let path = path.as_ref();
    if let Err(message) = check(T::SHAPE, path) {
        panic!("the layout of `{}` does not match {}: {message}", type_name::<T>(), path.display());
    }
}

fn check(shape: &'static Shape, path: &Path) -> Result<(), String> {
    let accept = match env::var_os(ACCEPT).unwrap_or_default() {
        value if value == "1" => true,
        value if value == "0" || value.is_empty() => false,
        value => return Err(format!("{ACCEPT} is {value:?}; set it to 1 to accept layouts, or to 0")),
    };
    let described = described(shape);
    let new = Schema::parse(&described.bytes).map_err(|error| error.to_string())?;
    let old = match retry_while_held(|| fs::read(path)) {
        Ok(file) => snapshot::read(&file),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Fault::Spoiled("there is no such file".into())),
        Err(error) => return Err(format!("cannot read it: {error}")),
    };
    let problem = match old {
        Ok(old) if old.digest() != new.digest() => describe_change(&old, &new, shape),
        Ok(old) if accept && old.to_string() != new.to_string() => "types were renamed.".to_owned(),
        Ok(_) => return Ok(()),
        Err(Fault::Spoiled(reason)) => reason + ".",
        Err(Fault::Foreign(reason)) => return Err(format!("{}. It is left as it is.", Escaped(&reason))),
    };
    if !accept {
        return Err(format!(
            "{problem}\n\nTo accept today's layout, run the test with {ACCEPT}=1 and commit the file."
        ));
    }
    replace(path, &snapshot::write(&new, &described.bytes)).map_err(|error| format!("cannot write it: {error}"))?;
    println!("wrote {}, since {problem}", path.display());
    Ok(())
}

/// Replaces the file atomically, because another test may be reading it.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    let (mut file, temporary) = TemporaryPath::create(folder, fs::File::options())?;
    let written = file.write_all(text.as_bytes());
    drop(file);
    written.and_then(|()| temporary.rename(&path))
}

fn describe_change(old: &Schema, new: &Schema, shape: &'static Shape) -> String {
    let lines = diff::lines(&old.to_string(), &new.to_string());
    let mut text = format!("it has changed (- snapshot, + today).\n\n{lines}\n");
    let findings = match forecast(old, shape, "Root") {
        Ok(findings) => findings,
        Err(error) => return format!("{text}Old data would be refused: {error}"),
    };
    text.push_str(match findings.iter().map(|finding| finding.verdict).max().unwrap_or(Verdict::Loads) {
        Verdict::Loads => "Old data would load, with no loss.",
        Verdict::LoadsWithLoss => "Old data would load with loss.",
        Verdict::DependsOnValues => "Whether old data loads whole would depend on its values.",
        Verdict::Refused => "Old data would be refused.",
    });
    for Finding { verdict, path, what } in &findings {
        let label = match verdict {
            Verdict::Loads => "ok",
            Verdict::LoadsWithLoss => "LOSS",
            Verdict::DependsOnValues => "DEPENDS",
            Verdict::Refused => "REFUSED",
        };
        let _ = write!(text, "\n  {label:7} {}: {}", Escaped(path), Escaped(what));
    }
    text
}

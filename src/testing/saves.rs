//! Loads a folder of old saves as today's types.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use crate::archive::Archive;
use crate::error::{Error, Escaped, Result};
use crate::limits::Limits;
use crate::typed::Relayout;
use crate::upgrade::{Policy, Report};

/// A folder of archives that earlier builds wrote, and the types that today's build loads them as.
///
/// Every file in it and its subfolders must be an archive, except those whose names start with a
/// dot. Every manager in them must be named here, so that none is forgotten.
///
/// ```
/// use relayout::{Policy, testing::OldSaves};
///
/// # let saves = tempfile::tempdir()?;
/// # let folder = saves.path();
/// relayout::save(folder.join("1.0.rly"), &vec![1u8, 2])?;
/// OldSaves::new(folder).manager::<Vec<u32>>("root").assert_load(Policy::Strict);
/// # Ok::<(), relayout::Error>(())
/// ```
#[must_use = "nothing is checked until `assert_load` is called"]
pub struct OldSaves<'a> {
    folder: PathBuf,
    managers: Vec<Wanted>,
    ignored: Vec<String>,
    settings: Vec<Box<dyn Fn(Archive<'a>) -> Archive<'a> + 'a>>,
}

#[derive(Debug)]
struct Wanted {
    name: String,
    required: bool,
    load: fn(&Archive<'_>, &str, Policy) -> Result<Report>,
}

/// The result of checking one archive.
#[derive(Default)]
struct CheckedSave {
    errors: Vec<String>,
    report: Report,
}

impl<'a> OldSaves<'a> {
    /// The saves in this folder, with no managers named yet.
    pub fn new(folder: impl AsRef<Path>) -> OldSaves<'a> {
        OldSaves { folder: folder.as_ref().to_owned(), managers: Vec::new(), ignored: Vec::new(), settings: Vec::new() }
    }

    /// Every archive must have this manager, and it must load as a `T`.
    pub fn manager<T: Relayout>(self, name: &str) -> OldSaves<'a> {
        self.want::<T>(name, true)
    }

    /// A manager that older archives lack. Where it is present, it must load as a `T`.
    pub fn optional<T: Relayout>(self, name: &str) -> OldSaves<'a> {
        self.want::<T>(name, false)
    }

    /// A manager that today's build does not load. It is only validated.
    pub fn ignore(mut self, name: &str) -> OldSaves<'a> {
        self.ignored.push(name.to_owned());
        self
    }

    /// Lends a value to hooks, adapters and defaults, as [`Archive::context`] does.
    pub fn context<T: Any + Sync>(mut self, value: &'a T) -> OldSaves<'a> {
        self.settings.push(Box::new(move |archive| archive.context(value)));
        self
    }

    /// Sets the limits, as [`Archive::limits`] does.
    pub fn limits(mut self, limits: Limits) -> OldSaves<'a> {
        self.settings.push(Box::new(move |archive| archive.limits(limits)));
        self
    }

    /// Asserts that every archive validates and loads under `policy`. Returns the path and report of
    /// each, in order of path.
    ///
    /// # Panics
    /// If one does not, with the errors and reports of all; and if the folder is missing or empty.
    #[track_caller]
    pub fn assert_load(&self, policy: Policy) -> Vec<(PathBuf, Report)> {
        let (folder, mut files) = (self.folder.display(), Vec::new());
        if let Err(error) = list(&self.folder, &mut files) {
            panic!("{error}");
        }
        assert!(!files.is_empty(), "{folder} holds no saves; add an archive from each release that must still load");
        files.sort();
        let outcomes: Vec<_> = files.iter().map(|file| self.check(file, policy)).collect();
        let failed = outcomes.iter().filter(|outcome| !outcome.errors.is_empty()).count();
        if failed > 0 {
            let each: String = files
                .iter()
                .zip(&outcomes)
                .map(|(file, outcome)| format!("\n\n{}: {outcome}", file.display()))
                .collect();
            panic!("{failed} of {} saves in {folder} failed under `Policy::{policy:?}`{each}", files.len());
        }
        files.into_iter().zip(outcomes.into_iter().map(|outcome| outcome.report)).collect()
    }

    fn want<T: Relayout>(mut self, name: &str, required: bool) -> OldSaves<'a> {
        let load = |archive: &Archive<'_>, name: &str, policy| Ok(archive.load_with::<T>(name, policy)?.1);
        self.managers.push(Wanted { name: name.to_owned(), required, load });
        self
    }

    fn check(&self, file: &Path, policy: Policy) -> CheckedSave {
        let opened = Archive::open(file).map(|archive| self.settings.iter().fold(archive, |archive, set| set(archive)));
        let archive = match opened.and_then(|archive| archive.verify().map(|()| archive)) {
            Ok(archive) => archive,
            Err(error) => return CheckedSave { errors: vec![error.to_string()], ..CheckedSave::default() },
        };
        let mut outcome = CheckedSave::default();
        for Wanted { name, load, .. } in
            self.managers.iter().filter(|want| want.required || archive.contains(&want.name))
        {
            let report = load(&archive, name, policy).or_else(|error| {
                outcome.errors.push(error.to_string());
                // A load stops at its first error. A lenient load goes on, so its report shows the rest.
                load(&archive, name, Policy::Lenient)
            });
            outcome.report.append(report.unwrap_or_default());
        }
        for name in archive.managers().map(|manager| manager.name()) {
            if !self.managers.iter().map(|want| &want.name).chain(&self.ignored).any(|known| known == name) {
                let advice = "name it with `manager`, `optional` or `ignore`";
                outcome.errors.push(format!("nothing loads the manager `{}`; {advice}", Escaped(name)));
            }
        }
        outcome
    }
}

fn list(folder: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    let failed = |error| Error::io("list", folder, error);
    for entry in fs::read_dir(folder).map_err(failed)? {
        let entry = entry.map_err(failed)?;
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        // Links to folders are not followed, as they may form a loop.
        if entry.file_type().map_err(failed)?.is_dir() {
            list(&entry.path(), files)?;
        } else {
            files.push(entry.path());
        }
    }
    Ok(())
}

impl fmt::Display for CheckedSave {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.errors.is_empty() {
            return write!(f, "loaded, {}", self.report);
        }
        f.write_str("FAILED")?;
        self.errors.iter().try_for_each(|error| write!(f, "\n  error: {error}"))?;
        if !self.report.is_empty() {
            write!(f, "\n  `Policy::Lenient` would make {}", self.report.to_string().replace('\n', "\n  "))?;
        }
        Ok(())
    }
}

impl fmt::Debug for OldSaves<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("OldSaves");
        fields.field("folder", &self.folder).field("managers", &self.managers).field("ignored", &self.ignored);
        fields.finish_non_exhaustive()
    }
}

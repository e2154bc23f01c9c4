//! The input: where each person was in each frame, simulated or read from a CSV file.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::str::FromStr;

use csv::{ReaderBuilder, StringRecord, Trim};

use crate::Result;

const COLUMNS: [&str; 5] = ["frame", "id", "x", "y", "height"];

/// One person in one frame. Lengths are in cm.
pub struct Sighting {
    pub frame: u32,
    pub id: u32,
    pub x: f32,
    pub y: f32,
    pub height: f32,
}

/// 500 people in a corridor for 400 frames. One in ten stands still.
pub fn simulate() -> Vec<Sighting> {
    let sighting = |frame: u32, id: u32| {
        let pace = if id.is_multiple_of(10) { 0.0 } else { (id % 13) as f32 - 6.5 };
        let (x, y) = (id as f32 + pace * frame as f32, (id * 37 % 400) as f32);
        Sighting { frame, id, x, y, height: (155 + id % 40) as f32 }
    };
    (0..400).flat_map(|frame| (0..500).map(move |id| sighting(frame, id))).collect()
}

/// The first and the last sighting of each person, by id.
pub fn ends(crowd: &[Sighting]) -> BTreeMap<u32, (&Sighting, &Sighting)> {
    let mut ends = BTreeMap::new();
    for seen in crowd {
        let (first, last) = ends.entry(seen.id).or_insert((seen, seen));
        *first = std::cmp::min_by_key(*first, seen, |seen| seen.frame);
        *last = std::cmp::max_by_key(*last, seen, |seen| seen.frame);
    }
    ends
}

/// Reads a CSV file. An error names the file, the line and the value.
pub fn read(path: &Path) -> Result<Vec<Sighting>> {
    let crowd = std::fs::read(path).map_err(Into::into).and_then(|bytes| parse(&bytes));
    crowd.map_err(|error| format!("{}: {error}", path.display()).into())
}

fn parse(bytes: &[u8]) -> Result<Vec<Sighting>> {
    if bytes.contains(&0) {
        return Err("this is UTF-16 or not text; save it as CSV in UTF-8".into());
    }
    // Only numbers are read, so text in another column may be in any encoding.
    let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n").replace('\r', "\n");
    let (header, rows) = table(&text).ok_or("no line names the columns frame, id, x, y and height")?;
    let at_line = |record: &StringRecord, error| format!("line {}: {error}", line(&text, record));
    let columns = columns(&header).map_err(|error| at_line(&header, error))?;

    let (mut crowd, mut heights) = (Vec::new(), HashMap::new());
    for row in rows {
        let row = row?;
        if row.iter().all(str::is_empty) {
            continue;
        }
        let seen = sighting(&row, &header, columns).map_err(|error| at_line(&row, error))?;
        let height = *heights.entry(seen.id).or_insert(seen.height);
        if height != seen.height {
            let error = format!("person {} has height {}, but had {height} before", seen.id, seen.height);
            return Err(at_line(&row, error.into()).into());
        }
        crowd.push(seen);
    }
    if crowd.is_empty() { Err("there are no rows below the header".into()) } else { Ok(crowd) }
}

/// Finds the header, below any title, and with it the delimiter.
fn table(text: &str) -> Option<(StringRecord, csv::StringRecordsIntoIter<&[u8]>)> {
    b",;\t|".iter().find_map(|&delimiter| {
        let mut reader = ReaderBuilder::new();
        reader.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
        let mut rows = reader.from_reader(text.as_bytes()).into_records();
        let is_column = |cell: &&str| COLUMNS.iter().any(|name| cell.eq_ignore_ascii_case(name));
        let header = rows.by_ref().map_while(|row| row.ok()).find(|row| row.iter().filter(is_column).count() > 1)?;
        Some((header, rows))
    })
}

/// Where each of [`COLUMNS`] is.
fn columns(header: &StringRecord) -> Result<[usize; 5]> {
    let mut columns = [0; 5];
    for (column, name) in columns.iter_mut().zip(COLUMNS) {
        let mut found = (0..header.len()).filter(|&at| header[at].eq_ignore_ascii_case(name));
        *column = found.next().ok_or_else(|| format!("the header has no column `{name}`"))?;
        if found.next().is_some() {
            return Err(format!("the header has two columns `{name}`").into());
        }
    }
    Ok(columns)
}

fn sighting(row: &StringRecord, header: &StringRecord, [frame, id, x, y, height]: [usize; 5]) -> Result<Sighting> {
    // A cell too many is often a decimal comma, which would shift the cells after it.
    if row.len() < header.len() || row.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
        return Err(format!("the header has {} cells, but this row has {}", header.len(), row.len()).into());
    }
    let wrong = |at: usize, wanted: &str| format!("`{}` is {:?}, but must be {wanted}", &header[at], &row[at]);
    let whole = |at: usize| u32::from_str(&row[at]).map_err(|_| wrong(at, "a whole number from 0 to 4294967295"));
    let length = |at: usize| {
        let number = f32::from_str(&row[at]).ok().filter(|number| number.is_finite());
        number.ok_or_else(|| wrong(at, "a number such as -1234.5"))
    };
    Ok(Sighting { frame: whole(frame)?, id: whole(id)?, x: length(x)?, y: length(y)?, height: length(height)? })
}

/// The line that a record starts on. Its own position is that of any empty lines before it.
fn line(text: &str, record: &StringRecord) -> u64 {
    record.position().map_or(1, |start| {
        let empty = text.bytes().skip(start.byte() as usize).take_while(|&byte| byte == b'\n');
        start.line() + empty.count() as u64
    })
}

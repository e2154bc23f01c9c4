//! The difference between two texts, by line.

/// The most pairs of lines that are compared. With more, everything between the first and the last
/// change is shown as changed.
const MAX_CELLS: usize = 1 << 22;
/// How many unchanged lines are shown on each side of a change.
const CONTEXT: usize = 2;

/// Returns the changed lines, marked `-` and `+`, with their neighbours and the nearest unindented line
/// above them. The result is empty if no line changed.
pub(super) fn lines(old: &str, new: &str) -> String {
    let marked = mark(&old.lines().collect::<Vec<_>>(), &new.lines().collect::<Vec<_>>());
    let (mut shown, mut heading) = (vec![false; marked.len()], 0);
    for (at, &(sign, line)) in marked.iter().enumerate() {
        if line.starts_with(char::is_alphabetic) {
            heading = at;
        }
        if sign != ' ' {
            shown[heading] = true;
            shown[at.saturating_sub(CONTEXT)..marked.len().min(at + CONTEXT + 1)].fill(true);
        }
    }
    let mut text = String::new();
    for (at, (sign, line)) in marked.into_iter().enumerate().filter(|&(at, _)| shown[at]) {
        if !text.is_empty() && !shown[at - 1] {
            text.push_str("  …\n");
        }
        text.push_str(format!("{sign} {line}").trim_end());
        text.push('\n');
    }
    text
}

/// Returns every line of both texts in order, with its sign. The lines of a longest common subsequence
/// get a space.
fn mark<'a>(old: &[&'a str], new: &[&'a str]) -> Vec<(char, &'a str)> {
    let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    let (removed, added) = (&old[head..old.len() - tail], &new[head..new.len() - tail]);
    let signed = |sign: char, lines: &[&'a str]| lines.iter().map(|&line| (sign, line)).collect::<Vec<_>>();

    let (mut marked, mut i, mut j) = (signed(' ', &old[..head]), 0, 0);
    if removed.len().saturating_mul(added.len()) <= MAX_CELLS {
        // `common[i][j]` is how many lines `removed[i..]` and `added[j..]` have in common.
        let mut common = vec![vec![0u32; added.len() + 1]; removed.len() + 1];
        for (i, j) in (0..removed.len()).rev().flat_map(|i| (0..added.len()).rev().map(move |j| (i, j))) {
            common[i][j] =
                if removed[i] == added[j] { common[i + 1][j + 1] + 1 } else { common[i + 1][j].max(common[i][j + 1]) };
        }
        while i < removed.len() && j < added.len() {
            let (sign, line) = match removed[i] == added[j] {
                true => (' ', removed[i]),
                false if common[i + 1][j] >= common[i][j + 1] => ('-', removed[i]),
                false => ('+', added[j]),
            };
            marked.push((sign, line));
            (i, j) = (i + usize::from(sign != '+'), j + usize::from(sign != '-'));
        }
    }
    [marked, signed('-', &removed[i..]), signed('+', &added[j..]), signed(' ', &old[old.len() - tail..])].concat()
}

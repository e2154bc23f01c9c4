use std::collections::{BTreeMap, BTreeSet};

use relayout::Relayout;

use crate::sample::{Tree, sample};
use crate::support::{Folder, Mood, actors};

/// The lines of `diff --values` for one manager, `m`.
#[track_caller]
fn differences(old: &impl Relayout, new: &impl Relayout) -> Vec<String> {
    let folder = Folder::new();
    folder.save("old.rly", |writer| writer.add("m", old));
    folder.save("new.rly", |writer| writer.add("m", new));
    let ran = folder.run(&["diff", "old.rly", "new.rly", "--values"]);
    let code = i32::from(!ran.out.is_empty());
    ran.output(code).lines().map(String::from).collect()
}

#[test]
fn layouts_are_compared_by_name() {
    #[derive(Relayout)]
    #[relayout(revision = 2)]
    struct Edited {
        items: Vec<u32>,
        mood: EditedMood,
        leader: u32,
        speed: f32,
    }
    #[derive(Relayout)]
    enum EditedMood {
        Hunting { target: u64 },
        Asleep,
    }
    let folder = Folder::new();
    let edited = |items, mood, leader| Edited { items, mood, leader, speed: 1.0 };
    folder.save("new.rly", |writer| {
        let hunting = EditedMood::Hunting { target: 8 };
        writer.add("actors", &vec![edited(vec![1, 5], EditedMood::Asleep, 0), edited(vec![], hunting, 4)])?;
        writer.add("tiles", &vec![7u8; 100_000])?;
        writer.add("turn", &1u8)
    });
    let layout = "\
~ actors[]: revision 0 -> 2
- actors[].name: String
- actors[].mood.Calm: variant
~ actors[].mood.Hunting.target: u32 -> u64
+ actors[].mood.Asleep: variant
~ actors[].leader: Option<Id> -> u32
~ actors[].items[]: u16 -> u32
+ actors[].speed: f32
~ actors[]: fields reordered
";
    let values = r#"! actors[0].mood: "Calm" -> "Asleep"
! actors[0].leader: null -> 0
! actors[0].items: length 3 -> 2
! actors[0].items[1]: 2 -> 5
! actors[1].mood.Hunting.target: 7 -> 8
"#;
    let managers = "- \"ui.scores[0]\": Map<String, Map<i8, u8>>\n+ turn: u8\n";
    assert_eq!(folder.run(&["diff", "world.rly", "new.rly"]).output(1), [layout, managers].concat());
    assert_eq!(
        folder.run(&["diff", "world.rly", "new.rly", "--values"]).output(1),
        [layout, values, managers].concat()
    );
}

#[test]
fn values_count_only_when_asked_for() {
    let mut changed = actors();
    changed[1].mood = Mood::Calm;
    let folder = Folder::new();
    folder.save("a.rly", |writer| writer.add("m", &actors()));
    folder.save("b.rly", |writer| writer.add("m", &changed));
    assert_eq!(folder.run(&["diff", "a.rly", "b.rly"]).output(0), "");
    assert_eq!(differences(&actors(), &changed), [r#"! m[1].mood: {"Hunting":{"target":7}} -> "Calm""#]);
    assert!(differences(&sample(), &sample()).is_empty());
}

#[test]
fn floats_are_compared_by_their_bits() {
    let [nan, other] = [0x7fc0_0000, 0x7fc0_0001].map(f32::from_bits);
    let expected = [r#"! m[1]: "NaN" -> "NaN:0x7fc00001""#, "! m[2]: 0.0 -> -0.0"];
    assert_eq!(differences(&[nan, nan, 0.0], &[nan, other, -0.0]), expected);
    assert_eq!(differences(&[2i8, 3], &[2.0f64, 3.5]), ["~ m[]: i8 -> f64", "! m[1]: 3 -> 3.5"]);
}

#[test]
fn sets_and_maps_are_matched_by_key() {
    let (old, new) =
        (BTreeMap::from([(2u8, 'a'), (3, 'b'), (4, 'c')]), BTreeMap::from([(1u64, 'z'), (2, 'a'), (3, 'B')]));
    assert_eq!(
        differences(&old, &new),
        ["~ m[].0: u8 -> u64", r#"! m.3: "b" -> "B""#, "! m: 4 removed", "! m: 1 added"]
    );
    let (old, new) = (BTreeSet::from([(1u8, 2u8)]), BTreeSet::from([(0u8, 0u8), (1, 2)]));
    assert_eq!(differences(&old, &new), ["! m: [0,0] added"]);
}

#[test]
fn any_change_of_layout_is_told() {
    #[derive(Relayout)]
    struct Wider {
        value: u16,
        children: Vec<Wider>,
    }
    let (tree, wider) = (Tree { value: 1, children: vec![] }, Wider { value: 1, children: vec![] });
    assert_eq!(differences(&tree, &wider), ["~ m.value: u8 -> u16"]);
    assert_eq!(differences(&tree, &Box::new(Tree { value: 1, children: vec![] })).len(), 1);
}

//! A plan says, for each place in a type, how to make its value from the stored bytes.
//!
//! The planner makes it once for a load, and nothing changes it afterwards. The run follows it for
//! every value, and the forecast reads it to tell what a run would do.

use std::ops::Range;

use super::report::{Action, HintKind};
use crate::stored::{NodeId, Num};
use crate::typed::{Field, Hook, Maker, Migrate, Shape};

/// The position of a step in its plan.
pub(crate) type StepId = usize;
/// The position of a note in its plan.
pub(crate) type NoteId = usize;

/// The steps of one load, with the root's first, and the changes that they may make.
pub(crate) struct Plan {
    pub steps: Vec<Step>,
    pub notes: Vec<Note>,
    /// About how many bytes it takes to make and to run the plan.
    pub held: u64,
    /// How many of those bytes count against the memory limit.
    pub cost: u64,
    /// Whether some step loads a value through the `Serde` adapter.
    pub has_serde_adapter: bool,
    /// Whether it is for a value that its type's `from_old` hook has handed back to be matched.
    pub is_handed_back: bool,
}

/// Makes a value of `shape` from a stored value of the type `node`.
pub(crate) struct Step {
    pub node: NodeId,
    pub shape: &'static Shape,
    pub op: Op,
    /// The change that happens to every value that takes this step.
    pub note: Option<NoteId>,
    /// What may happen to some values and not to others.
    pub caveat: Option<Caveat>,
    /// The hook that runs on the finished value, the stored revision, and the note for that.
    pub migrate: Option<(Migrate, u32, Option<NoteId>)>,
    /// Where the step was first needed.
    pub place: Place,
}

/// A place in a type: a step, and perhaps a part of the value that the step makes.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub step: Option<StepId>,
    pub variant: &'static str,
    /// A field's name, "[]" for elements, or nothing.
    pub part: &'static str,
}

/// What a step does.
pub(crate) enum Op {
    /// The layouts are equal, so the value is read as its archived type.
    Same,
    /// No rule converts the value, for this reason.
    Refuse(String),
    /// The value has a higher revision than the type.
    TooNew(String),
    /// Goes on with the field of a stored one-field struct.
    Unwrap(StepId),
    /// Goes on behind a stored box.
    Unbox(StepId),
    /// Goes on with the value in a stored option, and refuses `None`.
    Unoption(StepId),
    /// The type holds one value, which that step makes from the same stored value.
    Wrap(StepId),
    /// There is a box on both sides.
    Boxed(StepId),
    /// There is an option on both sides.
    Option(StepId),
    Number(NumberOp),
    CharToText,
    Elements(Box<ElementsOp>),
    Fields(Box<FieldsOp>),
    /// There is one arm for each stored variant.
    Variants(Vec<Arm>),
    Replace(Box<ReplaceOp>),
    /// The value gained or lost the `Serde` adapter, and is converted as a document. A field's
    /// `from_old` hook takes this over if `yields_to_hook`, since such a hook may have been written for it.
    #[cfg(feature = "serde")]
    Document {
        yields_to_hook: bool,
        /// The step that runs the type's `from_old` hook, which may have been written to read the adapter's bytes.
        hook: Option<StepId>,
    },
}

/// An outcome that depends on the stored value. The rule that plans a step also gives its caveat,
/// so that the forecast needs no rules of its own.
#[derive(Clone, Copy)]
pub(crate) enum Caveat {
    MayBeNone,
    MayRound,
    MayNotFit,
    /// A list becomes an array of `len`. If `fills` is true, a short list is filled up with defaults.
    MayDifferInLength {
        len: usize,
        fills: bool,
    },
    MayRepeatKeys,
    MayRepeatElements,
    /// An array has grown, and its elements, which have this shape, have no default. Every value is refused.
    CannotGrow(&'static Shape),
    /// The value gained or lost the `Serde` adapter, whose content no schema describes.
    #[cfg(feature = "serde")]
    MayNotConvert,
}

pub(crate) struct NumberOp {
    pub from: Num,
    pub to: Num,
    pub domain: Domain,
    pub rounded: Option<NoteId>,
}

/// Which numbers of its stored type a native type can hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Domain {
    Any,
    NonZero,
    Bool,
}

/// Makes an array or a collection.
pub(crate) struct ElementsOp {
    pub source: Elements,
    /// This is set if a refused element may take its default.
    pub reset: Option<NoteId>,
    /// The note for elements that are past the end of an array, or repeated in a set.
    pub dropped: Option<NoteId>,
    /// The note for default elements that fill up an array.
    pub extended: Option<NoteId>,
    /// When both lengths are fixed, this is whichever of `dropped` and `extended` happens to every value.
    pub resized: Option<NoteId>,
}

/// Where the elements come from.
pub(crate) enum Elements {
    /// Those of a stored array or collection.
    Rows(StepId),
    /// The stored value itself.
    One(StepId),
    /// The value in a stored option, if any.
    Optional(StepId),
    /// The fields of a stored struct, each at its offset.
    Fields(Vec<(usize, StepId)>),
}

/// Makes a struct or a variant.
#[derive(Default)]
pub(crate) struct FieldsOp {
    /// The name of the variant, or nothing for a struct.
    pub variant: &'static str,
    /// The position of the variant, where a stored value that is no enum becomes one.
    pub position: usize,
    /// There is one for each field of the type.
    pub fields: Vec<FieldOp>,
    pub dropped: Vec<Dropped>,
    /// The changes to every value as a whole: a new order, or a new name for the variant.
    pub notes: Vec<NoteId>,
    /// Whether a hook makes some field.
    pub hooked: bool,
}

/// Makes one field.
pub(crate) struct FieldOp {
    pub field: &'static Field,
    /// What the field is called in paths.
    pub label: &'static str,
    pub source: Source,
    /// The stored offset of a field that still has its name and layout, and so needs no step.
    pub unchanged: Option<usize>,
    /// The change to every value: its new name, its default or its hook.
    pub note: Option<NoteId>,
    pub default: Option<Fallback>,
    /// This is set if a refusal may be answered with the default.
    pub reset: Option<NoteId>,
    /// This is set if a stored `None` may be answered with the default.
    pub none_replaced: Option<NoteId>,
    /// This is set if the field is stored, and has a hook that may answer a refusal.
    pub rescue: Option<Box<Rescue>>,
}

/// The `from_old` hook of a stored field. It makes the values that the rules refuse.
pub(crate) struct Rescue {
    pub hook: Hook,
    /// The note for the values that it makes.
    pub hooked: NoteId,
    /// The note for what it does not take of them.
    pub left: NoteId,
    /// The stored field.
    pub dropped: Dropped,
    /// The bytes of the stored field that other fields keep.
    pub moved_out: Vec<Range<usize>>,
}

/// Where a field's value comes from.
pub(crate) enum Source {
    /// The offset counts from the stored struct. It wraps around for a field that lies before that struct, in
    /// one that holds it.
    Stored {
        offset: usize,
        step: StepId,
    },
    Default(Fallback),
    Hook(Hook),
    Refuse(String),
}

/// Where a field's default comes from.
#[derive(Clone, Copy)]
pub(crate) enum Fallback {
    Attribute(Maker),
    /// A list that is as long as a stored sibling field. The node and offset are those of the sibling.
    Column(Maker, NodeId, usize),
    /// The field is taken from the struct's own `Default`.
    Struct,
    Type(Maker),
}

/// A stored field that no field of the type is made from.
pub(crate) struct Dropped {
    pub node: NodeId,
    pub offset: usize,
    pub removed: NoteId,
    pub read_by_hook: NoteId,
}

/// What becomes of the values of one stored variant.
pub(crate) enum Arm {
    /// They become the variant at this position in the type.
    To(usize, FieldsOp),
    Refuse(String),
}

/// Has the type's `from_old` hook make the value, in place of matching.
pub(crate) struct ReplaceOp {
    pub hook: Hook,
    /// The stored revision.
    pub revision: u32,
    /// The note for whatever the hook does not take.
    pub left: NoteId,
    /// The bytes of the stored value that fields elsewhere keep.
    pub moved_out: Vec<Range<usize>>,
}

/// A change that may happen at some place. A run counts how often it does.
pub(crate) struct Note {
    pub place: Place,
    /// The stored name of a field that the type lacks, which ends the path.
    pub stored_name: Option<Box<str>>,
    pub action: Action,
    pub is_loss: bool,
    /// What would avoid the loss, where the usual remedy for the action cannot be applied.
    pub remedy: Option<&'static str>,
    /// The hints that go into the report with it.
    pub hints: Vec<PlannedHint>,
}

pub(crate) struct PlannedHint {
    pub kind: HintKind,
    /// For a possible rename, the note for the removal of the stored field.
    pub removal: Option<NoteId>,
}

impl Place {
    pub const ROOT: Place = Place { step: None, variant: "", part: "" };

    pub fn at(step: StepId) -> Place {
        Place { step: Some(step), ..Place::ROOT }
    }

    pub fn part(self, part: &'static str) -> Place {
        Place { part, ..self }
    }
}

impl Op {
    /// The steps that this one goes on with, apart from those for the fields of a struct or variant.
    pub fn inner_steps(&self) -> impl Iterator<Item = StepId> {
        let (only, several) = match self {
            Op::Unwrap(step) | Op::Unbox(step) | Op::Unoption(step) => (Some(*step), &[][..]),
            Op::Wrap(step) | Op::Boxed(step) | Op::Option(step) => (Some(*step), &[][..]),
            Op::Elements(op) => match &op.source {
                Elements::Rows(step) | Elements::One(step) | Elements::Optional(step) => (Some(*step), &[][..]),
                Elements::Fields(fields) => (None, &fields[..]),
            },
            _ => (None, &[][..]),
        };
        only.into_iter().chain(several.iter().map(|&(_, step)| step))
    }

    /// Returns the plan for its struct, or for each variant that it does not refuse.
    pub fn records(&self) -> impl Iterator<Item = &FieldsOp> {
        let (only, arms) = match self {
            Op::Fields(op) => (Some(&**op), &[][..]),
            Op::Variants(arms) => (None, &arms[..]),
            _ => (None, &[][..]),
        };
        only.into_iter().chain(arms.iter().filter_map(|arm| if let Arm::To(_, op) = arm { Some(op) } else { None }))
    }
}

impl Plan {
    /// The path of a place, after `prefix` and before `last`.
    pub fn path(&self, prefix: &str, mut place: Place, last: Option<&str>) -> String {
        let mut parts = Vec::from_iter(last);
        loop {
            parts.extend([place.part, place.variant]);
            match place.step {
                Some(step) => place = self.steps[step].place,
                None => break,
            }
        }
        let mut path = String::with_capacity(prefix.len() + 32);
        path.push_str(prefix);
        parts.into_iter().rev().for_each(|part| extend_path(&mut path, part));
        path
    }

    /// The path of the value that a note is about.
    pub fn path_of(&self, prefix: &str, note: &Note) -> String {
        self.path(prefix, note.place, note.stored_name.as_deref())
    }

    /// The stored name that a hint is about, if it is about one.
    pub fn stored_name_of(&self, hint: &PlannedHint) -> Option<&str> {
        self.notes[hint.removal?].stored_name.as_deref()
    }

    /// For each step, whether its types cannot be converted, whatever the values are: it refuses, or
    /// a step under it does. A field with a hook does not count, since the hook takes over. Nor does
    /// a removed variant while others are kept, since the data may not use it.
    pub fn refusals(&self) -> Vec<bool> {
        let mut users = vec![Vec::new(); self.steps.len()];
        let mut found = Vec::new();
        for (id, step) in self.steps.iter().enumerate() {
            let mut refused = match &step.op {
                Op::Refuse(_) => true,
                #[cfg(feature = "serde")]
                Op::Document { yields_to_hook, .. } => *yields_to_hook,
                Op::Variants(arms) => !arms.is_empty() && step.op.records().next().is_none(),
                _ => false,
            };
            step.op.inner_steps().for_each(|inner| users[inner].push(id));
            for op in step.op.records().flat_map(|op| &op.fields).filter(|op| op.field.from_old.is_none()) {
                match op.source {
                    Source::Stored { step, .. } => users[step].push(id),
                    Source::Refuse(_) => refused = true,
                    Source::Default(_) | Source::Hook(_) => {}
                }
            }
            found.extend(refused.then_some(id));
        }
        let mut refuses = vec![false; self.steps.len()];
        while let Some(step) = found.pop() {
            if !std::mem::replace(&mut refuses[step], true) {
                found.append(&mut users[step]);
            }
        }
        refuses
    }
}

/// Adds a name, "[]" or a further path to a path.
pub(crate) fn extend_path(path: &mut String, part: &str) {
    if !(part.is_empty() || part.starts_with("[]") || path.is_empty()) {
        path.push('.');
    }
    path.push_str(part);
}

use relayout::Relayout;

#[derive(Relayout)]
#[relayout(version = 2)]
#[relayout(skip)]
#[relayout(rename = "Other")]
#[relayout(revision = "2")]
#[relayout(revision = 4294967296)]
#[relayout(bound = T: Copy)]
#[relayout(crate = "relayout")]
#[relayout(migrate = "upgrade")]
#[relayout]
struct OnAType;

#[derive(Relayout)]
struct OnAField {
    #[relayout(defualt)]
    unknown: u8,
    #[relayout(other)]
    misplaced: u8,
    #[relayout(default, default = 1)]
    twice: u8,
    #[relayout(alias)]
    no_value: u8,
    #[relayout(rename = stored)]
    unquoted: u8,
    #[relayout(with = "Adapter")]
    quoted: u8,
    #[relayout(skip = true)]
    flag: u8,
    #[relayout(default(1))]
    called: u8,
}

#[derive(Relayout)]
enum OnAVariant {
    #[relayout(default)]
    Misplaced,
}

// A mistake is not reported again wherever the type is used.
#[derive(Relayout)]
struct User(OnAField);

fn main() {}

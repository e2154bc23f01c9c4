//! Rules 19 to 21.

use relayout::Policy;

use crate::harness::*;

types! { enum Old { Idle, Walk(u32), Attack { target: u32, power: u8 } } }

#[test]
fn rule_19_variants_follow_their_names() {
    types! {
        enum Moved { Sleep, Attack { target: u32, power: u8 }, #[relayout(alias = "Walk")] Run(u32), Idle }
        enum Pinned { #[relayout(rename = "Idle")] Rest, Walk(u32), Attack { target: u32, power: u8 } }
        enum Before { A = 1, B = 2 }
        enum After { A = 2, B = 1 }
    }
    keeps(Old::Idle, Moved::Idle, &[": reordered"]);
    keeps(Old::Walk(3), Moved::Run(3), &[": reordered", ".Run: renamed from `Walk`"]);
    keeps(Old::Idle, Pinned::Rest, &[]);
    keeps(Before::A, After::A, &[]);
}

#[test]
fn rule_19_several_variants_merge_into_one_by_alias() {
    types! {
        enum Before { Oak(u8), Elm(u8) }
        enum After { #[relayout(alias = "Oak", alias = "Elm")] Tree(u16) }
    }
    let changes = ["[].Tree: renamed from `Oak`", "[].Tree: renamed from `Elm`", "[]: reordered", "[].Tree.0 x2: conv"];
    keeps([Before::Oak(1), Before::Elm(2)], [After::Tree(1), After::Tree(2)], &changes);
}

#[test]
fn rule_19_a_thousand_small_values_survive_a_64_byte_variant() {
    types! {
        enum Small { Empty, Wall(u8) }
        enum Large { Empty, Wall(u8), Sign([u64; 8]) }
    }
    let old = Vec::from_iter((0..1000).map(|n| if n % 3 == 0 { Small::Empty } else { Small::Wall(n as u8) }));
    let (new, _) = upgrade::<Vec<Large>>(&old, Policy::Strict).unwrap();
    assert!(new.into_iter().eq((0..1000).map(|n| if n % 3 == 0 { Large::Empty } else { Large::Wall(n as u8) })));
}

#[test]
fn rule_19_an_enum_grows_past_256_variants() {
    types! { enum Few { A0, Z9 } }
    types! {
        enum Many {
            A0, A1, A2, A3, A4, A5, A6, A7, A8, A9, B0, B1, B2, B3, B4, B5, B6, B7, B8, B9,
            C0, C1, C2, C3, C4, C5, C6, C7, C8, C9, D0, D1, D2, D3, D4, D5, D6, D7, D8, D9,
            E0, E1, E2, E3, E4, E5, E6, E7, E8, E9, F0, F1, F2, F3, F4, F5, F6, F7, F8, F9,
            G0, G1, G2, G3, G4, G5, G6, G7, G8, G9, H0, H1, H2, H3, H4, H5, H6, H7, H8, H9,
            I0, I1, I2, I3, I4, I5, I6, I7, I8, I9, J0, J1, J2, J3, J4, J5, J6, J7, J8, J9,
            K0, K1, K2, K3, K4, K5, K6, K7, K8, K9, L0, L1, L2, L3, L4, L5, L6, L7, L8, L9,
            M0, M1, M2, M3, M4, M5, M6, M7, M8, M9, N0, N1, N2, N3, N4, N5, N6, N7, N8, N9,
            O0, O1, O2, O3, O4, O5, O6, O7, O8, O9, P0, P1, P2, P3, P4, P5, P6, P7, P8, P9,
            Q0, Q1, Q2, Q3, Q4, Q5, Q6, Q7, Q8, Q9, R0, R1, R2, R3, R4, R5, R6, R7, R8, R9,
            S0, S1, S2, S3, S4, S5, S6, S7, S8, S9, T0, T1, T2, T3, T4, T5, T6, T7, T8, T9,
            U0, U1, U2, U3, U4, U5, U6, U7, U8, U9, V0, V1, V2, V3, V4, V5, V6, V7, V8, V9,
            W0, W1, W2, W3, W4, W5, W6, W7, W8, W9, X0, X1, X2, X3, X4, X5, X6, X7, X8, X9,
            Y0, Y1, Y2, Y3, Y4, Y5, Y6, Y7, Y8, Y9, Z0, Z1, Z2, Z3, Z4, Z5, Z6, Z7, Z8, Z9,
        }
    }
    assert_eq!(size_of::<relayout::Archived<Many>>(), 2);
    keeps(Few::Z9, Many::Z9, &[": reordered"]);
    keeps(Many::Z9, Few::Z9, &[": reordered"]);
}

#[test]
fn rule_20_a_removed_variant_matters_only_where_it_is_used() {
    types! {
        enum Without { Idle }
        #[derive(Default)] enum Defaulted { #[default] Idle }
        enum Catching { Idle, #[relayout(other)] Unknown }
    }
    keeps(Old::Idle, Without::Idle, &[]);
    refuses::<Without>(Old::Walk(1), "", "has no variant `Walk`; name it in an `#[relayout(alias = …)]`");
    resets(Old::Walk(1), Defaulted::Idle, "", "has no variant `Walk`");
    let lost = ["LOSS : removed variant `Walk` replaced by `Unknown`"];
    loses(Old::Walk(1), Catching::Unknown, &lost, "", "keep the variant");
}

#[test]
fn rule_21_the_fields_of_a_variant_follow_the_rules_for_fields() {
    types! {
        enum New { Idle { #[relayout(default = 4)] ticks: u8 }, Walk { speed: u8 }, Attack { target: u64 } }
    }
    keeps(Old::Idle, New::Idle { ticks: 4 }, &[".Idle.ticks: added"]);
    keeps(Old::Walk(3), New::Walk { speed: 3 }, &[".Walk.speed: converted"]);
    resets(Old::Walk(300), New::Walk { speed: 0 }, ".Walk.speed", "300 does not fit");
    let changes = [".Attack.target: converted", "LOSS .Attack.power: removed"];
    loses(Old::Attack { target: 1, power: 2 }, New::Attack { target: 1 }, &changes, ".Attack.power", "removed");
}

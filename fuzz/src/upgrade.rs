//! The upgrade pass, from any stored schema, under every policy.
//!
//! The input is a byte that picks the new type, a mode, a schema, and the content.

use relayout::{Archive, Kind, Policy, Relayout, digest};

use super::adapter;
use super::edits::{Edit, LENT, Row, for_each_edit};
use super::forge::{NAME, Parts, upgrading};
use super::model::{Generated, Model, for_each_model};
use super::observe::{
    Outcome, POLICIES, assert_agree, assert_loads_into, assert_policies_agree, kind, live, outcome, print,
};

/// Checks one input.
pub fn run(input: &[u8]) {
    let Some((&choice, rest)) = input.split_first() else { return };
    let Some(parts) = Parts::split(rest) else { return };
    let checks = [&for_each_edit!(check)[..], &for_each_model!(check), &[adapter::put_on]].concat();
    checks[usize::from(choice) % checks.len()](parts.archive().context(&LENT), parts.content);
}

fn check<T: Generated>(archive: Archive<'_>, noise: &[u8]) {
    let loads = POLICIES.map(|policy| load::<T>(&archive, policy));
    let [strict, standard, lenient] = loads.map(|(outcome, _)| outcome);
    if archive.manager(NAME).is_ok_and(|manager| manager.digest() == digest::<T>()) {
        return;
    }
    if let Err(error) = archive.value(NAME) {
        return assert_eq!([strict, standard, lenient], [Err(error.kind()); 3]);
    }

    assert_policies_agree(loads);
    if digest::<T>() == digest::<Vec<Row>>() {
        check_copier(&archive);
    }

    let archive = archive.policy(Policy::Lenient);
    assert_loads_into(&archive, T::generate(noise), lenient);
    match upgrading(&archive, || archive.view::<T>(NAME)) {
        Ok(view) => {
            assert!(lenient.is_ok() && !view.is_in_place());
            print(format_args!("{view:?}"));
        }
        Err(error) => assert_agree(Err(kind(&error)), lenient),
    }
}

/// The outcome of a load, and whether it reported a loss.
fn load<T: Relayout>(archive: &Archive<'_>, policy: Policy) -> (Outcome, bool) {
    match upgrading(archive, || archive.load_with::<T>(NAME, policy)) {
        Ok((value, report)) => {
            print(format_args!("{report}"));
            (Ok(live(&value)), report.has_loss())
        }
        Err(error) => (Err(kind(&error)), false),
    }
}

/// Holds the block copier, which upgrades lists, to the code that upgrades one row.
fn check_copier(archive: &Archive<'_>) {
    let Ok(root) = archive.value(NAME) else { return };
    let list = root.field("0").unwrap_or(root);
    if list.kind() != Kind::List || list.len() == Some(0) {
        return;
    }
    let together = outcome(&list.load_with::<Vec<Row>>(Policy::Standard).map(|(rows, _)| rows));
    let singly = list.elements().map(|row| row.load_with::<Row>(Policy::Standard).map(|(row, _)| row));
    assert_agree(together, outcome(&singly.collect::<relayout::Result<Vec<_>>>()));
}

/// Values from before each edit, and values of the models, which a mutated schema makes old.
pub fn seeds() -> Vec<Vec<u8>> {
    fn of<T: Generated>() -> Vec<Vec<u8>> {
        T::samples().into_iter().map(|(mode, schema, content)| [vec![mode], schema, content].concat()).collect()
    }
    fn before<T: Edit>() -> Vec<Vec<u8>> {
        of::<T::Old>()
    }
    fn unedited<T: Model>() -> Vec<Vec<u8>> {
        of::<T>()
    }
    let makers = [&for_each_edit!(before)[..], &for_each_model!(unedited), &[adapter::plain_seeds]].concat();
    let chosen =
        |(make, choice): (fn() -> Vec<Vec<u8>>, u8)| make().into_iter().map(move |seed| [vec![choice], seed].concat());
    makers.into_iter().zip(0..).flat_map(chosen).collect()
}

//! Finds the seats that have something to send, and ranks them.
//!
//! A seat that waits gathers its priority as *credit* in each flush, and the seats with the most credit go first.
//! Each row that is sent pays one *price*, which follows the credit of the best row that had to wait. So in the long
//! run a seat is sent as often as its priority buys. Starting again from zero would round those rates badly.

use super::rows::Occupant;
use super::seat::{Seat, Told};

/// Credits stay finite, and so do small multiples of them.
const MAX_CREDIT: f32 = 1e36;
/// A seat owes at most this many flushes' worth of its priority, so that it soon recovers from a high price.
const MAX_DEBT: f32 = 4.0;
/// Removals are small, and go before all rows.
const REMOVAL_RANK: u32 = u32::MAX;

/// A seat and its rank. A greater one is sent first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Order(u64);

impl Order {
    #[inline(always)]
    fn new(rank: u32, seat: u32) -> Order {
        Order(u64::from(rank) << 32 | u64::from(!seat))
    }

    #[inline(always)]
    pub fn seat(self) -> u32 {
        !self.0 as u32
    }

    #[inline(always)]
    pub fn is_removal(self) -> bool {
        (self.0 >> 32) as u32 == REMOVAL_RANK
    }
}

/// Returns a number that sorts as the credit does.
#[inline(always)]
fn rank_of(credit: f32) -> u32 {
    credit.to_bits() ^ ((credit.to_bits().cast_signed() >> 31).cast_unsigned() | 1 << 31)
}

/// The seats that have something to send.
#[derive(Default)]
pub(super) struct Waiting {
    pub small: Vec<Order>,
    /// The rows that must go in pieces.
    pub large: Vec<Order>,
    /// The removals that have been sent twice in vain. They go in packets without rows, since a replica that is at
    /// its limits refuses rows.
    pub overdue: Vec<Order>,
}

impl Waiting {
    fn remove(&mut self, index: u32, seat: &Seat) {
        let list = if seat.told == Told::Gone && seat.is_retried { &mut self.overdue } else { &mut self.small };
        list.push(Order::new(REMOVAL_RANK, index));
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Chooser {
    /// It is 0 while everything fits the budget.
    price: f32,
}

impl Chooser {
    /// Adds each priority to the credit of its seat if that has a row to send, and lists the seats in their order in
    /// the table. A seat whose priority is not above zero is to be empty at the client.
    pub fn scan(&self, seats: &mut [Seat], table: (&[Occupant], &[f32]), tick: u32, timeout: u32, out: &mut Waiting) {
        let (occupants, priorities) = table;
        out.small.clear();
        out.large.clear();
        out.overdue.clear();
        let (present, beyond) = seats.split_at_mut(occupants.len());
        for (index, ((seat, occupant), &priority)) in present.iter_mut().zip(occupants).zip(priorities).enumerate() {
            // If a new key has to wait, the seat's earlier key is removed in the meantime.
            let is_replaced =
                || seat.may_show_earlier(occupant) && !seat.is_in_transfer && (self.price > 0.0 || seat.is_large);
            let is_visible = priority > 0.0;
            if (!is_visible || is_replaced()) && seat.needs(None, tick, timeout) {
                out.remove(index as u32, seat);
            } else if is_visible && seat.needs(Some(occupant.version), tick, timeout) && !seat.is_in_transfer {
                let credit = seat.credit + priority;
                seat.credit = if credit < MAX_CREDIT { credit } else { MAX_CREDIT };
                let list = if seat.is_large { &mut out.large } else { &mut out.small };
                list.push(Order::new(rank_of(seat.credit), index as u32));
            }
        }
        // These seats were of an earlier table.
        let stale = (present.len() as u32..).zip(beyond).filter(|(_, seat)| seat.needs(None, tick, timeout));
        stale.for_each(|(index, seat)| out.remove(index, seat));
    }

    /// Charges the seats that were sent. `passed_over` is the best of those that had to wait.
    pub fn charge(
        &mut self,
        seats: &mut [Seat],
        priorities: &[f32],
        sent: impl Iterator<Item = Order>,
        passed_over: Option<Order>,
    ) {
        self.price = match passed_over {
            None => 0.0,
            Some(order) if order.is_removal() => self.price,
            Some(order) => {
                let credit = seats[order.seat() as usize].credit.max(0.0);
                let price = if self.price == 0.0 { credit } else { self.price + (credit - self.price) / 8.0 };
                // A price that far higher priorities have left behind would take too long to fall.
                let priority = priorities[order.seat() as usize].min(MAX_CREDIT);
                price.min(32.0 * (credit + priority)).max(f32::MIN_POSITIVE)
            }
        };
        for order in sent {
            let seat = &mut seats[order.seat() as usize];
            if order.is_removal() || self.price == 0.0 {
                (seat.credit, seat.is_large) = (0.0, false);
            } else {
                let debt = MAX_DEBT * priorities[order.seat() as usize].min(MAX_CREDIT);
                seat.credit = (seat.credit - self.price).max(-debt).min(self.price);
            }
        }
    }
}

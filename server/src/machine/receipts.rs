//! Makes a write that is sent again apply once.
//!
//! A command with a ticket leaves a receipt. A later one with that ticket gets the same outcome and changes nothing. If
//! the first was refused, a later attempt is judged anew, but an earlier one that was held up on its way is not: its
//! sender has been told of the refusal.

use argot_migrations::current::{Action, Command, Outcome, Receipt, Ticket, keys};

use super::Refusal;
use crate::error::Result;
use crate::limits::{RECEIPT_PERIOD_MS, RECEIPTS_CLEARED_AT_ONCE};
use crate::store::{Batch, Store};

pub fn apply_once(
    store: &Store,
    command: &Command,
    ticket: Ticket,
    batch: &mut Batch,
) -> Result<Result<Outcome, Refusal>> {
    let period = command.at_unix_ms.max(0) as u64 / RECEIPT_PERIOD_MS;
    // The next period too, as an earlier attempt may have gone through a node whose clock is ahead.
    for period in (period.saturating_sub(1)..=period + 1).rev() {
        match store.index.get(&keys::receipt(period, ticket.id))? {
            Some(Receipt { outcome: Some(outcome), .. }) => return Ok(Ok(outcome)),
            Some(receipt) if receipt.ticket.attempt > ticket.attempt => return Ok(Err(Refusal::Superseded)),
            _ => {}
        }
    }
    let result = super::apply(store, command, batch)?;
    let outcome =
        result.as_ref().ok().filter(|_| !matches!(command.action.itself(), Action::RefusePromotion { .. })).cloned();
    batch.together.put(&keys::receipt(period, ticket.id), &Receipt { period, ticket, outcome });
    if ticket.id[0] == 0 {
        for receipt in store.index.scan(&keys::receipts()).take(RECEIPTS_CLEARED_AT_ONCE) {
            match receipt? {
                old if old.period + 2 < period => batch.ahead.remove(&keys::receipt(old.period, old.ticket.id)),
                _ => break,
            }
        }
    }
    Ok(result)
}

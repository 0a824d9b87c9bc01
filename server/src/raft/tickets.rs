//! Carries a request's id from its headers to the commands that it proposes.

use argot_migrations::codec;
use argot_migrations::current::{Action, Ticket};

/// It is derived from the caller's token too, so that nobody can draw on another's receipts.
#[derive(Clone, Copy)]
pub struct RequestId {
    key: [u8; 32],
    attempt: u32,
    cluster_secret: [u8; 32],
}

tokio::task_local! {
    static REQUEST: RequestId;
}

impl RequestId {
    pub fn new(parts: [&[u8]; 3], attempt: u32, cluster_secret: [u8; 32]) -> RequestId {
        RequestId { key: blake3::derive_key("argot request 1", &parts.join(&0)), attempt, cluster_secret }
    }

    pub fn scope<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        REQUEST.scope(self, work)
    }

    fn derive(self, purpose: &[u8]) -> [u8; 32] {
        blake3::keyed_hash(&self.key, purpose).into()
    }
}

/// Bytes that are the same at each attempt of this request, and that nobody outside the cluster can work out.
pub fn request_secret() -> Option<[u8; 32]> {
    REQUEST.try_with(|request| request.derive(&request.cluster_secret)).ok()
}

pub(super) fn is_retry() -> bool {
    REQUEST.try_with(|request| request.attempt > 1).unwrap_or(false)
}

/// A request takes at most one step of each kind.
pub(super) fn ticket(action: &Action) -> Option<Ticket> {
    let request = REQUEST.try_with(|request| *request).ok()?;
    let action = action.itself();
    let step: &[u8] = match action {
        // A folder is read again at each attempt, and an edit made in between must not pass for stored.
        Action::PushEdits { .. } => &codec::encode(action),
        Action::Stage | Action::ShowReview { .. } | Action::Forget { .. } | Action::Collect { .. } => return None,
        Action::Promote { .. } | Action::RefusePromotion { .. } => b"promote",
        Action::CloseReview { .. } => b"close",
        _ => b"write",
    };
    Some(Ticket { id: *request.derive(step).first_chunk()?, attempt: request.attempt })
}

//! Which build of Argot a node runs. Nodes of different formats read this record of each other, so it never changes.

use std::fmt::{self, Display};

use bincode::{Decode, Encode};

use super::{Action, VERSION};

#[derive(Clone, Debug, PartialEq, Eq, Encode, Decode)]
pub struct Release {
    pub version: String,
    /// The compiler's fingerprint. It is empty if that is not known.
    pub compiler: String,
    pub format: u32,
}

impl Release {
    /// Releases of format 1 said nothing of themselves, and all had one version.
    pub fn of_format_1(compiler: String) -> Release {
        Release { version: "0.1.0".into(), compiler, format: 1 }
    }
}

impl Display for Release {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Release { version, compiler, format } = self;
        match compiler.is_empty() {
            true => write!(formatter, "{version} (format {format})"),
            false => write!(formatter, "{version} (format {format}, compiler {compiler})"),
        }
    }
}

impl Action {
    /// The oldest format whose nodes can read it. An action that is not listed counts as the newest, which is safe.
    pub fn format(&self) -> u32 {
        use Action::*;
        match self {
            Publish { action, .. } => action.format(),
            Found { .. } | AddUser { .. } | DisableUser { .. } => 1,
            Stage | Push { .. } | PushEdits { .. } | DropDatabase { .. } | CommitData { .. } => 1,
            OpenReview { .. } | UpdateReview { .. } | ShowReview { .. } | Comment { .. } | CloseReview { .. } => 1,
            ApproveReview { .. } | RejectReview { .. } | LiftRejection { .. } => 1,
            Promote { .. } | RefusePromotion { .. } | RollBack { .. } => 1,
            AddNode { .. } | RemoveNode { .. } | MoveNode { .. } | Forget { .. } | Collect { .. } => 1,
            _ => VERSION,
        }
    }
}

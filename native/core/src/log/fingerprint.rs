//! The little that is kept of a commit: enough to tell when it was replaced or cut.

use std::hash::{BuildHasher, Hash, Hasher};

use super::Totals;
use crate::protocol::actions::Action;

/// The field of our `commitInfo` that says how many lines the commit has.
pub(crate) const LINE_COUNT: &str = "ochreLineCount";
/// The one that has the `txnId` of the commit before, which is empty if that has none.
pub(crate) const FOLLOWS: &str = "ochrePreviousTxnId";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fingerprint {
    pub txn_id: Option<String>,
    pub is_by_ochre: bool,
    /// It has fewer lines than it says.
    pub is_short: bool,
    pub change: Totals,
    follows: Option<String>,
    lines: usize,
    digest: u64,
}

impl Fingerprint {
    pub fn new(content: &[u8], lines: usize, actions: &[Action]) -> Self {
        let info =
            actions.iter().find_map(|action| if let Action::CommitInfo(info) = action { Some(info) } else { None });
        let (txn_id, change) = (info.and_then(|info| info.text("txnId")), Totals::change_by(actions));
        let mut hasher = foldhash::quality::FixedState::default().build_hasher();
        // A commit with an id stays the same commit when a tool spells its JSON anew.
        (txn_id.ok_or(content), change, lines).hash(&mut hasher);
        for action in actions {
            match action {
                Action::Add(add) => (true, &add.path).hash(&mut hasher),
                Action::Remove(remove) => (false, &remove.path).hash(&mut hasher),
                _ => {}
            }
        }
        let stated_lines = info.and_then(|info| info.0.get(LINE_COUNT)?.as_u64());
        Self {
            txn_id: txn_id.map(String::from),
            is_by_ochre: stated_lines.is_some(),
            is_short: stated_lines > Some(lines as u64),
            change,
            follows: info.and_then(|info| info.text(FOLLOWS)).map(String::from),
            lines,
            digest: hasher.finish(),
        }
    }

    /// Whether it was made on top of another commit than `previous`, which has since taken that one's place.
    pub fn follows_another_than(&self, previous: &Self) -> bool {
        self.follows.as_deref().is_some_and(|id| id != previous.txn_id.as_deref().unwrap_or_default())
    }

    /// A cut commit that got its lines back was restored, not replaced.
    pub fn is_replaced_by(&self, now: &Self) -> bool {
        let was_restored = self.txn_id.is_some() && self.txn_id == now.txn_id && now.lines > self.lines;
        self.digest != now.digest && !was_restored
    }
}

//! Keeps the first few of the server's notices, however many a statement raises.

use super::errors::is_raised;
use crate::lock::lock;
use crate::rows::cut;
use postgres::error::{DbError, SqlState};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

/// The driver gives no answer of a round trip before its last, but passes on notices at once. The server raises one
/// for a name of over 63 bytes as soon as it has read the text, which tells a slow statement from a dead connection.
pub const ASK_FOR_RECEIPT: &str = "SELECT 1 AS mcp_receipt_this_name_is_too_long_so_the_server_raises_a_notice_at_once";
const RECEIPT_NAME: &str = "mcp_receipt_";

const MAX_NOTICES: usize = 20;
const MAX_NOTICE_CHARS: usize = 500;
/// Longer than what is shown, so that a notice can still be told by its end.
const MAX_KEPT_CHARS: usize = 10_000;

/// One call's notices. Its clones share them.
#[derive(Clone, Default)]
pub struct Notices(Arc<Mutex<FirstNotices>>);

/// Leads a connection's notices to the call that is using it.
#[derive(Clone, Default)]
pub struct NoticeRoute {
    destination: Arc<Mutex<Option<Notices>>>,
    has_receipt: Arc<AtomicBool>,
}

#[derive(Default)]
struct FirstNotices {
    notices: Vec<Notice>,
    dropped: usize,
}

struct Notice {
    severity: String,
    /// The message, the detail and the hint.
    parts: Vec<String>,
    /// Where it was raised, if its words come from a RAISE.
    raised_in: Option<String>,
}

impl Notices {
    pub fn list(&self) -> Vec<String> {
        let kept = lock(&self.0);
        let text =
            |notice: &Notice| format!("{}: {}", notice.severity, cut(&notice.parts.join(" | "), MAX_NOTICE_CHARS));
        let mut texts: Vec<String> = kept.notices.iter().map(text).collect();
        if kept.dropped > 0 {
            texts.push(format!("…[{} more notices]", kept.dropped));
        }
        texts
    }

    /// None if no notice comes from a RAISE.
    pub fn contexts_of_raised(&self) -> Option<String> {
        let contexts: Vec<String> =
            lock(&self.0).notices.iter().filter_map(|notice| notice.raised_in.clone()).collect();
        (!contexts.is_empty()).then(|| contexts.join("\n"))
    }

    pub fn rewrite_raised(&self, rewrite: impl Fn(&str) -> String) {
        for notice in lock(&self.0).notices.iter_mut().filter(|notice| notice.raised_in.is_some()) {
            notice.parts = notice.parts.iter().map(|part| rewrite(part)).collect();
        }
    }

    pub fn clear(&self) {
        *lock(&self.0) = FirstNotices::default();
    }

    fn add(&self, notice: &DbError) {
        let mut kept = lock(&self.0);
        if kept.notices.len() == MAX_NOTICES {
            kept.dropped += 1;
            return;
        }
        let parts = [Some(notice.message()), notice.detail(), notice.hint()].into_iter().flatten();
        kept.notices.push(Notice {
            severity: notice.severity().to_owned(),
            parts: parts.map(|part| cut(part, MAX_KEPT_CHARS)).collect(),
            raised_in: is_raised(notice).then(|| cut(notice.where_().unwrap_or_default(), MAX_KEPT_CHARS)),
        });
    }
}

impl NoticeRoute {
    /// With None, notices are dropped.
    pub fn lead_to(&self, notices: Option<Notices>) {
        *lock(&self.destination) = notices;
    }

    /// Whether the server has answered `ASK_FOR_RECEIPT`.
    pub fn has_receipt(&self) -> bool {
        self.has_receipt.load(Ordering::Relaxed)
    }

    pub fn forget_receipt(&self) {
        self.has_receipt.store(false, Ordering::Relaxed);
    }

    pub fn collector(&self) -> impl Fn(DbError) + use<> {
        let route = self.clone();
        move |notice| {
            if *notice.code() == SqlState::NAME_TOO_LONG && notice.message().contains(RECEIPT_NAME) {
                route.has_receipt.store(true, Ordering::Relaxed);
            } else if let Some(notices) = &*lock(&route.destination) {
                notices.add(&notice);
            }
        }
    }
}

//! Keeps the first few of the server's notices, however many a statement raises.

use crate::lock::lock;
use crate::rows::cut;
use postgres::error::DbError;
use std::sync::{Arc, Mutex};

const MAX_NOTICES: usize = 20;
const MAX_NOTICE_CHARS: usize = 500;

/// One call's notices. Its clones share them.
#[derive(Clone, Default)]
pub struct Notices(Arc<Mutex<Kept>>);

/// Leads a connection's notices to the call that is using it.
#[derive(Clone, Default)]
pub struct NoticeRoute(Arc<Mutex<Option<Notices>>>);

#[derive(Default)]
struct Kept {
    texts: Vec<String>,
    dropped: usize,
}

impl Notices {
    pub fn list(&self) -> Vec<String> {
        let kept = lock(&self.0);
        let mut texts = kept.texts.clone();
        if kept.dropped > 0 {
            texts.push(format!("…[{} more notices]", kept.dropped));
        }
        texts
    }

    pub fn clear(&self) {
        *lock(&self.0) = Kept::default();
    }

    fn add(&self, notice: &DbError) {
        let mut kept = lock(&self.0);
        if kept.texts.len() == MAX_NOTICES {
            kept.dropped += 1;
            return;
        }
        let parts: Vec<&str> = [Some(notice.message()), notice.detail(), notice.hint()].into_iter().flatten().collect();
        kept.texts.push(format!("{}: {}", notice.severity(), cut(&parts.join(" | "), MAX_NOTICE_CHARS)));
    }
}

impl NoticeRoute {
    /// With None, notices are dropped.
    pub fn lead_to(&self, notices: Option<Notices>) {
        *lock(&self.0) = notices;
    }

    pub fn collector(&self) -> impl Fn(DbError) + use<> {
        let route = self.clone();
        move |notice| {
            if let Some(notices) = &*lock(&route.0) {
                notices.add(&notice);
            }
        }
    }
}

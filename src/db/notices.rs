//! Keeps the first few of the server's notices, however many a statement raises.

use crate::lock::lock;
use crate::rows::cut;
use postgres::error::DbError;
use std::sync::{Arc, Mutex, MutexGuard};

const MAX_NOTICES: usize = 20;
const MAX_NOTICE_CHARS: usize = 500;

#[derive(Clone, Default)]
pub struct Notices(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    texts: Vec<String>,
    dropped: usize,
}

impl Notices {
    pub fn collector(&self) -> impl Fn(DbError) + use<> {
        let notices = self.clone();
        move |notice| {
            let mut kept = notices.kept();
            if kept.texts.len() == MAX_NOTICES {
                kept.dropped += 1;
                return;
            }
            let parts: Vec<&str> =
                [Some(notice.message()), notice.detail(), notice.hint()].into_iter().flatten().collect();
            kept.texts.push(format!("{}: {}", notice.severity(), cut(&parts.join(" | "), MAX_NOTICE_CHARS)));
        }
    }

    pub fn take(&self) -> Vec<String> {
        let Kept { mut texts, dropped } = std::mem::take(&mut *self.kept());
        texts.extend((dropped > 0).then(|| format!("…[{dropped} more notices]")));
        texts
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        lock(&self.0)
    }
}

//! One request's progress notifications. The worker and the supervisor both send them, so one lock keeps their
//! numbers rising, and keeps any from following the reply.

use super::request::{Request, notification};
use super::scheduler::Scheduler;
use crate::lock::lock;
use serde_json::{Value, json};
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// If the worker sends no notification for this long, the supervisor sends one.
const QUIET_LIMIT: Duration = Duration::from_secs(2);

/// None if the client gave no token, or the request has ended.
pub struct ProgressNotifier(Mutex<Option<ProgressState>>);

struct ProgressState {
    token: Value,
    last_number: u64,
    last_sent: Instant,
}

impl ProgressNotifier {
    pub fn of(request: &Request) -> Self {
        let token = Some(&request.params["_meta"]["progressToken"]).filter(|it| it.is_string() || it.is_number());
        let reporting =
            |token: &Value| ProgressState { token: token.clone(), last_number: 0, last_sent: Instant::now() };
        Self(Mutex::new(token.map(reporting)))
    }

    /// The time since the last notification, as a share of `QUIET_LIMIT`. This never waits for the lock,
    /// which a blocked write may be holding.
    pub fn silence(&self) -> f64 {
        let Ok(reporting) = self.0.try_lock() else { return 0.0 };
        reporting.as_ref().map_or(0.0, |it| it.last_sent.elapsed().div_duration_f64(QUIET_LIMIT))
    }

    /// Without `number`, the notifications are simply counted.
    pub fn send(&self, scheduler: &Scheduler, number: Option<u64>, message: Option<&str>) {
        let mut guard = lock(&self.0);
        let Some(reporting) = guard.as_mut() else { return };
        reporting.last_number = number.unwrap_or(reporting.last_number + 1);
        reporting.last_sent = Instant::now();
        let mut params = json!({"progressToken": reporting.token, "progress": reporting.last_number});
        if let Some(message) = message {
            params["message"] = message.into();
        }
        scheduler.send(&notification("notifications/progress", params));
    }

    pub fn end(&self) {
        *lock(&self.0) = None;
    }
}

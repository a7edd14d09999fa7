//! Limits for tests that call the guard directly.

use mcp_postgresql::config::{AllowedAdmin, Limits};

pub const LIMITS: Limits = Limits {
    rows: 9,
    cell_chars: 9,
    result_chars: 999,
    statements: 9,
    statement_timeout: None,
    lock_timeout: None,
    statement_timeout_given: false,
    lock_timeout_given: false,
    allow_admin: AllowedAdmin { sessions: false, roles: false, schemas: false },
};

//! The revisions of MCP. What differs between them is decided by comparing these.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Revision {
    /// Also what a client gets that never says which it speaks.
    #[default]
    V2024_11_05,
    /// Adds annotations and, for this revision only, batches.
    V2025_03_26,
    /// Adds elicitation.
    V2025_06_18,
    V2025_11_25,
    /// Has no handshake: each request names its revision and capabilities.
    V2026_07_28,
}

impl Revision {
    /// The first revision that has no handshake.
    pub const STATELESS: Self = Self::V2026_07_28;

    /// Answers `initialize`: the revision asked for, or else the newest that has a handshake.
    pub fn negotiate(requested: Option<&str>) -> Self {
        let Some(requested) = requested else { return Self::default() };
        let older = [Self::V2024_11_05, Self::V2025_03_26, Self::V2025_06_18];
        older.into_iter().find(|revision| revision.date() == requested).unwrap_or(Self::V2025_11_25)
    }

    pub fn date(self) -> &'static str {
        match self {
            Self::V2024_11_05 => "2024-11-05",
            Self::V2025_03_26 => "2025-03-26",
            Self::V2025_06_18 => "2025-06-18",
            Self::V2025_11_25 => "2025-11-25",
            Self::V2026_07_28 => "2026-07-28",
        }
    }

    pub fn is_stateless(self) -> bool {
        self >= Self::STATELESS
    }
}

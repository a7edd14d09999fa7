//! What migration tools write into their files, and the tables in which they note what they have applied.

mod sections;

pub use sections::{UpScript, up_script};

use std::path::Path;

pub struct MigrationTool {
    /// Comments, as their words. Case and spacing do not count, and options may follow.
    markers: &'static [(&'static str, Marker)],
    pub ledger: Ledger,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Marker {
    Up,
    /// Its statements commit one by one.
    UpWithoutTransaction,
    Down,
    /// Wherever it stands, it holds for the whole file.
    NoTransaction,
    StatementEnd,
    /// From here on, the tool fills in environment variables.
    Variables,
}

pub struct Ledger {
    pub table: &'static str,
    /// A LIKE pattern for where it is looked for if the search path has none. Empty for a name that others use too.
    pub schemas: &'static str,
    /// All that `applied` reads, and any that tell the table from another tool's.
    pub columns: &'static str,
    version: Version,
    /// Finds a row if the version `%2$L` is applied according to the table `%1$s`.
    pub applied: &'static str,
}

#[derive(Clone, Copy)]
enum Version {
    /// `0012_name.sql`
    LeadingDigits,
    /// `V1_2__name.sql`
    Dotted,
    FileName,
    FileStem,
    /// `20240101_name/migration.sql`
    Directory,
    /// `2024-01-01-120000_name/up.sql`
    DirectoryDate,
    Sha256,
}

const HAS_NUMBER: &str = "SELECT FROM %1$s WHERE ltrim(version::text, '0') = ltrim(%2$L, '0')";

/// A table is the ledger of the first tool that it fits.
pub const TOOLS: &[MigrationTool] = &[
    // goose. Older releases note a rollback in a further row.
    MigrationTool {
        markers: &[
            ("+goose up", Marker::Up),
            ("+goose down", Marker::Down),
            ("+goose no transaction", Marker::NoTransaction),
            ("+goose statementend", Marker::StatementEnd),
            ("+goose envsub on", Marker::Variables),
        ],
        ledger: Ledger {
            table: "goose_db_version",
            schemas: "%",
            columns: "id version_id is_applied",
            version: Version::LeadingDigits,
            applied: "SELECT WHERE (SELECT is_applied FROM %1$s WHERE version_id = %2$L::numeric ORDER BY id DESC LIMIT 1)",
        },
    },
    // golang-migrate keeps only the latest version.
    MigrationTool {
        markers: &[],
        ledger: Ledger {
            table: "schema_migrations",
            schemas: "",
            columns: "version dirty",
            version: Version::LeadingDigits,
            applied: "SELECT FROM %1$s WHERE version - dirty::int >= %2$L::numeric",
        },
    },
    // dbmate and Rails.
    MigrationTool {
        markers: &[
            ("migrate:up transaction:false", Marker::UpWithoutTransaction),
            ("migrate:up", Marker::Up),
            ("migrate:down", Marker::Down),
        ],
        ledger: Ledger {
            table: "schema_migrations",
            schemas: "",
            columns: "version",
            version: Version::LeadingDigits,
            applied: HAS_NUMBER,
        },
    },
    // Supabase.
    MigrationTool {
        markers: &[],
        ledger: Ledger {
            table: "schema_migrations",
            schemas: "supabase_migrations",
            columns: "version",
            version: Version::LeadingDigits,
            applied: HAS_NUMBER,
        },
    },
    // sql-migrate.
    MigrationTool {
        markers: &[
            ("+migrate up notransaction", Marker::UpWithoutTransaction),
            ("+migrate up", Marker::Up),
            ("+migrate down", Marker::Down),
            ("+migrate statementend", Marker::StatementEnd),
        ],
        ledger: Ledger {
            table: "gorp_migrations",
            schemas: "%",
            columns: "id",
            version: Version::FileName,
            applied: "SELECT FROM %1$s WHERE id = %2$L",
        },
    },
    // Drizzle.
    MigrationTool {
        markers: &[("> statement-breakpoint", Marker::StatementEnd)],
        ledger: Ledger {
            table: "__drizzle_migrations",
            schemas: "%",
            columns: "hash",
            version: Version::Sha256,
            applied: "SELECT FROM %1$s WHERE hash = %2$L",
        },
    },
    // Entity Framework.
    MigrationTool {
        markers: &[],
        ledger: Ledger {
            table: "__EFMigrationsHistory",
            schemas: "%",
            columns: "MigrationId",
            version: Version::FileStem,
            applied: r#"SELECT FROM %1$s WHERE "MigrationId" = %2$L"#,
        },
    },
    // Flyway. A baseline stands for all versions up to its own, and a later row may take one back.
    MigrationTool {
        markers: &[],
        ledger: Ledger {
            table: "flyway_schema_history",
            schemas: "%",
            columns: "installed_rank version type success",
            version: Version::Dotted,
            applied: "SELECT WHERE (SELECT success AND type !~ '^(UNDO|DELETE)' \
                FROM %1$s, CAST(string_to_array(version, '.') AS numeric[]) noted, \
                  CAST(string_to_array(%2$L, '.') AS numeric[]) wanted \
                WHERE noted = wanted OR (type ~ 'BASELINE' AND noted > wanted) ORDER BY installed_rank DESC LIMIT 1)",
        },
    },
    // Prisma.
    MigrationTool {
        markers: &[],
        ledger: Ledger {
            table: "_prisma_migrations",
            schemas: "%",
            columns: "migration_name finished_at rolled_back_at",
            version: Version::Directory,
            applied: "SELECT FROM %1$s WHERE migration_name = %2$L AND finished_at IS NOT NULL AND rolled_back_at IS NULL",
        },
    },
    // Diesel.
    MigrationTool {
        markers: &[],
        ledger: Ledger {
            table: "__diesel_schema_migrations",
            schemas: "%",
            columns: "version",
            version: Version::DirectoryDate,
            applied: "SELECT FROM %1$s WHERE version = %2$L",
        },
    },
];

impl Ledger {
    /// What this ledger would call the file. None if its tool would not apply a file of that name.
    pub fn version_of(&self, path: &Path, text: &str) -> Option<String> {
        let name = path.file_name()?.to_str()?;
        let directory = || path.parent()?.file_name()?.to_str();
        let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        match self.version {
            Version::LeadingDigits => {
                let digits = name.split(|character: char| !character.is_ascii_digit()).next()?;
                (is_number(digits) && !name.ends_with(".down.sql")).then(|| digits.to_owned())
            }
            Version::Dotted => {
                let version = name.strip_prefix(['V', 'B'])?.trim_end_matches(".sql").split("__").next()?;
                version.split(['.', '_']).all(is_number).then(|| version.replace('_', "."))
            }
            Version::FileName => Some(name.to_owned()),
            Version::FileStem => Some(path.file_stem()?.to_str()?.to_owned()),
            Version::Directory => directory().filter(|_| name == "migration.sql").map(str::to_owned),
            Version::DirectoryDate => {
                Some(directory().filter(|_| name == "up.sql")?.split('_').next()?.replace('-', ""))
            }
            Version::Sha256 => {
                let digest = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
                Some(digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect())
            }
        }
    }
}

impl Marker {
    /// `comment` is what follows the two dashes.
    fn of(comment: &str) -> Option<Self> {
        let is_meant = |marker: &str| {
            let mut words = comment.split_whitespace();
            marker.split(' ').all(|wanted| words.next().is_some_and(|word| word.eq_ignore_ascii_case(wanted)))
        };
        TOOLS.iter().flat_map(|tool| tool.markers).find(|(words, _)| is_meant(words)).map(|(_, marker)| *marker)
    }
}

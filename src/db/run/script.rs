//! Runs the statements of a script, whose rows nobody reads.

use crate::db::WriteTransaction;
use crate::db::transaction::Progress;
use crate::error::Result;
use crate::sql::guard::Statement;

impl WriteTransaction<'_> {
    /// One round trip, as in psql. In this form the server rejects a text that it reads as several statements.
    /// Returns the count in the command tag.
    pub fn run_unread(&mut self, statement: &Statement) -> Result<u64> {
        self.restore_search_path()?;
        if statement.command.dynamic_sql {
            self.refuse_superuser()?;
        }
        if statement.command.lingers {
            self.set_backend_tainted(true);
        }
        if statement.text().len() > super::prepare::MAX_KEPT_BYTES {
            self.close_connection_afterwards();
        }
        self.session.start_step()?;
        self.progress = Progress::Something;
        let sql = self.facts.routed(statement.text());
        let outcome = self.session.connection().client.execute_typed(&sql, &[]);
        outcome.map_err(|error| super::prepare::explained(self.session.failure(&error, Some(statement)), statement))
    }
}

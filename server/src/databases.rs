//! The list of user databases.

use argot_migrations::current::{Database, DatabaseVersion, UserName, keys};
use argot_proto::v1::UserDatabase;

use crate::error::{Error, Result};
use crate::store::Index;

/// One user's databases, or everybody's, by name. A default database is listed from its first push on.
pub fn list(index: &Index, owner: Option<&UserName>) -> Result<Vec<UserDatabase>> {
    let mut listed = Vec::new();
    for key in index.keys(&owner.map_or_else(keys::databases, |owner| keys::databases().name(&owner.0))) {
        let database = keys::database_of(&key?).ok_or_else(|| Error::Damaged("a database has no name".into()))?;
        if !is_dropped(index, &database, index.require(&keys::database(&database))?)? {
            let changes = index.keys(&keys::overlay(&database)).count() as u32;
            listed.push(UserDatabase {
                name: database.to_string(),
                changes,
                generation: generation(index, &database)?,
            });
        }
    }
    Ok(listed)
}

/// How often a database of this name has been dropped.
pub fn generation(index: &Index, database: &Database) -> Result<u32> {
    Ok(index.get(&keys::drops(database))?.map_or(0, |(count, _)| count))
}

pub fn is_dropped(index: &Index, database: &Database, version: DatabaseVersion) -> Result<bool> {
    Ok(index.get(&keys::drops(database))?.is_some_and(|(_, left)| left == version))
}

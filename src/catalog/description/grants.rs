//! Owners and access lists.

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Ownership {
    pub owner: String,
    /// None until someone grants or revokes.
    acl: Option<Vec<Grant>>,
    default_acl: Option<Vec<Grant>>,
}

#[derive(Deserialize, PartialEq)]
#[serde(from = "String")]
pub struct Grant {
    /// None is PUBLIC.
    pub grantee: Option<String>,
    /// A letter for each privilege, with a `*` after it if it may be passed on.
    pub letters: String,
    pub grantor: String,
}

impl Ownership {
    /// The object's grants, or None while it has only those of a new object.
    pub fn grants(&self) -> Option<&[Grant]> {
        self.acl.as_deref()
    }

    /// The grants that hold now, whether or not someone has changed them.
    pub fn effective(&self) -> &[Grant] {
        self.acl.as_deref().unwrap_or(self.initial())
    }

    /// The grants of a new object.
    pub fn initial(&self) -> &[Grant] {
        self.default_acl.as_deref().unwrap_or_default()
    }

    /// The grants that a new object would not have.
    pub fn granted(&self) -> impl Iterator<Item = &Grant> {
        difference(self.effective(), self.initial())
    }

    /// The grants that a new object would have, and this one lacks.
    pub fn revoked(&self) -> impl Iterator<Item = &Grant> {
        difference(self.initial(), self.effective())
    }

    /// Whether this is every privilege that the server has for such an object.
    pub fn is_everything(&self, grant: &Grant) -> bool {
        self.default_acl.iter().flatten().any(|default| default.letters == grant.letters)
    }
}

fn difference<'a>(these: &'a [Grant], those: &'a [Grant]) -> impl Iterator<Item = &'a Grant> {
    these.iter().filter(|grant| !those.contains(grant))
}

/// Reads `grantee=letters/grantor`, in which a name may be quoted.
impl From<String> for Grant {
    fn from(item: String) -> Self {
        let mut fields = [String::new(), String::new(), String::new()];
        let (mut field, mut is_quoted) = (0, false);
        let mut characters = item.chars().peekable();
        while let Some(character) = characters.next() {
            match character {
                '"' if is_quoted && characters.next_if_eq(&'"').is_some() => fields[field].push('"'),
                '"' => is_quoted = !is_quoted,
                '=' | '/' if !is_quoted && field < 2 => field += 1,
                _ => fields[field].push(character),
            }
        }
        let [grantee, letters, grantor] = fields;
        Self { grantee: Some(grantee).filter(|name| !name.is_empty()), letters, grantor }
    }
}

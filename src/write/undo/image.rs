//! A row's image is its text as PostgreSQL prints a record: `(1,"a b",,t)`. The server reads it back exactly.

/// None stands for NULL.
pub type Fields = Vec<Option<String>>;

/// None if the text is not a whole record.
pub fn fields(image: &str) -> Option<Fields> {
    let mut characters = image.strip_prefix('(')?.strip_suffix(')')?.chars().peekable();
    let mut fields = Vec::new();
    let mut field: Option<String> = None;
    let mut in_quotes = false;
    while let Some(character) = characters.next() {
        match character {
            ',' if !in_quotes => fields.push(field.take()),
            '\\' => field.get_or_insert_default().push(characters.next()?),
            '"' if in_quotes && characters.next_if_eq(&'"').is_some() => field.get_or_insert_default().push('"'),
            '"' => {
                in_quotes = !in_quotes;
                field.get_or_insert_default();
            }
            _ => field.get_or_insert_default().push(character),
        }
    }
    fields.push(field);
    (!in_quotes).then_some(fields)
}

/// The fields at these places, or none if the image cannot be read.
pub fn select(image: &str, places: &[usize]) -> Fields {
    let mut fields = fields(image).unwrap_or_default();
    places.iter().filter_map(|&at| fields.get_mut(at).map(Option::take)).collect()
}

/// The places at which two images differ.
pub fn differing(one: &str, other: &str) -> Vec<usize> {
    let (one, other) = (fields(one).unwrap_or_default(), fields(other).unwrap_or_default());
    (0..one.len().min(other.len())).filter(|&at| one[at] != other[at]).collect()
}

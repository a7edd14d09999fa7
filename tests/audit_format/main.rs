//! The audit file and the masking of secrets. These tests need no server.

mod file;
mod names;
mod shapes;
mod sql;

/// In a case, `«` and `»` stand around each part that must be masked. Gives the input and the right output.
fn input_and_output(case: &str, mask: &str) -> (String, String) {
    let mut output = String::new();
    for (index, part) in case.split(['«', '»']).enumerate() {
        output.push_str(if index % 2 == 0 { part } else { mask });
    }
    (case.replace(['«', '»'], ""), output)
}

/// Seeded text made of the pieces that the masking reacts to.
fn jumble(random: &mut fastrand::Rng) -> String {
    const PIECES: &str = "password|PASSWORD |token|=| = |'|''|\"|\\\"|\\|\":|\"password\":|{|}|[|]|(|)|,|;| |\n|é|€|$|$$|$2b$|\
        ://|:|@|/|.|-----|-----BEGIN |PRIVATE KEY-----|Bearer |Basic |Authorization: |eyJ|sk-|md5|1|x|E|aB3dE6gH9jK2mN5pQ8sT1vW4|\
        (token) VALUES (|(a, token) SELECT | IN |crypt(|/*|--|U&'a' UESCAPE |CASE |FROM |=>|&|: |<password>x</password>|</|>|value|\"name\":";
    let pieces: Vec<&str> = PIECES.split('|').collect();
    (0..random.usize(1..14)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}

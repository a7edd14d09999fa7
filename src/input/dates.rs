//! Dates as people spell them. The time of day after one is left to the server.

use crate::error::{Error, Result};
use std::io::Write;

/// In English, German, French, Spanish, Italian, Portuguese and Dutch. Three letters or more of a name stand for it.
const MONTHS: [&str; 12] = [
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
];
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
const FILLERS: [&str; 8] = ["st", "nd", "rd", "th", "of", "de", "er", "the"];

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Dmy,
    Mdy,
    Ymd,
}

pub const ORDERS: [Order; 3] = [Order::Dmy, Order::Mdy, Order::Ymd];

#[derive(Clone, Copy, PartialEq)]
pub struct Day {
    year: u32,
    month: u32,
    day: u32,
}

pub struct SpelledDate<'a> {
    parts: [Part; 3],
    /// What follows the date.
    pub time: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    /// One or two digits.
    Short(u32),
    Year(u32),
    Month(u32),
}

impl Order {
    pub fn named(name: &str) -> Result<Self> {
        let order = ORDERS.into_iter().find(|order| order.name().eq_ignore_ascii_case(name.trim()));
        order.ok_or_else(|| Error::arguments("date_order must be dmy, mdy or ymd."))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Dmy => "dmy",
            Self::Mdy => "mdy",
            Self::Ymd => "ymd",
        }
    }
}

/// Whether it starts as PostgreSQL prints a date, which every DateStyle reads alike.
pub fn is_iso(text: &str) -> bool {
    let year_digits = text.bytes().take_while(u8::is_ascii_digit).count();
    year_digits >= 4 && matches!(text.as_bytes()[year_digits..], [b'-', b'0'..=b'9', b'0'..=b'9', b'-', ..])
}

/// Whether its time of day is followed by an offset other than zero.
pub fn has_offset(text: &str) -> bool {
    let offset = text.split_once(':').and_then(|(_, time)| time.split_once(['+', '-']));
    offset.is_some_and(|(_, offset)| offset.bytes().any(|byte| matches!(byte, b'1'..=b'9')))
}

impl<'a> SpelledDate<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (mut parts, mut count, mut rest) = ([Part::Short(0); 3], 0, text);
        while count < parts.len() {
            rest = rest.trim_start_matches([' ', '\u{a0}', '/', '-', '.', ',', '年', '月']);
            let is_number = rest.starts_with(|first: char| first.is_ascii_digit());
            let belongs = |it: char| if is_number { it.is_ascii_digit() } else { it.is_alphabetic() };
            let (token, after) = rest.split_at(rest.find(|it| !belongs(it)).unwrap_or(rest.len()));
            rest = after;
            parts[count] = match token.len() {
                1 | 2 if is_number => Part::Short(token.parse().ok()?),
                4 if is_number => Part::Year(token.parse().ok()?),
                _ if FILLERS.iter().any(|filler| filler.eq_ignore_ascii_case(token)) => continue,
                _ if count == 0 && abbreviates(token, WEEKDAYS) => continue,
                _ => Part::Month(month_named(token)?),
            };
            count += 1;
        }
        let time = rest.trim_start_matches(['.', ',', ' ', 'T', '日']);
        (!time.starts_with([':', '/'])).then_some(Self { parts, time: time.strip_prefix("at ").unwrap_or(time) })
    }

    /// Whether only the file's convention says which part is which.
    pub fn depends_on_order(&self) -> bool {
        matches!(self.parts, [Part::Short(_), Part::Short(_), Part::Short(_) | Part::Year(_)])
    }

    pub fn has_short_year(&self) -> bool {
        !self.parts.iter().any(|part| matches!(part, Part::Year(_)))
    }

    /// None if there is no such day.
    pub fn read(&self, order: Order) -> Option<Day> {
        use Part::{Month, Short, Year};
        let (year, month, day) = match (self.parts, order) {
            ([year @ Year(_), Short(month) | Month(month), Short(day)], _)
            | ([year @ Short(_), Short(month) | Month(month), Short(day)], Order::Ymd)
            | ([Month(month), Short(day), year], _)
            | ([Short(day), Month(month), year], _)
            | ([Short(day), Short(month), year], Order::Dmy)
            | ([Short(month), Short(day), year], Order::Mdy) => (year, month, day),
            _ => return None,
        };
        let year = match year {
            Year(year) => year,
            // As PostgreSQL has it.
            Short(year) => year + if year < 70 { 2000 } else { 1900 },
            Month(_) => return None,
        };
        let days = match month {
            2 if year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400)) => 29,
            2 => 28,
            4 | 6 | 9 | 11 => 30,
            1..=12 => 31,
            _ => 0,
        };
        (year > 0 && (1..=days).contains(&day)).then_some(Day { year, month, day })
    }
}

impl Day {
    pub fn write(self, out: &mut Vec<u8>) {
        write!(out, "{:04}-{:02}-{:02}", self.year, self.month, self.day).expect("a vector takes any bytes");
    }
}

fn month_named(word: &str) -> Option<u32> {
    let mut months = (1..).zip(MONTHS).filter(|(_, names)| abbreviates(word, names));
    let (month, _) = months.next()?;
    months.next().is_none().then_some(month)
}

fn abbreviates(word: &str, names: &str) -> bool {
    let starts = |name: &str| {
        let mut letters = name.chars();
        word.chars().flat_map(char::to_lowercase).all(|letter| letters.next() == Some(letter))
    };
    word.chars().count() >= 3 && names.split(' ').any(starts)
}

//! Which changes of a column's type keep every value. Any other may round, cut or reinterpret.

/// A type's oid and modifier. The modifier is negative where there is none.
pub type ColumnType = (u32, i32);

const INT2: u32 = 21;
const INT4: u32 = 23;
const INT8: u32 = 20;
const FLOAT4: u32 = 700;
const FLOAT8: u32 = 701;
const NUMERIC: u32 = 1700;
const TEXT: u32 = 25;
const VARCHAR: u32 = 1043;
const BPCHAR: u32 = 1042;
const VARBIT: u32 = 1562;
const DATE: u32 = 1082;
const TIME: u32 = 1083;
const TIMESTAMP: u32 = 1114;
const TIMESTAMPTZ: u32 = 1184;
const JSON: u32 = 114;
const JSONB: u32 = 3802;
/// The finest precision of a time, which is also its default.
const MICROSECONDS: i32 = 6;

pub fn keeps_every_value(old: ColumnType, new: ColumnType) -> bool {
    let ((old_type, old_modifier), (new_type, new_modifier)) = (old, new);
    let is_no_shorter = new_modifier < 0 || (0..=new_modifier).contains(&old_modifier);
    match (old_type, new_type) {
        _ if old == new => true,
        (_, TEXT) => true,
        (_, VARCHAR) if new_modifier < 0 => true,
        (VARCHAR | BPCHAR, VARCHAR) | (BPCHAR, BPCHAR) | (VARBIT, VARBIT) => is_no_shorter,
        (INT2, INT4 | INT8 | FLOAT4 | FLOAT8) | (INT4, INT8 | FLOAT8) | (FLOAT4, FLOAT8) | (JSONB, JSON) => true,
        (INT2 | INT4 | INT8 | NUMERIC, NUMERIC) => numeric_fits(old, new_modifier),
        (DATE, TIMESTAMP | TIMESTAMPTZ) => true,
        (TIME, TIME) | (TIMESTAMP, TIMESTAMP | TIMESTAMPTZ) | (TIMESTAMPTZ, TIMESTAMPTZ) => {
            is_no_shorter || new_modifier >= MICROSECONDS
        }
        _ => old_type == new_type && new_modifier < 0,
    }
}

fn numeric_fits(old: ColumnType, new_modifier: i32) -> bool {
    let Some((new_whole, new_scale)) = numeric_digits(new_modifier) else { return true };
    let old_digits = match old.0 {
        INT2 => Some((5, 0)),
        INT4 => Some((10, 0)),
        INT8 => Some((19, 0)),
        _ => numeric_digits(old.1),
    };
    old_digits.is_some_and(|(whole, scale)| whole <= new_whole && scale <= new_scale)
}

/// The digits before and after the point. The modifier holds the precision, then the scale as 11 signed bits.
fn numeric_digits(modifier: i32) -> Option<(i32, i32)> {
    let packed = Some(modifier - 4).filter(|packed| *packed >= 0)?;
    let scale = ((packed & 0x7ff) ^ 1024) - 1024;
    Some(((packed >> 16) - scale, scale))
}

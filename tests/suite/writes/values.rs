//! Column types, with the values that are most easily spoilt on the way out and back in.

use fastrand::Rng;

pub const DEFINITIONS: &str = "\
    CREATE TYPE mood AS ENUM ('ok', 'so so', '');\n\
    CREATE TYPE pair AS (label text, amounts float8[]);\n\
    CREATE DOMAIN short AS varchar(8) CHECK (VALUE <> 'no');\n";

pub struct Type {
    pub name: &'static str,
    values: &'static [&'static str],
}

impl Type {
    pub fn pick(rng: &mut Rng) -> &'static Self {
        &TYPES[rng.usize(..TYPES.len())]
    }

    /// An SQL expression of this type.
    pub fn value(&self, rng: &mut Rng) -> String {
        let value = self.values.get(rng.usize(..=self.values.len())).unwrap_or(&"NULL");
        format!("({value})::{}", self.name)
    }
}

const TYPES: &[Type] = &[
    Type {
        name: "text",
        values: &["''", "'it''s \"so\", (a) {b}'", r"E'one\ntwo\t\\N\r'", "'NULL'", "' 抹茶 '", "'$1'"],
    },
    Type { name: "text", values: &["repeat('long ', 20000)", "repeat('é', 5000)", "'short'"] },
    Type { name: "char(5)", values: &["''", "'a'", "' abc '"] },
    Type { name: "int[]", values: &["'{}'", "'[0:1]={1,2}'", "'{1,2}'", "'[-2:-1][3:3]={{1},{NULL}}'"] },
    Type { name: "text[]", values: &["'{NULL}'", "'{\"NULL\"}'", "'{\"\",\"a,b\"}'", "'[5:5]={x}'"] },
    Type { name: "json", values: &["'null'", "'{\"b\": 1,  \"a\": 2, \"b\": 3}'", "'\"text\"'", "' [1.0, 1e2] '"] },
    Type { name: "jsonb", values: &["'null'", "'{\"a\": 1.50}'", "'{\"a\": 1.5}'", "'\"\"'"] },
    Type { name: "bytea", values: &["''", r"'\x00ff5c27'", r"'\x5c78'"] },
    Type { name: "float8", values: &["'NaN'", "'-0'", "'0'", "'-Infinity'", "'0.30000000000000004'", "'1e-300'"] },
    Type { name: "float4", values: &["'NaN'", "'-0'", "'0.1'", "'16777215'"] },
    Type { name: "numeric", values: &["'NaN'", "'1.50'", "'1.5'", "'123456789012345678901234567890.000000001'"] },
    Type {
        name: "interval",
        values: &["'1 day'", "'24 hours'", "'-1 mon +2 days -00:00:00.000003'", "'-1 day -1 hour'"],
    },
    Type {
        name: "timestamptz",
        values: &["'infinity'", "'2024-03-04 05:06:07.000008+09'", "'0044-03-15 12:00+00 BC'"],
    },
    Type { name: "date", values: &["'-infinity'", "'2024-03-04'"] },
    Type { name: "numrange", values: &["'empty'", "'(,)'", "'[1.0,2.50)'", "'(1,]'"] },
    Type { name: "point", values: &["'(0.1,-0)'", "'(1,0.30000000000000004)'"] },
    Type { name: "bit(3)", values: &["'101'", "'000'"] },
    Type { name: "bool", values: &["true", "false"] },
    Type { name: "mood", values: &["'ok'", "'so so'", "''"] },
    Type { name: "mood[]", values: &["'{ok,\"\"}'", "'{}'"] },
    Type { name: "short", values: &["''", "'yes '"] },
    Type { name: "pair", values: &["'(,)'", "'(\"\",{})'", "'(\"a \"\"b\",\"{NaN,-0}\")'"] },
];

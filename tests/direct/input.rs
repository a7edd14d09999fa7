//! Files as COPY's text. In what is expected, `|` stands for a tab and `/` for the end of a row.

use mcp_postgresql::error::{Error, Result};
use mcp_postgresql::input::Kind::{self, Array, Date, Integer, Json, Number, Other, Text, Timestamptz};
use mcp_postgresql::input::{Options, RowFile, loose_name};
use std::io::Read;

fn open(name: &str, content: &[u8], options: &Options, expected: &[&str]) -> Result<RowFile> {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join(name), content).unwrap();
    let expected: Vec<String> = expected.iter().map(|name| name.to_string()).collect();
    RowFile::open(&directory.path().canonicalize().unwrap(), name, options, &expected)
}

fn plain(content: &str) -> Result<RowFile> {
    open(
        if content.starts_with(['{', '[']) { "a.jsonl" } else { "a.csv" },
        content.as_bytes(),
        &Options::default(),
        &[],
    )
}

/// Every column has the one kind.
fn rows(file: &RowFile, kind: Kind) -> Result<String> {
    let mut text = String::new();
    let outcome = file.rows(&vec![Some(kind); file.headers().len()])?.read_to_string(&mut text);
    outcome.map_err(|error| error.downcast::<Error>().unwrap())?;
    Ok(text.trim_end_matches('\n').replace('\t', "|").replace('\n', "/"))
}

/// A `~` starts a part of an error.
#[track_caller]
fn check(case: &str, found: Result<String>, wanted: &str) {
    match (found, wanted.strip_prefix('~')) {
        (Ok(found), None) => assert_eq!(found, wanted, "{case:?}"),
        (Err(error), Some(part)) => assert!(error.to_string().contains(part), "{case:?}: {error}"),
        (found, _) => panic!("{case:?}: {found:?}, not {wanted}"),
    }
}

fn table(file: Result<RowFile>) -> Result<String> {
    file.and_then(|file| Ok(format!("{}: {}", file.headers().join("|"), rows(&file, Text)?)))
}

#[test]
fn every_layout_gives_the_same_table() {
    for content in [
        "id,name\n1,Ann\n2,\n",
        "id,name\r\n1,Ann\r\n2,",
        "id,name\r1,Ann\r2,\r",
        "\u{feff}id;name\n1;Ann\n2;\n",
        "id\tname\n1\tAnn\n2\t\n",
        "id|name\n1|Ann\n2|\n",
        "sep=;\nid;name\n1;Ann\n2;\n",
        "\"sep=,\"\nid,name\n1,Ann\n2,\n",
        "\n\nid,name\n\n1,Ann\n,\n  \n2,\n,\n",
        "People\nid,name\n1,Ann\n2,\n",
        "People,\n,\nid,name\n1,Ann\n2,\n",
        "People, 2024\n\nid;name\n1;Ann\n2;\n",
        "id,name,,\n1,Ann,,\n2,,,\n",
        "id, name\n1, \"Ann\"\n2, ",
        " id , name \n1,Ann\n2,\n",
        "\"id\",\"name\"\n\"1\",\"Ann\"\n\"2\",\"\"\n",
    ] {
        for expected in [&[][..], &["ID", "Name"]] {
            let file = open("a.csv", content.as_bytes(), &Options::default(), expected);
            check(content, table(file), r"id|name: 1|Ann/2|\N");
        }
    }
}

#[test]
fn structure_is_kept_or_refused() {
    for (content, wanted) in [
        ("a,b\n\"\",\n", r"a|b: |\N"),
        ("a,b\n\"x,\"\"y\"\"\r\nz\", \\.\t\n", r#"a|b: x,"y"\r\nz| \\.\t"#),
        ("a,b\n5\" nail,007\n", "a|b: 5\" nail|007"),
        ("a;b\n1,5;2,5\n3,5;4,5\n", "a|b: 1,5|2,5/3,5|4,5"),
        ("tags\nx\ny;z\nw\n", "tags: x/y;z/w"),
        (",a,a\n0,1,2\n", "column_1|a|a_2: 0|1|2"),
        ("'=a,b\n''=1,'x\n", "=a|b: '=1|'x"),
        ("a,b\n", "a|b: "),
        ("\n,\n", "~a.csv is empty"),
        ("a,b\n1,\"x\n2,y\n", "~Line 2: a quoted value is not closed"),
        ("a,b\n1,\"x\"y\n", "~Line 2: a quoted value"),
        ("a,b\n1,\"x\"\"", "~Line 2: a quoted value"),
        ("a,b\n\"1\n\",2\n3\n", "~Line 4: the row has 1 value(s), and the header 2"),
        ("a,b\n1,2,3,4\n5,6,7,8\n", "~Line 2: the row has 4 value(s)"),
        ("a,b\n1,2,3\n", "~Line 2: the row has 3 value(s)"),
        ("a,b\n1,x[masked]\n", "~Line 2, column b: it holds [masked]"),
        ("a,b\n1,x%5BMasked%5D\n", "~it holds [masked]"),
        ("a,b\n1,\"x…[truncated, 9000 chars]\"\n", "~the marker of a cut value"),
        ("{\"a\":1.10}\n\n{\"b\":\"\\u00e9\\n\",\"a\":null}\n{\"b\":\"\"}", r"a|b: 1.10|\N/\N|é\n/\N|"),
        ("{\"a\":\"'=1\"}", "a: '=1"),
        ("{\"a\":1}\n{\"a\":", "~Line 2: this is not a JSON object"),
        ("{\"a\":1,\"a\":2}", "~a key occurs twice"),
        ("{\"a\":\"\\u0000\"}", "~Line 1, column a: it holds a zero byte"),
        ("[{\"a\":1}]", "~no array around them"),
    ] {
        check(content, table(plain(content)), wanted);
    }
}

#[test]
fn a_column_is_read_in_one_way() {
    for (kind, values, wanted) in [
        (Number, "1,5|-1.234,50|1 234,5|1,5E+10|,5", "1.5/-1234.50/1234.5/1.5E+10/0.5"),
        (Number, "1,234|1,234.5|12,34,567|1'234.5|−2", "1234/1234.5/1234567/1234.5/-2"),
        (Number, "(1.5)|2.5-|$1,000|-$3|$-4|($5)|(-6)", "-1.5/-2.5/1000/-3/-4/-5/(-6)"),
        (Number, "1,5 €|$2", "~another currency"),
        (Number, "1.234|0,125", "1234/0.125"),
        (Number, "1.234|0.125", "1.234/0.125"),
        (Number, "NaN|-Infinity|1e-7| 5 |N/A|12,34,5", r"NaN/-Infinity/1e-7/5/\N/12,34,5"),
        (Number, "7|1,234", "~Line 3, column a: in a number such as 1,234"),
        (Number, "1.234", "~decimal_mark"),
        (Number, "1,5|2.5", "~Line 3, column a: this number does not fit"),
        (Integer, "5,00|1.234|5,5", "5/1234/5.5"),
        (Text, "1,5|03.04.2024|NULL", "1,5/03.04.2024/NULL"),
        (Date, "03/04/2024|13/04/2024", "2024-04-03/2024-04-13"),
        (Date, "4/13/24|3/4/69", "2024-04-13/2069-03-04"),
        (Date, "04.04.2024|2024/4/3|2024年4月3日|20240403", "2024-04-04/2024-04-03/2024-04-03/20240403"),
        (Date, "3 April 2024|Wed, Apr 3rd, 2024|03-APR-24|3. März 2024", "2024-04-03/2024-04-03/2024-04-03/2024-03-03"),
        (Date, "infinity|0044-03-15 BC|12345-01-01", "infinity/0044-03-15 BC/12345-01-01"),
        (Date, "03/04/2024", "~Pass date_order: dmy or mdy"),
        (Date, "25.12.24", "~Pass date_order: dmy or ymd"),
        (Date, "13/04/2024|04/13/2024", "~Line 3, column a: this date does not fit"),
        (Date, "30/02/2024", "~this is not a date"),
        (Date, "45385", "~format the cell as a date"),
        (Timestamptz, "4/13/2024 2:30\u{202f}PM|4/3/2024, 14:30:01+02", "2024-04-13 2:30 PM/2024-04-03 14:30:01+02"),
        (Array, "[1,null,[2]]|[0:1]={1,2}|{1}", r#"{"1",NULL,{"2"}}/[0:1]={1,2}/{1}"#),
        (Other, r"\x00|NA", r"\\x00/NA"),
    ] {
        let file = plain(&format!("sep=;\n{}", format!("a|{values}").replace('|', "\n")));
        // The line `sep=` comes before those that the cases count.
        let wanted = wanted.replace("Line 3", "Line 4");
        check(values, file.and_then(|file| rows(&file, kind)), &wanted);
    }
}

#[test]
fn what_programs_write_is_not_ambiguous() {
    for (kind, content, wanted) in [
        (Number, "a,b\n1.234,2\n", "1.234|2"),
        (Integer, "a,b\n\"1,234\",2.0\n", "1234|2"),
        (Number, r#"{"a":1.234,"b":"1.234"}"#, "1.234|1.234"),
        (Json, r#"{"a":{"x": 1.0},"b":"{\"x\": 1}","c":"x","d":null}"#, r#"{"x": 1.0}|{"x": 1}|"x"|\N"#),
    ] {
        check(content, plain(content).and_then(|file| rows(&file, kind)), wanted);
    }
}

#[test]
fn options_settle_what_a_file_cannot() {
    let utf16: Vec<u8> = "a\né\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let marked = [b"\xff\xfe", &utf16[..]].concat();
    for (content, encoding, wanted) in [
        (&marked[..], None, "a: é"),
        (&utf16, Some("utf-16le"), "a: é"),
        (&utf16, None, "~utf-16le"),
        (b"a\n\xe9\n", Some("latin1"), "a: é"),
        (b"\xef\xbb\xbfa\n\xc3\xa9\n", Some("latin1"), "a: é"),
        (b"a\n\xe9\n", None, "~Line 2: this is not UTF-8 text"),
        (b"a,b\n\xc3,\xa9\n", None, "~Line 2: this is not UTF-8 text"),
        (b"Title\nMore\n\xe9;b\n1;2\n", None, "~Line 3: this is not UTF-8 text"),
        (b"a\n\x81\n", Some("shift_jis"), "~Line 2: this is not Shift_JIS text"),
        (b"a\n", Some("klingon"), "~not a known encoding"),
        (b"PK\x03\x04", None, "~is a workbook"),
    ] {
        let options = Options { encoding: encoding.map(str::to_owned), ..Options::default() };
        check(wanted, table(open("a.csv", content, &options, &[])), wanted);
    }
    for (order, wanted) in [("dmy", "2005-04-03"), ("MDY", "2005-03-04"), ("ymd", "2003-04-05"), ("x", "~must be")] {
        let options = Options { date_order: Some(order.to_owned()), ..Options::default() };
        check(order, open("a.csv", b"a\n03/04/05", &options, &[]).and_then(|file| rows(&file, Date)), wanted);
    }
}

#[test]
fn types_are_cautious() {
    for (values, wanted) in [
        ("1|-2|NULL", "bigint"),
        ("1|2,5", "numeric"),
        ("TRUE|f", "boolean"),
        ("2024-04-03|3 Apr 2024", "date"),
        ("2024-04-03|2024-04-03T10:00:00.5", "timestamp"),
        ("2024-04-03 10:00:00+02|2024-04-03T10:00Z", "timestamptz"),
        ("2024-04-03 10:00:00+02|2024-04-03 10:00", "text"),
        ("2024-04-03 10:00:00.123456789", "text"),
        ("2024-02-30", "text"),
        ("1|007", "text"),
        ("+4930123", "text"),
        ("$5", "text"),
        ("(5)", "text"),
        ("12E3", "text"),
        ("12345678901234567890", "text"),
        ("192.168.100.200", "text"),
        ("1.2.10", "text"),
        ("NA", "text"),
    ] {
        let file = plain(&format!("sep=;\na\n{}", values.replace('|', "\n"))).unwrap();
        assert_eq!(file.guess_columns().unwrap()[0].0, wanted, "{values}");
    }
    let file = plain(r#"{"a":1,"b":1e3,"c":"1","d":[1],"e":true,"f":null}"#).unwrap();
    let types: Vec<&str> = file.guess_columns().unwrap().iter().map(|(name, _)| *name).collect();
    assert_eq!(types, ["bigint", "numeric", "text", "jsonb", "boolean", "text"]);
}

#[test]
fn lines_and_notes_tell_what_was_skipped() {
    let file = plain("Title\r\n\r\na;b;c\r\n1,5;\"x\r\ny\";13.4.2024\r\n;;\r\n\r\n2;z;\r\n").unwrap();
    let mut text = String::new();
    file.rows(&[Some(Number), None, Some(Date)]).unwrap().read_to_string(&mut text).unwrap();
    assert_eq!(text, "1.5\t2024-04-13\n2\t\\N\n");
    assert_eq!((file.line_of(1).unwrap(), file.line_of(2).unwrap()), (4, 8));
    let notes = file.notes().join(" ");
    for part in ["line 3", "2 empty", "decimal mark", "day first in c"] {
        assert!(notes.contains(part), "{notes}");
    }
    assert_eq!(loose_name(" Größe (cm) "), loose_name("größe_cm"));
}

#[test]
fn a_value_may_span_buffers() {
    for length in (65_525..65_540).chain([1022, 1023, 1024]) {
        let value = "x".repeat(length);
        let file = plain(&format!("a,b\r\n\"{value}\",\"\"\r\n{value},\"\"\"\"")).unwrap();
        assert!(rows(&file, Text).unwrap() == format!("{value}|/{value}|\""), "{length}");
    }
}

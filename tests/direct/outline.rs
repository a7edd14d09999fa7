//! The compact form of a schema.

use mcp_postgresql::analysis::outline::short_type;

#[test]
fn types_are_written_as_people_write_them() {
    for (type_name, search_path, expected) in [
        ("integer", "public", "int"),
        ("integer[]", "public", "int[]"),
        ("character varying(20)", "public", "varchar(20)"),
        ("character(2)", "public", "char(2)"),
        ("double precision", "public", "float8"),
        ("timestamp with time zone", "public", "timestamptz"),
        ("time with time zone", "public", "time with time zone"),
        ("integer_range", "public", "integer_range"),
        ("public.mood", "pg_catalog,public", "mood"),
        ("public.mood", "app,public", "public.mood"),
        ("public.mood", "pg_catalog", "public.mood"),
        ("publicity.mood", "public", "publicity.mood"),
        ("\"My App\".mood[]", "My App", "mood[]"),
    ] {
        let search_path: Vec<String> = search_path.split(',').map(str::to_owned).collect();
        assert_eq!(short_type(type_name, &search_path), expected, "{type_name} on {search_path:?}");
    }
}

//! Files as PowerShell and Notepad save them.

use crate::pattern::assert_like;
use crate::support::client::Launch;
use crate::support::cluster::Cluster;

const ENCODINGS: [fn(&str) -> Vec<u8>; 3] = [
    |text| text.into(),
    |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
];

#[test]
fn a_live_input_is_answered_line_by_line() {
    for encode in ENCODINGS {
        let mut client = Launch::unconnected().start();
        for (mark, id) in [("\u{feff}", "é"), ("", "😀")] {
            client
                .send_bytes(&encode(&format!("{mark}{{\"jsonrpc\":\"2.0\",\"id\":\"{id}\",\"method\":\"ping\"}}\r\n")));
            assert_eq!(client.receive()["id"], id);
        }
    }
}

#[test]
fn a_byte_order_mark_is_honoured_in_arguments_and_in_password_and_service_files() {
    let cluster = Cluster::start("");
    cluster.sql("CREATE ROLE ada LOGIN PASSWORD 'sésame'");
    cluster.authenticate("host all all 127.0.0.1/32 md5");
    cluster.control("restart");
    for encode in ENCODINGS {
        let passwords = cluster.scratch.write("passwords", encode("\u{feff}*:*:*:ada:sésame\r\n"));
        let services = cluster.scratch.write("services", encode("\u{feff}[shop]\r\nuser=ada\r\n"));
        let launch = Launch::new(cluster.port).env("PGPASSFILE", passwords).env("PGSERVICEFILE", services);
        let launch = launch.env("PGSERVICE", "shop").args(&["call", "pg_query", "-"]);
        let finished = launch.feed(encode("\u{feff}{\"sql\": \"SELECT user, 'é'\"}\r\n"));
        assert_like!(finished.replies()[0], {"rows": [["ada", "é"]]});
    }
}

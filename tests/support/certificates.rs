//! Certificates made with the `openssl` commands of PostgreSQL's manual.

use super::cluster::Cluster;
use super::run;
use super::scratch::Scratch;

/// Makes NAME.crt and NAME.key. With no issuer it signs itself, as an authority; with an issuer and no
/// extensions it is a version 1 certificate, wherever OpenSSL still makes those.
pub fn make(scratch: &Scratch, name: &str, common_name: &str, issuer: Option<&str>, extensions: &str) {
    let openssl = |arguments: String| run(scratch.command("openssl").args(arguments.split_whitespace()));
    let request = format!("req -new -nodes -text -keyout {name}.key -subj /CN={common_name}");
    match issuer {
        None => openssl(format!("{request} -x509 -days 30 -out {name}.crt")),
        Some(issuer) => {
            openssl(format!("{request} -out {name}.csr"));
            let (days, extensions) = extensions.strip_prefix("expired").map_or((30, extensions), |rest| (-1, rest));
            let file = if extensions.is_empty() {
                String::new()
            } else {
                format!("-extfile {}", scratch.write("extensions", extensions))
            };
            openssl(format!(
                "x509 -req -in {name}.csr -text -days {days} {file} -CA {issuer}.crt -CAkey {issuer}.key -CAcreateserial -out {name}.crt"
            ))
        }
    };
}

/// Makes many certificates for the same few keys, since making a key is slow.
pub struct Reissuer<'a>(&'a Scratch);

impl<'a> Reissuer<'a> {
    /// Each name is a CN, and the stem of its files.
    pub fn new(scratch: &'a Scratch, names: &[&str]) -> Self {
        for name in names {
            let request = format!("req -new -nodes -keyout {name}.key -subj /CN={name} -out {name}.csr");
            run(scratch.command("openssl").args(request.split_whitespace()));
        }
        Self(scratch)
    }

    pub fn issue(&self, name: &str, issuer: &str, extensions: &str) {
        let mut arguments = format!("x509 -req -in {name}.csr -days 30 -out {name}.crt");
        arguments += &match name == issuer {
            true => format!(" -signkey {name}.key"),
            false => format!(" -CA {issuer}.crt -CAkey {issuer}.key -CAcreateserial"),
        };
        if !extensions.is_empty() {
            arguments += &format!(" -extfile {}", self.0.write("extensions", extensions));
        }
        run(self.0.command("openssl").args(arguments.split_whitespace()));
    }
}

/// Restarts the server with TLS, showing these certificates and holding the first one's key.
pub fn serve(cluster: &Cluster, chain: &[&str], settings: &str) {
    let read = |name: String| std::fs::read(cluster.scratch.file(&name)).unwrap();
    cluster
        .scratch
        .write("data/server.crt", chain.iter().flat_map(|name| read(format!("{name}.crt"))).collect::<Vec<_>>());
    cluster.scratch.write("data/server.key", read(format!("{}.key", chain[0])));
    cluster.configure(&format!("ssl = on\n{settings}"));
    cluster.control("restart");
}

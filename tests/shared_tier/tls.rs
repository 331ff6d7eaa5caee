//! Client certificates, and the names in servers' certificates.
//!
//! The authority is named by a variable, so these tests use other processes.

use std::path::Path;

use tempfile::TempDir;

use crate::server::{Server, cluster_options, form_cluster, make_certificates};
use crate::worker::{Job, KEYS, Workers};

fn certificates(subject: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    make_certificates(folder.path(), subject);
    folder
}

/// Runs a process that asks for every key, and gives its log.
fn ask_all(url: &str, folder: &Path) -> String {
    let url = url.replace("FOLDER", folder.to_str().unwrap());
    let mut workers = Workers::new(&url);
    workers.env("SSL_CERT_FILE", folder.join("ca.pem"));
    workers.env("CACHEY_LOG", "1").start(Job::AskAll, 1);
    workers.finish()
}

const CERTIFICATE: &str = "cert=FOLDER/server.pem&key=FOLDER/server.key";

#[test]
fn a_client_certificate_is_presented() {
    let folder = certificates("IP:127.0.0.1");
    let server = Server::with_mutual_tls(folder.path(), "");
    let url = format!("rediss://127.0.0.1:{}", server.port);
    for (query, cause) in [
        ("", "cannot reach Redis"),
        ("cert=FOLDER/absent", "cannot read the client certificate"),
        ("cert=FOLDER/server.pem", "cannot read the client key"),
    ] {
        let log = ask_all(&format!("{url}?{query}"), folder.path());
        assert!(log.contains(cause), "{log}");
    }
    assert_eq!(server.entries(), 0);

    ask_all(&format!("{url}?{CERTIFICATE}"), folder.path());
    assert_eq!(server.entries(), KEYS as usize);
}

#[test]
fn a_node_that_is_announced_by_address_may_prove_the_urls_name_or_its_address() {
    // The certificates of the node in the URL and of the others.
    for (subject, shared) in [
        ("DNS:localhost", true),
        ("IP:127.0.0.1", true),
        ("DNS:elsewhere.test", false),
    ] {
        let (first, others) = (certificates("DNS:localhost"), certificates(subject));
        let authorities =
            [&first, &others].map(|it| std::fs::read(it.path().join("ca.pem")).unwrap());
        for folder in [&first, &others] {
            std::fs::write(folder.path().join("ca.pem"), authorities.concat()).unwrap();
        }
        let start = |folder: &TempDir| Server::with_mutual_tls(folder.path(), &cluster_options());
        let nodes = form_cluster([&first, &others, &others].map(start));

        let url = format!("rediss://localhost:{}?{CERTIFICATE}", nodes[0].port);
        let log = ask_all(&url, first.path());
        let entries = nodes.each_ref().map(Server::entries);
        if shared {
            assert_eq!(entries.iter().sum::<usize>(), KEYS as usize, "{log}");
        } else {
            assert!(
                entries[1..] == [0, 0] && log.contains("certificate"),
                "{log}"
            );
        }
    }
}

//! `GLOBAL` and `Bucket::open`, in processes of their own.

use cachey::Bucket;

use crate::proxy::{Conduct, Proxy};
use crate::server::{Place, endpoint};
use crate::worker::Worker;

#[test]
fn two_processes_with_separate_folders_share_a_pipeline() {
    let place = Place::new();
    let run = |job| Worker::new(&place, endpoint(), "writer").run(job);
    let outcome = |answer: &str, runs: &str| (answer.to_owned(), runs.to_owned());
    assert_eq!(
        run("pipeline 1"),
        outcome("5050", "ran load\nran scaled_sum\n")
    );
    assert_eq!(run("pipeline 1"), outcome("5050", ""));
    assert_eq!(run("pipeline 2"), outcome("10100", "ran scaled_sum\n"));
}

#[test]
fn the_variables_choose_the_namespace_and_read_only_mode() {
    let (place, proxy) = (Place::new(), Proxy::new());
    let writer = || Worker::new(&place, endpoint(), "writer");
    writer()
        .env("CACHEY_NAMESPACE", "staging")
        .run("plain staging");
    let reader =
        || Worker::new(&place, &proxy.endpoint, "reader").env("CACHEY_BUCKET_READ_ONLY", "1");
    assert_eq!(reader().run("plain production").0, "production");
    let mut staging = reader().env("CACHEY_NAMESPACE", "staging");
    assert_eq!(staging.run("plain missed").0, "staging");
    let requests = proxy.take_requests();
    assert!(
        requests.iter().all(|it| it.starts_with("GET")),
        "{requests:?}"
    );
}

#[test]
fn every_provider_is_reached_through_its_variables_and_one_line_names_a_refusal() {
    const SECRET: &str = "aHVudGVyMmh1bnRlcjI";
    let account = format!(
        r#"{{"private_key": "{SECRET}", "private_key_id": "", "client_email": "", "disable_oauth": true}}"#
    );
    let signature = format!("sv=2020-08-04&sig={SECRET}");
    for url in ["s3://team/x", "gs://team/x", "az://team/x"] {
        let proxy = Proxy::new();
        proxy.set(|_| Conduct::Refuse("403 Forbidden", "AccessDenied"));
        let mut worker = Worker::new(&Place::new(), &proxy.endpoint, "writer")
            .env("AWS_SESSION_TOKEN", SECRET)
            .env("GOOGLE_BASE_URL", &proxy.endpoint)
            .env("GOOGLE_SERVICE_ACCOUNT_KEY", &account)
            .env("AZURE_STORAGE_ENDPOINT", &proxy.endpoint)
            .env("AZURE_STORAGE_ACCOUNT_NAME", "account")
            .env("AZURE_STORAGE_SAS_KEY", &signature)
            .env("CACHEY_BUCKET", url)
            .env("CACHEY_LOG", "1");
        let (answer, errors) = worker.run("plain computed");
        assert_eq!(answer, "computed");
        let line = format!("cannot read from {url}: it answered 403 Forbidden (AccessDenied)");
        assert_eq!(errors.matches(&line).count(), 1, "{errors}");
        assert!(!errors.contains(SECRET), "{errors}");
    }
}

#[test]
fn a_bad_setting_is_named_in_one_line_that_holds_no_secret() {
    let (place, proxy) = (Place::new(), Proxy::new());
    let key = r#"{"private_key": "hunter2"}"#;
    for (url, variable, value, cause) in [
        (
            "s3://id:hunter2@team/x",
            "UNUSED",
            "",
            "only a name and a prefix",
        ),
        (
            "gs://team",
            "GOOGLE_SERVICE_ACCOUNT",
            key,
            "$GOOGLE_SERVICE_ACCOUNT",
        ),
        (
            "gs://team",
            "GOOGLE_SERVICE_ACCOUNT_KEY",
            r#""hunter2", "#,
            "service account",
        ),
    ] {
        let mut worker = Worker::new(&place, &proxy.endpoint, "writer")
            .env("GOOGLE_BASE_URL", &proxy.endpoint)
            .env("CACHEY_BUCKET", url)
            .env(variable, value);
        let (answer, errors) = worker.run("plain computed");
        assert_eq!(answer, "computed");
        assert!(
            errors.starts_with("cachey: ignoring CACHEY_BUCKET: "),
            "{errors}"
        );
        assert!(
            errors.contains(cause) && errors.lines().count() == 1,
            "{errors}"
        );
        assert!(!errors.contains("hunter2"), "{errors}");
    }
}

/// Each is refused before any client is made.
#[test]
fn a_malformed_url_is_an_error_that_does_not_quote_it() {
    for (url, cause) in [
        ("", "must begin with"),
        ("hunter2/reports", "must begin with"),
        ("ftp://hunter2/reports", "must begin with"),
        ("file://hunter2/reports", "must begin with"),
        ("s3:///hunter2", "names no bucket"),
        ("az://team/x?sig=hunter2", "only a name and a prefix"),
        ("s3://hunter2:9000/team", "only a name and a prefix"),
        ("s3://team/hunter2//x", "an empty or unprintable part"),
    ] {
        let error = Bucket::open(url).unwrap_err().to_string();
        assert!(
            error.contains(cause) && !error.contains("hunter2"),
            "{url}: {error}"
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_forked_child_and_its_parent_both_use_the_bucket() {
    let mut worker = Worker::new(&Place::new(), endpoint(), "writer");
    assert_eq!(worker.run("fork once").0, "child 0, parent true");
}

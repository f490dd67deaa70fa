//! The service takes over a state directory whose server and running jobs were killed.

use super::fixtures::*;
use crate::support::*;

#[test]
fn state_directory_keeps_jobs_logs_and_plugins() {
    let case = create_case();
    restore_snapshot(&case, "service.json", "");
    let platform = Platform::start(&case, "", "paths = ['./data/acme']\nmay-upload = true");
    let jobs = platform.get("acme", "jobs");
    let newest_first = jobs.as_array().unwrap().iter().map(|job| job["id"].as_str().unwrap());
    let ids: Vec<_> = newest_first.rev().collect();
    let (states, logs): (Vec<_>, Vec<_>) = ids.iter().map(|id| platform.end_of(id)).unzip();

    // The fourth job is an `eval` that was running, the fifth a running import, the sixth a queued one.
    assert_eq!(
        states,
        ["succeeded", "succeeded", "failed", "interrupted", "succeeded", "succeeded", "cancelled"]
    );
    let (_, output) = platform.call("acme", &format!("GET /v1/jobs/{}/output", ids[0]), b"");
    assert!(output.contains("customers\n"), "{output}");
    assert!(logs[1].contains("Retrieved 3 records."), "{}", logs[1]);
    assert_eq!(platform.get("acme", &format!("jobs/{}", ids[1]))["report"]["tables"][0]["rows"], 3);
    assert_eq!(platform.get("acme", "plugins")[0]["name"], "golden-transform");

    assert_eq!(names_in(&case.path("data/acme")), ["queued", "running", "succeeded"]);
    assert_eq!(lines_in(&case.path("data/acme/running")), ["1,a", "3,c", "6,f"]);
    assert_eq!(
        lines_in(&case.path("data/acme/queued")),
        ["1,***@example.com,2020-01-02 03:04:05.0", "2,null,null", "3,***,null"]
    );
}

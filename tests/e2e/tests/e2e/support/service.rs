//! A service with the tenants `acme` and `globex`, each with a database and a directory.

use std::process::Command;

use serde_json::{Value, json};
use sqooner_testbed::{Service, free_port, wait_until};

use super::*;

pub struct Platform<'a> {
    /// Acme's database, and the clusters and directory of the service.
    pub case: &'a Case<'a>,
    pub globex: Case<'a>,
    pub port: u16,
    pub server: Option<Service>,
}

impl<'a> Platform<'a> {
    /// `acme` holds that tenant's grants; `top` goes before the tenants.
    pub fn start(case: &'a Case, top: &str, acme: &str) -> Self {
        let globex = Case::new(
            "CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'private')",
        )
        .with_account("ALL");
        let others = "paths = ['./data/globex']\nmay-upload = true";
        let tenants =
            [("acme", acme, case), ("globex", others, &globex)].map(|(name, grants, own)| {
                Service::tenant(&case.path(""), name, grants, own.server, &own.database, &own.user)
                    .unwrap()
            });
        case.write("tenants.toml", &format!("{top}\n{}", tenants.concat()));
        let mut platform = Self { case, globex, port: free_port().unwrap(), server: None };
        platform.restart();
        platform
    }

    /// With a `kill -9`.
    pub fn restart(&mut self) {
        self.server = None;
        let mut program = self.case.program("sqooner");
        program.env("SERVERS_SECRET", PASSWORD);
        self.server =
            Some(Service::start(program, &self.case.path("tenants.toml"), self.port).unwrap());
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// A tenant's command, on a machine that knows no cluster and no password.
    pub fn run(&self, tenant: &str, line: &str) -> Command {
        let mut command = self.globex.program("sqooner");
        command.args(words(line)).args(["--server", &self.url()]).env("SQOONER_TOKEN", tenant);
        command.current_dir(self.case.path(""));
        command
    }

    /// A local path below the directory of all tenants' data.
    pub fn data(&self, path: &str) -> String {
        format!("file://{}/{path}", self.case.path("data").display())
    }

    /// The status and the body.
    pub fn call(&self, token: &str, route: &str, body: &[u8]) -> (u16, String) {
        let (method, path) = route.split_once(' ').unwrap();
        let request =
            ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url()));
        let request = request
            .header("authorization", format!("Bearer {token}"))
            .header("content-type", "application/json");
        let agent = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .build()
            .new_agent();
        let mut answer = match method {
            "POST" => agent.run(request.body(body).unwrap()),
            _ => agent.run(request.body(()).unwrap()),
        }
        .unwrap();
        let text = answer.body_mut().read_to_string().unwrap();
        assert!(!text.contains(PASSWORD), "{text}");
        (answer.status().as_u16(), text)
    }

    pub fn try_submit(&self, tenant: &str, line: &str) -> (u16, String) {
        let words = words(line);
        self.call(
            tenant,
            "POST /v1/jobs",
            json!({"tool": words[0], "arguments": words[1..]}).to_string().as_bytes(),
        )
    }

    /// Returns the job's id.
    #[track_caller]
    pub fn submit(&self, tenant: &str, line: &str) -> String {
        let (status, body) = self.try_submit(tenant, line);
        assert_eq!(status, 201, "{body}");
        serde_json::from_str::<Value>(&body).unwrap()["id"].as_str().unwrap().to_owned()
    }

    pub fn get(&self, tenant: &str, path: &str) -> Value {
        serde_json::from_str(&self.call(tenant, &format!("GET /v1/{path}"), b"").1).unwrap()
    }

    /// The final state of one of acme's jobs, and its log.
    pub fn end_of(&self, id: &str) -> (String, String) {
        let state = || {
            self.get("acme", &format!("jobs/{id}?wait_ms=1000"))["state"]
                .as_str()
                .unwrap()
                .to_owned()
        };
        wait_until("the job ends", || !["queued", "running"].contains(&&*state())).unwrap();
        (state(), self.call("acme", &format!("GET /v1/jobs/{id}/log"), b"").1)
    }
}

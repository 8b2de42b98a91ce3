use std::process::Command;

use ferrymq_integration_tests::{Port, QueueManager, Root, run};
use serde_json::{Value, json};

/// A queue manager that runs with `--http`.
pub struct Served {
    pub site: QueueManager,
    pub url: String,
    pub port: Port,
}

impl Served {
    pub fn start(root: &Root, name: &str) -> Self {
        Self::at(root, name, "http", "127.0.0.1")
    }

    pub fn at(root: &Root, name: &str, scheme: &str, address: &str) -> Self {
        let (mut site, port) = (root.create(name), Port::claim());
        site.start_with(&["--http", &format!("{address}:{}", port.number())]);
        Self {
            site,
            url: format!("{scheme}://{}", port.address()),
            port,
        }
    }

    /// The status is 0 if there was no answer.
    pub fn request(&self, path: &str, options: &[&str]) -> (u16, String) {
        let mut curl = Command::new("curl");
        curl.args([
            "--silent",
            "--noproxy",
            "*",
            "--write-out",
            "%{http_code}",
            "--cacert",
        ]);
        curl.arg(self.site.root().authority_file("ca.pem"))
            .args(options)
            .arg(format!("{}{path}", self.url));
        let mut body = run(&mut curl, "").stdout;
        (body.split_off(body.len() - 3).parse().unwrap(), body)
    }

    /// A GET if `body` is null.
    pub fn call(&self, token: &str, path: &str, body: Value) -> (u16, Value) {
        let (authorization, text) = (format!("Authorization: Bearer {token}"), body.to_string());
        let options = ["-H", &authorization, "--json", &text];
        let (status, answer) = self.request(
            &format!("/api/{path}"),
            &options[..if body.is_null() { 2 } else { 4 }],
        );
        (
            status,
            serde_json::from_str(&answer).unwrap_or(answer.into()),
        )
    }

    #[track_caller]
    pub fn sign_in(&self, proof: Value) -> String {
        let (status, answer) = self.call("", "session", proof);
        assert_eq!(status, 200, "{answer}");
        answer["token"].as_str().unwrap().to_owned()
    }

    pub fn owners_key(&self) -> Value {
        let link = self.site.ferry("console", &[], "").succeeds();
        json!({ "key": link.trim().split_once("#key=").unwrap().1 })
    }

    /// `viewer`, whose password is `secret`, may display and browse only ORDERS.
    pub fn add_viewer(&self) {
        self.site.mqsc(
            "DEFINE CHANNEL(SYSTEM.ADMIN.SVRCONN) CHLTYPE(SVRCONN)
             ALTER AUTHINFO(SYSTEM.DEFAULT.AUTHINFO.IDPWOS) AUTHTYPE(IDPWOS) FAILDLAY(0)
             SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('viewer') AUTHADD(CONNECT, DSP)
             SET AUTHREC PROFILE(ORDERS) OBJTYPE(QUEUE) PRINCIPAL('viewer') AUTHADD(DSP, BROWSE)",
        );
        self.site
            .root()
            .ferry(&["user", "add", self.site.name(), "viewer"], "secret\n")
            .succeeds();
    }
}

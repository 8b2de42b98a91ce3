use ferrymq_client::{ConnectOptions, Tls};
use ferrymq_integration_tests::{Outcome, QueueManager, Root, run};
use ferrymq_proto::Reason;

pub const PASSWORD: &str = "pässword: with blanks";

/// A, with the queue Q and the channel APP. The group `all` may connect, and use Q.
pub fn site() -> QueueManager {
    let a = Root::temporary().start("A");
    a.mqsc(
        "DEFINE QLOCAL(Q)\nDEFINE CHANNEL(APP) CHLTYPE(SVRCONN)
         ALTER AUTHINFO(SYSTEM.DEFAULT.AUTHINFO.IDPWOS) AUTHTYPE(IDPWOS) FAILDLAY(0)
         SET AUTHREC OBJTYPE(QMGR) GROUP('all') AUTHADD(CONNECT)
         SET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) GROUP('all') AUTHADD(ALLMQI)",
    );
    a
}

#[track_caller]
pub fn add_user(site: &QueueManager, name: &str, groups: &str) {
    let arguments = ["user", "add", site.name(), name, "--group", groups];
    site.root()
        .ferry(&arguments, &format!("{PASSWORD}\r\n"))
        .succeeds();
}

/// A client of APP over the network, with these further options.
#[derive(Clone)]
pub struct Client<'a> {
    site: &'a QueueManager,
    options: Vec<String>,
    password: &'a str,
}

impl<'a> Client<'a> {
    pub fn anonymous(site: &'a QueueManager) -> Self {
        let authority = site.root().authority_file("ca.pem");
        let options = vec![
            format!("--url={}", site.port().address()),
            format!("--ca={}", authority.display()),
        ];
        Self {
            site,
            options,
            password: PASSWORD,
        }
    }

    pub fn user(site: &'a QueueManager, name: &str) -> Self {
        Self::anonymous(site).with(&format!("--user={name}"))
    }

    pub fn with(mut self, option: &str) -> Self {
        let name = option.split('=').next().unwrap();
        self.options.retain(|other| !other.starts_with(name));
        self.options.push(option.to_owned());
        self
    }

    pub fn password(self, password: &'a str) -> Self {
        Self { password, ..self }
    }

    #[track_caller]
    pub fn ferry(&self, verb: &str, arguments: &[&str], input: &str) -> Outcome {
        let mut command = self.site.root().command();
        command
            .args([verb, self.site.name()])
            .args(arguments)
            .args(&self.options);
        run(
            command
                .env("FERRY_CHANNEL", "APP")
                .env("FERRY_PASSWORD", self.password),
            input,
        )
    }

    #[track_caller]
    pub fn put(&self, destination: &str) -> Outcome {
        self.ferry("put", &[destination], "hello\n")
    }

    /// The user that the queue manager takes it for.
    #[track_caller]
    pub fn identity(&self) -> String {
        self.put("Q").succeeds();
        let got = self.site.described("get", &["Q"]);
        got.last().unwrap()["user"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn is_refused(&self, told: &str, logged: &[&str]) -> String {
        self.put("Q").fails_with(Reason::NOT_AUTHORIZED, &[told]);
        self.site.logged(logged)
    }
}

pub fn network_options(site: &QueueManager, channel: &str) -> ConnectOptions {
    let tls = Tls::new(site.root().authority_file("ca.pem"));
    ConnectOptions::new(site.name())
        .remote(site.port().address().to_string(), tls)
        .channel_name(channel)
}

/// Runs the command that a line of the log advises.
#[track_caller]
pub fn follow(site: &QueueManager, line: &str) {
    let (_, advice) = line.rsplit_once(", run ").unwrap();
    site.mqsc(&advice[..=advice.rfind(").").unwrap()]);
}

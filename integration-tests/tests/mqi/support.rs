use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use ferrymq_integration_tests::{QueueManager, Root, binary, run};
pub use ferrymq_integration_tests::{checkout, python_home};

pub const PASSWORD: &str = "password";

/// What `make install` lays out.
pub static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let (built, prefix) = (
        binary::path().parent().unwrap(),
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("mqi"),
    );
    drop(fs::remove_dir_all(&prefix));
    run(Command::new(checkout("scripts/finish-mqi")).arg(built), "").succeeds();
    run(
        Command::new(checkout("scripts/install"))
            .arg(built)
            .arg(&prefix),
        "",
    )
    .succeeds();
    prefix
});

pub fn program(name: &str) -> PathBuf {
    checkout("integration-tests/tests/mqi/programs").join(name)
}

/// QM1, with the administrator `admin` and the user `app`, who may use the queues APP.*.
pub fn site() -> QueueManager {
    let site = Root::temporary().start("QM1");
    site.mqsc(
        "DEFINE CHANNEL(DEV.ADMIN.SVRCONN) CHLTYPE(SVRCONN)
         DEFINE CHANNEL(DEV.APP.SVRCONN) CHLTYPE(SVRCONN)
         SET CHLAUTH(DEV.ADMIN.SVRCONN) TYPE(BLOCKUSER) USERLIST('nobody')
         ALTER AUTHINFO(SYSTEM.DEFAULT.AUTHINFO.IDPWOS) AUTHTYPE(IDPWOS) FAILDLAY(0)
         SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('app') AUTHADD(CONNECT,INQ)
         SET AUTHREC PROFILE('APP.**') OBJTYPE(QUEUE) PRINCIPAL('app') AUTHADD(ALLMQI)",
    );
    for arguments in [&["admin", "--group", "mqm"][..], &["app"]] {
        site.root()
            .ferry(&[&["user", "add", "QM1"], arguments].concat(), PASSWORD)
            .succeeds();
    }
    site
}

/// A program that has been told only the library path, and the data root.
pub fn application(site: &QueueManager, program: impl AsRef<Path>) -> Command {
    let mut command = site.root().isolate(Command::new(program.as_ref()));
    command
        .env("LD_LIBRARY_PATH", PREFIX.join("lib64"))
        .env("FERRY_MQI_LOG", "-");
    command
        .env("TEST_PORT", site.port().number().to_string())
        .current_dir(site.root().path());
    command
}

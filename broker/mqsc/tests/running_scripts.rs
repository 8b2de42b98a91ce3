//! Scripts against a real queue manager, which neither listens nor dials.

use ferrymq_broker::{QueueManager, RunOptions};
use ferrymq_mqsc::{Script, Session, dump};
use ferrymq_proto::{Channel, DataRoot};
use tempfile::TempDir;

struct Site {
    channel: Channel,
    queue_manager: QueueManager,
    _home: TempDir,
}

impl Site {
    async fn with(name: &str, script: &str) -> Self {
        let home = TempDir::new().unwrap();
        let (root, name) = (DataRoot::new(home.path()), name.parse().unwrap());
        ferrymq_broker::create(&root, &name, None).unwrap();
        let options = RunOptions {
            no_services: true,
            ..RunOptions::default()
        };
        let queue_manager = QueueManager::open(&root, &name, options).await.unwrap();
        let site = Self {
            channel: queue_manager.admin_channel().await.unwrap(),
            queue_manager,
            _home: home,
        };
        let output = site.run(script).await;
        assert!(output.ends_with(ALL_WELL), "{output}");
        site
    }

    /// Closes the store, which must not be open when the process exits.
    async fn end(self) {
        self.queue_manager.serve(async {}).await.unwrap();
    }

    /// What `ferry mqsc` prints after its banner.
    async fn run(&self, script: &str) -> String {
        let mut session = Session::new(self.channel.clone(), "s.mqsc");
        let mut output = Vec::new();
        for line in Script::new(script.as_bytes()).map(Result::unwrap) {
            output.extend(session.echo(&line));
            if let Some(statement) = &line.statement {
                let text = session.run(statement).await.text;
                output.extend(text.lines().map(String::from));
            }
        }
        output.push(session.summary());
        output.join("\n")
    }

    /// The items that a DISPLAY shows, with one blank between them.
    async fn items(&self, display: &str) -> String {
        let output = self.run(display).await;
        let lines = output.lines().skip(1).filter(|line| line.starts_with(' '));
        let items: Vec<_> = lines.flat_map(str::split_whitespace).collect();
        items.join(" ")
    }
}

const ALL_WELL: &str = "No commands have a syntax error.\nAll valid MQSC commands were processed.";

const OBJECTS: &str = "
    ALTER QMGR DESCR('  it''s; (é) +') DEFXMITQ('b')
    ALTER QLOCAL(SYSTEM.DEFAULT.LOCAL.QUEUE) MAXDEPTH(7) DESCR('* template -')
    DEFINE QLOCAL(APP.1) NOSHARE DESCR(' ')
    DEFINE QLOCAL(APP.2) LIKE(APP.1) MAXDEPTH(70)
    DEFINE QLOCAL('b') USAGE(XMITQ)
    DEFINE QREMOTE(APP.3) RNAME('q') RQMNAME(B)
    DEFINE CHANNEL(A.B) CHLTYPE(SDR) CONNAME('127.0.0.1(1), ::1') XMITQ('b')
    DEFINE CHANNEL(B.A) CHLTYPE(RCVR) NPMSPEED(NORMAL)
    DEFINE LISTENER(L) TRPTYPE(TCP) IPADDR('127.0.0.1') CONTROL(QMGR)
    DEFINE QALIAS(ALIAS) TARGQ(APP.2)
    DEFINE QMODEL(MODEL) DEFTYPE(PERMDYN) TRIGGER PROCESS(PACK)
    DEFINE PROCESS(PACK) APPLICID('/opt/pack') APPLTYPE(65536)
    DEFINE NAMELIST(SITES) NAMES(EAST, 'west')
";

#[tokio::test]
async fn the_output_has_the_shape_that_scripts_match_on() {
    let site = Site::with("QM", "").await;
    let script = "def ql(a) +\nmaxdepth(9)\n* note\ndis ql(a) maxdepth descr\ndef ql(a)\nend";
    let expected = "     1 : def ql(a) +
       : maxdepth(9)
AMQ8006I: FerryMQ queue created.
       : * note
     2 : dis ql(a) maxdepth descr
AMQ8409I: Display Queue details.
   QUEUE(A)                                TYPE(QLOCAL)
   DESCR( )                                MAXDEPTH(9)
     3 : def ql(a)
AMQ8150E: FerryMQ object already exists.
s.mqsc:5:8: local queue A already exists. Choose another name, or define it with REPLACE. \
(2100 OBJECT_ALREADY_EXISTS)
     4 : end
3 MQSC commands read.
No commands have a syntax error.
One valid MQSC command could not be processed.";
    assert_eq!(site.run(script).await, expected);
    site.end().await;
}

#[tokio::test]
#[rustfmt::skip]
async fn display_shows_what_is_asked_for() {
    let site = Site::with("QM", OBJECTS).await;
    for (display, expected) in [
        ("DIS QL(APP*)", "QUEUE(APP.1) TYPE(QLOCAL) QUEUE(APP.2) TYPE(QLOCAL)"),
        ("DIS Q(APP*) TYPE(QR) RNAME MAXDEPTH", "QUEUE(APP.3) TYPE(QREMOTE) RNAME(q)"),
        ("DIS Q(A*) WHERE(MAXDEPTH GT 9) SHARE", "QUEUE(APP.2) TYPE(QLOCAL) MAXDEPTH(70) NOSHARE"),
        ("DIS Q(APP*) WHERE(MAXDEPTH NE 70)", "QUEUE(APP.1) TYPE(QLOCAL) MAXDEPTH(7)"),
        ("DIS Q('b*') WHERE(SHARE EQ YES)", "QUEUE(b) TYPE(QLOCAL) SHARE"),
        ("DIS Q(*) WHERE(RNAME LK 'q*')", "QUEUE(APP.3) TYPE(QREMOTE) RNAME(q)"),
        ("DIS Q(APP*) WHERE(RNAME NL 'q*')", ""),
        ("DIS CHL(B*) CHLTYPE(RCVR) NPMSPEED", "CHANNEL(B.A) CHLTYPE(RCVR) NPMSPEED(NORMAL)"),
        ("DIS CHL(B*) CHLTYPE(SDR)", ""),
        ("DIS QMGR DEFXMITQ", "QMNAME(QM) DEFXMITQ(b)"),
        ("DIS QS(APP.1) UNCOM", "QUEUE(APP.1) TYPE(QUEUE) CURDEPTH(0) UNCOM(NO)"),
        ("DIS QMGR DEADQ CCSID", "QMNAME(QM) CCSID(1208) DEADQ(SYSTEM.DEAD.LETTER.QUEUE)"),
        ("DIS QL(SYSTEM.DEAD*) MAXMSGL", "QUEUE(SYSTEM.DEAD.LETTER.QUEUE) TYPE(QLOCAL) MAXMSGL(104857600)"),
        ("DIS Q(A*) TYPE(QA) TARGET", "QUEUE(ALIAS) TYPE(QALIAS) TARGET(APP.2)"),
        ("DIS NL(*) WHERE(NAMES CT EAST)", "NAMELIST(SITES) NAMES(EAST ,west)"),
        ("DIS QMSTATUS", "QMNAME(QM) STATUS(RUNNING)"),
    ] {
        assert_eq!(site.items(display).await, expected, "{display}");
    }
    let whole = site.items("DIS QL(APP.1)").await;
    assert!(whole.contains("CURDEPTH(0) CUSTOM( ) DEFBIND(OPEN)"), "{whole}");
    assert_eq!(site.items("DIS QL(APP.1*) ALL").await, whole);
    site.end().await;
}

#[tokio::test]
async fn each_command_is_answered_with_its_message() {
    let site = Site::with("QM", OBJECTS).await;
    for (command, answer) in [
        ("DIS QL(NONE*)", "AMQ8147E: FerryMQ object NONE* not found."),
        ("DIS CHS(B.A)", "AMQ8420I"),
        ("DIS CHS(B.A) SAVED", "STATUS(INACTIVE)"),
        ("DEF QR(APP.1) REPLACE", "AMQ8151E"),
        ("DEF QR(R) LIKE(APP.1)", "AMQ8152E"),
        ("DEF CHL(C) CHLTYPE(SDR)", "needs CONNAME"),
        ("CLEAR QL(APP.1)", "AMQ8022I"),
        ("DELETE QL(APP.1)", "AMQ8007I"),
        ("DELETE QL(APP.1)", "AMQ8147E"),
        ("DELETE QL(APP.1) IGNSTATE(YES)", "AMQ8007I"),
        ("DELETE QL(APP.3)", "AMQ8151E"),
        ("DELETE QL(APP.3) IGNSTATE(YES)", "AMQ8007I"),
        ("DIS QR(APP.3)", "QUEUE(APP.3)"),
        ("DEF QM(ALIAS) REPLACE", "AMQ8151E"),
        ("ALT QA(ALIAS) TARGET(APP.3)", "AMQ8008I"),
        ("DELETE QA(ALIAS)", "AMQ8007I"),
        ("DELETE QM(MODEL)", "AMQ8007I"),
        ("DEF PRO(P) LIKE(PACK)", "AMQ8010I"),
        ("ALT PRO(P) USERDATA(U)", "AMQ8012I"),
        ("DIS PRO(P)", "APPLICID(/opt/pack)"),
        ("DELETE PRO(P)", "AMQ8011I"),
        ("DIS PRO(P)", "AMQ8147E"),
        ("DEF NL(N)", "AMQ8552I"),
        ("ALT NL(N) NAMES(A)", "AMQ8551I"),
        ("DIS NL(N)", "NAMCOUNT(1)"),
        ("DELETE NL(N)", "AMQ8553I"),
        ("ALT QL(APP.2) TRIGGER", "AMQ8008I"),
        ("DIS QS(APP.2)", "TRIGCNT(0)"),
        ("STOP CHL(A.B)", "AMQ8019I"),
        ("STOP CHL(A.B)", "AMQ9533W"),
        ("STOP CHL(A.B) IGNSTATE(YES)", "AMQ8019I"),
        ("DIS CHS(A.B)", "PROBLEM(2537 CHANNEL_NOT_AVAILABLE: "),
        ("RESET CHL(A.B) SEQNUM(5)", "AMQ8023I"),
        ("START CHL(A.B)", "Nothing will dial"),
        ("START CHL(NONE) IGNSTATE(YES)", "AMQ8227E"),
        ("START LSTR(L)", "Nothing will listen"),
    ] {
        let output = site.run(command).await;
        assert!(output.contains(answer), "{output}");
    }
    site.end().await;
}

#[tokio::test]
async fn a_dump_replays_to_the_same_dump() {
    let original = Site::with("ONE", OBJECTS).await;
    let dumped = dump(original.channel.clone()).await.unwrap();
    for setting in ["DESCR('  it''s; (é) +')", "DEFINE QLOCAL('b')", "NOSHARE"] {
        assert!(dumped.contains(setting), "{dumped}");
    }
    let copy = Site::with("TWO", &dumped).await;
    assert_eq!(dump(copy.channel.clone()).await.unwrap(), dumped);
    original.end().await;
    copy.end().await;
}

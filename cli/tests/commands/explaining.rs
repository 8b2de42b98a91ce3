use crate::fixture::*;

#[test]
fn a_reason_or_message_is_found_however_it_is_written() {
    let home = Home::new();
    for code in ["2053", "0x805", "q_full", "MQRC_Q_FULL"] {
        let explained = home.run(&format!("reason {code}")).ok();
        assert!(explained.starts_with("2053 Q_FULL\n"), "{explained}");
    }
    for code in ["AMQ8003I", "amq8003", "AMQ8003I:"] {
        let explained = home.run(&format!("reason {code} --json")).json();
        assert_eq!(explained["id"], "AMQ8003I");
    }
    let all = home.run("reason").ok();
    assert!(all.contains("2053 Q_FULL") && all.contains(ferrymq_mqsc::MESSAGE_IDS[0].id));
    home.run("reason 1").fails_with(&["`ferry reason`"]);
}

#[test]
fn a_usage_error_does_not_look_like_a_short_count() {
    let home = Home::new();
    for arguments in ["", "get QM", "get QM Q --wait=-1", "put QM Q --priority 10"] {
        assert_eq!(home.run(arguments).code, Some(64), "{arguments}");
    }
}

#[test]
fn every_command_has_examples() {
    let home = Home::new();
    let commands = "create run start stop list delete backup restore indoubt status put get browse reason demo";
    for command in commands.split(' ') {
        let help = home.run(&format!("{command} --help")).ok();
        let examples = help.split_once("Examples:").unwrap().1;
        assert!(examples.contains(&format!("ferry {command}")), "{help}");
    }
}

#[test]
fn a_closed_output_is_no_panic() {
    let home = Home::new();
    for (arguments, code) in [("reason", 0), ("--help", 0), ("status NONE", 1)] {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = home.command(arguments);
        command.stdout(closed.try_clone().unwrap()).stderr(closed);
        assert_eq!(command.status().unwrap().code(), Some(code), "{arguments}");
    }
}

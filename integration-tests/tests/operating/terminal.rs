use std::{fs, process::Command};

use ferrymq_integration_tests::{Root, assert_has, lines, run};

#[test]
fn top_shows_what_is_stuck_first_and_then_the_deepest_queue() {
    let site = Root::temporary().start("A");
    site.mqsc("DEFINE QLOCAL(FULL) MAXDEPTH(2)\nDEFINE QLOCAL(ORDERS)");
    site.put("FULL", &lines(0..2));
    site.put("ORDERS", &lines(0..5));
    let shown = site.ferry("top", &["--count=1"], "").succeeds();
    let starts = Vec::from_iter(
        shown
            .lines()
            .skip(1)
            .filter_map(|line| line.split_whitespace().next()),
    );
    assert_eq!(
        starts,
        ["STUCK", "Why:", "Fix:", "QUEUE", "ORDERS", "FULL"],
        "{shown}"
    );
    assert_has(
        shown,
        &["Queue FULL is full", "ALTER QLOCAL('FULL') MAXDEPTH"],
    );
}

#[test]
fn bash_completes_commands_and_options() {
    let script = Root::temporary()
        .ferry(&["completions", "bash"], "")
        .succeeds();
    let complete = |words: &str| {
        let asking = format!(
            "{script}\nCOMP_WORDS=({words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))\n\
            _ferry ferry \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo \"${{COMPREPLY[@]}}\""
        );
        run(&mut Command::new("bash"), &asking).succeeds()
    };
    assert_eq!(
        [complete("ferry exp"), complete("ferry run --ht")],
        ["export\n", "--http\n"]
    );
}

#[test]
fn every_command_has_examples_of_itself() {
    let root = Root::temporary();
    let help = root.ferry(&["--help"], "").succeeds();
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let names = Vec::from_iter(
        listed
            .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
            .filter(|name| !["", "help"].contains(name)),
    );
    assert!(names.len() > 25, "{help}");
    for name in names {
        assert_has(
            root.ferry(&[name, "--help"], "")
                .succeeds()
                .split_once("Examples:")
                .unwrap()
                .1,
            &[&format!("ferry {name}")],
        );
    }
}

#[test]
fn a_folders_scripts_run_in_the_order_of_their_names() {
    let root = Root::temporary();
    let (mut site, folder) = (root.create("A"), root.path().join("scripts"));
    fs::create_dir(&folder).unwrap();
    for (name, text) in [
        ("20.MQSC", "ALTER QLOCAL(Q) MAXDEPTH(7)"),
        ("10.mqsc", "DEFINE QLOCAL(Q)"),
        ("._10.mqsc", "junk"),
        ("10.mqsc~", "junk"),
    ] {
        fs::write(folder.join(name), text).unwrap();
    }
    site.start_with(&["--mqsc", folder.to_str().unwrap()]);
    assert_eq!(site.status_of("queues", "Q")["max_depth"], 7);
}

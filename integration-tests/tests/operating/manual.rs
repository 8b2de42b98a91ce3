//! The commands that the manual prints, and its links.

use std::{env, fs, process::Command};

use ferrymq_integration_tests::{Port, Root, assert_has, binary, checkout, python_home, run};
use serde_json::Value;

/// The pages' ports, for which free ones stand in.
const PORTS: [&str; 4] = ["14141", "14142", "14143", "9414"];

/// Ends whatever the commands left running in the background.
struct Sweeper(Root);

impl Drop for Sweeper {
    fn drop(&mut self) {
        let homes = fs::read_dir(self.0.path())
            .unwrap()
            .map(|entry| entry.unwrap().path());
        for home in homes
            .chain([self.0.path().to_owned()])
            .filter(|home| home.join("qmgrs").is_dir())
        {
            let ferry = |arguments: &[&str]| {
                run(
                    self.0.command().env("FERRY_HOME", &home).args(arguments),
                    "",
                )
                .stdout
            };
            let listed: Vec<Value> = serde_json::from_str(&ferry(&["list", "--json"])).unwrap();
            for site in listed {
                ferry(&["stop", site["name"].as_str().unwrap(), "--immediate"]);
            }
        }
    }
}

/// Runs every `sh` block of a page in one shell. `make` only says what it would do.
fn follow(page: &str) -> String {
    let text = fs::read_to_string(checkout(page)).unwrap();
    let mut script = String::from_iter(
        text.split("```sh\n")
            .skip(1)
            .map(|rest| rest.split("```").next().unwrap()),
    );
    let ports = PORTS.map(|_| Port::claim());
    for (index, printed) in PORTS.iter().enumerate() {
        script = script.replace(printed, &format!("<port {index}>"));
    }
    for (index, port) in ports.iter().enumerate() {
        script = script.replace(&format!("<port {index}>"), &port.number().to_string());
    }
    let root = Sweeper(Root::temporary());
    let (tools, path) = (
        binary::path().parent().unwrap().display(),
        env::var("PATH").unwrap(),
    );
    let mut shell = root.0.isolate(Command::new("bash"));
    let make = format!(
        "make() {{ command make --dry-run -C {:?} \"$@\" >/dev/null; }}",
        checkout("")
    );
    shell.args(["-euxo", "pipefail", "-c", &format!("{make}\n{script}")]);
    shell
        .current_dir(root.0.path())
        .env("PATH", format!("{tools}:{path}"))
        .env("no_proxy", "*");
    run(&mut shell, "").succeeds()
}

#[test]
fn the_readme_connects_two_sites() {
    assert_has(follow("README.md"), &["1\n2\n3\n", "#key="]);
}

#[test]
fn the_tutorial_does_as_it_says() {
    assert_has(
        follow("docs/tutorial.md"),
        &[
            "first sale\n",
            "STUCK",
            "sale 1\nsale 2\nsale 3\n",
            "Replayed",
            "returned hat\n",
        ],
    );
}

#[test]
fn the_cluster_tutorial_shares_the_work() {
    assert_has(
        follow("docs/tutorial-clusters.md"),
        &["job 1\njob 3\n", "job 2\njob 4\n", "job 5\njob 6\n"],
    );
}

#[test]
fn python_needs_only_generated_stubs() {
    let site = Root::temporary().start("A");
    let (stubs, python) = (
        site.root().path().join("stubs"),
        python_home().join("bin/python"),
    );
    run(
        Command::new(checkout("examples/python/make-stubs"))
            .arg(&stubs)
            .env("PYTHON", &python),
        "",
    )
    .succeeds();
    let mut example = Command::new(&python);
    example
        .arg(checkout("examples/python/orders.py"))
        .arg(site.port().address().to_string())
        .arg(site.root().authority_file(""));
    let printed = run(
        example
            .env("PYTHONPATH", &stubs)
            .env("no_grpc_proxy", "127.0.0.1"),
        "",
    )
    .succeeds();
    assert_has(
        printed,
        &["got tea\ngot toast\ngot jam\n", "2085 UNKNOWN_OBJECT_NAME"],
    );
    assert_eq!(site.status_of("queues", "PYTHON.ORDERS")["removed"], 3);
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let pages = fs::read_dir(checkout("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    for page in pages
        .chain([checkout("README.md")])
        .filter(|page| page.extension().is_some_and(|it| it == "md"))
    {
        let text = String::from_iter(fs::read_to_string(&page).unwrap().split("```").step_by(2));
        for link in text
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap())
            .filter(|link| !link.starts_with("http"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let anchor = |line: &str| {
                line.trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(|c: char| !c.is_alphanumeric() && c != '-', "")
            };
            let has_heading = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(
                target.exists() && (heading.is_empty() || has_heading()),
                "{link} in {}",
                page.display()
            );
        }
    }
}

//! Third-party scripts, each on a new queue manager. They are not part of this repository.

use std::{
    env, fs,
    io::{self, Write},
    ops::RangeInclusive,
    path::{Path, PathBuf},
};

use crate::without_services;

/// Why a command fails, and words of the error that it must get.
type Cause = (&'static str, &'static [&'static str]);

const ABSENT: &[&str] = &["is not defined", "there is no queue"];
const CONTAINER: Cause = ("a container image defines the object", ABSENT);
const FIRST_RUN: Cause = (
    "it stops and deletes a service before it first defines it",
    ABSENT,
);
const NO_UNIFORM_CLUSTER: Cause = (
    "the AutoCluster stanza of a qm.ini defines the channel",
    ABSENT,
);
const OTHER_SCRIPT: Cause = ("another script defines the queue", ABSENT);
const MISSPELT: Cause = ("FAILDLAY is misspelt", &["did you mean FAILDLAY"]);

#[rustfmt::skip]
const FAILURES: &[(&str, RangeInclusive<u32>, Cause)] = &[
    ("ODOWDAIBM+mq01/config.mqsc", 1..=2, ("a queue's name has a hyphen", &["contains '-'"])),
    ("TxMQ+ibm-mq-helm-chart/mqstarters/ldapauth/activedir.mqsc", 24..=24, MISSPELT),
    ("TxMQ+ibm-mq-helm-chart/mqstarters/ldapauth/openldap.mqsc", 24..=24, MISSPELT),
    ("cloud-native-toolkit+terraform-gitops-cp-mq-uniform-cluster/charts/ibm-mq-uniform-cluster-instance/qm3-config.mqsc", 3..=3, ("a quote is not closed", &["quote is not closed"])),
    ("ewiger+ibm-mq-mtls/20-config.mqsc", 17..=17, ("an ADDRESSMAP has the SSLPEER of an SSLPEERMAP", &["unknown keyword SSLPEER"])),
    ("ibm-cloud-architecture+refarch-mq-messaging/docker/brown-config.mqsc", 18..=18, ("# starts a comment", &["does not start a comment"])),
    ("Fergus2299+ibm-mq-listener/Docker/QM3/setup.mqsc", 6..=7, CONTAINER),
    ("Fergus2299+ibm-mq-listener/Docker/QM3/setup.mqsc", 21..=21, CONTAINER),
    ("aztekmq+ibmmq_metrics_exporter/docker_build/mq-monitoring/monitoring-auth.mqsc", 9..=9, CONTAINER),
    ("cloud-native-toolkit+terraform-gitops-cp-mq-uniform-cluster/charts/ibm-mq-uniform-cluster-instance/qm1-config.mqsc", 1..=2, NO_UNIFORM_CLUSTER),
    ("cloud-native-toolkit+terraform-gitops-cp-mq-uniform-cluster/charts/ibm-mq-uniform-cluster-instance/qm2-config.mqsc", 1..=2, NO_UNIFORM_CLUSTER),
    ("cloud-native-toolkit+terraform-gitops-cp-mq-uniform-cluster/charts/ibm-mq-uniform-cluster-instance/qm3-config.mqsc", 1..=2, NO_UNIFORM_CLUSTER),
    ("controllan+xk6-ibmmq/mq-config.mqsc", 5..=5, CONTAINER),
    ("controllan+xk6-ibmmq/mq-config.mqsc", 9..=9, CONTAINER),
    ("controllan+xk6-ibmmq/mq-config.mqsc", 12..=12, CONTAINER),
    ("dalelane+mq-kafka-connect-tutorial/08-setup-kafka-connect/resources/modify-qmgr.yaml.L66.mqsc", 8..=8, OTHER_SCRIPT),
    ("ibm-cloud-architecture+refarch-mq-messaging/docker/brown-config.mqsc", 16..=16, CONTAINER),
    ("ibm-messaging+cphtestp/clearq.mqsc", 1..=3, OTHER_SCRIPT),
    ("ibm-messaging+cphtestp/clearq.mqsc", 5..=24, OTHER_SCRIPT),
    ("ibm-messaging+cphtestp/clearq.mqsc", 26..=45, OTHER_SCRIPT),
    ("ibm-messaging+mq-container/incubating/mqadvanced-server-dev/20-dev-tls.mqsc.tpl", 17..=18, CONTAINER),
    ("ibm-messaging+mq-dev-badge-sample/DockerFiles/20-config.mqsc", 1..=1, CONTAINER),
    ("ibm-messaging+mq-dev-badge-sample/MQTicketService/20-config.mqsc", 1..=1, CONTAINER),
    ("ibm-messaging+mq-golang/cmd/mq_aws/mq_aws.mqsc", 2..=3, FIRST_RUN),
    ("ibm-messaging+mq-golang/cmd/mq_influx/mq_influx.mqsc", 2..=3, FIRST_RUN),
    ("ibm-messaging+mq-golang/cmd/mq_json/mq_json.mqsc", 2..=3, FIRST_RUN),
    ("ibm-messaging+mq-golang/cmd/mq_opentsdb/mq_opentsdb.mqsc", 2..=3, FIRST_RUN),
    ("ibm-messaging+mq-golang/cmd/mq_prometheus/mq_prometheus.mqsc", 2..=3, FIRST_RUN),
    ("ibm-messaging+mq-metric-samples/cmd/mq_aws/mq_aws.mqsc", 2..=3, FIRST_RUN),
    ("ibm-messaging+mq-metric-samples/cmd/mq_influx/mq_influx.mqsc", 2..=3, FIRST_RUN),
    ("ibm-messaging+mq-metric-samples/cmd/mq_json/mq_json.mqsc", 2..=3, FIRST_RUN),
    ("ibm-messaging+mq-metric-samples/cmd/mq_opentsdb/mq_opentsdb.mqsc", 2..=3, FIRST_RUN),
    ("ibm-messaging+mq-metric-samples/cmd/mq_otel/mq_otel.mqsc", 2..=3, FIRST_RUN),
    ("ibm-messaging+mq-metric-samples/cmd/mq_prometheus/mq_prometheus.mqsc", 2..=3, FIRST_RUN),
    ("ibm-messaging+mq-mqsc-editor-plugin/com.ibm.mq.explorer.ms0s.mqscscripts/test.mqsc", 1..=1, OTHER_SCRIPT),
];

#[test]
fn every_command_succeeds_but_for_mistakes_and_absent_objects() {
    let beside = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/corpus/mqsc");
    let corpus = env::var_os("FERRY_TEST_CORPUS").map_or(beside, PathBuf::from);
    if !corpus.is_dir() {
        // The test harness would hide what `eprintln!` prints.
        return io::stderr()
            .write_all(b"skipped: no corpus of MQSC scripts; FERRY_TEST_CORPUS names one\n")
            .unwrap();
    }
    let scripts = scripts_in(&corpus);
    let mut failed = 0;
    for script in &scripts {
        let name = script.strip_prefix(&corpus).unwrap().to_str().unwrap();
        let site = without_services("QM1");
        let outcome = site.ferry("mqsc", &["-f", script.to_str().unwrap()], "");
        let place = format!("{}:", script.display());
        let errors: Vec<_> = outcome
            .stderr
            .lines()
            .filter_map(|line| line.strip_prefix(&place))
            .collect();
        let expected = FAILURES.iter().filter(|(file, ..)| *file == name);
        let expected: Vec<_> = expected
            .flat_map(|(_, lines, cause)| lines.clone().map(move |line| (line, cause)))
            .collect();
        assert_eq!(errors.len(), expected.len(), "{name}: {errors:#?}");
        for (line, (why, words)) in expected {
            let is_it = |error: &&str| {
                error.starts_with(&format!("{line}:"))
                    && words.iter().any(|word| error.contains(word))
            };
            assert!(
                errors.iter().any(is_it),
                "{name}:{line} should fail because {why}: {errors:#?}"
            );
        }
        assert_eq!(
            outcome.status.code(),
            Some(if errors.is_empty() { 0 } else { 10 }),
            "{name}"
        );
        failed += errors.len();
    }
    assert_eq!(
        failed,
        FAILURES
            .iter()
            .map(|(_, lines, _)| lines.clone().count())
            .sum::<usize>()
    );
    println!("{} scripts, in which {failed} commands fail", scripts.len());
}

fn scripts_in(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let scripts = entries.flat_map(|path| {
        if path.is_dir() {
            scripts_in(&path)
        } else {
            vec![path]
        }
    });
    scripts
        .filter(|path| !path.ends_with("SOURCES.md"))
        .collect()
}

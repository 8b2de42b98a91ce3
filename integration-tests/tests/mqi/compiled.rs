use std::{
    path::{Path, PathBuf},
    process::Command,
};

use ferrymq_integration_tests::{QueueManager, Root, assert_has, run};

use crate::support::{PASSWORD, PREFIX, application, checkout, program, site};

#[test]
fn the_example_puts_to_a_distribution_list_and_is_clean_under_valgrind() {
    let (a, b) = Root::temporary().two_sites();
    a.mqsc("DEFINE QLOCAL(HERE)");
    let example = compile(&a, &checkout("mqi/examples/distribution_list.c"), "mqm_r");
    let printed = run(
        checked(&a, &example).args(["A", "tea 2.10", "HERE", "ORDERS", "NOWHERE"]),
        "",
    )
    .succeeds();
    assert_eq!(
        printed,
        "HERE: 0\nORDERS: 0\nNOWHERE: 2137\n1 local, 1 remote, 1 failed\n"
    );
    assert_eq!(a.get("HERE"), "tea 2.10\n");
    assert_eq!(b.receive("ORDERS", 1), "tea 2.10\n");
}

#[test]
fn no_verb_touches_a_byte_beyond_its_structures_version() {
    let site = site();
    site.mqsc("DEFINE QLOCAL(APP.Q)");
    let versions = compile(&site, &program("versions.c"), "mqic_r");
    assert_eq!(
        run(checked(&site, &versions).arg(PASSWORD), "").succeeds(),
        "done\n"
    );
}

#[test]
fn the_verbs_that_no_binding_reaches_work_from_c() {
    let site = site();
    site.mqsc("DEFINE QLOCAL(Q)\nDEFINE QLOCAL(OTHER)\nDEFINE QLOCAL(SMALL) MAXDEPTH(1)");
    let verbs = compile(&site, &program("verbs.c"), "mqm_r");
    assert_eq!(run(&mut checked(&site, &verbs), "").succeeds(), "done\n");
}

#[test]
fn an_exit_handler_commits_and_a_signal_handler_is_refused() {
    let site = Root::temporary().start("QM1");
    site.mqsc("DEFINE QLOCAL(Q)");
    let ending = compile(&site, &program("ending.c"), "mqm_r");
    run(&mut application(&site, ending), "").succeeds();
    assert_eq!(site.get("Q"), "first\nsecond\n");
}

#[test]
fn the_headers_suit_old_c_and_c_plus_plus() {
    let source = "#include <cmqstrc.h>\n#include <cmqxc.h>\n#include <cmqcfc.h>\n#include <cmqbc.h>\n\
        MQMD md = {MQMD_DEFAULT}; MQOD od = {MQOD_DEFAULT}; MQXQH xqh = {MQXQH_DEFAULT}; MQCD cd = {MQCD_CLIENT_CONN_DEFAULT};\n\
        char sizes[sizeof md == 364 && sizeof od == MQOD_CURRENT_LENGTH && sizeof cd == 2000 ? 1 : -1];\n";
    for (compiler, language) in [
        ("cc", ["-xc", "-std=gnu89"]),
        ("c++", ["-xc++", "-std=c++11"]),
    ] {
        let mut command = Command::new(compiler);
        command
            .args(language)
            .args(["-Wall", "-Werror", "-fsyntax-only", "-I"])
            .arg(PREFIX.join("inc"))
            .arg("-");
        run(&mut command, source).succeeds();
    }
}

#[test]
fn a_cobol_program_passes_everything_by_reference() {
    let site = Root::temporary().start("QM1");
    site.mqsc("DEFINE QLOCAL(Q)");
    site.put("Q", "from ferry\n");
    let compiled = site.root().path().join("relay");
    let mut compiler = Command::new("cobc");
    compiler
        .args(["-x", "-free", "-fstatic-call", "-lmqmcb_r", "-L"])
        .arg(PREFIX.join("lib64"));
    run(
        compiler.arg("-o").arg(&compiled).arg(program("relay.cob")),
        "",
    )
    .succeeds();
    assert_has(
        run(&mut application(&site, compiled), "").succeeds(),
        &["got from ferry"],
    );
    assert_eq!(site.get("Q"), "from COBOL\n");
}

fn compile(site: &QueueManager, source: &Path, library: &str) -> PathBuf {
    let compiled = site.root().path().join("program");
    let mut compiler = Command::new("cc");
    compiler
        .args(["-g", "-Wall", "-Wextra", "-Werror", "-pthread", "-I"])
        .arg(PREFIX.join("inc"));
    compiler
        .arg(source)
        .arg("-o")
        .arg(&compiled)
        .arg("-L")
        .arg(PREFIX.join("lib64"));
    run(compiler.arg(format!("-l{library}")), "").succeeds();
    compiled
}

/// Under valgrind, which fails it for any bad access or lost memory.
fn checked(site: &QueueManager, compiled: &Path) -> Command {
    let mut command = application(site, "valgrind");
    command
        .args([
            "--quiet",
            "--error-exitcode=99",
            "--leak-check=full",
            "--fair-sched=yes",
            "--num-callers=30",
        ])
        .arg(format!("--suppressions={}", program("tls.supp").display()))
        .arg(compiled);
    command
}

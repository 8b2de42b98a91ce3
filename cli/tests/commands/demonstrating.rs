use std::{fs, path::Path};

use rustix::process::Signal;

use crate::fixture::*;

#[test]
fn the_demo_kills_mid_flow_passes_its_audit_and_leaves_nothing() {
    let home = Home::new();
    let mut demo = home.command("demo");
    let story = finish(demo.env("TMPDIR", home.path()).spawn().unwrap()).ok();
    assert!(story.contains("SIGKILL mid-flow"), "{story}");
    assert!(story.contains("The audit passed"), "{story}");
    assert_eq!(fs::read_dir(home.path()).unwrap().count(), 0);
}

#[test]
fn an_interrupted_demo_leaves_nothing() {
    let home = Home::new();
    let mut demo = home.command("demo --messages 1000000");
    let mut demo = demo.env("TMPDIR", home.path()).spawn().unwrap();
    let story = line_reader(demo.stdout.take().unwrap());
    let child = loop {
        if let Some((_, rest)) = story().split_once("(process ") {
            break rest.split_once(',').unwrap().0.to_owned();
        }
    };
    signal(demo.id(), Signal::INT);
    assert_eq!(finish(demo).code, Some(130));
    assert!(!Path::new("/proc").join(child).exists());
    assert_eq!(fs::read_dir(home.path()).unwrap().count(), 0);
}

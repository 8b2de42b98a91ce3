//! Runs scripts on a catalog, in place of a queue manager.

use ferrymq_objects::Catalog;
use ferrymq_proto::Timestamp;

use crate::{
    Script,
    command::{self, Parsed, Request},
};

pub(crate) fn requests(script: &str) -> impl Iterator<Item = Request> {
    let statements = Script::new(script.as_bytes()).filter_map(|line| line.unwrap().statement);
    statements.map(
        |statement| match command::parse(&statement, &Default::default()).unwrap() {
            Parsed::Command(command) => command.request,
            other => panic!("{other:?} is no command"),
        },
    )
}

/// What a script of DEFINE and ALTER commands makes.
pub(crate) fn catalog(script: &str) -> Catalog {
    let mut catalog = Catalog::new(&"QM".parse().unwrap());
    let now = Timestamp::from_micros(0);
    for request in requests(script) {
        let definition = match request {
            Request::Define(request) => catalog.define(&request, now),
            Request::Alter(request) => catalog.alter(&request, now),
            other => panic!("{other:?} defines nothing"),
        };
        catalog.insert(definition.unwrap());
    }
    catalog
}

//! The queue manager reads these formats from messages that anyone may have put.

use ferrymq_conversion::Charset;
use ferrymq_mqi_definitions::*;
use ferrymq_mqi_formats::{
    NATIVE, Part,
    converting::convert_body,
    headers::{self, Layout, Properties},
    pcf::{Pcf, Value},
    rfh2,
};
use ferrymq_proto::{
    DeadLetter, Message, MessageFlags, Origin, Property, PropertyValue, Reason, Target, Transit,
};
use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};

const MAINFRAME: Charset = Charset {
    ccsid: 500,
    encoding: 785,
};

fn command() -> Pcf {
    let values = [
        Value::Integer(1),
        Value::Integers(vec![1, -2]),
        Value::Integer64(1 << 40),
        Value::Integers64(vec![-1]),
        Value::Text("größe".into()),
        Value::Texts(vec!["ab".into(), "cd".into()]),
        Value::Bytes(vec![0, 255, 7]),
        Value::IntegerFilter(MQCFOP_LESS, 3),
        Value::TextFilter(MQCFOP_LIKE, "A*".into()),
        Value::BytesFilter(MQCFOP_EQUAL, vec![1]),
        Value::Group(0),
    ];
    Pcf::new(MQCFH::default(), (1..).zip(values).collect())
}

fn properties() -> Vec<Property> {
    let values = [
        PropertyValue::Null,
        true.into(),
        vec![0, 255].into(),
        i8::MIN.into(),
        i64::MAX.into(),
        0.1f32.into(),
        f64::MIN_POSITIVE.into(),
        " <a> & 'b' ".into(),
        "".into(),
    ];
    let names = [
        "a.b.c", "a.d", "JMSType", "mcd.Msd", "e", "f", "g", "h", "i",
    ];
    names
        .into_iter()
        .zip(values)
        .map(|(name, value)| Property {
            name: name.into(),
            value,
        })
        .collect()
}

/// With every header before a command.
fn stacked() -> Message {
    let mut message = Message::new(command().encode(NATIVE).unwrap());
    Part::native(MQFMT_ADMIN).describe(&mut message.descriptor);
    message.descriptor.properties = properties();
    message.descriptor.flags = MessageFlags::IN_GROUP;
    message.descriptor.dead_letter = Some(Box::new(DeadLetter::new(
        Reason::Q_FULL,
        "Q@B".parse().ok(),
        Origin::default(),
    )));
    message.transit = Some(Transit::new(vec![Target::new("Q@B".parse().unwrap())], 0).into());
    headers::present(
        &message,
        Layout {
            properties: Properties::InHeader,
            short_descriptor: false,
        },
    )
    .unwrap()
}

#[test]
fn every_type_of_parameter_survives_another_character_set() {
    assert_eq!(
        Pcf::decode(&command().encode(MAINFRAME).unwrap(), MAINFRAME).unwrap(),
        command()
    );
}

#[test]
fn every_type_of_property_survives_a_header() {
    let header = rfh2::build(&properties(), &Part::native(MQFMT_STRING));
    let parted = rfh2::extract(&Part::native(MQFMT_RF_HEADER_2), &header, &[]).unwrap();
    assert_eq!(
        (parted.properties, parted.length, parted.first),
        (properties(), header.len(), Part::native(MQFMT_STRING))
    );
}

#[test]
fn a_chain_of_headers_converts_there_and_back() {
    let message = stacked();
    let (there, first) =
        convert_body(&Part::first(&message.descriptor), &message.body, MAINFRAME).unwrap();
    assert_eq!(there[..8], [0xE7, 0xD8, 0xC8, 0x40, 0, 0, 0, 1]);
    assert_eq!(
        convert_body(&first, &there, NATIVE).unwrap().0,
        message.body
    );
}

fn damaged(mut bytes: Vec<u8>, changes: &[(Index, u8)], cut: Option<Index>) -> Vec<u8> {
    for (place, byte) in changes {
        *place.get_mut(&mut bytes) = *byte;
    }
    bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len())));
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damage_is_refused_or_leaves_a_message_that_a_client_can_take(changes in vec(any::<(Index, u8)>(), 1..4), cut in any::<Option<Index>>()) {
        let message = stacked();
        drop(convert_body(&Part::first(&message.descriptor), &damaged(message.body.into(), &changes, cut), MAINFRAME));
        if let Ok(pcf) = Pcf::decode(&damaged(command().encode(NATIVE).unwrap(), &changes, cut), NATIVE) {
            prop_assert!(pcf.encode(NATIVE).is_ok());
        }
        let mut message = Message::new(damaged(rfh2::build(&properties(), &Part::native("")), &changes, cut));
        Part::native(MQFMT_RF_HEADER_2).describe(&mut message.descriptor);
        let shown = headers::present(&message, Layout { properties: Properties::Apart, short_descriptor: false }).unwrap();
        prop_assert!(Message::from_wire(shown.to_wire()).is_ok());
    }
}

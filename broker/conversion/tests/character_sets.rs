use ferrymq_conversion::{Charset, convert, needs_conversion};
use ferrymq_proto::Reason;
use proptest::prelude::*;

const CCSIDS: [i32; 12] = [
    37, 500, 819, 912, 1047, 1200, 1208, 1250, 1252, 1381, 1386, 5488,
];
const UTF_8: Charset = ccsid(1208);
const UTF_16LE: Charset = ccsid(1200);
const UTF_16BE: Charset = Charset {
    ccsid: 1200,
    encoding: 273,
};

const fn ccsid(ccsid: i32) -> Charset {
    Charset {
        ccsid,
        encoding: 546,
    }
}

fn encode(text: &str, to: Charset) -> String {
    hex::encode(convert(text.as_bytes(), UTF_8, to).unwrap())
}

fn decode(bytes: &str, from: Charset) -> Result<String, Reason> {
    let converted = convert(&hex::decode(bytes).unwrap(), from, UTF_8);
    Ok(String::from_utf8(converted.map_err(|error| error.reason())?).unwrap())
}

#[test]
fn text_has_the_bytes_that_icu_gives_it() {
    for (number, text, bytes) in [
        (37, "Pay [9]^!|¬ é\n", "d781a840baf9bbb05a4f5f405125"),
        (500, "Pay [9]^!|¬ é\n", "d781a8404af95a5f4fbbba405125"),
        (1047, "Pay [9]^!|¬ é\n", "d781a840adf9bd5f5a4fb0405125"),
        (819, "Grüße ÿ\u{80}", "4772fcdf6520ff80"),
        (912, "Łódź ąš", "a3f364bc20b1b9"),
        (1250, "Łódź ąš €", "a3f3649f20b99a2080"),
        (1252, "Grüße “€”", "4772fcdf6520938094"),
        (1208, "é中😀", "c3a9e4b8adf09f9880"),
        (1381, "你好，MQ！", "c4e3bac3a3ac4d51a3a1"),
        (1386, "你好，朱镕基", "c4e3bac3a3acd6ece946bbf9"),
        (5488, "你好镕€ß😀", "c4e3bac3e946a2e3813089389439fc36"),
    ] {
        assert_eq!(encode(text, ccsid(number)), bytes, "{number}");
        assert_eq!(decode(bytes, ccsid(number)).unwrap(), text, "{number}");
    }
}

#[test]
fn utf_16_takes_its_byte_order_from_the_encoding() {
    let mainframe = Charset {
        ccsid: 1200,
        encoding: 785,
    };
    for (charset, bytes) in [
        (UTF_16LE, "41002d4e3dd800de"),
        (UTF_16BE, "00414e2dd83dde00"),
        (mainframe, "00414e2dd83dde00"),
    ] {
        assert_eq!(encode("A中😀", charset), bytes);
        assert_eq!(decode(bytes, charset).unwrap(), "A中😀");
    }
    assert_eq!(convert(b"A\0", UTF_16LE, UTF_16BE).unwrap(), b"\0A");
    assert!(!needs_conversion(UTF_16BE, mainframe));
}

#[test]
fn a_file_saved_with_a_byte_order_mark_converts_as_a_clean_one() {
    assert_eq!(encode("\u{feff}A", ccsid(37)), "c1");
    for charset in [UTF_16LE, UTF_16BE] {
        assert_eq!(decode("fffe4100", charset).unwrap(), "A");
        assert_eq!(decode("feff0041", charset).unwrap(), "A");
    }
    assert_eq!(decode("fffe41", ccsid(819)).unwrap(), "ÿþA");
}

#[test]
fn a_character_that_the_target_lacks_becomes_one_substitute() {
    for number in [819, 912, 1250, 1252, 1381, 1386] {
        assert_eq!(encode("a😀b", ccsid(number)), "611a62", "{number}");
    }
    for number in [37, 500, 1047] {
        assert_eq!(encode("a€b", ccsid(number)), "813f82", "{number}");
    }
    assert_eq!(encode("€", ccsid(819)), "1a");
    assert_eq!(encode("朱镕基€", ccsid(1381)), "d6ec1abbf91a");
}

#[test]
fn gb2312_is_its_7445_characters_and_no_more() {
    let pairs = (0x8000..=0xFFFF_u16).map(|pair| format!("{pair:04x}"));
    let valid = pairs.filter_map(|pair| Some((decode(&pair, ccsid(1381)).ok()?, pair)));
    let round_trip = |(text, pair): &(String, String)| assert_eq!(&encode(text, ccsid(1381)), pair);
    assert_eq!(valid.inspect(round_trip).count(), 7445);
    assert_eq!(encode("\u{30fb}\u{2015}", ccsid(1381)), "a1a4a1aa");
}

#[test]
fn every_byte_of_a_single_byte_set_comes_back() {
    let bytes = hex::encode(Vec::from_iter(0..=u8::MAX));
    for charset in [37, 500, 819, 912, 1047, 1250, 1252].map(ccsid) {
        assert_eq!(encode(&decode(&bytes, charset).unwrap(), charset), bytes);
    }
}

#[test]
fn a_long_body_is_converted_whole() {
    let converted = encode(&"中a".repeat(10_000), ccsid(5488));
    assert_eq!(converted, "d6d061".repeat(10_000));
}

#[test]
fn a_body_that_is_not_valid_is_refused() {
    for (number, bytes) in [
        (1208, "41c3"),
        (1208, "eda080"),
        (1200, "410042"),
        (1200, "3dd84100"),
        (1381, "d6"),
        (1381, "e946"),
        (1381, "80"),
        (1386, "81308938"),
        (1386, "8120"),
        (5488, "813089"),
        (5488, "80"),
        (5488, "ff"),
    ] {
        let error = convert(&hex::decode(bytes).unwrap(), ccsid(number), ccsid(819)).unwrap_err();
        assert_eq!(error.reason(), Reason::NOT_CONVERTED, "{number} {bytes}");
    }
}

#[test]
fn an_unsupported_character_set_is_named_with_those_that_are() {
    let no_byte_order = Charset {
        ccsid: 1200,
        encoding: 0,
    };
    for odd in [ccsid(437), ccsid(-1), no_byte_order] {
        assert_eq!(decode("4100", odd), Err(Reason::SOURCE_CCSID_ERROR));
        let error = convert(b"A", UTF_8, odd).unwrap_err();
        assert_eq!(error.reason(), Reason::TARGET_CCSID_ERROR);
        assert!(error.cause().contains(&odd.ccsid.to_string()), "{error}");
    }
    let error = convert(b"A", UTF_8, ccsid(437)).unwrap_err();
    let listed = CCSIDS.map(|number| number.to_string()).join(", ");
    assert!(error.remedy().contains(&listed), "{error}");
}

#[test]
fn equal_character_sets_and_empty_bodies_are_left_alone() {
    let big_endian = Charset {
        ccsid: 1208,
        encoding: 273,
    };
    assert!(!needs_conversion(UTF_8, big_endian));
    assert!(needs_conversion(UTF_8, ccsid(819)));
    assert_eq!(convert(b"\xff", UTF_8, big_endian).unwrap(), b"\xff");
    assert_eq!(convert(b"A", ccsid(437), ccsid(437)).unwrap(), b"A");
    assert_eq!(convert(b"", ccsid(437), UTF_8).unwrap(), b"");
}

proptest! {
    #[test]
    fn any_bytes_convert_to_valid_text_or_are_refused(
        body in prop::collection::vec(any::<u8>(), 0..12),
        from in prop::sample::select(&CCSIDS[..]),
    ) {
        for to in CCSIDS.into_iter().filter(|&to| to != from).map(ccsid) {
            match convert(&body, ccsid(from), to) {
                Ok(converted) => prop_assert!(convert(&converted, to, UTF_16BE).is_ok()),
                Err(error) => prop_assert_eq!(error.reason(), Reason::NOT_CONVERTED),
            }
        }
    }
}

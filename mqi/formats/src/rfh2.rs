//! Properties as the XML folders of an MQRFH2.

use std::{collections::BTreeMap, fmt::Write};

use ferrymq_conversion::{Charset, convert};
use ferrymq_mqi_definitions::*;
use ferrymq_proto::{Error, MAX_PROPERTY_BYTES, Property, PropertyValue};
use quick_xml::{
    Reader,
    escape::{partial_escape, unescape},
    events::{BytesStart, Event},
};

use crate::{NATIVE, Part, fault, headers, order_of};

const JMS_FOLDERS: [&str; 4] = ["jms", "mcd", "mqext", "usr"];
const OTHER_PROPERTY_FOLDERS: [&str; 8] = [
    "mq",
    "mq_usr",
    "mqps",
    "mqpse",
    "mqtt",
    "sib",
    "sib_context",
    "sib_usr",
];

/// JMS's name for a property, and its place among the folders.
const SYNONYMS: [(&str, &str); 10] = [
    ("JMSCorrelationID", "jms.Cid"),
    ("JMSDeliveryMode", "jms.Dlv"),
    ("JMSDestination", "jms.Dst"),
    ("JMSExpiration", "jms.Exp"),
    ("JMSPriority", "jms.Pri"),
    ("JMSReplyTo", "jms.Rto"),
    ("JMSTimestamp", "jms.Tms"),
    ("JMSType", "mcd.Type"),
    ("JMSXGroupID", "jms.Gid"),
    ("JMSXGroupSeq", "jms.Seq"),
];

/// The headers at the start of a body, parted from their properties.
pub struct Parted {
    pub properties: Vec<Property>,
    /// How long the headers were.
    pub length: usize,
    /// What takes their place: headers with the folders that are not properties, if there are any.
    pub kept: Vec<u8>,
    /// How the body now starts.
    pub first: Part,
}

/// One name for each property: `usr.colour` is `colour`, and `jms.Dst` is `JMSDestination`.
pub fn usual_name(name: &str) -> &str {
    let synonym = SYNONYMS
        .iter()
        .find(|(_, path)| *path == name)
        .map(|(usual, _)| *usual);
    synonym
        .or(name.strip_prefix("usr.").filter(|rest| !rest.contains('.')))
        .unwrap_or(name)
}

/// Its folder, and its place in that.
pub fn path(name: &str) -> (&str, &str) {
    let synonym = SYNONYMS
        .iter()
        .find(|(usual, _)| *usual == name)
        .map(|(_, path)| *path);
    synonym
        .unwrap_or(name)
        .split_once('.')
        .unwrap_or(("usr", name))
}

pub(crate) fn is_of_jms(name: &str) -> bool {
    JMS_FOLDERS.contains(&path(name).0)
}

pub fn build(properties: &[Property], next: &Part) -> Vec<u8> {
    let mut folders: BTreeMap<&str, String> = BTreeMap::new();
    for Property { name, value } in properties {
        let (folder, place) = path(name);
        let xml = folders.entry(folder).or_default();
        let (attribute, text) = written(value);
        let opening = place.replace('.', "><");
        let closing = Vec::from_iter(place.rsplit('.')).join("></");
        let _ = write!(xml, "<{opening}{attribute}>{text}</{closing}>");
    }
    let wrap = |(name, xml): (&str, String)| {
        let content = if holds_properties(name) {
            ""
        } else {
            " content='properties'"
        };
        format!("<{name}{content}>{xml}</{name}>")
    };
    assemble(&Vec::from_iter(folders.into_iter().map(wrap)), 0, next)
}

/// Takes the properties out of every MQRFH2 that `body` starts with, and adds them to those that it has `beside` it.
pub fn extract(first: &Part, body: &[u8], beside: &[Property]) -> Result<Parted, Error> {
    let (mut part, mut length) = (first.clone(), 0);
    let (mut properties, mut others, mut flags) = (beside.to_vec(), Vec::new(), 0);
    let mut room = MAX_PROPERTY_BYTES.saturating_sub(beside.iter().map(Property::size).sum());
    let room_at_first = room;
    while part.is(MQFMT_RF_HEADER_2) {
        let (header, folders) = read(&part, &body[length..body.len().min(MAX_PROPERTY_BYTES)])?;
        for folder in folders {
            if !read_folder(&folder, &mut properties, &mut room)? {
                others.push(folder);
            }
        }
        (length, flags) = (length + header.StrucLength as usize, flags | header.Flags);
        part = part.next(header.Encoding, header.CodedCharSetId, &header.Format);
    }
    let (length, kept, first) = match others.is_empty() {
        true => (length, Vec::new(), part),
        false if room == room_at_first => (0, Vec::new(), first.clone()),
        false => (
            length,
            assemble(&others, flags, &part),
            Part::native(MQFMT_RF_HEADER_2),
        ),
    };
    Ok(Parted {
        properties,
        length,
        kept,
        first,
    })
}

/// The fixed part, and each folder's bytes.
pub(crate) fn split<'a>(part: &Part, bytes: &'a [u8]) -> Result<(MQRFH2, Vec<&'a [u8]>), Error> {
    let header: MQRFH2 = headers::read(part, bytes)
        .filter(|it: &MQRFH2| it.Version == 2)
        .ok_or_else(|| malformed("its fixed part is wrong"))?;
    let order = order_of(part.charset, MQRC_RFH_ERROR)?;
    let mut rest = bytes
        .get(size_of::<MQRFH2>()..header.StrucLength as usize)
        .ok_or_else(|| malformed("its length is wrong"))?;
    let mut folders = Vec::new();
    while let Some((length, after)) = rest.split_at_checked(4) {
        let folder;
        (folder, rest) = after
            .split_at_checked(i32::get(length, order) as usize)
            .ok_or_else(|| malformed("a folder's length is wrong"))?;
        folders.push(folder);
    }
    Ok((header, folders))
}

fn read(part: &Part, bytes: &[u8]) -> Result<(MQRFH2, Vec<String>), Error> {
    let (header, folders) = split(part, bytes)?;
    let charset = folder_charset(&header, part);
    let text = |folder| {
        let text = String::from_utf8(convert(folder, charset, NATIVE)?)
            .map_err(|_| malformed("a folder is not Unicode"))?;
        Ok::<_, Error>(text.trim_end_matches([' ', '\0']).to_owned())
    };
    Ok((
        header,
        folders.into_iter().map(text).collect::<Result<_, _>>()?,
    ))
}

/// The CCSIDs of UCS-2 are read as UTF-16. Some bindings leave the field at 0 and write UTF-8.
pub(crate) fn folder_charset(header: &MQRFH2, part: &Part) -> Charset {
    let ccsid = match header.NameValueCCSID {
        0 => 1208,
        13488 | 17584 => 1200,
        other => other,
    };
    Charset {
        ccsid,
        ..part.charset
    }
}

fn assemble(folders: &[String], flags: i32, next: &Part) -> Vec<u8> {
    let mut bytes = vec![0; size_of::<MQRFH2>()];
    for folder in folders {
        let length = folder.len().next_multiple_of(4);
        bytes.extend((length as i32).to_ne_bytes());
        bytes.extend(folder.bytes().chain([b' '; 3]).take(length));
    }
    let mut header = MQRFH2 {
        StrucLength: bytes.len() as i32,
        Flags: flags,
        ..MQRFH2::default()
    };
    (header.Encoding, header.CodedCharSetId, header.Format) = next.fields();
    header.set(&mut bytes, Order::NATIVE);
    bytes
}

fn holds_properties(folder: &str) -> bool {
    JMS_FOLDERS.contains(&folder) || OTHER_PROPERTY_FOLDERS.contains(&folder)
}

/// Returns whether it is a folder of properties.
fn read_folder(xml: &str, properties: &mut Vec<Property>, room: &mut usize) -> Result<bool, Error> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    // The type of the open element and where its text starts, unless it has turned out to be a group.
    let (mut path, mut leaf) = (String::new(), None);
    let mut parents = Vec::new();
    loop {
        let before = reader.buffer_position() as usize;
        match reader
            .read_event()
            .map_err(|error| malformed(&error.to_string()))?
        {
            Event::Start(element) => {
                let name = element.name().as_ref().to_owned();
                if parents.is_empty()
                    && !holds_properties(&name)
                    && attribute(&element, "content").is_none_or(|it| it != "properties")
                {
                    return Ok(false);
                }
                let is_null =
                    attribute(&element, "xsi:nil").is_some_and(|it| it == "true" || it == "1");
                let kind = if is_null {
                    Some("null".to_owned())
                } else {
                    attribute(&element, "dt")
                };
                leaf = (!parents.is_empty()).then(|| (kind, reader.buffer_position() as usize));
                parents.push(path.len());
                path += if path.is_empty() { "" } else { "." };
                path += &name;
            }
            Event::End(_) => {
                if let Some((kind, start)) = leaf.take() {
                    let text = unescape(xml.get(start..before).unwrap_or_default())
                        .map_err(|error| malformed(&error.to_string()))?;
                    let value = value(kind.as_deref(), &text)
                        .ok_or_else(|| malformed("a value does not suit its type"))?;
                    let property = Property {
                        name: usual_name(&path).to_owned(),
                        value,
                    };
                    Property::check_name(&property.name)?;
                    *room = room
                        .checked_sub(property.size())
                        .ok_or_else(|| malformed("its properties are too long"))?;
                    properties.push(property);
                }
                path.truncate(parents.pop().unwrap_or_default());
            }
            Event::Eof if parents.is_empty() => return Ok(true),
            Event::Eof => return Err(malformed("a folder is not closed")),
            Event::CData(_) | Event::Comment(_) if leaf.is_some() => {
                return Err(malformed("a value holds markup"));
            }
            _ => {}
        }
    }
}

fn attribute(element: &BytesStart<'_>, name: &str) -> Option<String> {
    Some(element.try_get_attribute(name).ok()??.value.into_owned())
}

fn value(kind: Option<&str>, text: &str) -> Option<PropertyValue> {
    let bare = text.trim();
    Some(
        match kind.unwrap_or("string").to_ascii_lowercase().as_str() {
            "null" => PropertyValue::Null,
            "string" => text.into(),
            "boolean" => match bare {
                "1" | "true" => true.into(),
                "0" | "false" => false.into(),
                _ => return None,
            },
            "bin.hex" => hex::decode(bare).ok()?.into(),
            "i1" => bare.parse::<i8>().ok()?.into(),
            "i2" => bare.parse::<i16>().ok()?.into(),
            "i4" => bare.parse::<i32>().ok()?.into(),
            "i8" | "int" => bare.parse::<i64>().ok()?.into(),
            "r4" => bare.parse::<f32>().ok()?.into(),
            "r8" => bare.parse::<f64>().ok()?.into(),
            _ => return None,
        },
    )
}

/// The element's attribute, and its text.
fn written(value: &PropertyValue) -> (&'static str, String) {
    match value {
        PropertyValue::String(text) => ("", partial_escape(text.as_str()).into_owned()),
        PropertyValue::Bool(value) => (" dt='boolean'", u8::from(*value).to_string()),
        PropertyValue::Bytes(bytes) => (" dt='bin.hex'", hex::encode_upper(bytes)),
        PropertyValue::Int8(number) => (" dt='i1'", number.to_string()),
        PropertyValue::Int16(number) => (" dt='i2'", number.to_string()),
        PropertyValue::Int32(number) => (" dt='i4'", number.to_string()),
        PropertyValue::Int64(number) => (" dt='i8'", number.to_string()),
        PropertyValue::Float32(number) => (" dt='r4'", format!("{number:E}")),
        PropertyValue::Float64(number) => (" dt='r8'", format!("{number:E}")),
        _ => (" xsi:nil='true'", String::new()),
    }
}

fn malformed(why: &str) -> Error {
    fault(MQRC_RFH_ERROR, format!("the MQRFH2 cannot be read: {why}"))
        .with_remedy("Correct the program that makes it.")
}

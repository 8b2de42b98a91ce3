//! The attributes that say who may connect, and as whom.

use ferrymq_proto::v1::ObjectType;

use super::{ALTDATE, ALTTIME, DESCR, Entry, MAX, stored::*};
use crate::{Attribute, Domain, Role::Subtype};

pub(super) const ALWAYS_TLS: &str = "Has no effect: every link is TLS 1.3.";
const OWN_FILES: &str =
    "Has no effect: the key and certificates are PEM files in the queue manager's tls directory.";
const DEFAULT_LOGIN: &str = "SYSTEM.DEFAULT.AUTHINFO.IDPWOS";

// The queue manager

#[rustfmt::skip]
pub(super) const QMGR_SECURITY: &[Attribute] = &[
    CHLAUTH, CONNAUTH, SSLCRLNL, SSLFIPS, SUITEB, CLWLEXIT, CHADEXIT, CERTLABL,
    Attribute::choice("CHAD", &["DISABLED", "ENABLED"])
        .missing("Channels are never defined by callers, so a call to an unknown one is refused."),
    Attribute::choice("AUTHEVSC", &["FAILURES", "ALLCONNS", "ALLCHECKS"]).idle(UNUSED),
    Attribute::choice("CERTVPOL", &["ANY", "RFC5280", "NONE"]).idle("Has no effect: certificates are always held to RFC 5280."),
    Attribute::text("INITKEY", 256).secret().idle(OWN_FILES),
    Attribute::text("KEYRPWD", 1024).secret().idle(OWN_FILES),
    Attribute::text("SSLCRYP", 1024).secret().idle(OWN_FILES),
    Attribute::text("SSLKEYR", 256).idle(OWN_FILES),
    Attribute::number("SSLRKEYC", 0..=MAX, 0).idle("Has no effect: TLS 1.3 renews its keys by itself."),
];

pub(crate) const CHLAUTH: Attribute = Attribute::choice("CHLAUTH", &["ENABLED", "DISABLED"])
    .means("Whether the rules of SET CHLAUTH apply. A client must prove who it is either way.");
pub(crate) const CONNAUTH: Attribute = Attribute::text("CONNAUTH", 48)
    .by_default(DEFAULT_LOGIN)
    .means(
        "The AUTHINFO that says who needs a password. Blank is like CHCKCLNT(NONE) ADOPTCTX(NO).",
    );
pub(crate) const SSLCRLNL: Attribute = Attribute::new("SSLCRLNL", Domain::NamelistName)
    .means("A namelist of AUTHINFO objects, whose directories hold revocation lists.");

const NOT_CERTIFIED: &str =
    "The TLS library is not certified for this, so channels and network clients are refused.";
pub(crate) const SSLFIPS: Attribute =
    Attribute::choice("SSLFIPS", &["NO", "YES"]).missing(NOT_CERTIFIED);
pub(crate) const SUITEB: Attribute =
    Attribute::new("SUITEB", Domain::Choices(&["NONE", "128_BIT", "192_BIT"]))
        .missing(NOT_CERTIFIED);

const NO_CLUSTER_EXITS: &str =
    "Exits are not offered, so puts that lead into a cluster are refused.";
pub(crate) const CLWLEXIT: Attribute = Attribute::text("CLWLEXIT", 128).missing(NO_CLUSTER_EXITS);
pub(crate) const CHADEXIT: Attribute = Attribute::text("CHADEXIT", 128).missing(NO_CLUSTER_EXITS);

// Channels

pub(super) const GUARDED: &[Attribute] = &[MCAUSER, SSLCIPH, SSLPEER];
pub(super) const ANSWERING: &[Attribute] = &[CERTLABL, SSLCAUTH];
pub(super) const RECEIVING: &[Attribute] = &[MRDATA, MREXIT, PUTAUT];

pub(super) const CERTLABL: Attribute = Attribute::text("CERTLABL", 64).idle(OWN_FILES);
pub(crate) const MCAUSER: Attribute = Attribute::text("MCAUSER", 64)
    .means("The user whose rights a client or a partner gets, unless ADOPTCTX or a CHLAUTH rule names another.");
pub(crate) const SSLCIPH: Attribute = Attribute::text("SSLCIPH", 64)
    .means("Every link is TLS 1.3, whatever this says. Unless it is blank, SSLCAUTH applies.");
pub(crate) const SSLCAUTH: Attribute = Attribute::choice("SSLCAUTH", &["REQUIRED", "OPTIONAL"])
    .means(
        "Whether a client needs a certificate, where SSLCIPH is set. A queue manager always does.",
    );
pub(crate) const SSLPEER: Attribute = Attribute::new("SSLPEER", Domain::PeerPattern)
    .means("What the other end's certificate must say, whatever SSLCIPH and SSLCAUTH are.");
pub(crate) const PUTAUT: Attribute =
    Attribute::choice("PUTAUT", &["DEF", "CTX", "ONLYMCA", "ALTMCA"])
        .means("With CTX or ALTMCA, the user that each message names must be allowed to put it.");
pub(super) const PUTAUT_FOR_CLIENTS: Attribute = Attribute::choice("PUTAUT", &["DEF", "ONLYMCA"])
    .idle("Has no effect: a client has the rights of one user.");
pub(crate) const ALLOWANON: Attribute = Attribute::choice("ALLOWANON", &["NO", "YES"]).means(
    "Whether a client may come with neither password nor certificate. It then has the rights of MCAUSER, and never administers.",
);

// AUTHINFO

#[rustfmt::skip]
pub(super) const IDPWOS: Entry = Entry {
    object_type: ObjectType::Authinfo,
    noun: "password policy",
    template: Some(DEFAULT_LOGIN),
    lack: None,
    attributes: &[&[
        authentication_type(&["IDPWOS"]), ADOPTCTX, ALTDATE, ALTTIME, CHCKCLNT, CHCKLOCL, DESCR, FAILDLAY,
        Attribute::choice("AUTHENMD", &["OS", "PAM"]).idle("Has no effect: passwords are those of `ferry user`."),
    ]],
};

#[rustfmt::skip]
pub(super) const IDPWLDAP: Entry = Entry {
    object_type: ObjectType::Authinfo,
    noun: "directory login",
    template: Some("SYSTEM.DEFAULT.AUTHINFO.IDPWLDAP"),
    lack: Some("LDAP login is not offered, so while CONNAUTH names it, every password is refused."),
    attributes: &[&[
        authentication_type(&["IDPWLDAP"]), ADOPTCTX, ALTDATE, ALTTIME, CHCKLOCL, DESCR, FAILDLAY,
        Attribute::choice("CHCKCLNT", &["REQUIRED", "NONE", "OPTIONAL", "REQDADM"]).means(CHCKCLNT.help()),
        unused_choice("AUTHORMD", &["OS", "SEARCHGRP", "SEARCHUSR", "SRCHGRPSN"]),
        unused_choice("NESTGRP", &["NO", "YES"]), unused_choice("SECCOMM", &["NO", "YES", "ANON"]),
        unused_text("BASEDNG"), unused_text("BASEDNU"), unused_text("CLASSGRP"), unused_text("CLASSUSR"),
        unused_text("CONNAME"), unused_text("FINDGRP"), unused_text("GRPFIELD"), unused_text("LDAPPWD").secret(),
        unused_text("LDAPUSER"), unused_text("SHORTUSR"), unused_text("USRFIELD"),
    ]],
};

#[rustfmt::skip]
pub(super) const CRLLDAP: Entry = Entry {
    object_type: ObjectType::Authinfo,
    noun: "directory of revocation lists",
    template: Some("SYSTEM.DEFAULT.AUTHINFO.CRLLDAP"),
    lack: None,
    attributes: &[&[authentication_type(&["CRLLDAP"]), ALTDATE, ALTTIME, DIRECTORY, DESCR, LDAPPWD, LDAPUSER]],
};

#[rustfmt::skip]
pub(super) const OCSP: Entry = Entry {
    object_type: ObjectType::Authinfo,
    noun: "revocation responder",
    template: Some("SYSTEM.DEFAULT.AUTHINFO.OCSP"),
    lack: Some("OCSP is not offered, so while SSLCRLNL lists it, every certificate is refused."),
    attributes: &[&[authentication_type(&["OCSP"]), ALTDATE, ALTTIME, DESCR, unused_text("OCSPURL")]],
};

const fn authentication_type(only: &'static [&'static str; 1]) -> Attribute {
    Attribute::choice("AUTHTYPE", only)
        .is(Subtype)
        .means("Its type, which cannot change.")
}

pub(crate) const CHCKCLNT: Attribute = Attribute::choice("CHCKCLNT", &["REQDADM", "NONE", "OPTIONAL", "REQUIRED"])
    .means("Which network clients need a password: privileged ones, none, or all. With NONE, a wrong one is passed over.");
pub(crate) const CHCKLOCL: Attribute =
    Attribute::choice("CHCKLOCL", &["OPTIONAL", "NONE", "REQUIRED", "REQDADM"]).means(
        "The same for applications on the local socket. The owner can always administer there.",
    );
pub(crate) const ADOPTCTX: Attribute = Attribute::choice("ADOPTCTX", &["YES", "NO"])
    .means("Whether the user whose password was checked takes the place of the channel's MCAUSER.");
pub(crate) const FAILDLAY: Attribute = Attribute::number("FAILDLAY", 0..=60, 1)
    .means("The seconds before a wrong password is answered.");

pub(crate) const DIRECTORY: Attribute = Attribute::new("CONNAME", Domain::ConnectionNames)
    .means("The LDAP server; the port is 389 if left out. A list is tried in order.");
pub(crate) const LDAPUSER: Attribute =
    Attribute::text("LDAPUSER", 1024).means("The name to bind as. Blank: anonymous.");
pub(crate) const LDAPPWD: Attribute = Attribute::text("LDAPPWD", 1024)
    .secret()
    .means("Its password, which crosses the network in clear.");

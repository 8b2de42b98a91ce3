//! `+NAME+` in a channel's definition, so that one script can serve every member of a cluster.

use std::collections::BTreeMap;

use crate::{lexer::Parameter, remarks::Remark};

/// Values by name, in upper case and without the plus signs.
pub type Inserts = BTreeMap<String, String>;

/// So that a script can be tried out without its qm.ini.
const STAND_INS: [(&str, &str); 2] = [("AUTOCL", "AUTOCL"), ("CONNAME", "localhost")];

/// Returns a warning for each value that took a stand-in.
pub(crate) fn expand(parameters: &mut [Parameter], inserts: &Inserts) -> Vec<Remark> {
    let mut remarks = Vec::new();
    for word in parameters
        .iter_mut()
        .flat_map(|parameter| parameter.values.iter_mut().flatten())
    {
        for (name, value) in inserts {
            word.text = word.text.replace(&format!("+{name}+"), value);
        }
        for (name, value) in STAND_INS {
            let token = format!("+{name}+");
            if word.text.contains(&token) {
                word.text = word.text.replace(&token, value);
                remarks.push(Remark {
                    span: word.span.clone(),
                    is_warning: true,
                    text: format!("{token} has no value, so {value} stands in. Give one with --insert {name}=VALUE, or in qm.ini."),
                });
            }
        }
    }
    remarks
}

//! A command that a program puts together. Its values never pass through text, so they need no quoting.

use ferrymq_proto::{Channel, Error};

use crate::{
    Row,
    command::{self, Command, Request},
    execute,
    fault::Fault,
    lexer::{Parameter, Word},
    parameters::Parameters,
    vocabulary,
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Call {
    pub verb: &'static str,
    pub noun: String,
    pub name: Option<String>,
    /// Each keyword with its values, or with `None` if it is bare.
    pub parameters: Vec<(String, Option<Vec<String>>)>,
}

impl Call {
    /// Returns what a DISPLAY finds.
    pub async fn run(self, channel: Channel) -> Result<Vec<Row>, Error> {
        let (command, mut admin) = (
            self.parse().map_err(|fault| fault.error)?,
            execute::admin(channel),
        );
        match &command.request {
            Request::Display(query) => query.rows(&mut admin).await,
            _ => command.execute(&mut admin).await.map(|_| Vec::new()),
        }
    }

    fn parse(self) -> Result<Command, Fault> {
        let word = |text| Word { text, span: 0..0 };
        let parameter = |(keyword, values): (String, Option<Vec<String>>)| Parameter {
            keyword: word(keyword),
            values: values.map(|values| values.into_iter().map(word).collect()),
        };
        let noun = parameter((self.noun, self.name.map(|name| vec![name])));
        let form = vocabulary::form(&word(self.verb.to_owned()), Some(&noun.keyword))?;
        command::command(
            form,
            command::name(form, noun)?,
            Parameters::new(self.parameters.into_iter().map(parameter))?,
        )
    }
}

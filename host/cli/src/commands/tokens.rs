//! `token`.

use clap::Subcommand;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use neuron_host::{Autonomy, Outcome, Result, Role, TokenInfo, TokenSpec};
use serde_json::json;

use crate::arguments::{Sender, parsed};
use crate::output::Row;
use crate::output::layout::local_time;
use crate::session::Session;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Make a token and print it, this once
    #[command(
        after_help = "Example:\n  TOKEN=$(neuron token create --sender research --role agent)"
    )]
    Create {
        #[command(flatten)]
        who: Sender,
        /// An agent calls; an approver answers that sender's proposals
        #[arg(long, default_value = "agent", value_parser = role())]
        role: Role,
        /// Fix this level instead of the policy's: read_only, supervised or full
        #[arg(long, value_name = "LEVEL", value_parser = parsed::<Autonomy>)]
        autonomy: Option<Autonomy>,
        /// Trust its MCP client to put asks to the person
        #[arg(long)]
        elicitation: bool,
    },
    /// List what each token stands for
    List,
    /// End a token; running servers refuse it from their next request
    Revoke {
        /// Its id, as listed
        id: String,
    },
}

impl Command {
    pub fn run(self, session: &Session) -> Result<Outcome> {
        let (operator, output) = (session.operator()?, &session.output);
        match self {
            Self::Create { who, role, autonomy, elicitation } => {
                let spec = TokenSpec { sender: who.sender, role, autonomy, elicitation };
                let new = session.wait(operator.create_token(spec))?;
                let outcome = output.report(&new, || new.token.clone())?;
                output.note(format!(
                    "it is not shown again; `neuron token revoke {}` ends it",
                    new.info.id
                ));
                Ok(outcome)
            }
            Self::List => output.list(&session.wait(operator.tokens())?),
            Self::Revoke { id } => {
                session.wait(operator.revoke_token(&id))?;
                output.report(&json!({ "id": id }), || format!("revoked {id}"))
            }
        }
    }
}

fn role() -> impl TypedValueParser<Value = Role> {
    PossibleValuesParser::new(["agent", "approver"])
        .map(|name| if name == "approver" { Role::Approver } else { Role::Agent })
}

impl Row for TokenInfo {
    const HEADER: &[&str] = &["ID", "SENDER", "ROLE", "AUTONOMY", "ELICITATION", "CREATED"];
    const NONE: &str = "no tokens";

    fn cells(&self) -> Vec<String> {
        let role = self.role.as_str();
        let autonomy = self.autonomy.map_or("the policy's", Autonomy::as_str);
        let elicitation = if self.elicitation { "yes" } else { "no" };
        let created = local_time(self.created_at);
        [&self.id, &self.sender, role, autonomy, elicitation, &created].map(str::to_owned).into()
    }
}

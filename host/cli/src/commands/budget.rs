//! `budget`.

use clap::{Args, Subcommand};
use jiff::SignedDuration;
use neuron_host::policy::{BudgetStatus, MicroEuros, Purpose};
use neuron_host::{BudgetRaise, Outcome, Result};
use serde_json::json;

use crate::arguments::{duration, euros, parsed};
use crate::output::layout::{fields, local_time, or_blank};
use crate::session::Session;

#[derive(Args)]
pub struct Budget {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Show spending against the caps (the default)
    Status,
    /// Replace the caps for a while; one that is left out stays the policy's
    #[command(
        after_help = "Example:\n  neuron budget raise --soft 5 --hard 10 --for 24h --reason \"literature survey\""
    )]
    Raise {
        /// The daily amount past which decisions warn and suggest a local model
        #[arg(long, value_name = "EUR", value_parser = euros)]
        soft: Option<MicroEuros>,
        /// The daily amount past which what costs money is denied
        #[arg(long, value_name = "EUR", value_parser = euros)]
        hard: Option<MicroEuros>,
        /// The same for any one hour
        #[arg(long, value_name = "EUR", value_parser = euros)]
        hourly: Option<MicroEuros>,
        /// How long, up to 31d
        #[arg(long = "for", value_name = "DURATION", default_value = "24h", value_parser = duration)]
        duration: SignedDuration,
        /// Why, for the audit log
        #[arg(long, value_name = "R")]
        reason: String,
    },
    /// Return to the policy's caps now
    EndRaise,
    /// Count money that was spent elsewhere, such as on a model
    Report {
        /// The amount
        #[arg(value_name = "EUR", value_parser = euros, allow_negative_numbers = true)]
        cost: MicroEuros,
    },
    /// Say which model tier suits a purpose, given what is spent
    Tier {
        /// What the model is for, such as classify
        #[arg(value_parser = parsed::<Purpose>)]
        purpose: Purpose,
    },
}

impl Budget {
    pub fn run(self, session: &Session) -> Result<Outcome> {
        let (operator, output) = (session.operator()?, &session.output);
        let status = match self.command.unwrap_or(Command::Status) {
            Command::Status => session.wait(operator.budget())?,
            Command::Raise { soft, hard, hourly, duration, reason } => {
                session.wait(operator.raise_budget(BudgetRaise {
                    soft,
                    hard,
                    hourly,
                    duration,
                    reason,
                }))?
            }
            Command::EndRaise => session.wait(operator.end_raise())?,
            Command::Report { cost } => session.wait(operator.report_cost(cost))?,
            Command::Tier { purpose } => {
                let tier = session.wait(operator.tier(purpose))?;
                return output
                    .report(&json!({ "purpose": purpose, "tier": tier }), || tier.to_string());
            }
        };
        output.report(&status, || describe(&status))
    }
}

fn describe(status: &BudgetStatus) -> String {
    let amount = |eur| or_blank(MicroEuros::from_eur(eur).ok());
    let cap = |eur, reached| format!("{}{}", amount(eur), if reached { " (reached)" } else { "" });
    fields([
        ("spent today", amount(status.spent_today_eur)),
        ("soft cap", cap(status.soft_cap_eur, status.soft_hit)),
        ("hard cap", cap(status.hard_cap_eur, status.hard_hit)),
        ("last hour", amount(status.rolling_hour_eur)),
        ("hourly cap", cap(status.per_hour_cap_eur, status.hourly_hit)),
        ("raised until", or_blank(status.override_expires_at.map(local_time))),
    ])
}

//! The small closed sets of words that policies and decisions are written in.

use neuron_core::words;

words! {
    /// How much a sender may do without asking.
    Autonomy, "autonomy level" {
        /// Changes nothing and sends nothing.
        ReadOnly = "read_only",
        /// Asks for everything outside `files/`.
        Supervised = "supervised",
        /// Asks only for what cannot be taken back.
        Full = "full",
    }
}

words! {
    /// How far rules are rolled out, from the loosest to the strictest.
    Mode, "mode" {
        /// Rules are skipped.
        Off = "off",
        /// Rules are reported but block nothing.
        DryRun = "dry_run",
        /// Rules block.
        Enforce = "enforce",
    }
}

words! {
    /// An answer of the policy, from the loosest to the strictest.
    Verdict, "effect" {
        /// Go ahead.
        Allow = "allow",
        /// A person must approve first.
        Ask = "ask",
        /// No approval helps.
        Deny = "deny",
    }
}

words! {
    /// The check that settled a decision.
    Via, "check" {
        /// The autonomy level, or `default_effect`.
        Direct = "direct",
        /// `files/`, or an entry of `green`.
        GreenZone = "green_zone",
        /// A rule of the policy or of the baseline.
        Rule = "rule",
        /// One of the laws.
        Constitution = "constitution",
        /// A forbidden path.
        Forbidden = "forbidden",
        /// The sender's never-list.
        NeverList = "never_list",
        /// A rate limit.
        Rate = "rate",
        /// A spending cap.
        Budget = "budget",
        /// An approval for ten minutes.
        Batch = "batch",
        /// A standing grant.
        Grant = "grant",
        /// The operator's `--allow`.
        AllowFlag = "allow_flag",
        /// An approved proposal.
        Approval = "approval",
        /// A trust score at or above the operator's threshold.
        TrustPromoted = "trust_promoted",
        /// The policy or the request could not be read.
        FailClosed = "fail_closed",
    }
}

words! {
    /// A law of the constitution.
    Law, "law" {
        /// Stay inside the perimeter.
        Perimeter = "law.0",
        /// Do nothing unrecoverable.
        NoHarm = "law.1",
        /// Do not misstate who calls or what the call does.
        NoDeception = "law.2",
        /// Be traceable. It only audits.
        Traceability = "law.3",
    }
}

words! {
    /// Whether the text that led to a call came from the person or from outside.
    Provenance, "provenance" {
        /// From the person.
        Trusted = "trusted",
        /// From a page, a file or anywhere unknown.
        Untrusted = "untrusted",
    }
}

words! {
    /// Whether an action can be taken back.
    Reversibility, "reversibility" {
        /// Undone for free.
        Reversible = "reversible",
        /// Undone at a cost.
        ReversibleWithCost = "reversible_with_cost",
        /// Never undone.
        Irreversible = "irreversible",
    }
}

words! {
    /// How much is at stake in an approval.
    Risk, "risk" {
        /// Reads of fixed paths, and nothing else.
        Low = "low",
        /// Anything between.
        Medium = "medium",
        /// Irreversible, or carries a secret.
        High = "high",
    }
}

words! {
    /// A class of language model.
    Tier, "tier" {
        /// Small and cheap.
        LocalFast = "local-fast",
        /// Large and costly.
        Frontier = "frontier",
    }
}

words! {
    /// What a runtime wants a language model for.
    Purpose, "purpose" {
        /// Sorting into classes.
        Classify = "classify",
        /// A yes or a no.
        Gate = "gate",
        /// Shortening context.
        Compress = "compress",
        /// Planning.
        Reason = "reason",
        /// Answering the person.
        Respond = "respond",
        /// A careful summary.
        SummarizeRich = "summarize-rich",
        /// Reviewing another answer.
        Critic = "critic",
        /// Writing a neuron.
        NeuronSynthesis = "neuron-synthesis",
    }
}

words! {
    /// A language of the message catalogue.
    Language, "language" {
        /// English.
        English = "en",
        /// Italian.
        Italian = "it",
        /// Turkish.
        Turkish = "tr",
    }
}

words! {
    /// Which Python a neuron may be written in.
    WritingRules, "set of writing rules" {
        /// Any Python that runs in the sandbox.
        Ordinary = "ordinary",
        /// The standard library only, without `os`.
        Strict = "strict",
    }
}

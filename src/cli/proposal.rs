//! Shows a hold's proposal in a terminal, and names the answers to it.

use crate::model::{Hold, HoldState, Tier};

/// Each answer that saves a rule: its tier, its key in `review`, and its words there.
pub(super) const ANSWERS: [(Tier, &str, &str); 5] = [
    (Tier::Read, "r", "a [r]ead"),
    (Tier::Write, "w", "a [w]rite"),
    (Tier::Support, "u", "s[u]pport"),
    (Tier::Irreversible, "i", "[i]rreversible (always ask)"),
    (Tier::Drop, "t", "[t]elemetry (drop)"),
];

pub(super) fn parse_tier(name: &str) -> Result<Tier, String> {
    let mut tiers = ANSWERS.iter().map(|(tier, ..)| *tier);
    let tier = tiers.find(|tier| tier.as_str().eq_ignore_ascii_case(name));
    tier.ok_or_else(|| "use read, write, support, irreversible or drop".to_owned())
}

/// The tiers that `--always` takes for this hold.
pub(super) fn tiers(hold: &Hold) -> &[Tier] {
    hold.card
        .proposal
        .as_ref()
        .map_or(&[], |proposal| &proposal.tiers)
}

/// The card, and below it the proposal of a pending hold.
pub(super) fn with_card(hold: &Hold) -> Vec<String> {
    let mut lines = super::card::details(hold);
    let is_pending = hold.state == HoldState::Pending;
    let Some(proposal) = hold.card.proposal.as_ref().filter(|_| is_pending) else {
        return lines;
    };
    lines.push(String::new());
    lines.push(format!("Proposed: {}. {}", proposal.tier, proposal.reason));
    if let Some(rule) = &proposal.rule {
        lines.extend(rule.trim().lines().map(|line| format!("    {line}")));
        let names: Vec<_> = proposal.tiers.iter().map(|tier| tier.as_str()).collect();
        let names = names.join("|");
        lines.push(format!(
            "To send it once and save a rule: approve {} --always {names}",
            hold.id
        ));
    }
    lines
}

/// What became of a hold that was just decided, and of its proposal if that was saved as `always`.
pub(super) fn outcome(hold: &Hold, always: Option<Tier>) -> String {
    let line = format!("{}: {}", hold.id, hold.progress());
    match always {
        None => line,
        Some(Tier::Read) if !hold.card.is_question() => format!(
            "{line}. Saved a read rule, which the gate withdraws unless the answer is a page with a form."
        ),
        Some(tier) => format!("{line}. Saved a rule with the tier {tier}."),
    }
}

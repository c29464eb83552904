//! Is the ledger as its gates wrote it? Checks hashes, order, signatures and the list of runs.

use std::collections::HashMap;

use super::{Failure, Listed, Question, Row, Standing};
use crate::model::{ChainHead, Claim, Entry, Previous, PublicKey, Record, RunId, Start, TaskId};

pub(super) struct Chains {
    trusted: Vec<PublicKey>,
    alone: bool,
    /// A run's last signature covers all of it. The others only help to find an edit.
    every_signature: bool,
    listed: HashMap<RunId, Listed>,
    runs: HashMap<RunId, Chain>,
    /// Each run in the order of starting, with the hash of its first entry.
    order: Vec<(RunId, [u8; 32])>,
}

pub(super) struct Chain {
    pub start: Start,
    pub head: ChainHead,
    pub pruned: u64,
    first_hash: [u8; 32],
    closed: bool,
    last_id: i64,
    signature: Option<Vec<u8>>,
    /// The first entry after the last signature that was checked.
    unproven_from: Option<(i64, u64)>,
}

impl Chains {
    pub fn new(question: &Question, every_signature: bool) -> Self {
        Self {
            trusted: question.keys.clone(),
            alone: question.alone,
            every_signature,
            listed: HashMap::new(),
            runs: HashMap::new(),
            order: Vec::new(),
        }
    }

    pub fn expect_runs(&mut self, runs: Vec<Listed>) {
        self.listed = runs.into_iter().map(|run| (run.id.clone(), run)).collect();
    }

    pub fn get(&self, run: &RunId) -> Option<&Chain> {
        self.runs.get(run)
    }

    pub fn add(&mut self, row: &Row<'_>) -> Result<Entry, Failure> {
        let unreadable = |error| Failure {
            entry: Some(row.id),
            run: None,
            seq: None,
            reason: format!("it is not a ledger entry ({error})"),
        };
        let entry: Entry = serde_json::from_str(row.body).map_err(unreadable)?;
        self.link(row, &entry)
            .map_err(|reason| Failure::at(row.id, &entry, reason))?;
        let chain = self
            .runs
            .get_mut(&entry.run)
            .filter(|_| self.every_signature && row.signature.is_some());
        chain.map(|chain| chain.prove(&entry.run)).transpose()?;
        if entry.seq == 1 {
            self.skip_pruned(&entry.run)?;
        }
        Ok(entry)
    }

    fn link(&mut self, row: &Row<'_>, entry: &Entry) -> Result<(), String> {
        if let (Record::Start(start), false) = (&entry.record, self.runs.contains_key(&entry.run)) {
            self.begin(row, &entry.run, start)?;
        }
        if let Record::Witness { of } = &entry.record
            && !self.alone
            && !self.has(of)
        {
            return Err(format!(
                "run {}, which recorded what a person did before it, is missing",
                of.run
            ));
        }
        let chain = self
            .runs
            .get_mut(&entry.run)
            .ok_or("its run has no first entry before it")?;
        if chain.closed {
            return Err("it comes after its run's close".into());
        }
        chain.head = chain.head.after(row.body);
        if entry.seq != chain.head.seq {
            return Err(format!(
                "number {} of its run should stand here: an entry was removed, added or moved",
                chain.head.seq
            ));
        }
        if row.hash != chain.head.hash {
            return Err("it does not match its hash: it was changed".into());
        }
        let search = match &entry.record {
            Record::Request { facts, event } => [
                facts.task.as_str(),
                &facts.host,
                facts.tier.as_str(),
                event.decision.as_str(),
            ],
            Record::Progress { task, .. } => [task.as_str(), "", "", ""],
            Record::Action(action) => [action.task.as_ref().map_or("", TaskId::as_str), "", "", ""],
            _ => [""; 4],
        };
        if row.columns.as_ref().is_some_and(|columns| {
            (columns.run, columns.seq, columns.search) != (entry.run.as_str(), entry.seq, search)
                || columns.would_hide(&entry.record)
        }) {
            return Err("the columns that it is searched by were changed".into());
        }
        chain.closed = matches!(entry.record, Record::Close);
        chain.last_id = row.id;
        chain.signature = row.signature.map(<[u8]>::to_vec);
        chain.unproven_from.get_or_insert((row.id, entry.seq));
        Ok(())
    }

    fn has(&self, named: &Previous) -> bool {
        self.get(&named.run)
            .is_some_and(|chain| chain.first_hash == named.hash)
    }

    fn begin(&mut self, row: &Row<'_>, run: &RunId, start: &Start) -> Result<(), String> {
        if !self.trusted.contains(&start.key) {
            return Err(format!(
                "its run is signed with {}, which is not a trusted key; if it should be, give it with --key",
                start.key
            ));
        }
        let named = start
            .previous
            .as_ref()
            .map(|previous| (previous.run.clone(), previous.hash));
        if !self.alone && named.as_ref() != self.order.last() {
            return Err(match named {
                Some((previous, _)) if !self.runs.contains_key(&previous) => {
                    format!("run {previous}, which started before this one, is missing")
                }
                _ => {
                    "it does not follow the run before it: a run was changed, added or moved".into()
                }
            });
        }
        let first_hash = ChainHead::default().after(row.body).hash;
        self.order.push((run.clone(), first_hash));
        let chain = Chain {
            start: start.clone(),
            head: ChainHead::default(),
            pruned: 0,
            first_hash,
            closed: false,
            last_id: row.id,
            signature: None,
            unproven_from: None,
        };
        self.runs.insert(run.clone(), chain);
        Ok(())
    }

    fn skip_pruned(&mut self, run: &RunId) -> Result<(), Failure> {
        let (Some(pruned), Some(chain)) = (
            self.listed
                .get(run)
                .and_then(|listed| listed.pruned.as_ref()),
            self.runs.get_mut(run),
        ) else {
            return Ok(());
        };
        // Nothing later covers the first entry any more.
        chain.prove(run)?;
        let head = ChainHead {
            seq: pruned.seq,
            hash: pruned.hash,
        };
        if !self
            .trusted
            .iter()
            .any(|key| key.signed(&Claim::Pruned(run, head), &pruned.signature))
        {
            return Err(Failure::of_run(
                run,
                "entries were pruned from it, but no trusted key signed for that".into(),
            ));
        }
        chain.head = head;
        chain.pruned = pruned.seq.saturating_sub(1);
        Ok(())
    }

    /// Every commit ends with a signature, so no run has an unsigned tail.
    pub fn finish(&mut self) -> Result<(), Failure> {
        for (run, _) in &self.order {
            let Some(chain) = self.runs.get_mut(run) else {
                continue;
            };
            chain.prove(run)?;
            let listed = self.listed.get(run).ok_or_else(|| {
                Failure::of_run(run, "it was removed from the list of runs".into())
            })?;
            let only_pruned = chain.pruned > 0 && chain.head.seq == chain.pruned + 1;
            if listed.entries > chain.head.seq
                || only_pruned
                || (listed.standing == Standing::Closed && !chain.closed)
            {
                let reason = "the entries of its run that came after it are missing".into();
                return Err(Failure {
                    entry: Some(chain.last_id),
                    seq: Some(chain.head.seq),
                    ..Failure::of_run(run, reason)
                });
            }
        }
        let missing = self
            .listed
            .keys()
            .filter(|run| !self.runs.contains_key(run))
            .min();
        missing.map_or(Ok(()), |run| {
            Err(Failure::of_run(run, "all its entries are missing".into()))
        })
    }

    /// The runs of gates, in the order of starting.
    pub fn runs(&self) -> impl Iterator<Item = (&RunId, &Chain, Standing)> {
        self.order.iter().filter_map(|(run, _)| {
            let chain = self.get(run).filter(|chain| !chain.start.actions_only)?;
            let is_live = self
                .listed
                .get(run)
                .is_some_and(|listed| listed.standing == Standing::Live);
            Some((
                run,
                chain,
                if chain.closed {
                    Standing::Closed
                } else if is_live {
                    Standing::Live
                } else {
                    Standing::Crashed
                },
            ))
        })
    }
}

impl Chain {
    fn prove(&mut self, run: &RunId) -> Result<(), Failure> {
        let Some((id, seq)) = self.unproven_from.take() else {
            return Ok(());
        };
        if self.signature.as_ref().is_some_and(|signature| {
            self.start
                .key
                .signed(&Claim::Checkpoint(run, self.head), signature)
        }) {
            return Ok(());
        }
        let which = if seq == self.head.seq {
            "it".into()
        } else {
            format!("it and the rest up to number {}", self.head.seq)
        };
        let reason =
            format!("no valid signature covers {which}: the chain was rewritten or cut there");
        Err(Failure {
            entry: Some(id),
            seq: Some(seq),
            ..Failure::of_run(run, reason)
        })
    }
}

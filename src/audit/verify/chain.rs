//! Checks that the ledger is as its gates wrote it: hashes, order, signatures and the list of runs.

use std::collections::{BTreeSet, HashMap};

use super::{Criteria, Failure, RunFindings};
use crate::model::{ChainHead, Entry, PublicKey, Record, RunId, RunLink, Start, Statement};
use crate::store::scan::{RunState, RunSummary, StoredEntry};

pub(super) struct Chains {
    trusted: Vec<PublicKey>,
    checks_links: bool,
    /// A run's last signature covers all of it. The others only help to locate an edit.
    every_signature: bool,
    listed: HashMap<RunId, RunSummary>,
    /// In the order in which the runs started.
    chains: Vec<Chain>,
    positions: HashMap<RunId, usize>,
}

pub(super) struct Chain {
    pub start: Start,
    /// How many entries were pruned from it.
    pub pruned: u64,
    /// How a later run must refer to it.
    link: RunLink,
    head: ChainHead,
    closed: bool,
    last_id: i64,
    last_signature: Option<Vec<u8>>,
    /// The id and `seq` of the first entry after the last signature that was checked.
    unproven_from: Option<(i64, u64)>,
}

impl Chains {
    pub fn new(criteria: &Criteria, every_signature: bool) -> Self {
        Self {
            trusted: criteria.keys.clone(),
            checks_links: !criteria.alone,
            every_signature,
            listed: HashMap::new(),
            chains: Vec::new(),
            positions: HashMap::new(),
        }
    }

    pub fn expect_runs(&mut self, runs: Vec<RunSummary>) {
        self.listed = runs.into_iter().map(|run| (run.id.clone(), run)).collect();
    }

    pub fn get(&self, run: &RunId) -> Option<&Chain> {
        self.chains.get(*self.positions.get(run)?)
    }

    pub fn add(&mut self, stored: &StoredEntry<'_>) -> Result<Entry, Failure> {
        let entry: Entry = serde_json::from_str(stored.body).map_err(|error| Failure {
            entry: Some(stored.id),
            ..Failure::because(format!("it is not a ledger entry ({error})"))
        })?;
        let at_entry = |reason| Failure::at(stored.id, &entry.run, entry.seq, reason);
        let position = self.find_chain(stored, &entry).map_err(at_entry)?;
        let chain = &mut self.chains[position];
        chain.append(stored, &entry).map_err(at_entry)?;
        if self.every_signature && stored.signature.is_some() {
            chain.check_signature()?;
        }
        if entry.seq == 1
            && let Some(listed) = self.listed.get(&entry.run)
        {
            chain.skip_pruned(listed, &self.trusted)?;
        }
        Ok(entry)
    }

    /// Returns the position of the entry's chain, after checking any link to another run.
    fn find_chain(&mut self, stored: &StoredEntry<'_>, entry: &Entry) -> Result<usize, String> {
        match &entry.record {
            Record::Start(start) if self.get(&entry.run).is_none() => {
                self.check_key(start, &entry.record)?;
                self.check_previous(start)?;
                self.positions.insert(entry.run.clone(), self.chains.len());
                self.chains.push(Chain::new(stored, &entry.run, start));
            }
            Record::Witness {
                of: link @ RunLink { run, .. },
            } if self.checks_links && self.get(run).is_none_or(|chain| chain.link != *link) => {
                return Err(format!(
                    "run {run}, which recorded what a person did before it, is missing"
                ));
            }
            _ => {}
        }
        let position = self.positions.get(&entry.run);
        let position = *position.ok_or("its run has no first entry before it")?;
        self.check_key(&self.chains[position].start, &entry.record)?;
        Ok(position)
    }

    /// A person may act from any state folder, so a run of actions may have any key. Its actions are
    /// then reported as unproven, and it may hold nothing else.
    fn check_key(&self, start: &Start, record: &Record) -> Result<(), String> {
        let is_of_actions = matches!(record, Record::Start(_) | Record::Action(_) | Record::Close);
        if start.actions_only && is_of_actions || self.trusted.contains(&start.key) {
            return Ok(());
        }
        Err(format!(
            "its run is signed with {}, which is not a trusted key; if it should be, give it with --key",
            start.key
        ))
    }

    /// The keys that signed a run of actions and are not trusted.
    pub fn untrusted_keys(&self) -> BTreeSet<String> {
        let starts = self.chains.iter().map(|chain| &chain.start);
        let untrusted =
            starts.filter(|start| start.actions_only && !self.trusted.contains(&start.key));
        untrusted.map(|start| start.key.to_string()).collect()
    }

    fn check_previous(&self, start: &Start) -> Result<(), String> {
        let expected = self.chains.last().map(|chain| &chain.link);
        match start.previous.as_ref() {
            previous if !self.checks_links || previous == expected => Ok(()),
            Some(RunLink { run, .. }) if self.get(run).is_none() => Err(format!(
                "run {run}, which started before this one, is missing"
            )),
            _ => Err(
                "it does not follow the run before it: a run was changed, added or moved".into(),
            ),
        }
    }

    /// Checks the end of each run. Every commit ends with a signature, so no run has an unsigned
    /// tail.
    pub fn finish(&mut self) -> Result<(), Failure> {
        for chain in &mut self.chains {
            chain.check_signature()?;
            chain.check_complete(self.listed.get(&chain.link.run))?;
        }
        let missing = self.listed.keys().filter(|run| self.get(run).is_none());
        match missing.min() {
            Some(run) => Err(Failure::of_run(run, "all its entries are missing")),
            None => Ok(()),
        }
    }

    /// The runs of gates, in the order in which they started.
    pub fn gate_runs(&self) -> Vec<RunFindings> {
        let describe = |chain: &Chain| RunFindings {
            id: chain.link.run.clone(),
            state: match self.listed.get(&chain.link.run) {
                _ if chain.closed => RunState::Closed,
                // After a break in the chain, its close may be among the entries that were not read.
                Some(listed) => listed.state,
                None => RunState::Crashed,
            },
            entries: chain.head.seq - chain.pruned,
            pruned: chain.pruned,
            confined: chain.start.confined,
        };
        let of_gates = self.chains.iter().filter(|chain| !chain.start.actions_only);
        of_gates.map(describe).collect()
    }
}

impl Chain {
    fn new(first: &StoredEntry<'_>, run: &RunId, start: &Start) -> Self {
        Self {
            start: start.clone(),
            pruned: 0,
            link: RunLink {
                run: run.clone(),
                hash: ChainHead::default().after(first.body).hash,
            },
            head: ChainHead::default(),
            closed: false,
            last_id: first.id,
            last_signature: None,
            unproven_from: None,
        }
    }

    fn append(&mut self, stored: &StoredEntry<'_>, entry: &Entry) -> Result<(), String> {
        if self.closed {
            return Err("it comes after its run's close".into());
        }
        self.head = self.head.after(stored.body);
        if entry.seq != self.head.seq {
            return Err(format!(
                "number {} of its run should stand here: an entry was removed, added or moved",
                self.head.seq
            ));
        }
        if stored.hash != self.head.hash {
            return Err("it does not match its hash: it was changed".into());
        }
        if let Some(columns) = &stored.columns
            && !columns.agree_with(entry)
        {
            return Err("the columns that it is searched by were changed".into());
        }
        self.closed = matches!(entry.record, Record::Close);
        self.last_id = stored.id;
        self.last_signature = stored.signature.map(Vec::from);
        self.unproven_from.get_or_insert((stored.id, entry.seq));
        Ok(())
    }

    /// Called after the run's first entry. Moves the head past the entries that were pruned.
    fn skip_pruned(&mut self, listed: &RunSummary, trusted: &[PublicKey]) -> Result<(), Failure> {
        let Some(mark) = &listed.pruned else {
            return Ok(());
        };
        // No later signature covers the first entry any more.
        self.check_signature()?;
        let head = ChainHead {
            seq: mark.seq,
            hash: mark.hash,
        };
        let statement = Statement::Pruned(&listed.id, head);
        if !trusted
            .iter()
            .any(|key| key.has_signed(&statement, &mark.signature))
        {
            let reason = "entries were pruned from it, but no trusted key signed for that";
            return Err(Failure::of_run(&listed.id, reason));
        }
        self.head = head;
        self.pruned = mark.seq.saturating_sub(1);
        Ok(())
    }

    fn check_signature(&mut self) -> Result<(), Failure> {
        let Some((id, seq)) = self.unproven_from.take() else {
            return Ok(());
        };
        let run = &self.link.run;
        if let Some(signature) = &self.last_signature
            && self
                .start
                .key
                .has_signed(&Statement::Checkpoint(run, self.head), signature)
        {
            return Ok(());
        }
        let which = match self.head.seq {
            last if last == seq => "it".into(),
            last => format!("it and the rest up to number {last}"),
        };
        let reason =
            format!("no valid signature covers {which}: the chain was rewritten or cut there");
        Err(Failure::at(id, run, seq, reason))
    }

    fn check_complete(&self, listed: Option<&RunSummary>) -> Result<(), Failure> {
        let run = &self.link.run;
        let Some(listed) = listed else {
            return Err(Failure::of_run(run, "it was removed from the list of runs"));
        };
        // Pruning always spares a run's last commit.
        let ends_at_cut = self.pruned > 0 && self.head.seq == self.pruned + 1;
        let lacks_close = listed.state == RunState::Closed && !self.closed;
        if listed.entries > self.head.seq || ends_at_cut || lacks_close {
            let reason = "the entries of its run that came after it are missing";
            return Err(Failure::at(self.last_id, run, self.head.seq, reason.into()));
        }
        Ok(())
    }
}

//! Where each size of batch runs, and the cache of measured plans.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use sha2::{Digest, Sha256};

use super::WorkerOptions;
use crate::backend::GpuCandidate;
use crate::backend::cpu::resolve_thread_count;
use crate::{Model, Placement};

/// The smallest number of sources that counts as a batch.
const MIN_BATCH_SIZE: usize = 3;

static MEASURED_PLANS: Mutex<BTreeMap<String, Plan>> = Mutex::new(BTreeMap::new());

/// The placements for single messages and for batches. `None` is the CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Plan(pub [Option<Placement>; 2]);

impl Plan {
    pub fn get_placement(self, source_count: usize) -> Option<Placement> {
        self.0[usize::from(source_count >= MIN_BATCH_SIZE)]
    }

    /// Returns the placement that has all the weights which the plan needs on the GPU.
    pub fn get_largest_placement(self) -> Option<Placement> {
        Placement::ALL.into_iter().find(|&placement| self.0.contains(&Some(placement)))
    }

    fn format(self) -> String {
        self.0.map(|placement| placement.map_or("cpu", Placement::name)).join(" ")
    }

    fn parse(text: &str) -> Option<Self> {
        let choices = [None, Some(Placement::Whole), Some(Placement::Split)];
        let mut plans =
            choices.into_iter().flat_map(|single| choices.map(|batch| Self([single, batch])));
        plans.find(|plan| plan.format() == text)
    }
}

/// The entry for one model, set of GPUs and CPU configuration, in memory and optionally in a file.
pub(super) struct PlanCache {
    key: String,
    directory: Option<PathBuf>,
}

impl PlanCache {
    pub fn new(model: &Model, options: &WorkerOptions, candidates: &[GpuCandidate]) -> Self {
        let gpus = Vec::from_iter(candidates.iter().map(|candidate| &candidate.gpu));
        let shape = (model.info().config, model.info().precision, model.file_size());
        let threads = Some(resolve_thread_count(options.threads));
        let settings = WorkerOptions { threads, probe_cache: None, ..options.clone() };
        let description = format!("{} {gpus:?} {shape:?} {settings:?}", env!("CARGO_PKG_VERSION"));
        let key =
            Sha256::digest(description)[..8].iter().map(|byte| format!("{byte:02x}")).collect();
        Self { key, directory: options.probe_cache.clone() }
    }

    /// Returns `None` for a file that is missing or damaged, so that the plan is measured again.
    pub fn load_plan(&self) -> Option<Plan> {
        let plans = MEASURED_PLANS.lock().unwrap_or_else(PoisonError::into_inner);
        let read_file = || fs::read_to_string(self.directory.as_ref()?.join(&self.key)).ok();
        plans.get(&self.key).copied().or_else(|| Plan::parse(&read_file()?))
    }

    /// Ignores write errors, which only cost another measurement.
    pub fn store_plan(self, plan: Plan) {
        if let Some(directory) = &self.directory {
            let _ = fs::create_dir_all(directory)
                .and_then(|()| fs::write(directory.join(&self.key), plan.format()));
        }
        MEASURED_PLANS.lock().unwrap_or_else(PoisonError::into_inner).insert(self.key, plan);
    }
}

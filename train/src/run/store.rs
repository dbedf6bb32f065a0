//! The `run` subdirectory of the output: the saved state, the snapshots and the logs.

use std::fs::{self, File};
use std::io;
use std::iter::zip;
use std::path::{Path, PathBuf};

use sidetalk_terminal::OutputGuard;

use super::plot::draw_loss_plot;
use super::state::RunState;
use super::tensorboard::encode_events;
use crate::checkpoint::tensors::{TensorFile, write_tensors};
use crate::checkpoint::write_file;
use crate::error::{Result, TrainError, WithPath};
use crate::kernels::Kernels;
use crate::network::{Model, Parameter};
use crate::optimizer::Optimizer;

/// Weights, moments and run state share one file, so a single rename commits a save.
const STATE_FILE: &str = "state.safetensors";
const STATE_KEY: &str = "progress";
const SNAPSHOT_DIRECTORY: &str = "snapshots";

pub struct RunStore {
    directory: PathBuf,
    /// An exclusive file lock that keeps other trainers out of `directory`.
    _lock: File,
}

impl RunStore {
    /// `output` must be missing, empty or the output of an earlier run.
    pub fn open(output: &Path, guard: &OutputGuard) -> Result<Self> {
        let directory = output.join("run");
        let lock_path = directory.join("lock");
        let has_entries = output.read_dir().is_ok_and(|mut entries| entries.next().is_some());
        if has_entries && !lock_path.is_file() && !directory.join(STATE_FILE).exists() {
            return Err(TrainError::OutputNotEmpty(output.to_owned()));
        }
        for path in [output, &directory, &directory.join(SNAPSHOT_DIRECTORY)] {
            guard.create_exclusive_directory(path).with_path(path)?;
        }
        let lock = File::create(lock_path).with_path(&directory)?;
        match lock.try_lock() {
            Err(fs::TryLockError::WouldBlock) => Err(TrainError::OutputLocked(output.to_owned())),
            result => result.with_path(&directory),
        }?;
        Ok(Self { directory, _lock: lock })
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Returns the state of the last save, if any.
    pub fn read_state(&self) -> Result<Option<RunState>> {
        let path = self.directory.join(STATE_FILE);
        if !path.exists() {
            return Ok(None);
        }
        serde_json::from_str(TensorFile::open(&path)?.get_metadata(STATE_KEY)).with_path(&path)
    }

    pub fn load_weights<K: Kernels>(&self, model: &mut Model<K>) -> Result<()> {
        load_mean_weights(model, &[self.directory.join(STATE_FILE)])
    }

    pub fn load_moments<K: Kernels>(
        &self,
        model: &Model<K>,
        optimizer: &mut Optimizer<K>,
    ) -> Result<()> {
        let file = TensorFile::open(&self.directory.join(STATE_FILE))?;
        for (parameter, moments) in zip(&model.parameters, &mut optimizer.moments) {
            for (index, moment) in moments.iter_mut().enumerate() {
                let name = format_moment_name(parameter, index);
                let values = file.read_tensor(&name, &parameter.spec.shape)?;
                *moment = model.kernels.upload_matrix(values, parameter.spec.column_count())?;
            }
        }
        Ok(())
    }

    /// Saves `state`, deletes the snapshots that it no longer lists, and writes the logs.
    pub fn save_state<K: Kernels>(
        &self,
        model: &Model<K>,
        moments: &[Vec<K::Matrix>],
        state: &RunState,
    ) -> Result<()> {
        let path = self.directory.join(STATE_FILE);
        let state_json = serde_json::to_string(state).with_path(&path)?;
        write_weights(&path, model, moments, &state_json)?;

        let directory = self.directory.join(SNAPSHOT_DIRECTORY);
        let retained_paths = self.list_snapshot_paths(state);
        for entry in directory.read_dir().with_path(&directory)? {
            let path = entry.with_path(&directory)?.path();
            if !retained_paths.contains(&path) {
                fs::remove_file(&path).with_path(&path)?;
            }
        }
        // Not replaced atomically: TensorBoard keeps this file open and would miss the new inode.
        // The new contents only append to the old.
        let path = self.directory.join("events.out.tfevents.sidetalk");
        fs::write(&path, encode_events(&state.history)).with_path(&path)?;
        let (path, mut svg) = (self.directory.join("loss.svg"), String::new());
        draw_loss_plot(&mut svg, &state.history).map_err(io::Error::other).with_path(&path)?;
        write_file(&path, svg)
    }

    pub fn save_snapshot<K: Kernels>(&self, model: &Model<K>, total_steps: usize) -> Result<()> {
        write_weights(&self.get_snapshot_path(total_steps), model, &[], "")
    }

    /// Sets the weights of `model` to the mean of the stage's retained snapshots, if any.
    pub fn load_average<K: Kernels>(&self, model: &mut Model<K>, state: &RunState) -> Result<()> {
        let paths = self.list_snapshot_paths(state);
        if paths.is_empty() { Ok(()) } else { load_mean_weights(model, &paths) }
    }

    fn list_snapshot_paths(&self, state: &RunState) -> Vec<PathBuf> {
        let snapshots = &state.current_stage.best_snapshots;
        snapshots.iter().map(|&(_, total_steps)| self.get_snapshot_path(total_steps)).collect()
    }

    fn get_snapshot_path(&self, total_steps: usize) -> PathBuf {
        self.directory.join(SNAPSHOT_DIRECTORY).join(format!("{total_steps}.safetensors"))
    }
}

fn format_moment_name<K: Kernels>(parameter: &Parameter<K>, index: usize) -> String {
    format!("{}.moment{index}", parameter.spec.name())
}

/// Writes the trainable weights and `moments`, with `state_json` as metadata.
fn write_weights<K: Kernels>(
    path: &Path,
    model: &Model<K>,
    moments: &[Vec<K::Matrix>],
    state_json: &str,
) -> Result<()> {
    let trainable = model.parameters.iter().filter(|parameter| parameter.trainable);
    let weights = trainable.map(|parameter| (parameter.spec.name(), parameter, &parameter.value));
    let moments = zip(&model.parameters, moments).flat_map(|(parameter, moments)| {
        zip(0.., moments)
            .map(move |(index, moment)| (format_moment_name(parameter, index), parameter, moment))
    });
    let entries = weights.chain(moments);
    let entries =
        entries.map(|(name, parameter, matrix)| ((name, parameter.spec.shape.clone()), matrix));
    let (shapes, matrices): (_, Vec<_>) = entries.unzip();
    let get_values = |index| Ok(model.kernels.download_matrix(matrices[index])?);
    write_tensors(path, (STATE_KEY, state_json), shapes, get_values)
}

fn load_mean_weights<K: Kernels>(model: &mut Model<K>, paths: &[PathBuf]) -> Result<()> {
    let files = paths.iter().map(|path| TensorFile::open(path)).collect::<Result<Vec<_>, _>>()?;
    let trainable = model.parameters.iter_mut().filter(|parameter| parameter.trainable);
    for Parameter { spec, value, .. } in trainable {
        let mut mean = vec![0.0; spec.row_count() * spec.column_count()];
        for file in &files {
            let values = file.read_tensor(&spec.name(), &spec.shape)?;
            zip(&mut mean, values).for_each(|(mean, value)| *mean += value / files.len() as f32);
        }
        *value = model.kernels.upload_matrix(mean, spec.column_count())?;
    }
    Ok(())
}

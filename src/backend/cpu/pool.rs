//! A work-stealing thread pool for jobs that last microseconds.
//!
//! The calling thread also runs tasks, and waits only for workers that have joined the job. A
//! parked or descheduled worker therefore adds no latency: the other threads steal its tasks.
#![allow(unsafe_code)]

use std::any::Any;
use std::marker::PhantomData;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
#[cfg(not(loom))]
use std::{cell::Cell, hint, sync::atomic, thread};
use std::{io, mem, slice};

use atomic::{AtomicBool, AtomicU64, AtomicUsize};
#[cfg(loom)]
use loom::{cell::Cell, hint, sync::atomic, thread};

use super::activations::Activations;

/// How long an idle worker spins before it parks. It exceeds the gaps within a decoding step.
const SPIN_DURATION: Duration = Duration::from_micros(if cfg!(loom) { 0 } else { 300 });
/// Spin iterations before a waiting thread starts to yield.
const MAX_SPIN_COUNT: u32 = if cfg!(loom) { 0 } else { 512 };

// Fields of `SharedState::state`: active worker count, whether the job can be joined, and job id.
const ACTIVE_COUNT_MASK: u64 = 0xffff;
const OPEN_FLAG: u64 = 1 << 16;
const JOB_ID_UNIT: u64 = 1 << 17;

/// Per-thread scratch buffers.
#[derive(Default)]
pub(super) struct Scratch {
    pub floats: Activations,
    pub bytes: Vec<u8>,
}

type Task<'a> = dyn Fn(usize, &mut Scratch) + Sync + 'a;

/// The task indices assigned to one thread. They are contiguous for memory locality.
#[derive(Default)]
#[repr(align(128))]
struct TaskRange {
    next: AtomicUsize,
    end: AtomicUsize,
}

struct SharedState {
    state: AtomicU64,
    /// Written only while no job is open and no worker is active. Read only by active workers.
    task: Cell<*const Task<'static>>,
    task_ranges: Box<[TaskRange]>,
    parked_count: AtomicUsize,
    has_panicked: AtomicBool,
    panic_payloads: Mutex<Vec<Box<dyn Any + Send>>>,
    is_shutting_down: AtomicBool,
}

// SAFETY: `state` synchronizes access to `task` as documented there, and a `Task` is `Sync`.
unsafe impl Sync for SharedState {}
// SAFETY: as above; the `task` pointer is non-owning.
unsafe impl Send for SharedState {}

pub(super) struct ThreadPool {
    shared: Arc<SharedState>,
    workers: Vec<thread::JoinHandle<()>>,
    scratch: Scratch,
}

impl ThreadPool {
    /// Spawns `thread_count - 1` workers, because the calling thread also runs tasks.
    pub fn new(thread_count: usize) -> io::Result<Self> {
        let empty_task: &'static Task<'static> = &|_, _| {};
        let shared = Arc::new(SharedState {
            state: AtomicU64::new(0),
            task: Cell::new(empty_task),
            task_ranges: (0..thread_count.max(1)).map(|_| TaskRange::default()).collect(),
            parked_count: AtomicUsize::new(0),
            has_panicked: AtomicBool::new(false),
            panic_payloads: Mutex::default(),
            is_shutting_down: AtomicBool::new(false),
        });
        let mut pool = Self { shared, workers: Vec::new(), scratch: Scratch::default() };
        for index in 1..thread_count {
            let shared = pool.shared.clone();
            let builder = thread::Builder::new().name("sidetalk".to_owned());
            pool.workers.push(builder.spawn(move || shared.run_worker(index))?);
        }
        Ok(pool)
    }

    pub fn thread_count(&self) -> usize {
        self.shared.task_ranges.len()
    }

    /// Runs `task_fn` in parallel on each `[rows, columns]` tile of the row-major `matrix`.
    pub fn fill<T: Send>(
        &mut self,
        matrix: &mut [T],
        width: usize,
        [rows, columns]: [usize; 2],
        task_fn: impl Fn(OutputTile<'_, T>, &mut Scratch) + Sync,
    ) {
        let row_count = matrix.len() / width;
        let tiles_per_row = width.div_ceil(columns);
        let start = &MatrixPointer(matrix.as_mut_ptr());
        self.run_job(row_count.div_ceil(rows) * tiles_per_row, &|task, scratch| {
            let (row, column) = (task / tiles_per_row * rows, task % tiles_per_row * columns);
            let (rows, columns) =
                (row..row_count.min(row + rows), column..width.min(column + columns));
            let tile = OutputTile { start: start.0, width, rows, columns, matrix: PhantomData };
            task_fn(tile, scratch);
        });
    }

    /// Runs `task_fn` in parallel on each item.
    pub fn for_each<T: Send>(
        &mut self,
        items: &mut [T],
        items_per_task: usize,
        task_fn: impl Fn(usize, &mut T, &mut Scratch) + Sync,
    ) {
        self.fill(items, 1, [items_per_task, 1], |mut tile, scratch| {
            tile.rows().for_each(|index| task_fn(index, &mut tile.row(index)[0], scratch));
        });
    }

    /// Runs `task` for each index below `task_count`, then resumes the first panic, if any.
    fn run_job(&mut self, task_count: usize, task: &Task<'_>) {
        let shared = &*self.shared;
        if task_count <= 1 || self.workers.is_empty() {
            return (0..task_count).for_each(|index| task(index, &mut self.scratch));
        }
        let thread_count = shared.task_ranges.len();
        for (index, range) in shared.task_ranges.iter().enumerate() {
            range.next.store((task_count * index).div_ceil(thread_count), Relaxed);
            range.end.store((task_count * (index + 1)).div_ceil(thread_count), Relaxed);
        }
        // SAFETY: the previous job is closed and has no active worker. `run_tasks` does not unwind,
        // so this function returns only after every worker has stopped using `task`.
        shared.task.set(unsafe { mem::transmute::<&Task<'_>, &Task<'static>>(task) });
        shared.state.fetch_add(JOB_ID_UNIT + OPEN_FLAG, SeqCst);
        if shared.parked_count.load(SeqCst) > 0 {
            self.workers.iter().for_each(|worker| worker.thread().unpark());
        }
        shared.run_tasks(0, task, &mut self.scratch);
        shared.state.fetch_and(!OPEN_FLAG, Relaxed);
        let mut spin_count = 0;
        while shared.state.load(Acquire) & ACTIVE_COUNT_MASK != 0 {
            back_off(&mut spin_count);
        }
        if shared.has_panicked.load(Relaxed) {
            shared.has_panicked.store(false, Relaxed);
            let mut lock = shared.panic_payloads.lock().unwrap_or_else(PoisonError::into_inner);
            // Unwinding poisons the mutex, which is harmless because it is empty.
            resume_unwind(mem::take(&mut *lock).swap_remove(0));
        }
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        self.shared.is_shutting_down.store(true, SeqCst);
        for worker in self.workers.drain(..) {
            worker.thread().unpark();
            // Workers catch task panics, so `join` cannot return a payload.
            let _ = worker.join();
        }
    }
}

impl SharedState {
    fn run_worker(&self, index: usize) {
        let mut scratch = Scratch::default();
        let mut last_job_id = 0;
        while let Some(job_id) = self.join_next_job(last_job_id) {
            last_job_id = job_id;
            // SAFETY: this worker is active, so the cell is not written and the task is alive.
            self.run_tasks(index, unsafe { &*self.task.get() }, &mut scratch);
            self.state.fetch_sub(1, Release);
        }
    }

    /// Joins the next open job after `last_job_id` and returns its id, or `None` on shutdown.
    fn join_next_job(&self, last_job_id: u64) -> Option<u64> {
        let (mut spin_count, mut idle_since) = (0, None);
        while !self.is_shutting_down.load(Relaxed) {
            let state = self.state.load(Relaxed);
            if state & OPEN_FLAG != 0 && state / JOB_ID_UNIT != last_job_id {
                if self.state.compare_exchange_weak(state, state + 1, Acquire, Relaxed).is_ok() {
                    return Some(state / JOB_ID_UNIT);
                }
            } else if spin_count < MAX_SPIN_COUNT
                || idle_since.get_or_insert_with(Instant::now).elapsed() < SPIN_DURATION
            {
                back_off(&mut spin_count);
            } else {
                self.parked_count.fetch_add(1, SeqCst);
                if self.state.load(SeqCst) == state {
                    thread::park();
                }
                self.parked_count.fetch_sub(1, SeqCst);
                (spin_count, idle_since) = (0, None);
            }
        }
        None
    }

    /// Runs the task range of thread `index`, then steals from the other ranges.
    fn run_tasks(&self, index: usize, task: &Task<'_>, scratch: &mut Scratch) {
        let result = catch_unwind(AssertUnwindSafe(|| {
            for range in self.task_ranges[index..].iter().chain(&self.task_ranges[..index]) {
                let end = range.end.load(Relaxed);
                // Each claim stalls weight streaming, so it takes half of the remaining tasks.
                let claim_end = |next: usize| next + (end - next).div_ceil(2);
                let claim = |next| (next < end).then(|| claim_end(next));
                while let Ok(first) = range.next.fetch_update(Relaxed, Relaxed, claim) {
                    (first..claim_end(first)).for_each(|index| task(index, scratch));
                }
            }
        }));
        if let Err(payload) = result {
            self.panic_payloads.lock().unwrap_or_else(PoisonError::into_inner).push(payload);
            self.has_panicked.store(true, Relaxed);
        }
    }
}

fn back_off(spin_count: &mut u32) {
    if *spin_count < MAX_SPIN_COUNT {
        *spin_count += 1;
        hint::spin_loop();
    } else {
        thread::yield_now();
    }
}

struct MatrixPointer<T>(*mut T);

// SAFETY: threads access the elements only through disjoint `OutputTile`s.
unsafe impl<T: Send> Sync for MatrixPointer<T> {}

/// A rectangle of a matrix to which one task has exclusive access.
pub(super) struct OutputTile<'a, T> {
    start: *mut T,
    width: usize,
    rows: Range<usize>,
    columns: Range<usize>,
    matrix: PhantomData<&'a mut [T]>,
}

impl<T> OutputTile<'_, T> {
    pub fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    pub fn columns(&self) -> Range<usize> {
        self.columns.clone()
    }

    /// Returns the tile's columns of `row`, which is a row index of the whole matrix.
    #[inline(always)]
    pub fn row(&mut self, row: usize) -> &mut [T] {
        assert!(self.rows.contains(&row));
        let offset = row * self.width + self.columns.start;
        // SAFETY: `ThreadPool::fill` borrows the matrix mutably and gives each tile to one task.
        unsafe { slice::from_raw_parts_mut(self.start.add(offset), self.columns.len()) }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn every_element_is_written_once() {
        let mut rng = fastrand::Rng::with_seed(4);
        for thread_count in [1, 2, 7] {
            let mut pool = ThreadPool::new(thread_count).unwrap();
            for iteration in 0..300 {
                let (row_count, width) = (rng.usize(0..20), rng.usize(1..20));
                let mut matrix = vec![0; row_count * width];
                let tile_shape = [rng.usize(1..5), rng.usize(1..9)];
                pool.fill(&mut matrix, width, tile_shape, |mut tile, _| {
                    for row in tile.rows() {
                        for (column, element) in tile.columns().zip(tile.row(row)) {
                            *element += row * width + column + 1;
                        }
                    }
                });
                assert_eq!(matrix, Vec::from_iter(1..=row_count * width));
                if iteration % 100 == 0 {
                    thread::sleep(4 * SPIN_DURATION);
                }
            }
        }
    }

    #[test]
    fn idle_threads_park_and_are_unparked_for_a_job() {
        let mut pool = ThreadPool::new(3).unwrap();
        while pool.shared.parked_count.load(SeqCst) < 2 {
            thread::sleep(SPIN_DURATION);
        }
        let barrier = std::sync::Barrier::new(3);
        let mut thread_ids = [None; 3];
        pool.for_each(&mut thread_ids, 1, |_, id, _| {
            barrier.wait();
            *id = Some(thread::current().id());
        });
        assert_eq!(std::collections::HashSet::from(thread_ids).len(), 3);
    }

    #[test]
    fn panic_payload_reaches_the_caller_and_the_pool_stays_usable() {
        let (mut pool, barrier) = (ThreadPool::new(3).unwrap(), std::sync::Barrier::new(3));
        for panicking_index in 0..3 {
            // The barrier puts each of the three tasks on a different thread.
            let task = |index, _: &mut Scratch| {
                barrier.wait();
                if index == panicking_index {
                    std::panic::panic_any(index)
                }
            };
            let payload = catch_unwind(AssertUnwindSafe(|| pool.run_job(3, &task))).unwrap_err();
            assert_eq!(payload.downcast_ref(), Some(&panicking_index));
        }
        let mut items = [0; 9];
        pool.for_each(&mut items, 1, |index, item, _| *item = index);
        assert_eq!(items, [0, 1, 2, 3, 4, 5, 6, 7, 8]);
    }
}

#[cfg(all(test, loom))]
mod loom_tests {
    use super::*;

    /// loom fails on a deadlock, and on any access to a `Cell` without a happens-before relation.
    #[test]
    fn consecutive_jobs_run_each_task_once_without_data_races() {
        for (thread_count, max_preemptions) in [(2, 3), (3, 1)] {
            let mut model = loom::model::Builder::new();
            model.preemption_bound = Some(max_preemptions);
            model.check(move || {
                let mut pool = ThreadPool::new(thread_count).unwrap();
                let mut counters = [0; 3].map(Cell::new);
                for expected in 1..=2 {
                    pool.for_each(&mut counters, 1, |_, counter, _| counter.set(counter.get() + 1));
                    assert!(counters.iter().all(|counter| counter.get() == expected));
                }
            });
        }
    }
}

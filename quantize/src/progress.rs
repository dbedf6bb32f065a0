//! Progress reporting for a conversion.

/// The progress of the current conversion step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The step's label, such as `Calibrating`.
    pub step: &'static str,
    /// The number of completed work units. The unit depends on the step.
    pub done: usize,
    /// An upper bound on the step's work units.
    pub total: usize,
}

/// Creates a listener that shows each step as a progress bar on the terminal.
pub fn create_progress_listener() -> impl FnMut(Progress) {
    let bar = sidetalk_terminal::create_percent_progress_bar();
    move |Progress { step, done, total }| {
        bar.set_position(done as u64);
        bar.set_length(total as u64);
        bar.set_message(step);
    }
}

pub(crate) struct ProgressReporter<'a> {
    listener: &'a mut dyn FnMut(Progress),
    current: Progress,
}

impl<'a> ProgressReporter<'a> {
    pub fn new(listener: &'a mut dyn FnMut(Progress)) -> Self {
        Self { listener, current: Progress { step: "", done: 0, total: 0 } }
    }

    pub fn start_step(&mut self, step: &'static str, total: usize) {
        self.current = Progress { step, done: 0, total };
        self.advance(0);
    }

    pub fn advance(&mut self, unit_count: usize) {
        self.current.done = self.current.total.min(self.current.done + unit_count);
        (self.listener)(self.current);
    }
}

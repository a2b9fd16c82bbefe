//! Progress on a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ochre_core::environment::Host;
use parking_lot::Mutex;

/// The spinner that is being drawn, which the core's jobs turn into a bar.
static SPINNER: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Shows how far the core's jobs are.
pub struct Terminal;

impl Host for Terminal {
    fn note_progress(&self, job: &str, done: u64, total: u64) {
        let Some(bar) = &*SPINNER.lock() else { return };
        if done == 0 {
            set_template(bar, "{spinner} {msg} {wide_bar} {percent}% ({elapsed})");
            bar.set_message(job.to_string());
            bar.set_length(total);
        }
        // Threads may report out of turn.
        bar.set_position(if done == 0 { 0 } else { done.max(bar.position()) });
        bar.force_draw();
    }
}

fn set_template(bar: &ProgressBar, template: &str) {
    bar.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| bar.style()));
}

/// A bar if the number of steps is known, or else a spinner. It is drawn only if standard error is
/// a terminal, and vanishes when dropped.
pub fn progress(message: &'static str, steps: Option<usize>) -> ProgressBar {
    let (bar, template) = match steps {
        Some(steps) => (ProgressBar::new(steps as u64), "{msg} {wide_bar} {human_pos}/{human_len}, {eta} left"),
        None => (ProgressBar::new_spinner(), "{spinner} {msg} ({elapsed})"),
    };
    set_template(&bar, template);
    let bar = bar.with_message(message).with_finish(ProgressFinish::AndClear);
    bar.tick();
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}

pub fn with_spinner<T>(message: &'static str, work: impl FnOnce() -> T) -> T {
    *SPINNER.lock() = Some(progress(message, None));
    let outcome = work();
    SPINNER.lock().take();
    outcome
}

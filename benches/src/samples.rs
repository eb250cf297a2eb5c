//! Timings and their percentiles.

use std::time::{Duration, Instant};

/// Durations, in microseconds.
#[derive(Default, serde::Serialize)]
pub struct Samples(Vec<f64>);

impl Samples {
    pub fn push(&mut self, sample: Duration) {
        self.0.push(sample.as_secs_f64() * 1e6);
    }

    /// Times `work`, and hands its result on to be checked off the clock.
    pub async fn time<T>(&mut self, work: impl Future<Output = T>) -> T {
        let started = Instant::now();
        let result = work.await;
        self.push(started.elapsed());
        result
    }

    /// For work too short to time alone: one sample is the mean of `count` runs.
    pub fn time_batch(&mut self, count: u32, mut work: impl FnMut()) {
        let started = Instant::now();
        (0..count).for_each(|_| work());
        self.0.push(started.elapsed().as_secs_f64() * 1e6 / f64::from(count));
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn mean(&self) -> f64 {
        self.0.iter().sum::<f64>() / self.0.len() as f64
    }

    pub fn p50(&self) -> f64 {
        self.percentile(50)
    }

    pub fn p99(&self) -> f64 {
        self.percentile(99)
    }

    pub fn max(&self) -> f64 {
        self.percentile(100)
    }

    /// By nearest rank.
    fn percentile(&self, percent: usize) -> f64 {
        let rank = (self.0.len() * percent).div_ceil(100);
        *self.0.clone().select_nth_unstable_by(rank - 1, f64::total_cmp).1
    }
}

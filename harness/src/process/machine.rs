//! Measures from `/proc` how busy this machine is, and how much of the load is the run's own.

use std::{
    cell::Cell,
    fs,
    time::{Duration, Instant},
};

use procfs_core::{
    CpuTime, ExplicitSystemInfo, FromRead, FromReadSI, KernelStats,
    process::{Stat, Status},
};

/// Times are only compared with each other, in ticks, so these values do not matter.
const UNITS: ExplicitSystemInfo = ExplicitSystemInfo {
    boot_time_secs: 0,
    ticks_per_second: 100,
    page_size: 4096,
    is_little_endian: true,
};

/// How long a sample is reused.
const MAX_SAMPLE_AGE: Duration = Duration::from_millis(900);

/// The number of runnable threads per core that counts as overload. Everything is then about that
/// many times slower.
const OVERLOAD_THREADS_PER_CORE: u64 = 12;

/// CPU time since boot, in ticks.
#[derive(Clone, Copy, Debug, Default)]
pub struct CpuSample {
    total: u64,
    idle: u64,
    /// The time used by the harness and all its descendants.
    own: u64,
    runnable_per_core: u64,
}

impl CpuSample {
    /// Takes a sample. Concurrent scenarios share a recent one, because each needs hundreds of
    /// reads.
    pub fn take() -> Option<Self> {
        thread_local!(static LAST: Cell<Option<(Instant, CpuSample)>> = const { Cell::new(None) });
        if let Some((_, sample)) = LAST.get().filter(|(at, _)| at.elapsed() < MAX_SAMPLE_AGE) {
            return Some(sample);
        }
        let sample = Self::read()?;
        LAST.set(Some((Instant::now(), sample)));
        Some(sample)
    }

    fn read() -> Option<Self> {
        let stats = KernelStats::from_file("/proc/stat", &UNITS).ok()?;
        let allowed = Status::from_file("/proc/self/status")
            .ok()?
            .cpus_allowed_list?;
        let (total, idle) = ticks_on(&stats.cpu_time, &allowed);
        Some(Self {
            total,
            own: ticks_with_descendants(std::process::id()),
            runnable_per_core: u64::from(stats.procs_running?)
                .checked_div(stats.cpu_time.len() as u64)?,
            idle,
        })
    }

    /// Why the machine counts as overloaded between an earlier sample and this one. A run
    /// keeps all cores busy by design, so that alone is no overload.
    pub fn overload_since(&self, earlier: &Self) -> Option<String> {
        let total = self.total.saturating_sub(earlier.total);
        let percent = |now: u64, then: u64| (100 * now.saturating_sub(then)).checked_div(total);
        let idle = percent(self.idle, earlier.idle)?;
        let others = 100_u64.saturating_sub(idle + percent(self.own, earlier.own)?);
        let runnable = self.runnable_per_core.min(earlier.runnable_per_core);
        match (
            idle < 10,
            others >= 25,
            runnable >= OVERLOAD_THREADS_PER_CORE,
        ) {
            (true, true, _) => Some(format!("other programs took {others}% of its CPU")),
            (true, _, true) => Some(format!("{runnable} threads waited for each core")),
            _ => None,
        }
    }
}

/// The total and idle time of the cores in these ranges. Load on the others does not slow a run
/// that is confined by `taskset` or a container's cpuset, and their idle time does not help it.
fn ticks_on(cores: &[CpuTime], ranges: &[(u32, u32)]) -> (u64, u64) {
    let is_allowed = |core: &u32| {
        ranges
            .iter()
            .any(|(first, last)| (first..=last).contains(&core))
    };
    let allowed = (0..).zip(cores).filter(|(core, _)| is_allowed(core));
    allowed.fold((0, 0), |(total, idle), (_, cpu)| {
        let unused = cpu.idle + cpu.iowait.unwrap_or(0);
        let rest: u64 = [cpu.irq, cpu.softirq, cpu.steal].iter().flatten().sum();
        (
            total + cpu.user + cpu.nice + cpu.system + rest + unused,
            idle + unused,
        )
    })
}

/// Whether a signal or a debugger has stopped the process.
pub fn is_stopped(process: u32) -> bool {
    stat(process).is_some_and(|stat| matches!(stat.state, 'T' | 't'))
}

fn stat(process: u32) -> Option<Stat> {
    Stat::from_file(format!("/proc/{process}/stat")).ok()
}

/// The CPU time of a process and its descendants. Linux adds the time of an exited child to its
/// parent's.
fn ticks_with_descendants(process: u32) -> u64 {
    let own = stat(process).map_or(0, |stat| {
        (stat.utime + stat.stime).saturating_add_signed(stat.cutime + stat.cstime)
    });
    let threads = fs::read_dir(format!("/proc/{process}/task"));
    let lists: Vec<_> = (threads.into_iter().flatten().flatten())
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    let children = lists.iter().flat_map(|list| list.split_whitespace());
    let children = children.filter_map(|id| id.parse().ok());
    own + children.map(ticks_with_descendants).sum::<u64>()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::idle(90, 5, 1, None)]
    #[case::busy_with_the_run(0, 95, 4, None)]
    #[case::one_core_of_two_taken(45, 5, 1, None)]
    #[case::taken_by_others(0, 20, 2, Some("other programs took 80% of its CPU"))]
    #[case::too_many_lanes(0, 98, 20, Some("20 threads waited for each core"))]
    fn tells_overload_from_a_busy_run(
        #[case] idle: u64,
        #[case] own: u64,
        #[case] runnable_per_core: u64,
        #[case] expected: Option<&str>,
    ) {
        let earlier = CpuSample {
            runnable_per_core,
            ..CpuSample::default()
        };
        let later = CpuSample {
            total: 100,
            idle,
            own,
            runnable_per_core,
        };
        assert_eq!(later.overload_since(&earlier).as_deref(), expected);
    }

    #[rstest]
    #[case(&[(0, 1)], (200, 100))]
    #[case(&[(0, 0)], (100, 0))]
    #[case(&[(1, 1)], (100, 100))]
    fn only_the_cores_that_the_run_may_use_count(
        #[case] ranges: &[(u32, u32)],
        #[case] ticks: (u64, u64),
    ) {
        let stat =
            "cpu 100 0 0 100\ncpu0 100 0 0 0\ncpu1 0 0 0 100\nctxt 0\nbtime 0\nprocesses 0\n";
        let stats = KernelStats::from_read(stat.as_bytes(), &UNITS).unwrap();
        assert_eq!(ticks_on(&stats.cpu_time, ranges), ticks);
    }
}

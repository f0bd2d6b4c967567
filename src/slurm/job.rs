//! Where and when a job ran.

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;

use super::{field, run, time};
use crate::files::quoted;

/// Of a job that was requeued, or of an array, it takes in every run.
pub struct Job {
    pub host_lists: Vec<String>,
    pub start: Timestamp,
    /// `None` while it runs.
    pub end: Option<Timestamp>,
}

/// Asks the accounting, and where there is none the controller, which knows a job for some minutes.
pub fn job(id: &str) -> Result<Job> {
    let is_id = id.starts_with(|it: char| it.is_ascii_digit())
        && id.chars().all(|it| it.is_ascii_digit() || "_+".contains(it));
    ensure!(is_id, "{} is not a job ID", quoted(id));
    let flags = [
        "--allocations",
        "--duplicates",
        "--noheader",
        "--parsable2",
        "--format=NodeList,Start,End",
    ];
    let accounted = run("sacct", &[&flags[..], &["--jobs", id]].concat()).unwrap_or_default();
    if let Some(job) =
        joined(accounted.lines().filter_map(|line| Vec::from_iter(line.split('|')).try_into().ok()))
    {
        return Ok(job);
    }
    let known = run("scontrol", &["show", "job", id]).map_err(|why| {
        anyhow!("Slurm does not know job {id}: {why}\nGive --hosts, --from and --to instead.")
    })?;
    // The job's name and its comment are free text, so only the first key of a line is trusted.
    let runs = known.split("\n\n").filter_map(|record| {
        let line = |key: &str| record.lines().find(|line| line.trim_start().starts_with(key));
        let (times, state) = (line("StartTime=")?, field(line("JobState=")?, "JobState")?);
        // The end of a job that has not ended is its time limit.
        let end = field(times, "EndTime").filter(|_| !matches!(state, "RUNNING" | "SUSPENDED"));
        Some([
            field(line("NodeList=")?, "NodeList")?,
            field(times, "StartTime")?,
            end.unwrap_or_default(),
        ])
    });
    joined(runs).ok_or_else(|| anyhow!("job {id} has not started"))
}

/// From the host list, the start and the end of each run.
fn joined<'a>(runs: impl Iterator<Item = [&'a str; 3]>) -> Option<Job> {
    let has_hosts = |[hosts, ..]: &[&str; 3]| !matches!(*hosts, "" | "(null)" | "None assigned");
    let jobs = runs.filter(has_hosts).filter_map(|[hosts, start, end]| {
        Some(Job { host_lists: vec![hosts.to_owned()], start: time(start)?, end: time(end) })
    });
    jobs.reduce(|mut all, next| {
        all.host_lists.extend(next.host_lists);
        Job {
            start: all.start.min(next.start),
            end: all.end.zip(next.end).map(|(a, b)| a.max(b)),
            ..all
        }
    })
}

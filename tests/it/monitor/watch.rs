//! `ibsweep watch`, into a pipe and on a real terminal.

use serde_json::Value;

use crate::support::{Lab, Request, Tmux, closed_pipe, ibsweep, json_port, topology};

const DIRECTED_ROUTE: u8 = 0x81;

#[test]
fn without_a_terminal_it_prints_a_plain_report_for_each_round() {
    let run = ibsweep(&["watch", "--demo", "--interval", "0.05", "--count", "3"]).run().exits(1);
    assert_eq!(run.stdout.lines().filter(|line| line.starts_with("Round ")).count(), 3, "{run}");
    assert!(!run.stdout.contains('\u{1b}'), "{run}");
}

#[test]
fn the_port_can_be_closed_and_opened_again_for_many_rounds() {
    let lab = Lab::narrow(&topology::small());
    let run = lab.ibsweep(&["watch", "--interval", "0.8", "--count", "13"]).run().exits(0);
    assert_eq!(run.stdout.matches("\nCLEAN").count(), 13, "{run}");
}

#[test]
fn json_lines_carry_the_increase_and_later_rounds_read_only_counters() {
    let lab = Lab::narrow(&topology::small());
    let watch = |count| {
        let flags = ["watch", "--format", "json", "--interval", "0.01", "--count", count];
        lab.ibsweep(&flags).run().exits(1)
    };
    lab.inject("leaf001", 3, "SymbolErrorCounter", 700);
    let (once, run) = (watch("1"), watch("4"));
    let rounds: Vec<Value> =
        run.stdout.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    let verdicts: Vec<_> = rounds.iter().map(|round| &round["verdict"]).collect();
    assert_eq!(verdicts, ["findings", "clean", "clean", "clean"]);
    let port = json_port(&rounds[3], "leaf001", 3);
    assert_eq!(port["counters"]["SymbolErrorCounter"], 700);
    assert_eq!(port["deltas"]["SymbolErrorCounter"], 0);

    let discovering =
        |requests: &[Request]| requests.iter().filter(|it| it.class == DIRECTED_ROUTE).count();
    assert!(discovering(&run.requests) < discovering(&once.requests) * 3 / 2);
    assert!(!run.requests.iter().any(Request::is_set));
}

#[test]
fn what_keeps_it_from_starting_is_an_error() {
    for (flags, cause) in [
        (&["-C", "absent0"][..], "ibsweep: "),
        (&["--demo", "--only", "nonesuch"], "nonesuch"),
        (&["--demo", "--count", "0"], "--count"),
        (&["--demo", "-k"], "-k"),
        (&["--load-cache", "x"], "--load-cache"),
    ] {
        let run = ibsweep(&[&["watch"], flags].concat()).run().exits(2);
        assert!(run.stdout.is_empty() && run.stderr.contains(cause), "{run}");
    }
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let run = ibsweep(&["watch", "--demo"]).stdout(closed_pipe()).run().exits(1);
    assert!(!run.stderr.contains("pipe"), "{run}");
}

fn watch_in_tmux() -> Tmux {
    Tmux::ibsweep(&["watch", "--demo", "--interval", "0.2"])
}

#[test]
fn on_a_terminal_it_takes_keys_survives_resizing_and_restores_it() {
    let mut tmux = watch_in_tmux();
    tmux.wait_for("SymbolErrorCounter +");
    tmux.run(&["send-keys", "2"]);
    tmux.wait_for("[2 throughput]");
    tmux.run(&["resize-window", "-x10", "-y3"]);
    tmux.run(&["resize-window", "-x160", "-y40"]);
    tmux.wait_for(" Finding");
    tmux.run(&["send-keys", "q"]);
    tmux.assert_restored();
}

#[test]
fn signals_restore_the_terminal() {
    for signal in ["TERM", "HUP", "INT"] {
        let mut tmux = watch_in_tmux();
        tmux.wait_for("Far end");
        tmux.signal(signal);
        tmux.assert_restored();
    }
}

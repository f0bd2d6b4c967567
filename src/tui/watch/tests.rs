use jiff::tz::TimeZone;
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::KeyCode;

use super::link::Condition;
use super::state::State;
use super::{keys, render};
use crate::model::Counter::*;
use crate::model::Severity;
use crate::model::text::is_unsafe;
use crate::pipeline::monitor::tests::story::{PERIODS, Story, host, switch};

const HOSTS: [&str; 6] = [
    "node01 mlx5_0",
    "node02 mlx5_0",
    "node03 mlx5_0",
    "node04 mlx5_0",
    "node05 mlx5_0",
    "a-very-long-name.rack17.example.org mlx5_3",
];

/// Host 1 is busy, 2 has a bad cable, 3 is congested, 4 has a link-down and 5 stops answering.
fn watched(hosts: &[&str]) -> (Story, State) {
    let (mut story, mut state) = (Story::new(hosts), State::new(PERIODS.interval, TimeZone::UTC));
    for round in 0..10 {
        for (number, words) in [(1, round * 1_250_000_000), (2, 625_000_000), (3, 62_500_000)] {
            story.add(switch(number), TransmitData, words);
            story.add(switch(number), TransmitPackets, words / 1000);
        }
        story.add(host(2), SymbolErrors, round % 4 * 300);
        story.add(switch(3), TransmitWait, 2_500_000_000);
        match round {
            4 => story.unplug(4),
            7 => story.silence(host(5)),
            _ => {}
        }
        state.handle_round(&story.round());
    }
    (story, state)
}

#[test]
fn uncorrectable_blocks_count_as_errors() {
    let (mut story, mut state) = (Story::new(&["a"]), State::new(PERIODS.interval, TimeZone::UTC));
    for blocks in [0, 7] {
        story.add(host(1), FecUncorrectableBlocks, blocks);
        story.add(host(1), FecCorrectedBlocks, 1000);
        state.handle_round(&story.round());
    }
    assert_eq!(state.row(0).unwrap().new_errors, 7);
}

#[test]
fn findings_that_were_open_before_a_restart_have_their_rows() {
    let (mut story, mut state) = (Story::new(&HOSTS), State::new(PERIODS.interval, TimeZone::UTC));
    story.round();
    story.add(host(2), SymbolErrors, 9000);
    story.unplug(4);
    story.restart();
    state.handle_round(&story.round());
    let row = |number| &state.board().links[&switch(number)];
    assert_eq!(row(2).condition(), Condition::Earlier(Severity::Critical));
    assert_eq!((row(4).condition(), row(4).findings.len()), (Condition::Down, 1));
}

fn press(state: &mut State, typed: &str) {
    for character in typed.chars() {
        let code = match character {
            '\n' => KeyCode::Enter,
            '\u{1b}' => KeyCode::Esc,
            other => KeyCode::Char(other),
        };
        assert!(keys::handle(state, code.into()).is_continue());
    }
}

fn frame(state: &mut State, width: u16, height: u16) -> String {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal.draw(|frame| render::draw(frame, state)).unwrap();
    let rows = terminal.backend().buffer().content.chunks(usize::from(width).max(1));
    let lines = rows.map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>());
    lines.map(|line| line.trim_end().to_owned() + "\n").collect()
}

fn ports(state: &State) -> Vec<u8> {
    (0..).map_while(|row| state.row(row)).map(|link| link.ends[0].id.port.0).collect()
}

#[test]
fn frames() {
    for (name, typed, width, height) in [
        ("errors", "", 80, 24),
        ("throughput_wide", "2", 140, 32),
        ("congestion_narrow", "3", 44, 12),
        ("filter_paused", "p/node05", 80, 24),
        ("detail", "\n", 80, 36),
        ("events", "e", 80, 8),
        ("help", "?", 80, 24),
    ] {
        let (_, mut state) = watched(&HOSTS);
        press(&mut state, typed);
        insta::assert_snapshot!(name, frame(&mut state, width, height));
    }
}

#[test]
fn keys_rank_sort_and_filter() {
    for (typed, order) in [
        ("", &[2, 4, 5, 3, 1, 6][..]),
        ("2", &[1, 2, 3, 4, 5, 6]),
        ("3", &[3, 5, 2, 1, 6, 4]),
        ("s", &[4, 5, 2, 3, 1, 6]),
        ("sssr", &[6, 5, 4, 3, 2, 1]),
        ("/NODE0 leaf01:3\n", &[3]),
        ("/leaf0[1-2]:3\n", &[3]),
        ("/l*1:5\n", &[5]),
        ("/link-errors\n", &[2]),
        ("/q\n", &[]),
        ("/q\n\u{1b}sss", &[1, 2, 3, 4, 5, 6]),
    ] {
        let (_, mut state) = watched(&HOSTS);
        press(&mut state, typed);
        assert_eq!(ports(&state), order, "{typed:?}");
    }
}

#[test]
fn a_pause_loses_nothing_and_the_cursor_follows_its_link() {
    let (mut story, mut state) = watched(&HOSTS);
    press(&mut state, "jp");
    let paused = frame(&mut state, 80, 24);
    for _ in 0..2 {
        story.add(switch(6), ReceiveErrors, 40_000);
        state.handle_round(&story.round());
    }
    assert_eq!(frame(&mut state, 80, 24), paused);
    press(&mut state, "p");
    assert_eq!(state.row(0).unwrap().new_errors, 80_000);
    assert_eq!(ports(&state)[state.cursor()], 4);
}

#[test]
fn a_failed_round_shows_no_link_as_fine() {
    let (mut story, mut state) = watched(&HOSTS);
    state.handle_round(&story.failed_round("mlx5_0 port 1 is down"));
    let text = frame(&mut state, 80, 24);
    assert!(text.starts_with("NO SCAN mlx5_0 port 1 is down") && !text.contains("\nok "), "{text}");
}

#[test]
fn hostile_names_stay_text_in_every_pane_at_every_size() {
    let names = [
        "</script><img src=x onerror=alert(1)>",
        "bad\u{1b}[2J\n\u{202e}",
        "=cmd|' /C calc'!A0",
        "a\"b\\c\u{1b}]0;x\u{7}",
        "東京東京東京東京東京東京東京東京東京東京\r",
        "",
    ];
    let (_, mut state) = watched(&names);
    let wide = frame(&mut state, 160, 40);
    for shown in [names[0], names[2], r"bad\u{1b}[2J\n\u{202e}", r#"a"b\c\u{1b}]0;x\u{7}"#] {
        assert!(wide.contains(shown), "no {shown} in {wide}");
    }
    let mut empty = State::new(PERIODS.interval, TimeZone::UTC);
    for typed in ["", "\n", "G", "\ne", "G", "?", "xeG", "/東", "none"] {
        for state in [&mut state, &mut empty] {
            press(state, typed);
            for width in [0, 1, 7, 20, 33, 47, 80, 300] {
                for height in [0, 1, 3, 4, 17, 24, 60] {
                    let text = frame(state, width, height);
                    assert!(!text.lines().any(|line| line.contains(is_unsafe)), "{text}");
                }
            }
        }
    }
}

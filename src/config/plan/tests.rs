//! Cabling plans as spreadsheets save them.

use super::parse;
use crate::files::input::decode;
use crate::files::tests::{assert_refused, fixture_text, saved_elsewhere};

const HEADER: &str = "from,from_port,to,to_port";

/// A line for each cable, without its row.
fn outline(text: &str) -> Vec<String> {
    let cables = parse(text).unwrap_or_else(|fault| panic!("{fault:?} in {text}")).cables;
    Vec::from_iter(cables.iter().map(|cable| {
        let ends = cable.ends.each_ref().map(|end| format!("{} {}", end.text(), end.rack));
        let rate = cable.rate.map(|it| format!("{} {}", it.width, it.speed)).unwrap_or_default();
        let line = format!("{} > {} {} {rate}", ends[0], ends[1], cable.label);
        Vec::from_iter(line.split_whitespace()).join(" ")
    }))
}

#[test]
fn a_plan_reads_the_same_however_it_was_saved() {
    let text = fixture_text("plan.csv");
    let expected = outline(&text);
    assert_eq!(expected[1], "'leaf' port 2 A1 > 'store mlx5_0' port 2 A3 C002");
    assert_eq!(expected[2], "'leaf' port 4 A1 > 'spine' port 1 B1 C003 4x HDR");
    let each_row = |change: fn(&str) -> String| text.lines().map(change).collect::<String>();
    let (header, rows) = text.split_once('\n').unwrap();
    let others = [
        text.replace(',', ";"),
        text.replace(',', "\t"),
        text.replace(',', " , "),
        format!("sep=,\nHall 2, as ordered\n,,,\n\n{text}\n,,,,,,,\n# the end\n{header}\n"),
        each_row(|row| format!("\"{}\"\n", row.replace(',', "\",\""))),
        each_row(|row| format!("note,{row},\"two\nlines\"\n")),
        format!("{text}#leaf,9,spine,9,,,,\n"),
        format!(
            "No.,{header}\n{}",
            rows.lines().map(|row| format!("#1,{row}\n")).collect::<String>()
        ),
        format!("{text}Spine,1,LEAF,4,,B1,,\n"),
        format!(
            "Source Device,Source Port,Dest. Device,DestPort,Cable ID,A-End Rack,Rack B,Speed\n{rows}"
        ),
    ];
    for bytes in saved_elsewhere(&text).into_iter().chain(others.map(String::into_bytes)) {
        assert_eq!(outline(&decode(&bytes)), expected, "{}", bytes.escape_ascii());
    }
}

#[test]
fn a_host_and_its_adapter_may_stand_in_two_columns() {
    for text in [
        "from,from_port,to,to_port\ngpu1,mlx5_3,leaf1,17/2",
        "from,from_adapter,to,to_port\ngpu1,mlx5_3,leaf1,IB17/2",
        "Source Host,Source Device,Source Port,Target,Target Port\ngpu1,mlx5_3,,leaf1,'17/2",
        "Host,HCA,Switch,Switch Port\ngpu1,mlx5_3,leaf1,17/2",
        "Name,Port,Name,Port\ngpu1  mlx5_3,,leaf1,17/2",
    ] {
        assert_eq!(outline(text), ["'gpu1 mlx5_3' > 'leaf1' port 17/2"], "{text}");
    }
}

#[test]
fn rates_are_read_as_people_write_them() {
    for (cell, rate) in [
        ("ndr", "4x NDR"),
        ("2X HDR", "2x HDR"),
        ("XDR", "4x XDR"),
        ("4xXDR", "4x XDR"),
        ("FDR10", "4x FDR10"),
        ("400G", "4x NDR"),
        ("56 Gb/s", "4x FDR"),
        ("HDR100", "4x EDR"),
    ] {
        let line = &outline(&format!("{HEADER},rate\na,1,b,1,{cell}"))[0];
        assert!(line.ends_with(rate), "{cell}: {line}");
    }
}

#[test]
fn what_is_ambiguous_is_refused_with_its_row() {
    let dates = ["17-Feb", "Feb-17", "2026-02-17", "1/17/2002", "17.02.", "01/17/02", "46070"];
    for date in dates {
        let text = format!("Title\r\n\r\n{HEADER}\r\na,1,b,1\r\n\r\na,{date},c,1\r\n");
        assert_refused(parse(&text), None, &format!("row 6: the port '{date}' looks like a date"));
    }
    for (rows, cause) in [
        ("a,1,b,1\nA,1,c,1", "row 3: 'A' port 1 is used twice, here and in row 2"),
        ("a,1,a,1", "row 2: 'a' port 1 is joined to itself"),
        ("#REF!,1,b,1", "row 2: '#REF!' is what a spreadsheet shows for a failed formula"),
        ("a,1,b,1\n#N/A,2,c,1", "row 3: '#N/A' is what a spreadsheet shows"),
        ("a,#NV,b,1", "row 2: '#NV' is what a spreadsheet shows"),
        ("a,1,,", "row 2: the 'to' end names no device"),
        ("a,255,b,1", "row 2: '255' is not a port number"),
        ("a,1,b,1,fast", "row 2: 'fast' is not a rate"),
        ("a,1,b,1,NDR\nb,1,a,1,HDR", "row 3: the same cable has another rate in row 2"),
        ("a,1,b,1,,\"note\nc,1,d,1,,\n", "row 2: a quote is not closed"),
        ("", "no cables"),
    ] {
        assert_refused(parse(&format!("{HEADER},rate,notes\n{rows}")), None, cause);
    }
    assert_refused(
        parse(&format!("{HEADER},Source Port\n")),
        None,
        "row 1: the columns 'from_port' and",
    );
    assert_refused(parse("from,to\na,b\n"), None, "none of them is the port at the first end");
    assert_refused(parse("x,y\n"), None, "a plan needs a header");
}

//! The physical layer, the managers and the chassis in a dump of `ibdiagnet`.

use super::*;
use crate::import::ibdiagnet::Beside;
use crate::pipeline::{Pipeline, Show};
use crate::schema::SavedScan;

const STAMP: &str = "# Running timestamp : 2026-03-04 05:06:07 UTC +0000\n";
const RATES: &str = "\
Ty : # : #IB : GUID : FEC mode : Raw BER : Effective BER : Symbol BER : Symbol Err : Effective Err : Node Desc
SW : 1/1/1 : 1 : 0x0000000000000a00 : MLNX_RS_271_257_PLR : 6e-04 : 6e-08 : 1.5e-254 : 0 : 91800000 : \"MF0;top:x\"
CA : 1 : 1 : 0x0000000000000b01 : RS_FEC_544_514 : 1e-09 : 1.5e-254 : 1.5e-254 : 0 : 0 : \"gpu7\"
CA : 1 : 1 : 0x0000000000000c00 : N/A : : : : : : \"gpu8\"
";

/// A module whose third lane is dark.
fn cable(port: u8) -> String {
    let lanes = (1..=4).map(|lane| {
        let power = if lane == 3 { "inf mW, 65496.000" } else { "1.585 mW, 2.000" };
        format!("RX{lane} Power: {power} dBm\nTX{lane} Power: 1.585 mW, 2.000 dBm\nTX{lane} Bias: 7.3 mA\n")
    });
    format!(
        "Port={port} Lid=0x0009 GUID=0xa00 Port Name=top/U1/P{port}\n-----\nSN: G24\nType: 850 nm VCSEL\nLength: NA\n\
         Temperature: 65C\nAlarmTemperatureHighThresh: 80C\nAlarmTemperatureLowThresh: -5C\n{}\
         RXPowerHighThresh: 4\nRXPowerLowThresh: 65530\nTXBiasHighThresh: 6500\nTXBiasLowThresh: 1500\n",
        String::from_iter(lanes)
    )
}

/// The findings and the problems that these additions bring to the sample dump.
fn added(tables: &[(&str, &str)], net_dump_ext: &str, cables: &str) -> Vec<String> {
    let text = fixture_text("tiny.db_csv").replace("\",4,2,0x", "\",65,2,0x");
    let lines = |text: &str, beside: Beside| {
        let mut pipeline = Pipeline::default();
        pipeline.resume(SavedScan::from(ibdiagnet::parse(text, &beside).unwrap()));
        let view = pipeline.show(Show::default()).unwrap();
        let findings =
            view.standing().map(|it| format!("{} {}: {}", it.severity, it.kind, it.summary));
        Vec::from_iter(findings.chain(view.problem_lines()))
    };
    let usual = lines(&text, Beside::default());
    let tables = tables.iter().map(|(name, rows)| format!("START_{name}\n{rows}\nEND_{name}\n"));
    let all = lines(
        &(text + String::from_iter(tables).as_str()),
        Beside { net_dump_ext, cables, is_asked_for: true },
    );
    all.into_iter().filter(|line| !usual.contains(line)).collect()
}

#[track_caller]
fn assert_lines(lines: Vec<String>, parts: &[&str]) {
    let fits = lines.len() == parts.len()
        && lines.iter().zip(parts).all(|(line, part)| line.contains(part));
    assert!(fits, "{lines:#?}");
}

#[test]
fn rates_are_judged_from_either_place_and_named_where_they_cannot_be_read() {
    let ber = "critical link-ber: effective bit error rate 6.0e-8";
    assert_lines(added(&[], &format!("{STAMP}{RATES}"), ""), &[ber]);
    assert_lines(
        added(&[], &RATES.replace("6e-08", "six"), ""),
        &["on line 2, the effective ber is not a rate"],
    );
    let header = "NodeGuid,PortNum,field12,field13,field14,field15,field16,field17";
    let table = |row: &str| added(&[("PHY_DB16", &format!("{header}\n0xa00,1,{row}"))], "", "");
    assert_lines(table("6,4,6,8,15,255"), &[ber]);
    assert_lines(table("1,9,0,0,15,255"), &[]);
    assert_lines(table("4000,4,6,8,15,255"), &["hold other values"]);
    assert_lines(added(&[("PHY_DB5", "NodeGuid,field1\n0xa00,1")], "", ""), &["PHY_DB5"]);
}

#[test]
fn a_file_of_another_run_is_named_and_not_judged() {
    let old = STAMP.replace("03-04", "02-16");
    let lines = added(&[], &format!("{old}{RATES}"), &(old.clone() + &cable(1)));
    assert_lines(
        lines,
        &[".cables file beside the dump is from another run", ".net_dump_ext file"],
    );
}

#[test]
fn the_second_port_of_a_cage_is_not_judged_by_the_lanes_of_the_first() {
    assert_lines(added(&[], "", &cable(1)), &["module: RxPower on lane 2 is -40"]);
    assert_lines(added(&[], "", &cable(2)), &[]);
    assert_lines(added(&[], "", &cable(2).replace("65C", "85C")), &["is 85"]);
    let table =
        "NodeGuid,PortNum,TypeDesc,Temperature,RX1Power\n0xa00,1,\"850 nm VCSEL\",\"41C\",0.9";
    assert_lines(added(&[("CABLE_INFO", table)], "", ""), &["without a unit"]);
}

#[test]
fn fans_supplies_and_managers_are_judged_as_in_a_scan() {
    let fans = [
        ("FANS_SPEED", "NodeGuid,SensorIndex,FanSpeed\n0xa00,1,9000\n0xa00,2,900"),
        (
            "FANS_THRESHOLDS",
            "NodeGuid,SensorIndex,MinSpeed,MaxSpeed\n0xa00,1,4000,20000\n0xa00,2,4000,20000",
        ),
        ("FANS_ALERT", "NodeGuid,FansUnderLimit,FansOverLimit\n0xa00,1,0"),
    ];
    assert_lines(added(&fans, "", ""), &["chassis: fan 2 is too slow at 900 rpm"]);
    assert_lines(added(&fans[2..], "", ""), &["has a fan alert"]);
    let supplies = "NodeGuid,PSUIndex,IsPresent,DCState,FanState\n0xa00,0,Yes,OK,\n0xa00,1,yes,error,ok\n0xa00,2,yes,ok,fault";
    let faults = "chassis: power supply 2 gives no power; power supply 3 reports a fault";
    assert_lines(added(&[("POWER_SUPPLIES", supplies)], "", ""), &[faults]);
    let managers = |state| {
        let rows = format!(
            "NodeGUID,PortNumber,Sm_Key,SmState,Priority\n0xa00,0,0x5ec2,3,9\n0xb00,1,0x5ec2,{state},1"
        );
        added(&[("SM_INFO", &rows)], "", "")
    };
    assert_lines(managers(2), &[]);
    assert_lines(managers(3), &["critical subnet-manager: 2 subnet managers are master"]);
}

#[test]
fn a_repeated_table_or_a_cell_that_was_not_read_does_not_refuse_the_dump() {
    assert_lines(added(&[("PKEY", "a\n1"), ("PKEY", "a\n2")], "", ""), &[]);
    assert_lines(added(&[("TEMP_SENSING", "a\n1")], "", ""), &["'TEMP_SENSING' is there twice"]);
    let scan = dump(
        &fixture_text("tiny.db_csv").replace("a00,2,0,0,4294967295", "a00,2,ERR,0,4294967295"),
    )
    .unwrap();
    assert_lines(problems(&scan), &["PM_INFO of the dump has ERR in place of a value in 1 row"]);
    assert_refused(
        dump(&(fixture_text("tiny.db_csv") + "START_LINKS\nEND_LINKS\n")),
        None,
        "twice",
    );
}

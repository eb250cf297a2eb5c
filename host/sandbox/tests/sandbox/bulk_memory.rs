//! Work on much memory keeps its meaning, and can be stopped in the middle.

use neuron_core::ErrorClass;

use crate::rig::{Rig, ms, options};
use crate::wat_guests::wat_neuron;

const MIB: usize = 1 << 20;

/// A guest that runs `body` on memory 0 of `memories`, and then returns its input.
fn guest(memories: &str, body: &str) -> Vec<u8> {
    wat_neuron(&format!(
        r#"(module
          (import "host" "ok" (func $ok (param i32 i32) (result i32)))
          {memories}
          ;; Hides a constant from the compiler.
          (func $computed (param i32) (result i32) (local.get 0))
          (func (export "run") (param i32 i32) (result i32)
            (local $at i32) (local $hash i64)
            {body}
            (call $ok (local.get 0) (local.get 1))))"#
    ))
}

/// Runs `step` for each `$at` from 0 to `end`.
fn each(end: usize, stride: usize, step: &str) -> String {
    format!(
        "(local.set $at (i32.const 0))
         (loop $again {step}
           (local.tee $at (i32.add (local.get $at) (i32.const {stride})))
           (br_if $again (i32.lt_u (i32.const {end}))))"
    )
}

fn bulk(instruction: &str, [target, source, length]: [usize; 3]) -> String {
    format!(
        "({instruction} (i32.const {target}) (i32.const {source})
           (call $computed (i32.const {length})))"
    )
}

#[tokio::test]
async fn long_fills_and_copies_write_exactly_their_bytes() {
    const SIZE: usize = 4 * MIB;
    let rig = Rig::wat("echo").await;
    let text = String::from_iter((0..2 * MIB + 9).map(|at| char::from(b'a' + (at % 23) as u8)));
    for (instruction, operands) in [
        ("memory.fill", [3, 0x1ab, 3 * MIB + 1]),
        ("memory.fill", [2 * MIB, 7, 2 * MIB]),
        ("memory.fill", [5, 7, 0]),
        ("memory.copy", [11, 2, 3 * MIB + 5]),
        ("memory.copy", [2, 11, 3 * MIB + 5]),
        ("memory.copy", [MIB, 0, 3 * MIB]),
        ("memory.copy", [0, MIB, 3 * MIB]),
        ("memory.copy", [9, 1, MIB]),
        ("memory.init $text", [77, 4, 2 * MIB + 5]),
    ] {
        let [target, source, length] = operands;
        let words = (0..SIZE as u32).step_by(4).map(|at| at.wrapping_mul(0x1e37_79b1));
        let mut expected = Vec::from_iter(words.flat_map(u32::to_le_bytes));
        let mut memories = "(memory 64)".to_owned();
        match instruction {
            "memory.fill" => expected[target..][..length].fill(source as u8),
            "memory.copy" => expected.copy_within(source..source + length, target),
            _ => {
                expected[target..][..length].copy_from_slice(&text.as_bytes()[source..][..length]);
                memories += &format!(r#"(data $text "{text}")"#);
            }
        }
        let add = |hash: u64, &byte| hash.wrapping_mul(31).wrapping_add(u64::from(byte));
        let hash = expected.iter().fold(0, add);

        let write = "(i32.store (local.get $at) (i32.mul (local.get $at) (i32.const 0x1e3779b1)))";
        let read = "(local.set $hash
            (i64.add (i64.mul (local.get $hash) (i64.const 31)) (i64.load8_u (local.get $at))))";
        let check =
            format!("(if (i64.ne (local.get $hash) (i64.const {hash})) (then unreachable))");
        let body = [each(SIZE, 4, write), bulk(instruction, operands), each(SIZE, 1, read), check];
        let ran = rig.beside(&guest(&memories, &body.concat())).await.run("1").await;
        assert!(ran.result.is_ok(), "{instruction} {operands:?}: {:?}", ran.result);
    }
}

#[tokio::test]
async fn a_long_operation_that_leaves_the_memory_traps() {
    let rig = Rig::wat("echo").await;
    let wrapping = (1 << 32) - MIB;
    for (instruction, operands) in [
        ("memory.fill", [1, 0, 4 * MIB]),
        ("memory.fill", [2 * MIB, 0, wrapping]),
        ("memory.copy", [0, 1, 4 * MIB]),
        ("memory.copy", [1, 0, 4 * MIB]),
        ("memory.copy", [wrapping, 0, 2 * MIB]),
    ] {
        let rig = rig.beside(&guest("(memory 64)", &bulk(instruction, operands))).await;
        rig.run("1").await.error(ErrorClass::Trap);
    }
}

/// A byte costs a unit of fuel, and no machine writes 100 MiB of new pages in 2 ms of CPU time.
#[tokio::test]
async fn a_long_operation_is_stopped_in_the_middle() {
    let rig = Rig::wat("echo").await.with(|quotas| quotas.cpu_time = ms(2));
    for (instruction, operands) in [
        ("memory.fill", [0, 1, 250 * MIB]),
        ("memory.copy", [0, 1, 250 * MIB]),
        ("memory.copy", [1, 0, 250 * MIB]),
    ] {
        let rig = rig.beside(&guest("(memory 4080)", &bulk(instruction, operands))).await;
        let ran = rig.run("1").await;
        ran.error(ErrorClass::CpuTime);
        assert!(ran.usage.fuel < 100 * MIB as u64, "{instruction}: {}", ran.usage.fuel);
    }
}

#[tokio::test]
async fn page_faults_in_a_large_initial_memory_are_stopped_early() {
    let touch = each(250 * MIB, 4096, "(i32.store8 (local.get $at) (i32.const 1))");
    let rig = Rig::load(options(), &guest("(memory 4080)", &touch)).await;
    let ran = rig.with(|quotas| quotas.cpu_time = ms(1)).run("1").await;
    ran.error(ErrorClass::CpuTime);
    // Each page takes 11 units.
    assert!(ran.usage.fuel < 15_000 * 11, "{}", ran.usage.fuel);
}

#[tokio::test]
async fn growth_past_8_mib_burns_fuel_for_each_page_and_changes_no_byte() {
    let rig = Rig::wat("echo").await;
    let grow = |from: usize, to: usize| {
        let (last, pages, added) = (from * MIB - 4096, from * 16, (to - from) * 16);
        format!(
            "(i32.store (i32.const {last}) (i32.const 7))
             (if (i32.ne (memory.grow (i32.const {added})) (i32.const {pages})) (then unreachable))
             (if (i32.ne (i32.load (i32.const {last})) (i32.const 7)) (then unreachable))
             (if (i32.load (i32.const {})) (then unreachable))",
            from * MIB
        )
    };
    for (body, touched_mib) in [(grow(1, 8), 0), (grow(1, 10) + &grow(10, 10 + 14), 16)] {
        let rig = rig.beside(&guest("(memory 16)", &body)).await;
        let (first, second) = (rig.run("1").await, rig.run("1").await);
        assert_eq!(first.value(), 1);
        assert_eq!(first.usage.fuel, second.usage.fuel);
        let pages = touched_mib * 256;
        assert!((pages * 256..pages * 300 + 200).contains(&first.usage.fuel), "{:?}", first.usage);
    }
}

//! Runs each pass on the IR in `tests/passes`, where comments say what must come of it.
//!
//! | Comment | Meaning |
//! |---|---|
//! | `; uniform`, `; varying`, `; linear N`, `; speculative N` | The shape of this line's value |
//! | `; with FEATURES` | The CPU for the rest of the function. It is AVX2 unless this says otherwise |
//! | `; has N TEXT` | So many lines of the pass's result hold the text |

use super::cost::CostModel;
use super::shapes::{Shape, Shapes};
use super::structure::{Loop, Node};
use super::{CLEANUP_PASSES, DEFAULT_LANES, VectorIsa, arrays, control, idioms, masks, prepare};
use crate::host::processor;
use crate::llvm::{Session, TargetMachine, Value};

/// What `ITEM` stands for in a function's text: a work-item's parameters, with some that tests may use freely.
const ITEM: &str = "ptr %arguments, ptr addrspace(3) %local, i64 %item, i32 %id, i32 %y, i32 %z, i32 %row, \
    ptr addrspace(1) %p, i32 %n";

/// Runs `pass` on each function of a file, and checks what the comments say about the text that it gives.
fn check(file: &str, pass: impl Fn(&TargetMachine, VectorIsa, Value, &str) -> String) {
    let functions: Vec<_> = file.split("\ndefine ").skip(1).collect();
    assert!(!functions.is_empty());
    for text in functions {
        let features = text.lines().find_map(|line| line.trim().strip_prefix("; with ")).unwrap_or("+avx2");
        let (session, machine) = (Session::new(), TargetMachine::new(&processor(features)));
        let module = session.context().parse(&format!("define {}", text.replacen("ITEM", ITEM, 1)));
        machine.retarget(module);
        let function = module.functions()[0];
        let result = pass(&machine, VectorIsa::with(features), function, text);
        assert_eq!(module.verify(), Ok(()));
        for (count, wanted) in
            text.lines().filter_map(|line| line.trim().strip_prefix("; has ")?.split_once(' '))
        {
            let found = result.lines().filter(|line| line.contains(wanted)).count();
            assert_eq!(found.to_string(), count, "lines with '{wanted}' for {}:\n{result}", function.name());
        }
    }
}

fn print(function: Value) -> String {
    function.module().print().lines().filter(|line| line.starts_with(' ')).collect::<Vec<_>>().join("\n")
}

fn outline(nodes: &[Node]) -> String {
    let part = |node: &Node| match node {
        Node::Code(_) => String::new(),
        Node::If { body, .. } => format!("if({})", outline(body)),
        Node::Loop(Loop { body, .. }) => format!("loop({})", outline(body)),
    };
    nodes.iter().map(part).collect()
}

#[test]
fn structure() {
    check(include_str!("../../../tests/passes/structure.ll"), |machine, _, function, _| {
        format!("[{}]", outline(&prepare::structurize(machine, function, DEFAULT_LANES).unwrap()))
    });
}

#[test]
fn cycles() {
    check(include_str!("../../../tests/passes/cycles.ll"), |machine, _, function, _| {
        crate::program::control_flow::make_reducible(machine, function);
        assert!(!function.is_irreducible());
        print(function)
    });
}

#[test]
fn hoisting() {
    check(include_str!("../../../tests/passes/hoisting.ll"), |machine, _, function, _| {
        prepare::structurize(machine, function, DEFAULT_LANES).unwrap();
        print(function)
    });
}

#[test]
fn idioms() {
    check(include_str!("../../../tests/passes/idioms.ll"), |_, _, function, _| {
        idioms::expand(function);
        print(function)
    });
}

#[test]
fn spaces() {
    check(include_str!("../../../tests/passes/spaces.ll"), |machine, _, function, _| {
        crate::host::spaces::separate_accesses(function);
        machine.run_on(function, "gvn");
        print(function)
    });
}

#[test]
fn arrays() {
    check(include_str!("../../../tests/passes/arrays.ll"), |_, _, function, _| {
        arrays::interleave(function, DEFAULT_LANES);
        print(function)
    });
}

#[test]
fn shapes() {
    check(include_str!("../../../tests/passes/shapes.ll"), |_, _, function, text| {
        let shapes = Shapes::of(function, &super::structure::parse(function).unwrap(), DEFAULT_LANES);
        for value in function.instructions().into_iter().filter(|value| !value.name().is_empty()) {
            let found = match shapes.get(value) {
                Shape::Uniform => "; uniform".to_owned(),
                Shape::Varying => "; varying".to_owned(),
                Shape::Linear(stride) if shapes.is_speculative(value) => format!("; speculative {stride}"),
                Shape::Linear(stride) => format!("; linear {stride}"),
            };
            let line =
                text.lines().find(|line| line.trim().starts_with(&format!("%{} =", value.name()))).unwrap();
            assert!(line.ends_with(&found), "{line}: found {found}");
        }
        String::new()
    });
}

#[test]
fn cost() {
    check(include_str!("../../../tests/passes/cost.ll"), |machine, isa, function, _| {
        let tree = prepare::structurize(machine, function, DEFAULT_LANES).unwrap();
        let shapes = Shapes::of(function, &tree, DEFAULT_LANES);
        let cost = CostModel::of(function, &tree, &shapes, isa);
        let lanes = prepare::check_legality(function, &shapes).and_then(|()| cost.max_lanes(DEFAULT_LANES));
        lanes.map(|most| cost.best_lanes(most)).map_or_else(String::from, |lanes| {
            format!(
                "{lanes} lanes, more: {}, scalar clone: {}, streams: {}",
                cost.is_latency_bound(lanes),
                cost.scalar_may_be_faster,
                cost.is_streaming
            )
        })
    });
}

fn widen(machine: &TargetMachine, isa: VectorIsa, function: Value) -> String {
    let tree = prepare::structurize(machine, function, DEFAULT_LANES).unwrap();
    control::emit(function, &tree, &Shapes::of(function, &tree, DEFAULT_LANES), isa, false);
    machine.run_on(function, CLEANUP_PASSES);
    print(function)
}

#[test]
fn widening() {
    check(include_str!("../../../tests/passes/widening.ll"), |machine, isa, function, _| {
        widen(machine, isa, function)
    });
}

#[test]
fn volatile_variables() {
    check(include_str!("../../../tests/passes/volatile.ll"), |machine, isa, function, _| {
        prepare::flatten(machine, function).unwrap();
        widen(machine, isa, function)
    });
}

#[test]
fn masks() {
    check(include_str!("../../../tests/passes/masks.ll"), |machine, _, function, _| {
        masks::extend(function);
        machine.run_on(function, "adce");
        print(function)
    });
}
